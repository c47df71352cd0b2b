from pathlib import Path

import pytest

from tests.models.corpus import write_corpus


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("tones") / "a corpus")


@pytest.fixture(scope="session")
def architecture():
    """Name a function of `architectures.py` as a recipe does."""
    return lambda function: f"{Path(__file__).with_name('architectures.py')}:{function}"
