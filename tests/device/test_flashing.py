"""Flashing, against mocks only: a fake pyOCD, a folder as the UF2 drive, and a fake bossac."""

import json
import shlex
import struct
import sys
from types import SimpleNamespace

import pytest
from pyocd.__main__ import PyOCDTool
from pyocd.core.options import OPTIONS_INFO
from pyocd.utility.cmdline import convert_session_options

from firmware_gen.errors import EdgeascError
from firmware_gen.firmware import flashing
from firmware_gen.firmware.boards import load_board
from firmware_gen.firmware.flashing import flash_board

pytestmark = pytest.mark.xdist_group("images")

XIAO_NOTE = (
    "UF2 Bootloader 0.6.1\r\nModel: Seeed XIAO nRF52840\r\nSoftDevice: S140 version 7.3.0\r\n"
)


@pytest.fixture(autouse=True)
def tool(tmp_path, monkeypatch):
    """Stand in for both programs and for the computer's ports and drives."""
    log, script = tmp_path / "arguments.json", tmp_path / "fakes/pyocd/__main__.py"
    script.parent.mkdir(parents=True)
    script.with_name("__init__.py").touch()
    script.write_text(
        "import json, os, sys\n"
        f"json.dump(sys.argv[1:], open({str(log)!r}, 'w'))\n"
        "sys.exit(os.environ.get('FAKE_FAILURE'))\n"
    )
    bossac = tmp_path / "fakes/bossac"
    bossac.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"\n')
    bossac.chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "fakes"))
    monkeypatch.setenv("EDGEASC_BOSSAC", str(bossac))
    monkeypatch.setattr(flashing, "comports", list)
    monkeypatch.setattr(flashing, "_DRIVES", (f"{tmp_path.relative_to('/')}/drives/*",))
    return SimpleNamespace(
        arguments=lambda: json.loads(log.read_text()),
        fail=lambda text: monkeypatch.setenv("FAKE_FAILURE", text),
    )


def board(name):
    return load_board(name)[0]


def drive(folder, note=XIAO_NOTE):
    folder.mkdir(parents=True)
    (folder / "INFO_UF2.TXT").write_text(note)
    return folder


def test_the_command_gives_the_probe_the_exported_image(cli, run, tool):
    assert cli.json("flash", "--run", run)["board"] == "nrf52840dk"
    assert tool.arguments()[-1] == str(run / "export/firmware/firmware.hex")


@pytest.mark.parametrize(
    ("name", "port", "expected"),
    [
        ("nrf52840dk", "/dev/ttyACM0", ("nrf52840", None, None)),
        ("stm32f4_discovery", "066EFF", ("stm32f407vgtx", "066EFF", None)),
        ("stm32f746g_disco", None, ("stm32f746nghx", None, None)),
        ("nucleo_g0b1re", None, ("stm32g0b1retx", None, "under-reset")),
    ],
)
def test_pyocd_reads_our_arguments_as_never_erasing_the_chip(name, port, expected, tool, tmp_path):
    flash_board(board(name), tmp_path, port)
    parsed = PyOCDTool().build_parser().parse_args(tool.arguments())
    assert (parsed.target_override, parsed.unique_id, parsed.connect_mode) == expected
    assert (parsed.erase, parsed.no_wait, parsed.no_config) == ("sector", True, True)
    assert convert_session_options(parsed.options) == {"auto_unlock": False}
    assert "auto_unlock" in OPTIONS_INFO


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("No connected debug probes", "Plug the board's debug USB port in"),
        ("Target type stm32g0b1retx not recognized.", "pack install stm32g0b1retx"),
        ("[Errno 13] Access denied (insufficient permissions)", "udev rules"),
        ("Enter the number of the debug probe or 'q' to quit", "with --port"),
        ("NRF52840 APPROTECT enabled: not automatically unlocking", "to you: .*--mass.* reset "),
        ("SWD/JTAG communication failure", "Check the cable"),
    ],
)
def test_a_probes_failure_gets_its_remedy(said, remedy, tool, tmp_path):
    tool.fail(said)
    with pytest.raises(EdgeascError, match=remedy):
        flash_board(board("nucleo_g0b1re"), tmp_path)


def test_the_uf2_holds_the_image_above_the_softdevice(cli, run, tmp_path):
    cli.json("export", "--run", run, "--board", "xiao_nrf52840")
    cli.json("flash", "--run", run, "--port", drive(tmp_path / "my drive"))
    blocks = list(struct.iter_unpack("<8I476sI", (tmp_path / "my drive/firmware.uf2").read_bytes()))
    for n, (*head, _, tail) in enumerate(blocks):
        address, magic = 0x27000 + 256 * n, [0x0A324655, 0x9E5D5157]
        assert head == [*magic, 0x2000, address, 256, n, len(blocks), 0xADA52840]
        assert tail == 0x0AB16F30
    binary = (run / "export/firmware/firmware.bin").read_bytes()
    assert b"".join(block[8][:256] for block in blocks).rstrip(b"\xff") == binary.rstrip(b"\xff")


def test_only_this_boards_drive_is_written(tmp_path):
    (tmp_path / "firmware.uf2").write_bytes(b"image")
    other = drive(tmp_path / "drives/pico", "Model: Raspberry Pi RP2")
    for port in (None, str(other)):
        with pytest.raises(EdgeascError, match="Press reset twice"):
            flash_board(board("xiao_nrf52840"), tmp_path, port)
    ours = drive(tmp_path / "drives/xiao")
    assert flash_board(board("xiao_nrf52840"), tmp_path) == str(ours)
    assert list(tmp_path.glob("drives/*/*.uf2")) == [ours / "firmware.uf2"]
    drive(tmp_path / "drives/second")
    with pytest.raises(EdgeascError, match="Several drives"):
        flash_board(board("xiao_nrf52840"), tmp_path)


def test_a_bootloader_that_starts_elsewhere_is_refused(tmp_path):
    drive(tmp_path / "drives/xiao", XIAO_NOTE.replace("7.3.0", "6.1.1"))
    with pytest.raises(EdgeascError, match="flash_start = 0x26000"):
        flash_board(board("xiao_nrf52840"), tmp_path)


def test_bossac_gets_the_bootloaders_port(tool, terminal, tmp_path, monkeypatch):
    ports = [
        SimpleNamespace(device=str(tmp_path / "other"), hwid="USB VID:PID=0483:374B"),
        SimpleNamespace(device=terminal.path, hwid="USB VID:PID=2341:005A SER=1"),
    ]
    monkeypatch.setattr(flashing, "comports", lambda: ports)
    flash_board(board("nano33ble"), tmp_path)
    image = str(tmp_path / "firmware.bin")
    assert tool.arguments() == [f"--port={terminal.path}", "-U", "-e", "-w", image, "-R"]


def test_bossacs_failures_get_their_remedies(tool, terminal, tmp_path, monkeypatch):
    with pytest.raises(EdgeascError, match=r"No serial ports .* Press reset twice"):
        flash_board(board("nano33ble"), tmp_path)
    tool.fail("No device found on ttyACM0")
    with pytest.raises(EdgeascError, match="Only Arduino's bossac"):
        flash_board(board("nano33ble"), tmp_path, terminal.path)
    monkeypatch.setattr(flashing.os, "access", lambda path, _: path != terminal.path)
    with pytest.raises(EdgeascError, match="dialout"):
        flash_board(board("nano33ble"), tmp_path, terminal.path)
    monkeypatch.setenv("EDGEASC_BOSSAC", str(tmp_path / "missing"))
    with pytest.raises(EdgeascError, match="arduino-cli core install"):
        flash_board(board("nano33ble"), tmp_path, terminal.path)
