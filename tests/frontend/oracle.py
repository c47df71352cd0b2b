"""The front end in float64, written from its documentation, and signals to feed it."""

import numpy as np
import scipy.fft
import scipy.signal

RATE = 16_000

# What a microphone may add to a 2 s clip.
OFFSETS = {
    "positive": np.full(2 * RATE, 8000.0),
    "negative": np.full(2 * RATE, -8000.0),
    "linear decay": np.interp(np.arange(2 * RATE), [0, RATE], [8000, 0]),
    "exponential decay": 8000 * np.exp(-np.arange(2 * RATE) / (0.2 * RATE)),
}


def magnitudes(pcm, settings):
    window = scipy.signal.get_window(settings.window, settings.window_length)
    frames = np.lib.stride_tricks.sliding_window_view(pcm / 32_768, len(window))[:: settings.hop]
    if settings.remove_dc:
        frames = without_trend(frames, window, settings.fft_size)
    return np.abs(scipy.fft.rfft(frames * window, settings.fft_size))


def without_trend(frames, window, size):
    """Take off the line that leaves no weighted mean, and no weighted sine about the centre."""
    time = np.arange(len(window))
    line = np.stack([np.ones(len(time)), time - np.average(time, weights=window)])
    peak = np.abs(scipy.fft.rfft(line[1] * window, size)).argmax()
    turn = np.exp(2j * np.pi * peak * time / size)
    probes = np.stack([window, window * (turn / (window @ turn)).imag], axis=1)
    return frames - frames @ probes @ np.linalg.inv(line @ probes) @ line


def mel_weights(settings):
    limits = 2595 * np.log10(1 + np.array([settings.low_hz, settings.high_hz]) / 700)
    hz = 700 * (10 ** (np.linspace(*limits, settings.bands + 2) / 2595) - 1)
    bins = scipy.fft.rfftfreq(settings.fft_size, 1 / RATE)
    return np.stack([np.interp(bins, hz[i : i + 3], [0, 1, 0]) for i in range(settings.bands)], 1)


def resized(image, shape):
    for size in shape:
        positions = (np.arange(size) + 0.5) * len(image) / size - 0.5
        image = np.stack([np.interp(positions, range(len(image)), line) for line in image.T])
    return image


def features(pcm, settings):
    values = magnitudes(pcm, settings)
    if settings.features != "magnitude":
        sine = scipy.signal.get_window(settings.window, settings.window_length).sum() / 2
        power = (values / sine) ** 2
        power = power @ mel_weights(settings) if settings.is_mel else power
        values = 10 * np.log10(power + 10 ** (settings.floor_db / 10))
    if settings.features == "mfcc":
        values = scipy.fft.dct(values, norm="ortho")[:, : settings.coefficients]
    return resized(values, settings.resize) if settings.resize else values


def snr_db(measured, exact):
    return 10 * np.log10(np.sum(exact**2) / np.sum((measured - exact) ** 2))


def to_pcm(x):
    return np.clip(np.round(x), -32_768, 32_767).astype(np.int16)


def pink_noise(dbfs, samples=32_000, seed=0):
    spectrum = scipy.fft.rfft(np.random.default_rng(seed).standard_normal(samples))
    spectrum[0] = 0
    spectrum[1:] /= np.sqrt(np.arange(1, len(spectrum)))
    noise = scipy.fft.irfft(spectrum, samples)
    return to_pcm(noise / noise.std() * 32_768 * 10 ** (dbfs / 20))


def tone(hz, amplitude, samples=32_000, phase=0.0):
    return to_pcm(amplitude * np.sin(2 * np.pi * hz * np.arange(samples) / RATE + phase))


def chirp(amplitude, samples=32_000):
    time = np.arange(samples) / RATE
    return to_pcm(amplitude * scipy.signal.chirp(time, 20, time[-1], 8000))
