"""The lessons' calculators. Each is a function that returns a widget."""

from kvteach.display.calculators.basics import cliff, compare, formats, formula, heads
from kvteach.display.calculators.hardware import gpus, overhead
from kvteach.display.calculators.own_config import own_model
from kvteach.display.calculators.server import admission, paging, prefixes
from kvteach.display.calculators.whole_budget import budget

__all__ = [
    "admission",
    "budget",
    "cliff",
    "compare",
    "formats",
    "formula",
    "gpus",
    "heads",
    "overhead",
    "own_model",
    "paging",
    "prefixes",
]
