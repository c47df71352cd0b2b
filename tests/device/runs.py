"""Real runs, with a classifier that needs no training."""

from msgspec.structs import replace

from benchmarks.linear_classifier import fit
from edgeasc.classifier import save_classifier
from edgeasc.data.audio import wav_bytes
from edgeasc.data.build import build_dataset
from edgeasc.recipe import load_recipe, revise
from edgeasc.run import MODEL, open_run
from tests.library.classifiers import scene

SCENES = ("street", "alarm", "room")


def make_run(folder, *, recipe="paper", changes=None, model=None):
    """Return a run with three test clips. It has a nearest-mean classifier, or else `model`."""
    corpus, path = folder / "corpus", folder / "a 'run\" $x"
    corpus.mkdir(parents=True)
    rows = ["filename,label,group,fold"]
    for label in SCENES:
        for fold in range(1, 5):
            name = f"{label}{fold}.wav"
            (corpus / name).write_bytes(wav_bytes(scene(label, 40_000, seed=fold)))
            rows.append(f"{name},{label},{name},{fold}")
    (corpus / "meta.csv").write_text("\n".join(rows))
    with open_run(path, recipe=revise(load_recipe(recipe), changes or {}), create=True) as run:
        build_dataset(run, corpus, test_fold=4)
        examples = {label: scene(label, run.recipe.segment.samples) for label in SCENES}
        spec = fit(run.recipe.frontend, examples)
        if model:
            spec = replace(spec, model=model, labels=(*SCENES, "other"))
        with run.write(MODEL, {}) as draft:
            save_classifier(draft.path, spec)
    return path
