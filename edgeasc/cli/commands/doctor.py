"""`edgeasc doctor`."""

import click

from edgeasc.cli.common import Result, reporting


@click.command("doctor")
@reporting
def command() -> Result:
    """Say what is missing on this computer, and how to get it.

    It installs nothing and opens no port. It fails only if a required part does not work.
    """
    import textwrap

    import msgspec

    from edgeasc.doctor import examine

    findings, lines = examine(), []
    for found in findings:
        first, *more = found.detail.splitlines() or [""]
        lines.append(f"{found.status:<7} {found.name:<13} {first}")
        if found.status != "ok":
            need = f"{'Required' if found.required else 'Optional'}, for {found.needed_for}."
            advice = "\n".join(filter(None, [*more, need, found.remedy]))
            lines.append(textwrap.indent(advice, " " * 22))
    broken = [found.name for found in findings if found.required and found.status != "ok"]
    failure = f"Mend these required parts: {', '.join(broken)}." if broken else None
    if not broken:
        lines += ["", "Everything that is required works."]
    value = {"ok": not broken, "checks": msgspec.to_builtins(findings)}
    return Result(value, "\n".join(lines), failure)
