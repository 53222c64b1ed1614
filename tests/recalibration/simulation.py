"""Made-up patients of two eras, whose true hazards are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from prognosa.cohort.description import CohortDescription

COLUMNS = CohortDescription(
    time_unit="years", time="years", death="died", relapse_time="relapse_at", relapse="relapsed"
)


@dataclass(frozen=True)
class Era:
    relapse: float
    death_without: float
    death_after: float
    effect: float = 0.5  # of x, on the log of every hazard

    def lives(self, size, random):
        x = random.uniform(-2, 2, size)
        relapse, without, after = random.exponential(np.exp(-self.effect * x), (3, size))
        relapse, without = relapse / self.relapse, without / self.death_without
        relapsed = relapse < without
        death = np.where(relapsed, relapse + after / self.death_after, without)
        return x, np.where(relapsed, relapse, np.inf), death

    def risk(self, x, group, now, horizon):
        """The true risk of death in the window, in closed form."""
        rates = np.outer(
            [self.relapse, self.death_without, self.death_after], np.exp(self.effect * x)
        )
        relapse, leaving, after = rates[0], rates[0] + rates[1], rates[2]

        def survival(years):
            well, ill = np.exp(-leaving * years), np.exp(-after * years)
            return well + relapse * (ill - well) / (leaving - after)

        return (
            1
            - {
                "unknown": survival(now + horizon) / survival(now),
                "no_relapse": survival(horizon),
                "relapsed": np.exp(-after * horizon),
            }[group]
        )

    def cohort(self, size, seed, years=15):
        random = np.random.default_rng(seed)
        x, relapse, death = self.lives(size, random)
        # Those at high risk are lost sooner, which would bias a comparison with Kaplan-Meier.
        end = np.minimum(random.exponential(1.5 * years * np.exp(-0.4 * x)), years)
        time = np.minimum(death, end)
        return pl.DataFrame(
            {
                "x": x,
                "years": time,
                "died": death <= end,
                "relapse_at": np.minimum(relapse, time),
                "relapsed": relapse <= time,
            }
        )


THEN = Era(relapse=0.12, death_without=0.02, death_after=0.25)
# Far fewer relapses, and those that still come are more often fatal.
NOW = Era(relapse=0.05, death_without=0.015, death_after=0.4)
