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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[budget]\nram_byte = 3", "no key `budget.ram_byte`.*nearest.*`budget.ram_bytes`"),
        ("[trainig]\nseed = 3", "no key `trainig`.*nearest.*`training`"),
        ("[frontend]\nmethod = 'energy'", "no key `frontend.method`.*nearest.*`segment.method`"),
        ("[frontend]\nfft_size = 500", "frontend.fft_size.*256, 512, 1024"),
        ("[budget]\naccuracy = 90", "<= 1.*budget.accuracy"),
        ("bases = 'paper'", "nearest.*`base`"),
        ("base = 'papr'", "`base` must be one of"),
        ("version = 2", "Upgrade edgeasc"),
        ("[budget", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    with pytest.raises(EdgeascError, match=f"mine.toml.*{message}"):
        load(tmp_path, text)
