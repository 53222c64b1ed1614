"""Options that list numbers."""

from prognosa.errors import DataError


def parse_numbers(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise DataError(
            f"{option} takes numbers with commas between them, such as 2.5,5, and not {text!r}."
        ) from None
