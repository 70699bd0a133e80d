"""Writing files whole or not at all, and keeping other people's text harmless in them."""

import csv
import io
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# Control characters, halves of surrogate pairs and the marks that reverse the direction of text
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode("utf-8") if isinstance(content, str) else content)


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    """Rows as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe in front.

    >>> csv_text([["=1+1", "Ada"]])
    "'=1+1,Ada\\r\\n"
    """
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(cell))


def spreadsheet(rows: Iterable[Sequence[str]]) -> bytes:
    """A CSV file for people to open. Excel reads text beyond ASCII as UTF-8 only after a byte-order mark."""
    text = csv_text(rows)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def printable(text: str) -> str:
    """Text that is safe on a terminal and can be encoded."""
    return _UNPRINTABLE.sub("?", text)


def slug(text: str, keep: str = "") -> str:
    """Up to 60 characters that any file system takes: ASCII letters, digits, underscores and those in `keep`.

    >>> slug("../Zoë O'Neil")
    'Zoe_O_Neil'
    """
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(rf"[^\w{re.escape(keep)}]+", "_", plain)[:60].strip("_.-")


def points_text(points: float | None) -> str:
    """Points to two decimals at most; no mark at all is blank.

    >>> points_text(10), points_text(0.1 + 0.2), points_text(None)
    ('10', '0.3', '')
    """
    return "" if points is None else f"{points:.2f}".rstrip("0").rstrip(".")
