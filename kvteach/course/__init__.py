"""Questions and their checking. Everything an instructor needs to write a question is here."""

from kvteach.course import mistakes
from kvteach.course.answers import choice, count, expression, function, number, size
from kvteach.course.case import Case, slips
from kvteach.course.mistakes import Mistake
from kvteach.course.practice import check
from kvteach.course.problem import SEEDS, Problem, question

__all__ = [
    "SEEDS",
    "Case",
    "Mistake",
    "Problem",
    "check",
    "choice",
    "count",
    "expression",
    "function",
    "mistakes",
    "number",
    "question",
    "size",
    "slips",
]
