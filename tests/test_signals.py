"""A command stops when it is told to, whatever it is doing."""

import signal
import subprocess
import sys

import pytest

INTERRUPTED_IN_A_FINALIZER = """
import signal, sys, time
import click
from edgeasc.cli.common import Result, reporting

class Interrupted:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

@click.command()
@reporting
def command():
    Interrupted()
    time.sleep(20)
    return Result(None, "carried on")

signal.signal(signal.SIGINT, signal.default_int_handler)
command([])
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 1), (signal.SIGTERM, 143)])
def test_a_signal_inside_a_finalizer_still_stops_the_command(number, status):
    command = [sys.executable, "-c", INTERRUPTED_IN_A_FINALIZER, str(number.value)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
