"""Synthesis of four-channel clips: the bank of responses, then clips a second and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyroomacoustics as pra
import soundfile
from tabulate import tabulate

from edgeasc.data.homes.apartment import load_apartment
from edgeasc.data.homes.responses import walls

RATE = 16000


def write_sources(folder):
    """Write 4 classes of 10 bursts of noise, which FLAC compresses worse than real sounds."""
    random = np.random.default_rng(0)
    for number in range(40):
        path = folder / f"class{number % 4}" / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, random.normal(0, 0.1, 4 * RATE), RATE)


def synth(folder, name, *options):
    """Run the command. Return its summary, its wall time and its peak memory in MB."""
    command = [sys.executable, "-m", "edgeasc", "synth", folder / "dry", "--out", folder / name]
    environment = os.environ | {"EDGEASC_CACHE": str(folder / "cache")}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*command, "--json", *options], env=environment, **streams) as child:
        while child.poll() is None:  # the system's own peak would count this process's memory too
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.02)
        return json.load(child.stdout), time.perf_counter() - start, peak / 1e6


def peer_seconds(folder):
    """Time pyroomacoustics's own mixing of one node's clip, from responses already computed."""
    apartment = load_apartment()
    room = apartment.rooms[3]
    absorption, order = walls(room)
    box = pra.ShoeBox(room.size, RATE, materials=pra.Material(absorption), max_order=order)
    for position in range(2):  # a sound and a noise
        signal = np.random.default_rng(position).normal(0, 0.01, 5 * RATE)
        box.add_source(room.source(position)[0], signal=signal)
    box.add_microphone_array(room.microphones(apartment.array)[0].T)
    box.compute_rir()
    start = time.perf_counter()
    for _ in range(50):
        box.simulate()
        soundfile.write(folder / "peer.flac", box.mic_array.signals[:, : 5 * RATE].T, RATE)
    return (time.perf_counter() - start) / 50


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sources(folder / "dry")
        bank = synth(folder, "bank", "--one-level", "--seconds", "0.5")[0]["bank_seconds"]
        print(f"The bank of 48 positions and 16 microphones: {bank:.1f} s\n")
        rows = []
        for title, *options in (
            ("four levels a node", "--scenes", "1"),
            ("four levels a node", "--scenes", "3"),
            ("one level a node", "--scenes", "10", "--one-level"),
        ):
            summary, seconds, megabytes = synth(folder, str(len(rows)), *options)
            rows.append((title, summary["clips"], seconds, summary["clips"] / seconds, megabytes))
        print(tabulate(rows, ["", "clips", "s", "clips/s", "peak MB"], floatfmt=".1f"))
        print(f"\npyroomacoustics's simulate(), one core: {1 / peer_seconds(folder):.1f} clips/s")
