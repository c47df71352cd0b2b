import os
import shutil
import tty
from types import SimpleNamespace

import pytest

from edgeasc.export import export_run
from edgeasc.run import open_run
from tests.device.runs import make_run


def _exported(folder, **options):
    path = make_run(folder, **options)
    with open_run(path) as run:
        export_run(run)
    return path


@pytest.fixture(scope="session")
def _accurate_run(tmp_path_factory):
    return _exported(tmp_path_factory.mktemp("accurate"))


@pytest.fixture(scope="session")
def _cnn_run(tmp_path_factory):
    return _exported(tmp_path_factory.mktemp("cnn"), cnn=True)


@pytest.fixture
def run(_accurate_run, tmp_path):
    """A run that tells its scenes apart, exported for the default board and then moved."""
    return shutil.copytree(_accurate_run, tmp_path / _accurate_run.name)


@pytest.fixture
def cnn_run(_cnn_run, tmp_path):
    """The same with a random convolutional network."""
    return shutil.copytree(_cnn_run, tmp_path / _cnn_run.name)


@pytest.fixture
def terminal():
    """A pseudo-terminal: `path` for the product to open, and the descriptor of its `far_end`."""
    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    yield SimpleNamespace(far_end=far_end, path=os.ttyname(near_end))
    os.close(far_end)
    os.close(near_end)
