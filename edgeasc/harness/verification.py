"""The verify stage: test clips through the firmware, compared with the host byte for byte."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from itertools import chain, zip_longest
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from edgeasc.data.dataset import Clip, Dataset, load_dataset
from edgeasc.export import Export, Summary, load_export
from edgeasc.harness.connection import connect
from edgeasc.harness.device import Answer
from edgeasc.harness.renode import CYCLES_PER_INSTRUCTION
from edgeasc.parallel import cores
from edgeasc.recipe import Budget
from edgeasc.run import VERIFY, Run
from firmware_gen.errors import EdgeascError
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.spec import ClassifierSpec

CLIPS_PER_EMULATOR = 8  # fewer would not repay its start
MAX_EMULATORS = 8


def verify_run(
    run: Run, *, port: str | None = None, clips: int | None = None, profile: bool = False
) -> dict[str, Any]:
    """Verify the export on `port` or in Renode, write the stage, and return its summary.

    The summary's `failures` says in words what differed or is over budget. `clips` takes that many
    test clips, evenly from the classes.
    """
    export, dataset = load_export(run), load_dataset(run)
    chosen = evenly(dataset.part("test"))[:clips]
    if not chosen:
        raise EdgeascError("The dataset has no test clips. Build it again with a test partition.")
    answers, layer_counts, retries = _examine(export, dataset, chosen, port, profile)
    differences = list(_differences(export.spec, dataset, chosen, answers))
    named = [export.spec.labels[np.frombuffer(a.scores, np.int8).argmax()] for a in answers]
    summary = {
        "board": export.summary.board.name,
        "emulated": port is None,
        "synthetic": dataset.synthetic,
        "clips": len(chosen),
        "exact_clips": len(chosen) - len(differences),
        "accuracy": fmean(clip.label == label for clip, label in zip(chosen, named, strict=True)),
        **_cost(export.summary, answers, emulated=port is None),
        "retries": retries,
        "differences": differences,
    }
    if profile:
        summary["layers"] = [
            {**asdict(layer), "measured": count}
            for layer, count in zip(export.summary.layers, layer_counts, strict=True)
        ]
    summary["failures"] = _failures(summary, run.recipe.budget)
    with run.write(VERIFY, {"clips": len(chosen), "emulated": port is None}) as draft:
        draft.summary = summary
    return summary


def evenly(clips: Sequence[Clip]) -> list[Clip]:
    """Order clips so that the classes take turns."""
    classes = defaultdict(list)
    for clip in clips:
        classes[clip.label].append(clip)
    return [clip for clip in chain.from_iterable(zip_longest(*classes.values())) if clip]


def _examine(
    export: Export, dataset: Dataset, clips: list[Clip], port: str | None, profile: bool
) -> tuple[list[Answer], list[int], int]:
    """Return the answer for each clip, each layer's count if asked for, and the link's retries."""
    workers = 1 if port else min(len(clips) // CLIPS_PER_EMULATOR, cores(), MAX_EMULATORS) or 1
    answers: dict[int, Answer] = {}
    layer_counts: list[int] = []
    over = threading.Event()

    def work(first: int) -> int:
        with connect(export, port) as device:
            if (labels := device.labels()) != list(export.spec.labels):
                raise EdgeascError(f"The board's labels are {labels}. Export and flash again.")
            for number in range(first, len(clips), workers):
                if over.is_set():
                    break
                answers[number] = device.classify(dataset.pcm([clips[number]])[0])
                if profile and number == 0:
                    layer_counts.extend(device.profile())
                bar.update()
            return device.link.retries

    with (
        tqdm(total=len(clips), desc="Verifying", unit="clip", disable=None, leave=False) as bar,
        ThreadPoolExecutor(workers) as pool,
    ):
        try:
            jobs = as_completed(pool.submit(work, first) for first in range(workers))
            retries = sum(job.result() for job in jobs)
        finally:
            over.set()
    return [answers[number] for number in range(len(clips))], layer_counts, retries


def _differences(
    spec: ClassifierSpec, dataset: Dataset, clips: list[Clip], answers: list[Answer]
) -> Iterator[dict[str, Any]]:
    """Yield, for each clip that is not exact, how many of its bytes differ from the host's."""
    host = HostClassifier(spec)
    for clip, answer in zip(clips, answers, strict=True):
        features = host.features(dataset.pcm([clip]))
        pairs = ((features, answer.features), (host.scores(features), answer.scores))
        wrong = [int(np.sum(own.ravel() != np.frombuffer(got, np.int8))) for own, got in pairs]
        if any(wrong):
            yield {"file": clip.file, "features": wrong[0], "outputs": wrong[1]}


def _cost(export: Summary, answers: list[Answer], *, emulated: bool) -> dict[str, Any]:
    frontend = max(answer.frontend_count for answer in answers)
    network = max(answer.network_count for answer in answers)
    spare = min(answer.stack_spare for answer in answers)
    unit, cycles = ("instructions", CYCLES_PER_INSTRUCTION) if emulated else ("cycles", 1)
    return {
        f"frontend_{unit}": frontend,
        f"network_{unit}": network,
        "latency_ms": round((frontend + network) * cycles / export.board.clock_hz * 1000, 3),
        "ram_bytes": export.ram_bytes,
        "flash_bytes": export.flash_bytes,
        "stack_bytes": export.stack_bytes,
        "stack_used_bytes": export.stack_bytes - spare if spare <= export.stack_bytes else None,
    }


def _failures(summary: dict[str, Any], budget: Budget) -> list[str]:
    """Say what is wrong."""
    failures = []
    if differences := summary["differences"]:
        failures.append(
            "{} of {} clips differ from the host. The first is {file}, in {features} features and "
            "{outputs} outputs.".format(len(differences), summary["clips"], **differences[0])
        )
    if summary["stack_used_bytes"] == summary["stack_bytes"]:
        failures.append(f"The firmware used all {summary['stack_bytes']:,} bytes of its stack.")
    if budget.accuracy is not None and summary["accuracy"] < budget.accuracy:
        failures.append(
            f"Accuracy is {summary['accuracy']:.1%}, and `budget.accuracy` asks for "
            f"{budget.accuracy:.1%}."
        )
    if budget.latency_ms is not None and summary["latency_ms"] > budget.latency_ms:
        failures.append(
            f"Latency is {summary['latency_ms']:.1f} ms, and `budget.latency_ms` allows "
            f"{budget.latency_ms:g}."
        )
    for key in ("ram_bytes", "flash_bytes"):
        if (limit := getattr(budget, key)) is not None and summary[key] > limit:
            failures.append(
                f"It takes {summary[key]:,} bytes, and `budget.{key}` is {limit:,}. "
                "Export again, which plans within the budget."
            )
    return failures
