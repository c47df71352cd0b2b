"""Small real classifiers, one for each path through the C."""

import functools

from msgspec.structs import replace

from benchmarks.linear_classifier import fit
from edgeasc.recipe import load_recipe
from firmware_gen.frontend.settings import FrontendSettings
from tests.frontend.oracle import pink_noise, to_pcm, tone

# Unsorted, and full of what C, printf, HTML and spreadsheets would act on.
AWKWARD_LABELS = ('z "quoted" \\', "*/ %s %n ??/", "café <b> =1+1 公園")

FRONTENDS = {
    "log-mel": (FrontendSettings(), 32_000),
    "paper": (load_recipe("paper").frontend, 32_000),
    "overlapping mfcc": (
        FrontendSettings(
            features="mfcc", window="hamming", window_length=801, hop=333, fft_size=1024, bands=20
        ),
        9000,
    ),
    "sparse log-magnitude": (
        FrontendSettings(features="log-magnitude", window_length=255, hop=701, fft_size=256),
        9000,
    ),
    "stretched magnitude": (
        FrontendSettings(features="magnitude", window_length=400, hop=350, resize=(40, 7)),
        9000,
    ),
}


def scene(label, samples, seed=0):
    """Return "room", which is very quiet, "street", or "alarm"."""
    noise = pink_noise({"room": -62, "street": -40, "alarm": -50}[label], samples, seed)
    return to_pcm(noise + tone(2130, 2000 if label == "alarm" else 0, samples))


@functools.cache
def classifier(kind="log-mel", labels=None):
    settings, samples = FRONTENDS[kind]
    examples = {label: scene(label, samples) for label in ("street", "alarm", "room")}
    spec = fit(settings, examples, per_column="mfcc" in kind)
    return replace(spec, labels=labels or spec.labels, unsure_below=0.6)
