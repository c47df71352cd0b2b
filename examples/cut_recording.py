"""Find a recording's most informative 2 seconds, and say where its energy lies.

python cut_recording.py street.wav
"""

import sys

import edgeasc

x = edgeasc.load_audio(sys.argv[1])
cut = edgeasc.best_segment(x, sample_rate=16_000)
spectrum = edgeasc.reassigned_spectrogram(x[cut.start : cut.stop]).sum(axis=0)
print(f"{cut.start / 16_000:.2f} s to {cut.stop / 16_000:.2f} s")
print(f"strongest at {spectrum.argmax() * 16_000 / 512:.0f} Hz")
