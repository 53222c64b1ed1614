import numpy as np
import pytest

from prognosa.errors import FitError
from tests.illness_death.support import fit_table
from tests.illness_death.truth import simulate, true_hazards

CONSTANT = {"covariates": [], "degree": 0, "time_to_relapse": [], "excess": True}


def constant_hazards(after_relapse):
    rng = np.random.default_rng(1)
    relapse, death, survival = rng.exponential(size=(3, 800)) / [[0.3], [0.2], [after_relapse]]
    relapsed = relapse < np.minimum(death, 6)
    death = np.where(relapsed, relapse + survival, death)
    time = np.minimum(death, 6)
    first = np.minimum(relapse, time)
    return {"time": time, "death": death < 6, "relapse_time": first, "relapse": relapsed}


def test_with_constant_hazards_the_sum_is_deaths_over_years_at_risk():
    """The background's error cancels in that sum only if the two fits' covariance is right."""
    cohort = constant_hazards(0.4)
    deaths = np.sum(cohort["death"] & cohort["relapse"])
    years = np.sum(cohort["time"] - cohort["relapse_time"])
    model = fit_table(cohort, **CONSTANT)
    patient = model.accept({"at_years": 2, "horizon_years": 1, "relapse_years": [1]})
    hazard = model.death_hazard(patient, np.ones((1, 1)), se=True)
    assert hazard.value.item() == pytest.approx(deaths / years, rel=1e-6)
    assert hazard.se.item() == pytest.approx(np.sqrt(deaths) / years, rel=1e-6)
    found = model.card.fit.statistics["transitions"]["death_after_relapse"]["log_likelihood"]
    assert found == pytest.approx(deaths * (np.log(deaths / years) - 1))


def test_a_harmless_relapse_leaves_no_excess_to_fit():
    with pytest.raises(FitError, match="Remove excess"):
        fit_table(constant_hazards(0.18), **CONSTANT)


@pytest.mark.parametrize("relapse_years", [[1], [], None])
def test_it_recovers_known_risks(relapse_years):
    model = fit_table(simulate(8000, np.random.default_rng(2)), fading=["marker"], excess=True)
    window = {"at_years": 3, "horizon_years": 5, "relapse_years": relapse_years}
    answer = model.predict(size=0.5, marker=True, **window)
    error = (answer.interval.upper - answer.interval.lower) / 3.92
    assert abs(answer.risk - true_hazards(0.5, True).risk(**window)) < 3 * error
