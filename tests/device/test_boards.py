"""Boards as data."""

import pytest

from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import Probe, board_names, load_board
from firmware_gen.firmware.image import platform_text


def own_board(folder, text, name="mine"):
    (folder / name).mkdir()
    (folder / name / "board.toml").write_text(text)
    return folder / name


def test_the_command_lists_true_sizes(cli):
    boards = {b["name"]: (b["cpu"], b["ram_bytes"], b["flash_bytes"]) for b in cli.json("boards")}
    assert boards == {
        "nrf52840dk": ("cortex-m4", 256 * 1024, 1024 * 1024),
        "nano33ble": ("cortex-m4", 256 * 1024, 0xE8000),
        "xiao_nrf52840": ("cortex-m4", 256 * 1024, 0xC5000),
        "stm32f4_discovery": ("cortex-m4", 128 * 1024, 1024 * 1024),
        "stm32f746g_disco": ("cortex-m7", 320 * 1024, 1024 * 1024),
        "nucleo_g0b1re": ("cortex-m0plus", 144 * 1024, 512 * 1024),
    }


@pytest.mark.parametrize("name", board_names())
def test_a_platform_fetches_and_includes_nothing(name):
    text = platform_text(*load_board(name))
    assert not any(word in text for word in ("://", "ApplySVD", "using ", "filename"))


def test_a_board_replaces_only_the_keys_and_files_that_it_has(tmp_path):
    text = (
        'base = "xiao_nrf52840"\n[uart]\nbaud = 115200\n[flashing]\nmethod = "pyocd"\ntarget = "t"'
    )
    folder = own_board(tmp_path, text)
    (folder / "pdm.c").write_text("/* mine */")
    (board, files), (base, base_files) = load_board(folder), load_board("xiao_nrf52840")
    assert (board.name, board.uart.baud, board.uart.tx) == ("mine", 115_200, "P1.11")
    assert (board.flashing, board.microphone) == (Probe("t"), base.microphone)
    assert files == base_files | {"pdm.c": "/* mine */"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base = "nrf52840dk"\nram_byts = 1', "nearest valid key is `ram_bytes`"),
        ('base = "nrf52840dk"\ncpu = "z80"', "no CPU 'z80'"),
        ('base = "nrf52840dk"\n[uart]\ntx = "D1"', "'D1' is not a pin"),
        ('base = "nrf52840dk"\n[microphone]\ndata = "P0.06"', "pins of their own"),
        ('base = "nrf52840dk"\n[microphone]\ndata = "PA1"', "the chip's own way"),
        ('base = "nrf52840dk"\nversion = 2', "version 1"),
        ('base = "_nrf52840"', "missing required field"),
        ('base = "./"', "its own base"),
        ('base = "uno"', "no board 'uno'.*nano33ble"),
    ],
)
def test_a_mistaken_board_is_refused(tmp_path, text, message):
    with pytest.raises(EdgeascError, match=message):
        load_board(own_board(tmp_path, text))
