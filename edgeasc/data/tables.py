"""Tables of clips as a spreadsheet saves them, and tables that are safe to open in one."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from edgeasc import storage
from firmware_gen.errors import EdgeascError

# Each column's names, the preferred first, without case, spaces or punctuation.
COLUMNS = {
    "filename": ("filename", "slicefilename", "file", "filepath", "path"),
    "label": ("label", "scenelabel", "category", "class", "classname", "scene"),
    "group": (
        *("group", "groupid", "identifier", "srcfile", "fsid"),
        *("source", "sourceid", "location", "locationid", "speaker", "speakerid"),
    ),
    "fold": ("fold",),
    "partition": ("partition", "split"),
    "device": ("device", "sourcelabel"),
    "synthetic": ("synthetic",),
}
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell that a spreadsheet would evaluate begins


class Row(NamedTuple):
    """A table's row: its number in a spreadsheet, and a cell, perhaps empty, for all `COLUMNS`."""

    number: int
    cells: dict[str, str]
    overflows: bool  # it has text beyond the header's last column


class Table(NamedTuple):
    """The rows below a table's header."""

    header: list[str]  # without case, spaces or punctuation
    rows: list[Row]


def read_table(path: Path) -> Table:
    """Read a CSV table with a file name and a label column, below any title rows."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EdgeascError(
            f"{path} is not a text table in UTF-8. Give a folder of recordings, or a table "
            'saved from the spreadsheet as "CSV UTF-8".'
        ) from None
    if "\0" in text:
        raise EdgeascError(f'{path} is not a text table. Save it as "CSV UTF-8".')
    try:
        separator, above = _find_header(path, text)
        header, *body = itertools.islice(_parse(text, separator), above, None)
        if any("\n" in cell for cells in body for cell in cells):
            list(_parse(text, separator, strict=True))  # a stray quote swallows the rows below it
    except csv.Error as error:
        raise EdgeascError(f"{path} is not valid CSV ({error}). Check its quotes.") from None
    names = [_key(cell) for cell in header]
    positions = _positions(names)
    _check_unambiguous(path, names, positions)
    rows = []
    for number, cells in enumerate(body, start=above + 2):
        padded = cells + [""] * len(names)
        known = {column: _clean(padded[position]) for column, position in positions.items()}
        repeats_header = all(_key(known[c]) == names[positions[c]] for c in ("filename", "label"))
        remark = known["filename"].startswith("#") and not known["label"]
        if any(known.values()) and not repeats_header and not remark:
            overflows = any(cell.strip() for cell in cells[len(names) :])
            rows.append(Row(number, dict.fromkeys(COLUMNS, "") | known, overflows))
    return Table(names, rows)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV. Text that would be a formula gets the apostrophe that `read_table` removes."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in itertools.chain([header], rows)
    )
    storage.write_bytes(path, text.getvalue().encode())


def _find_header(path: Path, text: str) -> tuple[str, int]:
    """Return the separator, and the number of rows above the header."""
    for separator in _SEPARATORS:
        for above, cells in enumerate(itertools.islice(_parse(text, separator), _TITLE_ROWS)):
            if {"filename", "label"} <= _positions([_key(cell) for cell in cells]).keys():
                return separator, above
    raise EdgeascError(
        f"{path} has no header row with the columns `filename` and `label`. Add one, and separate "
        "the columns by commas, semicolons or tabs."
    )


def _parse(text: str, separator: str, *, strict: bool = False) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _positions(names: list[str]) -> dict[str, int]:
    return {
        column: names.index(alias)
        for column, aliases in COLUMNS.items()
        for alias in reversed(aliases)
        if alias in names
    }


def _check_unambiguous(path: Path, names: list[str], positions: dict[str, int]) -> None:
    for column, position in positions.items():
        if names.count(names[position]) > 1:
            raise EdgeascError(f"{path} has two `{column}` columns. Rename or remove one.")
        rivals = [f"`{alias}`" for alias in COLUMNS[column] if alias in names]
        if len(rivals) > 1 and column not in names:
            raise EdgeascError(
                f"{path} has the columns {' and '.join(rivals)}, and each could be the {column}. "
                f"Rename the right one to `{column}`."
            )


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _clean(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def plain_name(text: str) -> str:
    """Return a label or group in one spelling of its accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())
