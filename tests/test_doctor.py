import json
import os
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
import soundfile

from edgeasc import doctor
from edgeasc.harness.renode_setup import VERSION
from firmware_gen import toolchain

OPTIONAL = ("TensorFlow", "Renode", "pyOCD", "bossac", "Dask")


@pytest.fixture(autouse=True)
def bare(tmp_path, monkeypatch):
    """An empty cache, no tools of the user's own, and a folder in place of /dev."""
    monkeypatch.setenv("EDGEASC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(doctor, "DEVICES", tmp_path)
    for setting in ("EDGEASC_RENODE", "EDGEASC_BOSSAC"):
        monkeypatch.delenv(setting, raising=False)


def finding(name):
    return next(found for found in doctor.examine() if found.name == name)


def with_startup(tmp_path, code):
    """Return an environment in which Python runs `code` first."""
    (tmp_path / "sitecustomize.py").write_text(code)
    return os.environ | {"PYTHONPATH": str(tmp_path)}


def test_absent_optional_parts_are_no_failure_and_nothing_is_installed(cli, tmp_path):
    hide = (
        "import pathlib, sys\n"
        "sys.modules.update(tensorflow=None, pyocd=None, distributed=None)\n"
        f"pathlib.Path.home = lambda: pathlib.Path({str(tmp_path)!r})"
    )
    path = os.pathsep.join(each for each in os.get_exec_path() if not Path(each, "bossac").exists())
    value = cli.json("doctor", env=with_startup(tmp_path, hide) | {"PATH": path})
    checks = {check["name"]: check for check in value["checks"]}
    assert value["ok"]
    assert all(checks[name]["status"] == "absent" and checks[name]["remedy"] for name in OPTIONAL)
    command = shlex.split(checks["TensorFlow"]["remedy"].split("`")[-2])
    assert (sys.executable in command, command[-1]) == (True, "tensorflow")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_optional_packages_are_found_without_importing_them(cli, tmp_path):
    for package in doctor.EXTRAS.values():
        (tmp_path / f"{package}.py").write_text("raise SystemExit('imported')")
    done = cli.run("doctor", env=with_startup(tmp_path, ""))
    assert done.returncode == 0, done.stderr
    assert ["ok", "TensorFlow"] in [line.split()[:2] for line in done.stdout.splitlines()]


def test_each_extra_names_the_package_that_it_adds():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for extra, package in doctor.EXTRAS.items():
        assert project["optional-dependencies"][extra] == [package]


def test_an_environment_without_pip_gets_uvs_command(tmp_path, monkeypatch):
    (tmp_path / "uv").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setattr(sys, "executable", "/my env/python")
    assert "`uv pip install --python '/my env/python' pyocd`" in doctor.extra_remedy("flash")


def test_each_broken_required_part_is_named_and_fails(cli, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    hide = "import sys; sys.modules.update(ziglang=None, soundfile=None)"
    done = cli.run("doctor", "--json", env=with_startup(tmp_path, hide))
    assert done.returncode == 1
    assert "cache, C compiler, libsndfile" in done.stderr
    cache, compiler, audio, *_ = json.loads(done.stdout)["checks"]
    assert "EDGEASC_CACHE" in cache["remedy"]
    assert "ziglang" in compiler["remedy"]
    assert "soundfile" in audio["remedy"]


def test_the_compiler_must_really_build_for_a_board(monkeypatch):
    monkeypatch.setattr(toolchain, "target_flags", lambda cpu: ("-mcpu=no_such_core",))
    found = finding("C compiler")
    assert found.status == "broken"
    assert "no_such_core" in found.detail


def test_an_old_libsndfile_is_named(monkeypatch):
    monkeypatch.setattr(soundfile, "available_formats", lambda: ["WAV", "FLAC", "OGG"])
    assert finding("libsndfile").detail.endswith("without MP3")


@pytest.mark.parametrize("name", ["Renode", "bossac"])
def test_the_users_own_tool_is_found_and_never_run(name, tmp_path, monkeypatch):
    monkeypatch.setenv(f"EDGEASC_{name.upper()}", str(tmp_path / "tool"))
    found = finding(name)
    assert (found.status, found.required) == ("broken", False)
    assert f"EDGEASC_{name.upper()}" in found.detail
    (tmp_path / "tool").write_text('#!/bin/sh\ntouch "$0.ran"\n')
    (tmp_path / "tool").chmod(0o755)
    found = finding(name)
    assert found.status == "ok"
    assert str(tmp_path / "tool") in found.detail
    assert not (tmp_path / "tool.ran").exists()


def test_a_cached_renode_that_lost_its_files_is_broken(tmp_path):
    prefix = tmp_path / "cache/renode" / VERSION
    prefix.mkdir(parents=True)
    (prefix / "complete").touch()
    assert f"Remove {prefix.parent}" in finding("Renode").remedy


def test_ports_are_judged_without_opening_them(tmp_path, monkeypatch):
    assert finding("serial ports").status == "absent"
    port = tmp_path / "ttyACM0"
    os.mkfifo(port)  # opening it would never return
    assert finding("serial ports").detail == str(port)

    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != port and access(path, mode))
    monkeypatch.setattr(Path, "group", lambda path: "uucp")
    port.chmod(0o660)
    assert "usermod -aG uucp" in finding("serial ports").remedy
    port.chmod(0o600)
    assert "udev rule" in finding("serial ports").remedy
