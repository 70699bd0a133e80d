"""What a notebook shows. `draw`, `calculators` and `typeset` load their libraries only when they are used."""

from kvteach.display.cards import table
from kvteach.display.guess import predict
from kvteach.display.maths import typeset

__all__ = ["predict", "table", "typeset"]
