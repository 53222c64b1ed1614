"""What the page shows of a score: its group among the others, and what became of that group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prognosa.kinds.score.model import ScoreAnswer, ScoreModel, ScoreResult
from prognosa.kinds.score.parameters import Group, Outcome, Proportion, Score
from prognosa.web.pages.figures import IconGroup, plain, two_outcomes


@dataclass(frozen=True)
class Headline:
    """The latest figure of the first cohort that has one, and the others' at the same time."""

    outcome: Outcome
    proportion: Proportion
    across_cohorts: list[float]
    icons: list[IconGroup]


def _whole_spans(score: Score) -> Iterator[tuple[Group, str]]:
    first = None
    for group in score.groups:
        last = None if group.highest is None else math.floor(group.highest)
        if first is None or last is None:
            yield group, f"{last} or less" if first is None else f"{first} or more"
        else:
            yield group, str(last) if first == last else f"{first} to {last}"
        first = None if last is None else last + 1


def _spans(score: Score) -> Iterator[tuple[Group, str]]:
    """Each group with the scores that it holds, in words."""
    start = ""
    for group in score.groups:
        if group.below is not None:
            end, after = f"below {plain(group.below)}", f"from {plain(group.below)}"
        elif group.up_to is not None:
            end, after = f"up to {plain(group.up_to)}", f"above {plain(group.up_to)}"
        else:
            end = after = ""
        yield group, ", ".join(filter(None, (start, end)))
        start = after


def _headline(result: ScoreResult) -> Headline | None:
    outcomes = [each for each in result.group.outcomes if each.proportions] if result.group else []
    if not outcomes:
        return None
    latest = max(outcomes[0].proportions, key=lambda proportion: proportion.years)
    across = [p.estimate for each in outcomes for p in each.proportions if p.years == latest.years]
    if result.measure == "Alive":
        icons = two_outcomes(latest.estimate, "were alive", "well", "had died")
    else:
        measure = result.measure[:1].lower() + result.measure[1:]
        icons = two_outcomes(latest.estimate, measure, "event", "were not affected")
    return Headline(outcomes[0], latest, across, icons)


def score_result(model: ScoreModel, answer: ScoreAnswer) -> dict[str, Any]:
    scores = []
    for score, result in zip(model.parameters.scores, answer.scores, strict=True):
        outcomes = result.group.outcomes if result.group else ()
        scores.append(
            {
                "result": result,
                "is_ratio": score.exponential,
                "constant": score.constant,
                "spans": list(_whole_spans(score) if score.is_whole else _spans(score)),
                "headline": _headline(result),
                "times": sorted({p.years for each in outcomes for p in each.proportions}),
            }
        )
    return {"template": "results/score.html", "scores": scores}
