"""The firmware in Renode: verify on every board, and the emulator's life."""

import dataclasses
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from elftools.elf.elffile import ELFFile

from edgeasc.export import export_run, load_export
from edgeasc.harness import connection, renode_setup, verification
from edgeasc.harness.connection import connect
from edgeasc.harness.verification import verify_run
from edgeasc.run import VERIFY, open_run
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import board_names
from tests.device.runs import recipe_file
from tests.processes import eventually, has_ended

pytestmark = pytest.mark.xdist_group("renode")


@pytest.mark.parametrize("board", board_names())
def test_every_board_is_exact_and_counts_what_the_compiler_predicts(board, cnn_run):
    with open_run(cnn_run) as run:
        export_run(run, board)
        found = verify_run(run, clips=2, profile=True)
        assert run.require(VERIFY).summary == found
    assert (found["board"], found["clips"], found["exact_clips"]) == (board, 2, 2)
    assert (found["failures"], found["retries"]) == ([], 0)
    assert 0 < found["stack_used_bytes"] < found["stack_bytes"]
    network = found["network_instructions"]
    assert sum(layer["measured"] for layer in found["layers"]) == pytest.approx(network, rel=0.01)
    assert sum(layer["instructions"] for layer in found["layers"]) == pytest.approx(
        network, rel=0.3
    )


def test_two_runs_agree_whatever_the_number_of_emulators(cli, run, tmp_path, monkeypatch):
    awkward = tmp_path / "a \"temporary\" 'folder' $x; é"
    awkward.mkdir()
    first = cli.json("verify", "--run", run, env=os.environ | {"TMPDIR": str(awkward)})
    assert (first["clips"], first["exact_clips"], first["accuracy"]) == (3, 3, 1)
    assert first["emulated"] and not first["synthetic"] and first["frontend_instructions"] > 0
    assert list(awkward.iterdir()) == []
    monkeypatch.setattr(verification, "CLIPS_PER_EMULATOR", 1)
    monkeypatch.setenv("EDGEASC_JOBS", "2")
    with open_run(run) as opened:
        assert verify_run(opened) == first


def test_each_budget_fails_the_command(cli, cnn_run, tmp_path):
    budget = {"accuracy": 1, "latency_ms": 1, "ram_bytes": 9000, "flash_bytes": 9000}
    done = cli.run("verify", "--run", cnn_run, "--recipe", recipe_file(tmp_path, budget=budget))
    assert done.returncode == 1
    assert all(f"`budget.{key}`" in done.stderr for key in budget)
    assert "3 of 3 clips" in done.stdout and "emulated instructions" in done.stdout


def test_a_changed_table_in_flash_is_found(run, monkeypatch):
    with open_run(run) as opened:
        export = load_export(opened)
        elf = ELFFile(io.BytesIO((run / "export/firmware/firmware.elf").read_bytes()))
        (window,) = elf.get_section_by_name(".symtab").get_symbol_by_name("fe_window")
        binary = bytearray(export.binary)
        binary[window["st_value"] + window["st_size"] // 2 + 1] ^= 0x20
        changed = dataclasses.replace(export, binary=bytes(binary))
        monkeypatch.setattr(verification, "load_export", lambda _: changed)
        found = verify_run(opened, clips=1)
    assert found["exact_clips"] == 0 and found["differences"][0]["features"] > 0
    assert "1 of 1 clips differ" in found["failures"][0]


def test_a_mistaken_platform_is_reported_in_renodes_words(run):
    with open_run(run) as opened:
        export = load_export(opened)
    broken = dataclasses.replace(export, platform=export.platform + "x: UART.Nothing @ sysbus 0\n")
    with pytest.raises(EdgeascError, match=r"UART\.Nothing"), connect(broken, None):
        pass
    assert [child for child in psutil.Process().children() if child.name() == "dotnet"] == []


def test_a_firmware_that_hangs_is_reported(run, monkeypatch):
    with open_run(run) as opened:
        export = load_export(opened)
    no_clock = dataclasses.replace(
        export, platform=export.platform.replace("0x40000000", "0x4F000000")
    )
    monkeypatch.setattr(connection, "EMULATOR_TIMEOUT", 0.5)
    with pytest.raises(EdgeascError, match="hangs in Renode"), connect(no_clock, None):
        pass


def test_the_emulator_opens_no_socket_and_dies_with_a_killed_command(run):
    renode_setup.renode_command()
    arguments = [sys.executable, "-m", "edgeasc", "listen", "--run", run]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as command:
        assert command.stdout.readline()
        command.send_signal(signal.SIGSTOP)
        children = psutil.Process(command.pid).children(recursive=True)
        work = Path(max(children, key=psutil.Process.num_threads).cwd())
        sockets = [child.net_connections("all") for child in children]
        command.kill()
    assert len(children) >= 2 and not any(sockets)
    eventually(lambda: all(map(has_ended, children)), seconds=20)
    assert work.name.startswith("edgeasc-renode-") and not work.exists()


def test_the_users_own_renode_is_the_one_started(cli, run, tmp_path):
    own = tmp_path / "my renode"
    environment = os.environ | {"EDGEASC_RENODE": str(own)}
    assert "not a program" in cli.refusal("verify", "--run", run, env=environment)
    own.write_text("#!/bin/sh\necho mine, with $1\n")
    own.chmod(0o755)
    assert "mine, with --disable-gui" in cli.refusal("verify", "--run", run, env=environment)


def test_a_failed_installation_is_explained_and_not_used(tmp_path, monkeypatch):
    async def fail(prefix):
        prefix.mkdir()
        raise RuntimeError("no route")

    monkeypatch.setenv("EDGEASC_CACHE", str(tmp_path))
    monkeypatch.delenv("EDGEASC_RENODE", raising=False)
    monkeypatch.setattr(renode_setup, "_install", fail)
    with pytest.raises(EdgeascError, match=r"no route\n.*EDGEASC_RENODE"):
        renode_setup.renode_command()
    assert renode_setup.installed_renode() is None
