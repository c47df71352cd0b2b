"""An export in other people's projects: CMake, C++, two models at once, and Arduino."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.emulator import link
from edgeasc.harness.device import Device, open_link
from firmware_gen.library.emit import emit_library
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.package import package_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.toolchain import C_FLAGS, write_sources
from tests.library.classifiers import AWKWARD_LABELS, classifier, scene

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples/classify_pcm"
LISTEN = ListenSettings()
SOUND = np.concatenate([scene("room", 64_000, 1), scene("alarm", 64_000, 2)])
STRICT = ["-Wall", "-Wextra", "-Werror"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def export(folder, cpu):
    spec = classifier(labels=AWKWARD_LABELS)
    write_sources(package_library(emit_library(spec, LISTEN, cpu=cpu), spec, LISTEN), folder)
    return list(HostClassifier(spec).listen([SOUND], LISTEN))


def test_the_example_builds_on_this_computer_against_a_boards_export(tmp_path, system_tool):
    cmake, folder = system_tool("cmake"), tmp_path / "an export"
    decisions = export(folder, "cortex-m4")
    run(cmake, "-S", EXAMPLE, "-B", tmp_path / "build", f"-DLIBRARY={folder / 'library'}")
    run(cmake, "--build", tmp_path / "build")
    printed = run(tmp_path / "build/classify_pcm", input=SOUND.tobytes())
    assert printed.splitlines() == [f"{d.start_s:.3f} {d.text}" for d in decisions]
    assert {d.text for d in decisions} >= set(AWKWARD_LABELS[1:])


def test_cmake_cross_compiles_the_boards_own_code(tmp_path, system_tool):
    cmake, gcc = system_tool("cmake"), system_tool("arm-none-eabi-gcc")
    export(tmp_path, "cortex-m4")
    options = {
        "SYSTEM_NAME": "Generic",
        "C_COMPILER": gcc,
        "C_FLAGS": " ".join(["-mthumb -mcpu=cortex-m4 -mfloat-abi=hard", *STRICT]),
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
    }
    defines = [f"-DCMAKE_{key}={value}" for key, value in options.items()]
    run(cmake, "-S", "library", "-B", "build", *defines, cwd=tmp_path)
    run(cmake, "--build", "build", cwd=tmp_path)
    listing = run("arm-none-eabi-nm", "-g", "build/libscene.a", cwd=tmp_path)
    symbols = [line.split()[-1] for line in listing.splitlines() if " " in line]
    assert "scene_listen" in symbols
    assert [name for name in symbols if not name.startswith("scene_")] == []


def two_libraries(cpu):
    first = emit_library(classifier(labels=AWKWARD_LABELS), LISTEN, cpu=cpu, name="first").files
    second = emit_library(classifier("overlapping mfcc"), LISTEN, cpu=cpu, name="second").files
    assert not first.keys() & second.keys()
    return first | second


def test_two_models_run_in_one_cpp_program_and_labels_stay_text(tmp_path, system_tool):
    write_sources(two_libraries("portable"), tmp_path)
    run(system_tool("gcc"), *C_FLAGS, "-c", *tmp_path.glob("*.c"), cwd=tmp_path)
    objects = list(tmp_path.glob("*.o"))
    run(system_tool("g++"), *STRICT, "-I.", HERE / "two_models.cpp", *objects, cwd=tmp_path)
    printed = run(tmp_path / "a.out", input=scene("alarm", 32_000).tobytes()).splitlines()
    assert printed == [*AWKWARD_LABELS, AWKWARD_LABELS[1], "street", "alarm", "room", "alarm"]


def test_two_models_link_into_one_firmware(tmp_path):
    entries = ["first_listen", "second_listen"]
    sources = two_libraries("cortex-m4")
    image = link(sources, tmp_path, cpu="cortex-m4", compiler="clang", entries=entries).read_bytes()
    assert b"first_net_invoke" in image
    assert b"second_net_invoke" in image


def build_sketch(folder, name, compilers, *flags):
    """Compile a sketch and its library, as the Arduino IDE would, and return the objects."""
    library = folder / "arduino/scene"
    sketch = library / "examples" / name
    flags = [*flags, *STRICT, "-Os", "-c", f"-I{library / 'src'}", f"-I{HERE / 'arduino'}"]
    units = [*library.glob("src/*.c"), *sketch.glob("*.c")]
    run(compilers[0], *flags, "-std=gnu11", *units, cwd=folder)
    run(compilers[1], *flags, "-std=gnu++11", "-x", "c++", sketch / f"{name}.ino", cwd=folder)
    return list(folder.glob("*.o"))


@pytest.fixture
def sketch_on_host(tmp_path, system_tool):
    """Return the command that runs a sketch with SOUND at its microphone, and what is right."""

    def build(name):
        decisions = export(tmp_path, "portable")
        objects = build_sketch(tmp_path, name, [system_tool("gcc"), system_tool("g++")])
        run("g++", HERE / "arduino/board.cpp", *objects, cwd=tmp_path)
        (tmp_path / "sound.raw").write_bytes(SOUND.tobytes())
        return [tmp_path / "a.out", tmp_path / "sound.raw"], decisions

    return build


@pytest.mark.parametrize("name", ["Listen", "Harness"])
def test_a_sketch_compiles_for_the_nrf52840(name, tmp_path, system_tool):
    export(tmp_path, "cortex-m4")
    compilers = [system_tool("arm-none-eabi-gcc"), system_tool("arm-none-eabi-g++")]
    objects = build_sketch(tmp_path, name, compilers, "-mthumb", "-mcpu=cortex-m4")
    assert tmp_path / f"{name}.o" in objects


def test_the_minimal_sketch_prints_the_hosts_decisions(sketch_on_host):
    command, decisions = sketch_on_host("Listen")
    assert run(*command, "once").splitlines() == [decision.text for decision in decisions]


def test_the_harness_sketch_carries_verify_listen_and_record(sketch_on_host):
    command, decisions = sketch_on_host("Harness")
    spec = classifier(labels=AWKWARD_LABELS)
    board_end, host_end = os.openpty()
    with (
        open_link(os.ttyname(host_end), 115_200, timeout=5) as serial_link,
        subprocess.Popen(command, stdin=board_end, stdout=board_end) as board,
    ):
        try:
            device = Device(serial_link, spec, LISTEN)
            features = HostClassifier(spec).features(SOUND[None, :32_000])
            assert device.labels() == list(AWKWARD_LABELS)
            assert device.classify(SOUND[:32_000]).features == features.tobytes()
            assert list(device.listen(samples=len(SOUND))) == decisions
            recorded = np.concatenate(list(device.record(samples=16_000)))
            np.testing.assert_array_equal(recorded, SOUND[:16_000])
        finally:
            board.kill()
            os.close(board_end)
            os.close(host_end)
