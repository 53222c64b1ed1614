import math

import numpy as np
import pytest
from scipy.stats import chi2

from prognosa.stats.chi_squared import chi_squared_p
from prognosa.stats.cox import RiskSets, fit_cox
from prognosa.stats.fractional_polynomials import (
    FORMS,
    Candidate,
    closed_test,
    form_likelihoods,
    most_powers,
    select_forms,
)
from tests.support import reference, shared


def test_r_mfp_is_reproduced():
    expected = reference("fractional_polynomials")
    gbsg = np.genfromtxt(shared("data/gbsg.csv"), delimiter=",", names=True)
    columns = {name: gbsg[name] for name in ("age", "nodes", "size", "hormon")}
    columns |= {"pgr1": gbsg["pgr"] + 1, "er1": gbsg["er"] + 1, "g23": 1.0 * (gbsg["grade"] > 1)}
    candidates = [Candidate(x[:, None], [name], most_powers(x)) for name, x in columns.items()]
    sets = RiskSets.of(gbsg["rfstime"], gbsg["status"] == 1)
    selection = select_forms(sets, candidates)
    assert selection.converged
    forms = dict(zip(columns, selection.forms, strict=True))
    assert forms == {
        row["variable"]: tuple(float(row[p]) for p in ("power1", "power2") if row[p] != ".")
        for row in expected["powers"]
    }
    fit = fit_cox(sets, np.hstack([c.shaped(forms[c.names[0]]) for c in candidates]))
    names = [
        f"I({name}^{p:g})" if most_powers(columns[name]) else name
        for name, form in forms.items()
        for p in form
    ]
    found = dict(zip(names, fit.coefficients, strict=True))
    assert found == pytest.approx(expected["coefficients"], rel=1e-4)
    assert fit.log_likelihood == pytest.approx(expected["log_partial_likelihood"], abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_all_forms_at_once_reach_what_separate_fits_do(seed):
    rng = np.random.default_rng(seed)
    x, others, offset = rng.lognormal(0, 1, 250), rng.normal(size=(250, seed)), rng.normal(size=250)
    time = rng.exponential(1 / np.exp(np.log(x) + others.sum(axis=1) + offset))
    time = np.ceil(time * 5) / 5 if seed % 2 else time
    start = time * rng.uniform(0, 0.5, 250) if seed > 1 else None
    sets, candidate = (
        RiskSets.of(time, rng.random(250) < 0.7, start=start),
        Candidate(x[:, None], ["x"], 2),
    )
    separate = [
        fit_cox(sets, np.hstack([others, candidate.shaped(form)]), offset=offset).log_likelihood
        for form in FORMS
    ]
    together = form_likelihoods(sets, candidate, others, offset)
    np.testing.assert_allclose(together, separate, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("deviances", "keep", "expected"),
    [  # of leaving it out, of a line and of the logarithm, against 9.49, 7.81 and 5.99
        ((9.4, 9, 7), False, ()),
        ((9.4, 7.7, 7), True, (1,)),
        ((9.6, 7.7, 7), False, (1,)),
        ((9.6, 7.9, 5.9), False, (0,)),
        ((9.6, 7.9, 6.1), False, (-1, 2)),
    ],
)
def test_the_closed_test_on_both_sides_of_each_critical_value(deviances, keep, expected):
    without, linear, log = (-deviance / 2 for deviance in deviances)
    by_form = np.array([{(1,): linear, (0,): log, (-1, 2): 0}.get(f, without) for f in FORMS])
    assert closed_test(without, by_form, select=0.05, alpha=0.05, keep=keep) == expected


def test_the_chi_squared_tail_agrees_with_scipy():
    for freedom in (1, 2, 3, 4, 9, 50):
        for statistic in (0, 1e-9, 0.7, 12, 300, 1e5):
            expected = chi2.sf(statistic, freedom)
            assert math.isclose(chi_squared_p(statistic, freedom), expected, rel_tol=1e-11)
