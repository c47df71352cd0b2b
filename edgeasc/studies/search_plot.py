"""A search's accuracy against its cost."""

from pathlib import Path

from edgeasc.plots.style import INK, MUTED, drawing
from edgeasc.studies.search import SearchTable


def plot_search(table: SearchTable, path: Path) -> None:
    """Draw a line for each front end, through its networks of growing width."""
    lines: dict[str, list[tuple[float, float]]] = {}
    with drawing(path, width=7.5, height=4.2) as figure:
        axes = figure.subplots()
        for each in table.candidates:
            if each.accuracy is None:
                continue
            point = (each.latency_ms, 100 * each.accuracy.value)
            frontend, _, width = each.name.rpartition(", width ")
            lines.setdefault(frontend, []).append(point)
            axes.annotate(f"×{width}", point, (6, -10), textcoords="offset points", fontsize=7)
            if each.name == table.winner:
                axes.plot(*point, "o", ms=13, mfc="none", color=INK, label="winner")
                if each.accuracy.low is not None and each.accuracy.high is not None:
                    ends = 100 * each.accuracy.low, 100 * each.accuracy.high
                    axes.vlines(point[0], *ends, color=MUTED, label="its 95 % interval")
        for frontend, points in lines.items():
            axes.plot(*zip(*points, strict=True), "o-", label=frontend)
        axes.axvline(table.max_latency_ms, color=MUTED, linestyle="--", label="limit")
        audio = "synthetic validation clips" if table.synthetic else "validation clips"
        axes.set(
            title=f"Sizes that fit {table.board} (× is the network's width)",
            xlabel="predicted latency of a clip (ms)",
            ylabel=f"int8 accuracy on {audio} (%)",
            xlim=(0, None),
        )
        figure.legend(loc="outside right upper")
