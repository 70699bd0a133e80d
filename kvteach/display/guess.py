"""A prediction: the learner commits to a guess before the answer shows."""

from numbers import Real
from typing import Any

from kvteach.display.cards import GREEN, GREY, ORANGE, Card, boxed, cell_text, folded, line
from kvteach.errors import KVTeachError
from kvteach.units import UNITS, exact, parse_size, split_quantity


def predict(guess: Any, answer: Any, unit: str = "") -> Card:
    """Compare a guess with a computed answer, which stays folded away while the guess is still `...`.

    >>> predict(48, 96, "bytes")
    You guessed 48 bytes: 2 times too low.
    The answer: 96 bytes
    """
    shown = line(exact(int(answer)) if unit == "bytes" else f"{cell_text(answer)} {unit}".strip(), "The answer:")
    if guess is ... or guess is None:
        prompt = line("Put your guess in place of the three dots, and run the cell.", "Predict first.")
        return boxed(prompt + folded("Or show the answer", shown), GREY)
    if isinstance(answer, str):
        right = str(guess).strip().casefold() == answer.casefold()
        return boxed(
            line(f"You guessed {guess}: {'right' if right else 'not so'}.") + shown, GREEN if right else ORANGE
        )
    try:
        value = _number(guess, unit)
    except KVTeachError as error:
        return boxed(line(f"{error}.", "Cannot read that:"), ORANGE)
    close = abs(value - float(answer)) <= 0.05 * abs(float(answer))
    if close:
        verdict = "exactly right" if value == float(answer) else "within 5%"
    else:
        low, high = sorted([value, float(answer)])
        verdict = (f"{high / low:,.2f}".rstrip("0").rstrip(".") + " times " if low > 0 else "") + (
            "too low" if value == low else "too high"
        )
    said = f"{cell_text(value)} {unit}".strip()
    return boxed(line(f"You guessed {said}: {verdict}.") + shown, GREEN if close else ORANGE)


def _number(guess: Any, unit: str) -> float:
    if isinstance(guess, str):
        number, own_unit = split_quantity(guess.rstrip("%×x "))
        if own_unit and unit in UNITS:
            return parse_size(guess) / UNITS[unit]
        if own_unit not in ("", unit):
            raise KVTeachError(f"give a plain number, without {own_unit!r}")
        return float(number)
    if not isinstance(guess, Real) or not abs(float(guess)) < float("inf"):
        raise KVTeachError("the guess should be a number")
    return float(guess)
