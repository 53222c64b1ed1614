"""A simulation study of the joint frailty fit: for each theta, 1,000 cohorts of 1,000 patients with
alpha 0.8, six knots and kappa chosen from the data. It covers theta, alpha, four coefficients and
three risks (history unknown, no relapse, two relapses). Bias is the mean error as a share of the
true value."""

from benchmarks.harness import Row
from tests.joint.simulation import Truth, study

COHORTS = 1000


def run(seed):
    for theta in (0.5, 2, 5):
        seeds = [(seed, round(10 * theta), i) for i in range(COHORTS)]
        results = study(Truth(theta, 0.8), 1000, seeds)
        bias = {name: 100 * abs(mean / true - 1) for name, (true, mean, *_) in results.items()}
        coverage = {name: 100 * figures[-1] for name, figures in results.items()}
        worst, low, high = (
            max(bias, key=bias.get),
            min(coverage, key=coverage.get),
            max(coverage, key=coverage.get),
        )
        yield Row(f"Theta {theta}: mean estimate", results["theta"][1], "")
        yield Row(f"Theta {theta}: largest bias ({worst})", bias[worst], "%", at_most=5)
        yield Row(f"Theta {theta}: lowest coverage ({low})", coverage[low], "%", at_least=92)
        yield Row(f"Theta {theta}: highest coverage ({high})", coverage[high], "%", at_most=98)
