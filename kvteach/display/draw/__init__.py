"""The lessons' figures. Each takes a title, a caption that doubles as alt text, and says where its data came from."""

from kvteach.display.draw.charts import bars, lines, matrix, panels
from kvteach.display.draw.diagrams import cells, heads, tensor

__all__ = ["bars", "cells", "heads", "lines", "matrix", "panels", "tensor"]
