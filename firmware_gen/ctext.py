"""Python values as C text, and the templates that generated files are rendered from."""

import functools
import re
from pathlib import Path

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from firmware_gen import __version__
from firmware_gen.errors import EdgeascError

C_FOLDER = Path(__file__).with_name("c")

# Of C and of C++, since the headers serve both.
_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public
    register reinterpret_cast requires restrict return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename
    typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# A header of one of these names would hide the standard one from the user's whole build.
_HEADERS = """
    assert complex ctype errno features limits locale math memory signal stdarg stdbool stddef
    stdint stdio stdlib string strings time
"""


def check_prefix(name: str) -> str:
    """Return `name` if it can begin C identifiers and file names, or else refuse it."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise EdgeascError(
            f"The name {name!r} cannot be used in C. "
            "Use a letter and then at most 39 letters, digits or underscores."
        )
    if name.lower() in (_KEYWORDS + _HEADERS).split():
        raise EdgeascError(f"The name {name!r} is reserved in C or C++. Choose another.")
    return name


def c_string(text: str) -> str:
    """Return a C string literal of `text` in UTF-8, which is inert inside a comment too."""
    safe = re.compile(rb"[A-Za-z0-9 _.,:;()+=<>%#&!'-]")
    characters = (
        chr(byte) if safe.match(bytes([byte])) else f"\\{byte:03o}" for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


def c_values(values: ArrayLike) -> str:
    """Return integers as the indented lines of an array initialiser, at most 100 columns wide."""
    words = list(map(str, np.ravel(values).tolist()))
    per_line = 96 // (max(map(len, words)) + 2)
    lines = (", ".join(words[i : i + per_line]) for i in range(0, len(words), per_line))
    return "    " + ",\n    ".join(lines)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(C_FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_string=c_string, c_values=c_values)
    environment.globals["version"] = __version__
    return environment


def render(template: str, /, **values: object) -> str:
    """Render a Jinja template of the `c` folder. It can use `version` and the filters above."""
    return _templates().get_template(template).render(values)


def read_c(path: str) -> str:
    """Return a hand-written file of the `c` folder."""
    return (C_FOLDER / path).read_text(encoding="utf-8")
