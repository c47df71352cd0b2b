"""The text of `edgeasc study features` and `edgeasc study networks`."""

from collections.abc import Iterator, Sequence

from edgeasc.cli.common import table
from edgeasc.evaluation.metrics import AVERAGES
from edgeasc.studies.comparison import Row
from edgeasc.studies.features import FeaturesTable
from edgeasc.studies.networks import NetworksTables

_RATES = ("precision", "recall", "f1")


def features_text(found: FeaturesTable) -> Iterator[str]:
    """Yield Tables 3 and 4, a paragraph at a time."""
    size = f"{found.size} x {found.size}"
    yield f"{found.architecture} at width {found.width:g}, on images of {size}."
    for title, rows in (("every clip", found.imbalanced), ("balanced classes", found.balanced)):
        for row in rows:
            cells = [
                (name, *(getattr(rates, rate).brief() for rate in _RATES))
                for name, rates in (
                    *row.classes.items(),
                    *((f"{kind} mean", rates) for kind, rates in row.averages.items()),
                )
            ]
            yield table(cells, (f"{row.name}, trained on {title}", "precision", "recall", "F1"))
        yield from _summary(f"Trained on {title}", rows)
    times = [(kind, _ms(seconds)) for kind, seconds in found.extraction_seconds.items()]
    yield table(times, ("From a clip to its image", "ms"))
    if not found.balanced:
        yield "There is no balanced half: the classes are already equal, or its trainings failed."
    yield _legend(found.seeds)


def networks_text(found: NetworksTables) -> Iterator[str]:
    """Yield Tables 5 to 9, a paragraph at a time."""
    yield f"Networks at width {found.width:g} (nasnet-mobile has only 1), on {found.features}."
    for title, rows in found.tables.items():
        yield from _summary(title, rows)
    yield _legend(found.seeds)


def _summary(title: str, rows: Sequence[Row]) -> Iterator[str]:
    scores = [
        (
            row.name,
            *(row.averages[kind].f1.brief() for kind in AVERAGES),
            row.int8_weighted_f1.brief(),
            str(row.lead or "-").replace(" %", ""),
        )
        for row in rows
    ]
    costs = [
        (
            *(row.name, row.parameters, row.operators),
            *(f"{size / 1e6:.2f}" for size in (row.float_bytes, row.tflite_bytes)),
            *(f"{row.training_seconds:.0f}", _ms(row.loading_seconds), _ms(row.inference_seconds)),
        )
        for row in rows
    ]
    if rows:
        yield table(scores, (f"{title}: F1", *AVERAGES, "weighted, int8", "lead"))
        sizes = ("parameters", "operators", "float MB", "TFLite MB")
        yield table(costs, (f"{title}: cost", *sizes, "training s", "loading ms", "inference ms"))


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.2f}"


def _legend(seeds: int) -> str:
    return (
        f"Scores are percentages: means and 95 % intervals over the seeds ({seeds}).\n"
        "The lead is in weighted F1 over the first row. Its interval also resamples the test\n"
        "sources, and one that holds 0 is inconclusive."
    )
