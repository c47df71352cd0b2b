import numpy as np
import pytest
import soundfile

ROOMS = """
[[rooms]]
name = "study"
size = [4.0, 3.0, 3.0]
rt60_s = 0.15
positions = 3
"""


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A folder with a one-room apartment, and dry bursts of a low and a high noise."""
    folder = tmp_path_factory.mktemp("my home")
    (folder / "rooms.toml").write_text(ROOMS)
    random = np.random.default_rng(0)
    for label, kernel in (("=low", np.hanning(24) / 12), ("high", [0.5, -0.5])):
        (folder / "dry" / label).mkdir(parents=True)
        for number in range(5):
            burst = np.convolve(random.normal(0, 0.2, 6000 + 6000 * number), kernel)
            soundfile.write(folder / "dry" / label / f"{number}.wav", burst, 16000)
    return folder
