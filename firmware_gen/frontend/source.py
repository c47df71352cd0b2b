"""The front end as C text: its tables, and the hand-written parts that the settings need."""

import textwrap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_gen.ctext import c_values, read_c, render
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.frontend.tables import Tables


def frontend_source(settings: FrontendSettings, tables: Tables, *, lanes: bool = False) -> str:
    """Return C that defines the static function `fe_columns`, and nothing global.

    The text builds for any core, and picks its fast paths by the compiler's own macros. With
    `lanes`, the same code runs on vectors of frames, which needs Clang.
    """
    values = {"types": _part("types"), "initialisers": initialisers}
    passes = _part("passes")
    if not lanes:
        passes = f"#if FE_DSP\n{_part('passes_dsp')}#else\n{passes}#endif\n"
    parts = [
        "#include <stddef.h>\n#include <stdint.h>\n",
        render("frontend/tables.j2", settings=settings, tables=tables, **values),
        _part("numbers"),
        _part("lanes" if lanes else "scalar"),
        _part("products"),
        passes,
        _part("spectrum"),
        _part("columns"),
    ]
    return "\n".join(parts)


def initialisers(values: NDArray[np.integer[Any]]) -> str:
    """Return the lines that initialise an array of integers, or of structs of them."""
    if values.ndim == 1:
        return c_values(values)
    rows = (str(row).translate(str.maketrans("[] ", "{}~")) for row in values.tolist())
    lines = textwrap.fill(", ".join(rows), 94, break_on_hyphens=False)
    return textwrap.indent(lines.replace("~", " "), "    ")


def _part(name: str) -> str:
    return read_c(f"frontend/{name}.h")
