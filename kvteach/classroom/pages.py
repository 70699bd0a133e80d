"""HTML pages that need no other file. Everything is escaped but the prompts and workings that the key holds as HTML."""

from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from kvteach.classroom.files import points_text
from kvteach.classroom.key import Key, Task
from kvteach.classroom.record import show_values
from kvteach.classroom.roster import Student
from kvteach.course.bank import SHEETS, sheet_title


@cache
def _lesson(number: str) -> str:
    """A lesson's number and name.

    >>> _lesson("03")
    '03, Sharing heads'
    """
    return f"{number}, {sheet_title(number)}" if number in SHEETS else number


_PAGES = Environment(
    loader=PackageLoader("kvteach.classroom"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_PAGES.filters |= {"points": points_text, "values": show_values, "lesson": _lesson}


def render(template: str, **values: object) -> str:
    return _PAGES.get_template(template).render(values)


def key_index(key: Key) -> str:
    return render("key_index.html", key=key)


def key_page(key: Key, student: Student, tasks: Mapping[str, Task]) -> str:
    return render("key_page.html", key=key, student=student, tasks=tasks)
