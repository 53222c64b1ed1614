"""Numbers as a reader meets them. No rounding here claims that something is certain."""

import math
from dataclasses import dataclass
from typing import Literal

Glyph = Literal["well", "helped", "event", "other"]


@dataclass(frozen=True)
class IconGroup:
    glyph: Glyph
    count: int  # of the 100 icons
    shown: str  # the count in words: "fewer than 1" still has its icon
    label: str


def _nearest(probability: float) -> int:
    return math.floor(100 * probability + 0.5)


def in_hundred(probability: float) -> int:
    """From 1 to 99."""
    return min(max(_nearest(probability), 1), 99)


def of_hundred(probability: float, about: str = "") -> str:
    count = _nearest(probability)
    return "fewer than 1" if count < 1 else "more than 99" if count > 99 else f"{about}{count}"


def percent(probability: float) -> str:
    count = _nearest(probability)
    return "<1%" if count < 1 else ">99%" if count > 99 else f"{count}%"


def points(difference: float) -> str:
    """A difference between two probabilities, per 100 patients."""
    if difference and abs(difference) < 0.0005:
        return "<0.1" if difference > 0 else ">\N{MINUS SIGN}0.1"
    return f"{100 * difference + 0.0:.1f}".replace("-", "\N{MINUS SIGN}")


def plain(number: float) -> str:
    return f"{number:.10g}"


def years(time: float) -> str:
    text = plain(round(time, 2))
    return f"{text} year" if text == "1" else f"{text} years"


def duration(time: float) -> str:
    """In months where it is a whole number of them, and under a year."""
    months = round(12 * time, 6)
    if 0 < months < 12 and months.is_integer():
        return "1 month" if months == 1 else f"{months:g} months"
    return years(time)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def two_outcomes(probability: float, label: str, glyph: Glyph, rest: str) -> list[IconGroup]:
    """Those who are well come first, whichever outcome `probability` is of."""
    count = in_hundred(probability)
    rest_shown = {"fewer than 1": "more than 99", "more than 99": "fewer than 1"}.get(
        of_hundred(probability), str(100 - count)
    )
    named = IconGroup(glyph, count, of_hundred(probability), label)
    if glyph == "well":
        return [named, IconGroup("event", 100 - count, rest_shown, rest)]
    return [IconGroup("well", 100 - count, rest_shown, rest), named]
