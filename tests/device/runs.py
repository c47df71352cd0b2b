"""Real runs, with a classifier that needs no training."""

from msgspec.structs import replace

from benchmarks.linear_classifier import fit
from benchmarks.tflite_builder import Builder
from edgeasc.classifier import save_classifier
from edgeasc.data.audio import wav_bytes
from edgeasc.data.build import build_dataset
from edgeasc.recipe import Recipe, recipe_text, revise
from edgeasc.run import MODEL, open_run
from tests.library.classifiers import scene

SCENES = ("street", "alarm", "room")


def random_cnn(spec):
    """Give a classifier a network with random weights, whose fast plans take the most memory."""
    b = Builder((1, *spec.frontend.shape(spec.samples), 1))
    x = b.pool(b.conv(b.input, 16, padding="valid"), "MAX_POOL_2D")
    x = b.pool(b.conv(x, 32, padding="valid"), "MAX_POOL_2D")
    logits = b.dense(b.reshape(x, (1, -1)), len(spec.labels))
    return replace(spec, model=b.finish(b.unary(logits, "SOFTMAX")))


def make_run(folder, *, cnn=False):
    """Return a run with three test clips, which its classifier gets right unless it is the CNN."""
    corpus, path = folder / "corpus", folder / "a 'run\" $x"
    corpus.mkdir(parents=True)
    rows = ["filename,label,group,fold"]
    for label in SCENES:
        for fold in range(1, 5):
            name = f"{label}{fold}.wav"
            (corpus / name).write_bytes(wav_bytes(scene(label, 40_000, seed=fold)))
            rows.append(f"{name},{label},{name},{fold}")
    (corpus / "meta.csv").write_text("\n".join(rows))
    with open_run(path, recipe=Recipe(), create=True) as run:
        build_dataset(run, corpus, test_fold=4)
        examples = {label: scene(label, run.recipe.segment.samples) for label in SCENES}
        spec = fit(run.recipe.frontend, examples)
        with run.write(MODEL, {}) as draft:
            save_classifier(draft.path, random_cnn(spec) if cnn else spec)
    return path


def recipe_file(folder, **changes):
    """Return a recipe that differs from those runs' by `changes`."""
    (folder / "changed.toml").write_text(recipe_text(revise(Recipe(), changes)))
    return folder / "changed.toml"
