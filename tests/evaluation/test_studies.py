import json
import re
import shutil

import distributed
import numpy as np
import pytest

from edgeasc.data.build import build_dataset
from edgeasc.data.dataset import load_dataset
from edgeasc.recipe import load_recipe, revise
from edgeasc.run import open_run
from edgeasc.studies.folds import study_folds
from edgeasc.studies.search import frontend_sizes, search, size_name
from edgeasc.studies.search_plot import plot_search
from edgeasc.studies.study import Study, open_study
from firmware_gen.errors import EdgeascError
from tests.models.corpus import new_run, quick_recipe, recipe_file

pytestmark = pytest.mark.xdist_group("studies")


@pytest.fixture(scope="module")
def scheduler():
    """A Dask cluster inside this process, so that TensorFlow loads once for all its trials."""
    with distributed.LocalCluster(
        processes=False,
        n_workers=1,
        threads_per_worker=2,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def stamps(path):
    return {model: model.stat().st_mtime_ns for model in path.glob("studies/trials/*/model.tflite")}


def test_the_paper_recipe_passes_52_percent_on_esc10(cli, reference, tmp_path):
    found = cli.json(
        "study", "folds", reference / "data/esc10", "--run", tmp_path, "--recipe", "paper"
    )
    assert [(row["fold"], row["clips"]) for row in found["rows"]] == [(k, 80) for k in range(1, 6)]
    assert found["segment_accuracy"] >= 0.52
    for protocol in ("segment", "random_window", "clip"):
        mean = np.mean([row["accuracy"][protocol] for row in found["rows"]])
        assert found[f"{protocol}_accuracy"] == pytest.approx(mean)


def test_a_moved_study_resumes_with_only_its_missing_trials(corpus, scheduler, cli, tmp_path):
    with open_run(tmp_path / "first", recipe=quick_recipe(), create=True) as run:
        whole = study_folds(Study(run, corpus, scheduler=scheduler))
    assert whole.means["int8"]["segment"].value > 0.9
    assert np.sum(whole.metrics.confusion) == 54  # every clip is tested once
    path = (tmp_path / "first").rename(tmp_path / "moved")
    kept = stamps(path)
    lost, _ = kept.popitem()
    model = lost.read_bytes()
    (lost.parent / "results.json").unlink()
    with open_run(path) as run:
        assert study_folds(Study(run, corpus, scheduler=scheduler)).means == whole.means
    assert lost.read_bytes() == model
    assert kept.items() < stamps(path).items()
    assert "whole clip" in cli.run("study", "folds", "--run", path).stdout
    assert len(stamps(path)) == 3  # without SOURCE it went on with the corpus, not the demo


def test_a_study_of_the_runs_own_corpus_keeps_its_test_fold(corpus, tmp_path):
    with open_run(tmp_path, recipe=quick_recipe(), create=True) as run:
        build_dataset(run, corpus, test_fold=1)
        for source in (None, corpus / ".." / corpus.name):
            dataset, _ = Study(run, source).dataset(run.recipe)
            assert dataset.clips == load_dataset(run).clips


def test_a_recording_is_stored_once_however_it_is_cut(corpus, tmp_path):
    path = new_run(tmp_path / "run", corpus)
    with open_study(path) as study:
        for method in ("energy", "random", "renyi3"):
            recipe = revise(study.recipe, {"segment": {"method": method}})
            study.dataset(recipe)
    stored = {file.stat().st_ino for file in path.glob("**/dataset/recordings/*")}
    assert len(stored) == len(list(corpus.glob("*.wav")))
    damaged = next(path.glob("dataset/recordings/*"))
    content = damaged.read_bytes()
    damaged.write_bytes(content[::-1])
    with open_study(path) as study:
        dataset, _ = study.dataset(recipe)
    assert (dataset.folder / "recordings" / damaged.name).read_bytes() == content


def test_a_study_can_skip_bad_files_as_its_refusal_advises(corpus, cli, tmp_path, capsys):
    source, path = shutil.copytree(corpus, tmp_path / "corpus"), tmp_path / "run"
    (source / "200-0.wav").write_text("not audio")
    recipe = recipe_file(tmp_path / "recipe.toml")
    assert "--skip-bad" in cli.refusal("study", "folds", source, "--run", path, "--recipe", recipe)
    assert "--skip-bad" in cli.run("study", "folds", "--help").stdout
    for options in ({"source": source, "skip_bad": True}, {}):
        with open_study(path, recipe=recipe, **options) as study:
            assert len(study.dataset(study.recipe)[0].clips) == 53
        assert re.search(r"Skipped .*200-0\.wav", capsys.readouterr().err)


def test_a_trial_is_reused_only_for_the_same_recipe_audio_and_split(corpus, tmp_path, monkeypatch):
    def pretend(_, trials, **options):
        for trial in trials:
            trial.folder.mkdir(parents=True)
            (trial.folder / "results.json").touch()
            yield None

    def trainings(**changes):
        with open_run(path, recipe=quick_recipe(**changes)) as run:
            Study(run).run({"recipe": {}})
        return len(list(path.glob("studies/trials/*")))

    monkeypatch.setattr("edgeasc.studies.study.parallel_map", pretend)
    source = shutil.copytree(corpus, tmp_path / "corpus")
    path = new_run(tmp_path / "run", source)
    assert trainings() == trainings(budget={"latency_ms": 9}) == 1
    assert trainings(frontend={"bands": 24}) == 2
    (source / "200-0.wav").write_bytes((source / "900-0.wav").read_bytes()[:-2] + b"\1\1")
    assert trainings() == 3
    with open_run(path) as run:
        build_dataset(run, test_fold=1)
    assert trainings() == 4


def test_a_study_records_a_broken_model_and_goes_on(corpus, architecture, scheduler, tmp_path):
    variants = {
        name: {"network": {"architecture": architecture(name)}} for name in ("fragile", "small")
    }
    recipe = quick_recipe(training={"learning_rate": 0.05})
    with open_run(tmp_path, recipe=recipe, create=True) as run:
        study = Study(run, corpus, scheduler=scheduler)
        outcome = study.run(variants)
        assert {name: len(trials) for name, trials in outcome.trials.items()} == {
            "fragile": 0,
            "small": 1,
        }
        assert "Quantization broke" in outcome.failures[0].reason
        assert len(stamps(tmp_path)) == 1
        with pytest.raises(EdgeascError, match=r"No training.*Quantization broke"):
            study.run({"fragile": variants["fragile"]})


def test_table_three(corpus, architecture, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEASC_JOBS", "1")
    recipe = recipe_file(
        tmp_path / "recipe.toml",
        network={"architecture": architecture("small")},
        training={"augment": {"enabled": False}},
    )
    arguments = ["study", "segmentation", corpus, "--run", tmp_path / "run", "--recipe", recipe]
    arguments += ["--seeds", 2, "--one-split", "--method", "renyi5-centred", "--method", "random"]
    centred, random = cli.json(*arguments)["rows"]
    assert (centred["method"], centred["trainings"]) == ("renyi5-centred", 2)
    assert centred["weighted_mean"]["value"] > 0.95 > random["weighted_mean"]["value"]
    recalls = [rate["value"] for rate in random["classes"].values()]
    assert random["mean"]["value"] == pytest.approx(np.mean(recalls))
    assert len(list(tmp_path.glob("run/studies/datasets/*"))) == 3  # each seed cuts at random anew
    assert "±" in cli.run(*arguments).stdout
    assert "no method 'renyi-five'" in cli.refusal(*arguments, "--method", "renyi-five")
    assert json.loads((tmp_path / "run/studies/segmentation.json").read_text())["version"] == 1


def test_a_search_writes_a_recipe_that_keeps_the_limits(corpus, scheduler, tmp_path):
    with open_run(tmp_path / "run", recipe=quick_recipe(), create=True) as run:
        study = Study(run, corpus, scheduler=scheduler)
        with pytest.raises(EdgeascError, match="No size fits"):
            search(study, "nrf52840dk", budget={"latency_ms": 0.1}, seconds=600)
        table = search(study, "nrf52840dk", budget={"latency_ms": 3.0}, seconds=600)
        for trial in (study.folder / "trials").iterdir():
            shutil.rmtree(trial)
        hurried = search(study, "nrf52840dk", budget={"latency_ms": 3.0}, seconds=0)
    assert len(table.candidates) > 1
    assert all(c.latency_ms <= 3 and c.ram_bytes <= 32_768 for c in table.candidates)
    best = max(c.accuracy.value for c in table.candidates)
    assert table.winner == next(c.name for c in table.candidates if c.accuracy.value == best)
    (only,) = (c for c in hurried.candidates if c.accuracy)
    recipe = load_recipe(tmp_path / "run/studies/search.toml")
    assert recipe.frontend.hop == only.changes["frontend"]["hop"]
    assert (recipe.budget.latency_ms, recipe.training) == (3, quick_recipe().training)
    plot_search(table, tmp_path / "search.svg")
    assert "nrf52840dk" in (tmp_path / "search.svg").read_text()


def test_a_refused_search_names_the_limit_and_keeps_the_runs_recipe(corpus, tmp_path):
    with open_run(tmp_path, recipe=quick_recipe(), create=True) as run:
        run.save_recipe()
    recipe = revise(load_recipe("domestic"), {"data": {"max_short_share": 1}})
    with (
        open_run(tmp_path, recipe=recipe) as run,
        pytest.raises(EdgeascError, match="Raise --max-latency-ms"),
    ):
        search(Study(run, corpus), "nrf52840dk", budget={"latency_ms": 0.1}, seconds=600)
    assert load_recipe(tmp_path / "recipe.toml") == quick_recipe()


@pytest.mark.parametrize("frontend", [{"window_length": 400}, {"hop": 287}])
def test_a_searchs_sizes_have_names_of_their_own(frontend):
    recipe = quick_recipe(frontend=frontend, segment={"seconds": 2})
    sizes = [revise(recipe, {"frontend": size}) for size in frontend_sizes(recipe.frontend)]
    assert len({size_name(size) for size in sizes}) == len(sizes) >= 5
