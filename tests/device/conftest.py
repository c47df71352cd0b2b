import os
import tty
from types import SimpleNamespace

import pytest


@pytest.fixture
def terminal():
    """A pseudo-terminal: `path` for the product to open, and the descriptor of its `far_end`."""
    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    yield SimpleNamespace(far_end=far_end, path=os.ttyname(near_end))
    os.close(far_end)
    os.close(near_end)
