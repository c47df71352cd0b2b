import shutil

import numpy as np
import pytest
from sklearn.metrics import f1_score

from edgeasc import EdgeascError
from edgeasc.cli.study_text import networks_text
from edgeasc.data.homes.apartment import load_apartment
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.synth import synthesise
from edgeasc.evaluation.results import read_results
from edgeasc.recipe import load_recipe, revise
from edgeasc.run import open_run
from edgeasc.studies.comparison import weighted_f1_lead
from edgeasc.studies.features import study_features
from edgeasc.studies.networks import TABLES, study_networks
from edgeasc.studies.study import Study, open_study

pytestmark = pytest.mark.xdist_group("image networks")

TINY = """
base = "domestic-small"
segment.seconds = 1.0
image.size = 32
network = {width = 0.125, family = {stem_kernel = 3, stem_stride = 2, dropout = 0.0}}
training = {epochs = 20, batch_size = 16, optimizer = "adam", learning_rate = 0.002}
"""


@pytest.fixture(scope="module")
def corpus(home, tmp_path_factory):
    """A corpus with twice as many training clips of one class as of another."""
    folder = tmp_path_factory.mktemp("studies")
    dry = shutil.copytree(home / "dry", folder / "dry")
    for name in ("high/0.wav", "high/1.wav"):
        (dry / name).unlink()
    settings = SynthSettings(seconds=1.0, scenes=3, one_level=True)
    synthesise(dry, folder / "corpus", settings, apartment=load_apartment(home / "rooms.toml"))
    (folder / "tiny.toml").write_text(TINY)
    return folder / "corpus"


def counts(truth, predicted):
    """Make every clip a group of its own, in a single training."""
    true, chosen = np.eye(3)[truth], np.eye(3)[predicted]
    return np.stack([true * chosen, chosen, true], axis=1)[None]


def test_the_lead_is_the_difference_in_weighted_f1():
    random = np.random.default_rng(0)
    truth = random.choice(3, 200, p=[0.6, 0.3, 0.1])
    good, poor = (np.where(random.random(200) < p, truth, (truth + 1) % 3) for p in (0.9, 0.5))
    lead = weighted_f1_lead(counts(truth, good), counts(truth, poor))
    scores = [f1_score(truth, predicted, average="weighted") for predicted in (good, poor)]
    assert lead.value == pytest.approx(scores[0] - scores[1])
    assert 0 < lead.low < lead.value < lead.high


def test_more_clips_of_the_same_sources_do_not_narrow_the_lead():
    truth, ours, theirs = np.random.default_rng(0).integers(3, size=(3, 40))
    sides = counts(truth, ours), counts(truth, theirs)
    once, often = weighted_f1_lead(*sides), weighted_f1_lead(*(16 * side for side in sides))
    assert once.low < 0 < once.high
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_every_row_of_the_papers_tables_is_a_valid_recipe_of_its_own():
    assert [len(dict(rows)) for rows in TABLES.values()] == [6, 4, 6, 12, 5]
    for rows in TABLES.values():
        assert len({revise(load_recipe("domestic-small"), c).network for _, c in rows}) == len(rows)


def test_the_two_studies(cli, corpus, monkeypatch):
    # Train here, which saves loading TensorFlow in workers. The commands then find the trials done.
    monkeypatch.setattr("edgeasc.studies.study.parallel_map", lambda f, items, **_: map(f, items))
    path = corpus.parent / "run"
    with open_run(path, recipe=corpus.parent / "tiny.toml", create=True) as run:
        study = Study(run, corpus)
        features = study_features(study, kinds=["scalogram"], seeds=1)
        networks = study_networks(study, networks=["malexnet-33", "alexnet-20"], seeds=1)
    (whole,), (balanced,) = features.imbalanced, features.balanced
    assert set(whole.classes) == {"=low", "high", "silence"}
    assert balanced.averages["weighted"].f1.value > 0.6
    assert whole.accuracy.value == pytest.approx(np.trace(whole.confusion) / 36)
    modified, original = networks.tables["Networks"]
    assert modified.parameters == whole.parameters != original.parameters
    scores = [row.averages["weighted"].f1.value for row in (original, modified)]
    assert original.lead.value == pytest.approx(scores[0] - scores[1])
    assert original.lead.low is None
    assert min(original.training_seconds, original.loading_seconds, original.inference_seconds) > 0
    assert "inference ms" in "".join(networks_text(networks))

    common = corpus, "--run", path, "--seeds", 1
    text = cli.run("study", "features", *common, "--feature", "scalogram").stdout
    assert "scalogram, trained on balanced classes" in text and "synthetic" in text
    (row,) = cli.json("study", "networks", *common, "--network", "alexnet-20")["tables"]["Networks"]
    assert row["confusion"] == original.confusion
    trials = (path / "studies/trials").iterdir()
    assert sorted(read_results(trial).training_clips for trial in trials) == [36, 72, 72]


def test_an_image_study_keeps_only_the_data_settings_of_a_run_without_images(tmp_path):
    own = revise(load_recipe(), {"data": {"seed": 7}})
    with open_run(tmp_path, recipe=own, create=True) as run:
        run.save_recipe()
    with open_study(tmp_path, images=True) as study:
        assert study.recipe == revise(load_recipe("domestic-small"), {"data": {"seed": 7}})
    assert load_recipe(tmp_path / "recipe.toml") == own


def test_a_recipe_that_fixes_what_the_study_varies_is_refused(corpus, tmp_path):
    recipe = revise(load_recipe("domestic-small"), {"network": {"family": {"dense": [8]}}})
    with (
        open_run(tmp_path, recipe=recipe, create=True) as run,
        pytest.raises(EdgeascError, match=r"network\.family\.dense"),
    ):
        study_networks(Study(run, corpus))
