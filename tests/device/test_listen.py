"""`edgeasc listen` in Renode, and the commands on a serial port."""

import os
import select
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

from edgeasc.classifier import load_classifier
from edgeasc.harness.listening import SETTLE_BLOCKS
from edgeasc.run import open_run
from tests.device.fake import FakeBoard
from tests.device.runs import recipe_file
from tests.library.classifiers import scene

pytestmark = pytest.mark.xdist_group("listen")

TWO_SCENES = np.concatenate([scene("room", 64_000, 7), scene("alarm", 80_077, 8)])


@pytest.fixture
def recording(tmp_path):
    soundfile.write(tmp_path / "two 'scenes'.flac", TWO_SCENES, 16_000)
    return tmp_path / "two 'scenes'.flac"


def predicted(cli, run, file):
    return cli.json("predict", file, "--run", run, "--windows")[0]["decisions"]


def test_two_scenes_give_the_decisions_of_predict(cli, run, recording):
    heard = cli.json("listen", recording, "--run", run)
    assert heard["decisions"] == predicted(cli, run, recording)
    assert [heard["decisions"][i]["label"] for i in (0, -1)] == ["room", "alarm"]
    assert (heard["overruns"], heard["lost_messages"]) == (0, 0)


def test_no_sample_is_lost_while_a_network_runs(cli, cnn_run, recording):
    cli.json("export", "--run", cnn_run, "--board", "xiao_nrf52840")
    heard = cli.json("listen", recording, "--run", cnn_run)
    assert heard["decisions"] == predicted(cli, cnn_run, recording)
    assert heard["overruns"] == 0 and heard["stack_spare_bytes"] > 0


def test_a_network_slower_than_its_stride_is_an_overrun(cli, cnn_run, recording, tmp_path):
    hasty = recipe_file(tmp_path, listen={"stride_seconds": 0.01})
    cli.json("export", "--run", cnn_run, "--recipe", hasty, "--optimize", "size")
    assert "cannot keep up" in cli.refusal("listen", recording, "--run", cnn_run, "--seconds", 3)


def test_record_saves_every_sample_and_never_overwrites(cli, run, recording, tmp_path):
    saved = tmp_path / "heard.wav"
    heard = cli.json("listen", recording, "--run", run, "--record", saved)
    assert "exists already" in cli.refusal("listen", recording, "--run", run, "--record", saved)
    pcm, rate = soundfile.read(saved, dtype="int16")
    assert rate == 16_000 and np.array_equal(pcm, TWO_SCENES)
    assert heard["decisions"] == predicted(cli, run, recording)


def test_mistakes_are_refused_and_leave_no_file(cli, run, recording, tmp_path):
    saved, port = tmp_path / "heard.wav", tmp_path / "no-port"
    assert "not both" in cli.refusal("listen", recording, "--run", run, "--port", port)
    assert "cable" in cli.refusal("listen", "--run", run, "--port", port, "--record", saved)
    assert not saved.exists()
    cli.json("export", "--run", run, "--board", "nucleo_g0b1re")
    assert "has no microphone" in cli.refusal("listen", recording, "--run", run)


@pytest.fixture
def plugged_in(run, terminal):
    """The run's firmware, built for this computer, behind a serial port."""
    with open_run(run) as opened:
        sound = np.pad(TWO_SCENES[:64_000], (128 * SETTLE_BLOCKS, 0))
        board, unplugged = FakeBoard(sound=sound, model=load_classifier(opened)), threading.Event()
    os.set_blocking(terminal.far_end, False)

    def serve():
        reply = b""
        while not unplugged.is_set():
            reply = reply or board.read(4096)
            ready = select.select([terminal.far_end], [terminal.far_end] * bool(reply), [], 0.01)
            if ready[0]:
                board.write(os.read(terminal.far_end, 4096))
            if ready[1]:
                reply = reply[os.write(terminal.far_end, reply) :]

    thread = threading.Thread(target=serve)
    thread.start()
    yield terminal.path
    unplugged.set()
    thread.join()


def test_verify_on_a_port_reports_cycles(cli, run, plugged_in):
    found = cli.json("verify", "--run", run, "--port", plugged_in)
    assert (found["exact_clips"], found["emulated"], found["stack_used_bytes"]) == (3, False, None)
    assert found["frontend_cycles"] > 0 and found["network_cycles"] > 0
    assert "network_instructions" not in found


def test_ctrl_c_keeps_the_recording(run, plugged_in, tmp_path):
    saved = tmp_path / "heard.wav"
    arguments = ["-m", "edgeasc", "listen", "--run", run, "--port", plugged_in, "--record", saved]
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert "room" in command.stdout.readline()
        command.send_signal(signal.SIGINT)
        assert "Saved" in command.stdout.read()
    pcm = soundfile.read(saved, dtype="int16")[0]
    assert command.returncode == 0
    assert len(pcm) > 30_000 and np.array_equal(pcm, TWO_SCENES[: len(pcm)])
