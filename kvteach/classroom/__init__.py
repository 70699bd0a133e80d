"""Assigning and grading. Handouts import `Handout` from here, so that name and its arguments must not change."""

from kvteach.classroom.record import Handout

__all__ = ["Handout"]
