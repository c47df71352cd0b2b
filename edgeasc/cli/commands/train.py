"""`edgeasc train`."""

from pathlib import Path

import click

from edgeasc.cli.common import SYNTHETIC, Result, recipe_option, reporting, run_option, table


@click.command("train")
@run_option
@recipe_option
@reporting
def command(run_path: Path, recipe: str | None) -> Result:
    """Train a network on the run's dataset, quantize it to int8, and score both.

    The int8 figures come from the board's own C. A training that was killed resumes.
    """
    import msgspec

    from edgeasc.classifier import NETWORK
    from edgeasc.evaluation.results import PRECISIONS, PROTOCOLS
    from edgeasc.models.stage import train_model
    from edgeasc.run import open_run

    with open_run(run_path, recipe=recipe) as run:
        results = train_model(run)
    metrics = {precision: results.metrics("segment", precision) for precision in PRECISIONS}
    before, after = metrics["float"], metrics["int8"]
    pairs = [(label, before.classes[label], after.classes[label]) for label in results.labels]
    pairs += [
        (title, before.averages[name], after.averages[name])
        for title, name in (("mean of classes", "macro"), ("mean of clips", "weighted"))
    ]
    classes = [
        (
            name,
            q.clips,
            *(
                f"{rate:.1%}" if q.clips else "-"
                for rate in (f.recall, q.recall, q.precision, q.f1)
            ),
        )
        for name, f, q in pairs
    ]
    accuracies = [
        (title, *(str(results.accuracy(name, precision)) for precision in PRECISIONS))
        for name, title in PROTOCOLS.items()
    ]
    kind = "synthetic test clips" if results.synthetic else "test clips"
    lines = [
        table(classes, ("class", "clips", "float", "int8", "int8 precision", "int8 F1")),
        "",
        table(accuracies, (f"accuracy on {kind} (95 % interval)", *PRECISIONS)),
        "",
        f"{run_path / NETWORK}: {results.parameters:,} parameters in {results.model_bytes:,} "
        f"bytes, trained on {results.training_clips:,} clips in {results.training_seconds:.0f} s.",
    ]
    if results.synthetic:
        lines.append(SYNTHETIC)
    value = {
        "model": run_path / NETWORK,
        "synthetic": results.synthetic,
        "parameters": results.parameters,
        "model_bytes": results.model_bytes,
        "training_seconds": results.training_seconds,
        **results.accuracies("int8"),
        "float": results.accuracies("float"),
        "metrics": msgspec.to_builtins(metrics),
        "gains": msgspec.to_builtins(results.gains),
    }
    return Result(value, "\n".join(lines))
