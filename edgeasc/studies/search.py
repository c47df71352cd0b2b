"""A search over front-end and network sizes, within a board's budget and a time limit."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from edgeasc import storage
from edgeasc.evaluation.metrics import Estimate
from edgeasc.evaluation.results import accuracy
from edgeasc.harness.renode import CYCLES_PER_INSTRUCTION
from edgeasc.models.settings import IMAGE_ARCHITECTURES
from edgeasc.models.stage import outside_inputs
from edgeasc.recipe import Recipe, recipe_text, revise
from edgeasc.studies.study import Changes, Failure, Study
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import Board, load_board
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.library.emit import DEFAULT_NAME
from firmware_gen.library.footprint import frontend_instructions
from firmware_gen.library.spec import ClassifierSpec

RECIPE, PLOT = "search.toml", "search.png"
# (FFT and window, hop, bands), the likeliest winner first
FRONTENDS = ((512, 288, 40), (512, 512, 40), (256, 512, 32), (256, 1024, 24), (256, 2048, 16))
WIDTHS = (0.25, 0.5, 0.75, 1.0, 1.5)
STEPS_PER_CLASS = 120  # enough to rank sizes; the winner's recipe keeps the full training


class Candidate(msgspec.Struct, frozen=True):
    """A size that fits. Its latency is predicted, and its memory is the linked firmware's."""

    name: str
    changes: dict[str, Any]
    instructions: int
    latency_ms: float
    ram_bytes: int
    flash_bytes: int
    accuracy: Estimate | None = None  # int8, on the validation clips' gated windows


class SearchTable(msgspec.Struct, frozen=True):
    """What a search tried, cheapest first. Candidates that time did not reach have no accuracy."""

    board: str
    synthetic: bool
    max_latency_ms: float
    candidates: list[Candidate]
    winner: str
    failures: list[Failure]


def search(study: Study, board_name: str | Path, *, budget: Changes, seconds: float) -> SearchTable:
    """Write the most accurate size as a recipe, and plot accuracy against latency.

    `budget` revises the recipe's `[budget]` table, which must then hold `latency_ms`. The choice
    is made on validation clips, and a tie goes to the faster.
    """
    deadline = time.time() + seconds
    recipe = revise(study.recipe, {"budget": budget})
    recipe.image.require_device()
    if recipe.budget.latency_ms is None:
        raise EdgeascError("A search needs a limit on latency. Give --max-latency-ms.")
    board, drivers = load_board(board_name)
    pricer = _Pricer(recipe, study.dataset(recipe)[0].labels, board, drivers)
    fitting = pricer.candidates(stop=deadline - seconds / 2)
    short = {
        "steps_per_class": min(recipe.training.steps_per_class or STEPS_PER_CLASS, STEPS_PER_CLASS)
    }
    variants = {each.name: each.changes | {"training": short} for each in fitting}
    outcome = study.run(variants, thorough=True, deadline=deadline)
    scores = {
        name: accuracy(trials[0].results.validation, "gated_window", "int8")
        for name, trials in outcome.trials.items()
        if trials
    }
    candidates = [
        msgspec.structs.replace(each, accuracy=scores.get(each.name))
        for each in sorted(fitting, key=lambda each: each.latency_ms)
    ]
    winner = max(candidates, key=lambda each: each.accuracy.value if each.accuracy else -1)
    table = SearchTable(
        board.name,
        outcome.synthetic,
        recipe.budget.latency_ms,
        candidates,
        winner.name,
        outcome.failures,
    )
    storage.write_bytes(study.folder / RECIPE, recipe_text(revise(recipe, winner.changes)).encode())
    study.save("search", table)
    return table


def frontend_sizes(own: FrontendSettings) -> list[dict[str, int]]:
    """Return the changes to a front end that a search tries, beginning with none."""
    if not own.is_mel:
        return [{}]
    sizes: list[tuple[int, ...]] = [(own.fft_size, own.window_length, own.hop, own.bands)]
    sizes += [(fft, fft, hop, bands) for fft, hop, bands in FRONTENDS]
    keys = ("fft_size", "window_length", "hop", "bands")
    return [dict(zip(keys, size, strict=True)) for size in dict.fromkeys(sizes)]


def size_name(recipe: Recipe) -> str:
    """Name a size by all that a search varies, since its trial and its score go by that name."""
    frontend = recipe.frontend
    kind = f"{frontend.bands} bands" if frontend.is_mel else frontend.features
    fft, length = frontend.fft_size, frontend.window_length
    window = "" if length == fft else f", window {length}"
    return f"{kind}, hop {frontend.hop}, FFT {fft}{window}, width {recipe.network.width:g}"


class _Pricer:
    """Compiles and links untrained networks, whose cost is that of trained ones."""

    def __init__(
        self, recipe: Recipe, labels: tuple[str, ...], board: Board, drivers: dict[str, str]
    ) -> None:
        self._recipe, self._labels, self._board, self._drivers = recipe, labels, board, drivers
        self._refusal = ""

    def candidates(self, *, stop: float) -> list[Candidate]:
        """Return the sizes that fit: each front end's widest network, then its next, and so on.

        Once one is found, no further front end is tried after the time `stop`.
        """
        from edgeasc.models.training import new_network

        outside_inputs(self._recipe)
        new_network(self._recipe, len(self._labels))  # a fault of the recipe is none of size
        ladders: list[list[Candidate]] = []
        for frontend in tqdm(frontend_sizes(self._recipe.frontend), desc="Sizing", delay=1):
            if any(ladders) and time.time() > stop:
                break
            ladders.append(list(self._ladder(frontend))[::-1])
        if not any(ladders):
            raise EdgeascError(f"No size fits {self._board.name}. The smallest: {self._refusal}")
        return [each for rung in itertools.zip_longest(*ladders) for each in rung if each]

    def _ladder(self, frontend: dict[str, int]) -> Iterator[Candidate]:
        """Yield ever wider networks for a front end, until one does not fit."""
        from edgeasc.models.training import new_network

        own = self._recipe.network
        scalable = own.architecture in ("compact", *IMAGE_ARCHITECTURES)
        for width in WIDTHS if scalable else (own.width,):
            changes, network = {"frontend": frontend, "network": {"width": width}}, None
            try:
                recipe = revise(self._recipe, changes)
                network = new_network(recipe, len(self._labels))
                yield self._price(recipe, network, changes)
            except EdgeascError as error:
                # That a network cannot take this front end says nothing of the board's limits.
                if network is not None or not self._refusal:
                    self._refusal = str(error)
                return

    def _price(self, recipe: Recipe, network: Any, changes: dict[str, Any]) -> Candidate:
        from edgeasc.models.training import untrained_model

        frontend, samples, budget = recipe.frontend, recipe.segment.samples, recipe.budget
        instructions = frontend_instructions(frontend, samples, self._board.cpu)
        self._latency(instructions)
        spec = ClassifierSpec(
            model=untrained_model(network),
            frontend=frontend,
            samples=samples,
            normalisation=Normalisation((0.0,), (10.0,)),
            labels=self._labels,
        )
        library, image = fit_firmware(
            *(spec, recipe.listen, self._board, self._drivers),
            name=DEFAULT_NAME,
            ram_budget=budget.ram_bytes,
            flash_budget=budget.flash_bytes,
        )
        instructions += library.network.instructions
        name, latency = size_name(recipe), self._latency(instructions)
        return Candidate(name, changes, instructions, latency, image.ram_bytes, image.flash_bytes)

    def _latency(self, instructions: int) -> float:
        """Return the milliseconds that `edgeasc verify` would report, or refuse."""
        latency = instructions * CYCLES_PER_INSTRUCTION / self._board.clock_hz * 1000
        if latency > (self._recipe.budget.latency_ms or latency):
            raise EdgeascError(f"It needs at least {latency:.1f} ms. Raise --max-latency-ms.")
        return round(latency, 2)
