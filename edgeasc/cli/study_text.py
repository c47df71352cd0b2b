"""The text of `edgeasc study`'s tables."""

from collections.abc import Iterator, Sequence

from edgeasc.cli.common import table
from edgeasc.evaluation.metrics import AVERAGES, Estimate
from edgeasc.evaluation.results import PROTOCOLS
from edgeasc.studies.comparison import Row
from edgeasc.studies.features import FeaturesTable
from edgeasc.studies.folds import FoldsTable
from edgeasc.studies.methods import MethodsTable
from edgeasc.studies.networks import NetworksTables

_RATES = ("precision", "recall", "f1")


def folds_text(found: FoldsTable) -> str:
    """Return each fold's accuracies, their means, and accuracy against gain."""
    by_fold = [
        (row.fold, row.seed, row.clips, *(f"{row.accuracy[name]:.1%}" for name in PROTOCOLS))
        for row in found.rows
    ]
    means = [
        (title, *(str(by_protocol[name]) for by_protocol in found.means.values()))
        for name, title in PROTOCOLS.items()
    ]
    tables = [
        table(by_fold, ("fold", "seed", "clips", *(name.replace("_", " ") for name in PROTOCOLS))),
        table(means, ("mean over folds (95 % interval)", *found.means)),
    ]
    if found.gains:
        row = ("int8, chosen segment", *(f"{point.accuracy:.1%}" for point in found.gains))
        tables.append(table([row], ("gain", *(f"{point.gain_db:+g} dB" for point in found.gains))))
    return "\n\n".join(tables)


def methods_text(found: MethodsTable) -> str:
    """Return Table III, with a column for each method."""

    def cell(rate: Estimate | None) -> str:
        return "-" if rate is None else rate.brief()

    labels = dict.fromkeys(label for row in found.rows for label in row.classes)
    rows = [(label, *(cell(row.classes.get(label)) for row in found.rows)) for label in labels]
    rows += [
        ("mean of classes", *(cell(row.mean) for row in found.rows)),
        ("mean of clips", *(cell(row.weighted_mean) for row in found.rows)),
        ("mean of clips, float", *(cell(row.float_weighted_mean) for row in found.rows)),
    ]
    recalls = table(rows, ("int8 recall, %", *(row.method for row in found.rows)))
    return f"{recalls}\nMeans and 95 % intervals are over the seeds ({found.seeds})."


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
