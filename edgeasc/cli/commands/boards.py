"""`edgeasc boards`."""

import click

from edgeasc.cli.common import Result, reporting, table


@click.command("boards")
@click.argument("names", metavar="[NAME_OR_FOLDER]...", nargs=-1)
@reporting
def command(names: tuple[str, ...]) -> Result:
    """List the built-in boards, or check and show those given."""
    import msgspec

    from firmware_gen.firmware.boards import board_names, load_board

    boards = [load_board(name)[0] for name in names or board_names()]
    values = msgspec.to_builtins(boards)
    rows = [
        (
            *(board.name, board.title, board.cpu, board.clock_hz // 10**6),
            *(board.ram_bytes // 1024, board.flash_bytes // 1024),
            "PDM" if board.microphone else "-",
            value["flashing"]["method"],
        )
        for board, value in zip(boards, values, strict=True)
    ]
    headers = ("Name", "Board", "Core", "MHz", "RAM KB", "Flash KB", "Microphone", "Flashing")
    return Result(values, table(rows, headers))
