"""The protocol: the host's side against the firmware's, over a link that injects faults."""

import random
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edgeasc.harness import framing
from edgeasc.harness.device import open_link
from edgeasc.harness.link import REPLY, Message
from firmware_gen.errors import EdgeascError
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.settings import ListenSettings
from firmware_gen.toolchain import write_sources
from tests.device.fake import LISTEN, FakeBoard, sources, spec
from tests.library.classifiers import AWKWARD_LABELS, scene

pytestmark = pytest.mark.xdist_group("link")

EVERY_BYTE = np.random.default_rng(0).permutation(np.arange(64_000) % 256).astype(np.uint8)
CLIP = EVERY_BYTE.view(np.int16)


def assert_exact(device, pcm=CLIP):
    host, answer = HostClassifier(spec()), device.classify(pcm)
    features = host.features(pcm[None])
    assert answer.features == features.tobytes()
    assert answer.scores == host.scores(features).tobytes()


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 0x10]) + data[index + 1 :]


def test_a_frame_is_the_documented_bytes():
    crc = zlib.crc32(b"\xc0\x01\xdb").to_bytes(4, "little")
    assert framing.encode(b"\xc0\x01\xdb") == b"\xc0\xdb\xdc\x01\xdb\xdd" + crc + b"\xc0"


@given(
    st.lists(st.lists(st.sampled_from(b"\0a\xc0\xdb\xdc\xdd"), min_size=1).map(bytes)),
    st.integers(1, 40),
)
def test_frames_survive_any_cutting(bodies, piece):
    wire, decoder = b"".join(map(framing.encode, bodies)), framing.Decoder()
    pieces = (wire[i : i + piece] for i in range(0, len(wire), piece))
    assert [body for part in pieces for body in decoder.feed(part)] == bodies


@pytest.mark.parametrize("pcm", [CLIP, np.full(64_000, 0xC0, np.uint8).view(np.int16)])
def test_every_byte_value_arrives_whole(pcm):
    device = FakeBoard().connect()
    assert_exact(device, pcm)
    assert device.link.retries == 0


def test_labels_come_back_as_text():
    assert FakeBoard().connect().labels() == list(AWKWARD_LABELS)


@pytest.mark.parametrize("damage", [lambda data: flipped(data, 64), lambda data: data[:64]])
def test_a_link_that_damages_long_writes_gets_short_ones(damage):
    device = FakeBoard(inbound=lambda _, data: damage(data) if len(data) > 64 else data).connect()
    assert_exact(device)
    assert device.link.chunk_bytes < 64
    assert device.link.retries < 20


@pytest.mark.parametrize("direction", ["inbound", "outbound"])
@pytest.mark.parametrize("index", [0, 1, 5, -1])
def test_a_dropped_byte_is_retried(direction, index):
    def drop(number, data):
        kept = bytearray(data)
        if number in (2, 9, 36):
            del kept[index]
        return bytes(kept)

    assert_exact(FakeBoard(**{direction: drop}).connect())


def test_a_lost_acknowledgement_does_not_repeat_samples():
    device = FakeBoard(
        outbound=lambda number, data: b"" if number in (5, 6, 20) else data
    ).connect()
    assert_exact(device)
    assert device.link.retries == 3


@pytest.mark.parametrize("seed", range(3))
def test_random_damage_in_both_directions_never_changes_the_result(seed):
    chance = random.Random(seed)

    def damage(_, data):
        unlucky = data and chance.random() < len(data) / 10_000
        return flipped(data, chance.randrange(len(data))) if unlucky else data

    device = FakeBoard(damage, damage).connect()
    assert_exact(device)
    assert device.link.retries > 0


def test_chunks_grow_back_after_a_passing_fault():
    device = FakeBoard(inbound=lambda n, data: flipped(data, 9) if n == 4 else data).connect()
    for _ in range(4):
        device.classify(CLIP)
    assert (device.link.retries, device.link.chunk_bytes) == (1, device.link.largest_chunk)


@pytest.mark.parametrize("moment", [3, 20, 35, 36])
def test_a_reset_restarts_the_clip(moment):
    def reset(number, data):
        if number == moment:
            board.reset()
        return data

    board = FakeBoard(inbound=reset)
    assert_exact(board.connect())
    assert board.exchanges > moment + 32


def test_a_board_that_keeps_resetting_is_never_scored():
    def reset(number, data):
        if number % 10 == 0:
            board.reset()
        return data

    board = FakeBoard(inbound=reset)
    with pytest.raises(EdgeascError, match="restarted during a clip"):
        board.connect().classify(CLIP)


def test_half_a_clip_is_never_scored():
    link = FakeBoard().connect().link
    link.request(Message.BEGIN)
    link.request(Message.SAMPLES, bytes(104))
    with pytest.raises(EdgeascError, match="refused the request CLASSIFY"):
        link.request(Message.CLASSIFY, bytes(4))


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda _, data: b"", "does not answer"), (lambda _, data: flipped(data, 2), "baud rate")],
)
def test_a_hopeless_link_is_named(fault, message):
    with pytest.raises(EdgeascError, match=message):
        FakeBoard(outbound=fault).connect()


def test_another_model_is_refused_by_fingerprint():
    with pytest.raises(EdgeascError, match=f"another model .*{spec().fingerprint.hex()}"):
        FakeBoard().connect(replace(spec(), labels=("a", "b", "c")))


def test_other_listening_settings_are_refused():
    with pytest.raises(EdgeascError, match=r"other \[listen\] settings"):
        FakeBoard().connect(listen=ListenSettings(stride_seconds=1))


def test_another_protocol_version_is_refused():
    newer = framing.encode(bytes([1, Message.HELLO | REPLY]) + struct.pack("<I", 2))
    with pytest.raises(EdgeascError, match="speaks version 2"):
        FakeBoard(outbound=lambda *_: newer).connect()


def test_a_counter_that_reads_zero_is_an_error():
    board = FakeBoard()
    board.set("cycle_step", 0)
    with pytest.raises(EdgeascError, match="cycle counter reads 0"):
        board.connect().classify(CLIP)


def test_a_missing_or_busy_port_gets_its_remedy(tmp_path, terminal):
    with (
        pytest.raises(EdgeascError, match="Check the cable"),
        open_link(str(tmp_path / "no"), 9600, timeout=1),
    ):
        pass
    with (
        open_link(terminal.path, 9600, timeout=1),
        pytest.raises(EdgeascError, match="Close the other program"),
        open_link(terminal.path, 9600, timeout=1),
    ):
        pass


SOUND = np.concatenate([scene("room", 38_400), scene("alarm", 38_400)])


def test_listening_skips_the_start_and_stops_at_the_exact_sample():
    board = FakeBoard(sound=SOUND)
    heard = list(board.connect().listen(samples=64_767, settle_blocks=3))
    assert heard == list(HostClassifier(spec()).listen([SOUND[384 : 384 + 64_767]], LISTEN))
    assert heard
    assert not board.variable("microphone_on").value


def test_a_board_left_listening_answers_the_next_command():
    board = FakeBoard(sound=SOUND)
    next(board.connect().listen())
    assert_exact(board.connect())
    assert not board.variable("microphone_on").value


def test_windows_that_the_network_misses_are_counted():
    board = FakeBoard(sound=SOUND)
    board.blocks_per_read = 200
    device = board.connect()
    heard = list(device.listen(samples=len(SOUND)))
    assert device.overruns > 0
    windows = len(list(HostClassifier(spec()).listen([SOUND], LISTEN)))
    assert (device.overruns, device.lost_messages) == (windows - len(heard), 0)


def test_a_board_without_a_microphone_says_so():
    board = FakeBoard()
    board.set("microphone_fitted", 0)
    with pytest.raises(EdgeascError, match="no microphone"):
        next(board.connect().listen())


def test_a_damaged_block_of_a_recording_is_silence_in_its_place():
    board = FakeBoard(outbound=lambda n, data: flipped(data, 50) if n == 7 else data, sound=SOUND)
    device, expected = board.connect(), SOUND[:2000].copy()
    expected[4 * 128 : 5 * 128] = 0
    assert np.array_equal(np.concatenate(list(device.record(samples=2000))), expected)
    assert device.lost_messages == 1


def test_blocks_that_the_microphone_overtakes_are_never_passed_on():
    board = FakeBoard(sound=SOUND)
    board.blocks_per_read = 11
    device = board.connect()
    blocks = np.concatenate(list(device.record(samples=128 * 44))).reshape(44, 128)
    kept = [n for n, block in enumerate(blocks) if block.any()]
    assert all(np.array_equal(blocks[n], SOUND[128 * n :][:128]) for n in kept)
    assert 0 < len(kept) == 44 - device.lost_messages < 44


def test_the_firmware_survives_random_bytes_under_the_sanitizers(tmp_path, system_tool):
    write_sources(sources(spec()), tmp_path)
    units = [*tmp_path.glob("*.c"), Path(__file__).with_name("fuzz_main.c")]
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-I", tmp_path]
    subprocess.run([system_tool("gcc"), *flags, *units, "-o", tmp_path / "fuzz"], check=True)

    chance = random.Random(0)
    numbers = (0, 1, 2, 1024, 2479, 2480, 31_999, 32_000, 2**31, 2**32 - 1)
    clip = [b"\0\3"] + [struct.pack("<BBI", 0, 4, n) + bytes(2000) for n in range(0, 32_000, 1000)]
    wire = []
    for _ in range(40):
        wire += map(framing.encode, clip[: chance.choice([0, 5, 33, 33])])
        for _ in range(60):
            words = struct.pack("<II", *chance.choices(numbers, k=2))
            tail = chance.randbytes(chance.choice([0, 0, 0, 1, 2, 2044, 2046, 3000]))
            kind = chance.choice([*range(10), 4, 5, 5, 6, 6, 6, 255])
            wire.append(framing.encode(bytes([0, kind]) + words[: chance.choice([0, 4, 8])] + tail))
            noise = chance.choices([chance.randrange(256), 0xC0, 0xDB, 0xDC], k=chance.randrange(9))
            wire.append(bytes(noise) + chance.randbytes(chance.choice([0, 0, 300, 5000])))
    wire.append(framing.encode(bytes([77, Message.HELLO])))

    done = subprocess.run([tmp_path / "fuzz"], input=b"".join(wire), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    replies = framing.Decoder().feed(done.stdout)
    assert {reply[1] for reply in replies} >= {kind | REPLY for kind in range(1, 9)}
    assert replies[-1][:2] == bytes([77, Message.HELLO | REPLY])
