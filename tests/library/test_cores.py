"""The exported C gives the host's bytes on every core, with either compiler, in any chunks."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.bench_frontend import SPECTRUM, Frontend
from benchmarks.emulator import Machine
from firmware_gen.library.emit import emit_library
from firmware_gen.library.footprint import STACK_BYTES, frontend_instructions, state_bytes
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.settings import ListenSettings
from firmware_gen.toolchain import C_FLAGS, write_sources
from tests.frontend.oracle import chirp, pink_noise, tone
from tests.library.classifiers import FRONTENDS, classifier, scene

HERE = Path(__file__).parent
LISTEN = ListenSettings(stride_seconds=0.2)


def load(spec, cpu, compiler, flags=()):
    library = emit_library(spec, LISTEN, cpu=cpu)
    sources = library.files | {"driver.c": (HERE / "driver.c").read_text()}
    entries = ["run_clip", "run_listener", "state_bytes"]
    return library, Machine(sources, cpu=cpu, compiler=compiler, entries=entries, flags=flags)


def rails(samples):
    return np.random.default_rng(0).choice(np.array([-32_768, 32_767], np.int16), samples)


def check_clips(machine, spec, signals, chunks):
    host = HostClassifier(spec)
    features = host.features(np.stack(signals))
    size = features[0].size
    for pcm, expected, scores in zip(signals, features, host.scores(features), strict=True):
        address = machine.put(pcm.tobytes())
        for chunk in chunks:
            out = machine.put(bytes(size + 16))
            assert machine.call("run_clip", address, chunk, out) == scores.argmax()
            assert machine.read(out, size) == expected.tobytes()
            assert machine.read(out + -(-size // 8) * 8, len(scores)) == scores.tobytes()


@pytest.mark.parametrize(
    ("kind", "cpu", "compiler"),
    [
        *((kind, "cortex-m4", "gcc") for kind in FRONTENDS),
        *((kind, "cortex-m0plus", "clang") for kind in FRONTENDS),
        ("log-mel", "cortex-m0plus", "gcc"),
        ("log-mel", "cortex-m3", "gcc"),
        ("log-mel", "cortex-m4", "clang"),
        ("paper", "cortex-m7", "clang"),
        ("overlapping mfcc", "cortex-m33", "gcc"),
    ],
)
def test_a_core_gives_the_hosts_bytes_within_the_stated_memory(kind, cpu, compiler, system_tool):
    system_tool("arm-none-eabi-gcc")
    spec = classifier(kind)
    library, machine = load(spec, cpu, compiler)
    n = spec.samples
    signals = [tone(1000, 256, n), chirp(300, n), pink_noise(-45, n), np.zeros(n, np.int16)]
    check_clips(machine, spec, signals, chunks=(1, 31, 160, 1023))
    check_clips(machine, spec, [rails(n)], chunks=[n])

    pcm = np.concatenate([scene("room", n), scene("alarm", n // 2)])
    expected = [[d.window, 0, *d.scores] for d in HostClassifier(spec).listen([pcm], LISTEN)]
    out = machine.put(bytes(1024))
    decisions = machine.call("run_listener", machine.put(pcm.tobytes()), len(pcm), 160, out)
    assert decisions == len(expected) > 1
    assert machine.read(out, 5 * decisions) == np.array(expected, np.int8).tobytes()

    listener = int.from_bytes(machine.read(machine.symbols["state_bytes"], 4), "little")
    assert listener <= state_bytes(spec) < listener + 64
    assert machine.stack_bytes <= library.stack_bytes
    assert machine.flash_bytes <= library.flash_bytes


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-Os"), ("clang", "-O0")])
def test_the_assembly_builds_at_other_optimisation_levels(compiler, level, system_tool):
    system_tool("arm-none-eabi-gcc")
    spec = classifier()
    flags = [
        level,
        "-g",
        "-fno-omit-frame-pointer",
        "-fno-sanitize=undefined",
        "-fno-stack-protector",
    ]
    check_clips(load(spec, "cortex-m4", compiler, flags)[1], spec, [pink_noise(-45)], chunks=[160])


@pytest.mark.parametrize("cpu", ["cortex-m0plus", "cortex-m3", "cortex-m4"])
@pytest.mark.parametrize("kind", ["log-mel", "paper"])
def test_the_predicted_instructions_are_a_little_high_and_within_budget(kind, cpu):
    spec = classifier(kind)
    files = emit_library(spec, LISTEN, cpu=cpu).files
    machine = Machine(files, cpu=cpu, entries=["scene_clip_start", "scene_clip_push"])
    pcm, clip, features = map(machine.put, [pink_noise(-30).tobytes(), bytes(8192), bytes(8192)])
    machine.call("scene_clip_start", clip, features)
    counted = machine.measure("scene_clip_push", clip, pcm, spec.samples).instructions
    assert counted < frontend_instructions(spec.frontend, spec.samples, cpu) < 1.15 * counted
    assert cpu != "cortex-m4" or counted < 1_100_000


@pytest.mark.parametrize("kind", ["log-mel", "paper"])
def test_listening_takes_under_6_kb_beside_the_stored_frames(kind):
    spec = classifier(kind)
    rows, columns = spec.frontend.shape(spec.samples)
    ring = spec.frontend.frames(spec.samples) * columns * (4 if spec.frontend.resize else 1)
    assert state_bytes(spec) + STACK_BYTES - ring - rows * columns < 6 * 1024


def test_the_window_and_fft_take_half_of_cmsis_dsps_q31_fft():
    assert Frontend(SPECTRUM, "cortex-m4", "clang").spectrum() <= 18_500


def test_a_late_poll_drops_whole_windows_and_counts_them():
    spec = classifier()
    machine = load(spec, "cortex-m4", "clang")[1]
    pcm = np.concatenate([scene("room", 32_000), scene("alarm", 32_000)])
    every = list(HostClassifier(spec).listen([pcm], LISTEN))
    out = machine.put(bytes(1024))
    decisions = machine.call("run_listener", machine.put(pcm.tobytes()), len(pcm), 8000, out)
    rows = np.frombuffer(machine.read(out, 5 * decisions), np.int8).reshape(-1, 5).tolist()
    assert 1 < decisions < len(every)
    for made, (window, missed, *scores) in enumerate(rows):
        assert (missed, tuple(scores)) == (window - made, every[window].scores)


@pytest.mark.parametrize("kind", FRONTENDS)
def test_the_loudest_audio_is_clean_under_the_sanitizers(kind, tmp_path, system_tool):
    spec = classifier(kind)
    write_sources(emit_library(spec, LISTEN, cpu="portable").files, tmp_path)
    flags = [*C_FLAGS, "-O0", "-pedantic", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    units = [HERE / "sanitized.c", *tmp_path.glob("*.c")]
    subprocess.run([system_tool("gcc"), *flags, "-I.", *units], cwd=tmp_path, check=True)
    n = spec.samples // 4
    lowest = np.full(n, -32_768, np.int16)
    squares = [np.where(tone(hz, 99, n) < 0, -32_768, 32_767).astype(np.int16) for hz in (31, 7700)]
    pcm = np.concatenate([lowest, rails(n), *squares, lowest, ~lowest])
    done = subprocess.run([tmp_path / "a.out"], input=pcm.tobytes(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert len({line.split()[1] for line in done.stdout.splitlines()}) == 1
