import pytest

from edgeasc.recipe import BUILT_IN, load_recipe, recipe_text
from firmware_gen.errors import EdgeascError


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    return load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_stored_recipe_reads_back_whole(name, tmp_path):
    assert load(tmp_path, recipe_text(load_recipe(name))) == load_recipe(name)


def test_a_base_supplies_what_a_file_leaves_out(tmp_path):
    recipe = load(tmp_path, '\ufeffbase = "paper"\r\n[budget]\r\naccuracy = 0.5\r\n')
    assert recipe.budget.accuracy == 0.5
    assert recipe.frontend == load_recipe("paper").frontend != load_recipe("compact").frontend


def test_false_unsets_what_a_base_sets(tmp_path):
    text = "base = 'paper'\nfrontend = {features = 'log-mel', resize = false}\n"
    recipe = load(tmp_path, text + "data.dcase.classes = false")
    assert recipe.frontend.shape(32_000) == (125, 40)
    assert (recipe.data.dcase.classes, recipe.data.dcase.devices) == (None, ("a",))
    assert load(tmp_path, recipe_text(recipe)) == recipe
    recipe = load(tmp_path, "base = 'compact'\nbudget.ram_bytes = false\nsegment.centre = false")
    assert (recipe.budget.ram_bytes, recipe.segment.centre) == (None, False)


def test_paths_start_at_the_recipes_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    text = "network.architecture = '../a:b/net.py:build'\ntraining.starting_weights = '~/w.npz'"
    recipe = load(tmp_path, text)
    assert recipe.network.architecture == f"{tmp_path.parent}/a:b/net.py:build"
    assert recipe.training.starting_weights == "/home/me/w.npz"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[budget]\nram_byte = 3", "no key `budget.ram_byte`.*nearest.*`budget.ram_bytes`"),
        ("[trainig]\nseed = 3", "no key `trainig`.*nearest.*`training`"),
        ("[frontend]\nmethod = 'energy'", "no key `frontend.method`.*nearest.*`segment.method`"),
        ("[frontend]\nfft_size = 500", "frontend.fft_size.*256, 512, 1024"),
        ("[budget]\naccuracy = 90", "<= 1.*budget.accuracy"),
        ("[training]\nbase = 'paper'", "nearest.*`base`, outside any table"),
        ("[listen]\nx = 1", r"nearest.*`listen\.\w+`"),
        ("image.kind = 'mel'", "image.kind.*log-mel, mfcc, scalogram"),
        ("network.family.removed = ['conv1']", "removed.*conv2, conv3"),
        ("training.epochs = false", "Expected `int`, got `bool`"),
        ("training.rate_factors.conv1 = inf", "rate_factors"),
        ("bases = 'paper'", "nearest.*`base`"),
        ("base = 'papr'", "`base` must be one of"),
        ("version = 2", "Upgrade edgeasc"),
        ("[budget", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    with pytest.raises(EdgeascError, match=f"mine.toml.*{message}"):
        load(tmp_path, text)
