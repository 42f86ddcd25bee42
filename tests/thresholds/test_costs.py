import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import InputError
from bayes_mrmc.decisions.thresholds.costs import make_costs


def costs(*arguments):
    return make_costs(np.random.default_rng(0), 4000, *arguments)


@pytest.mark.parametrize(
    ("given", "mean"),
    [
        (4, 4),
        ("1/4", 0.25),
        ("1e2", 100),
        ((2, 8), 6 / np.log(4)),
        ("2:8", 6 / np.log(4)),
        ("0.5..2", 1.5 / np.log(4)),
        ("0.5...2", 1.5 / np.log(4)),
        ("3:3", 3),
        ("uniform(2, 8)", 5),
        ("triangular(1,2,6)", 3),
        ("LogNormal(4, 1.5)", 4 * np.exp(np.log(1.5) ** 2 / 2)),
        ("gamma(8, 0.5)", 4),
        (stats.gamma(8, scale=0.5), 4),
        (stats.Uniform(a=1, b=3), 2),
        (np.array([1, 2, 3, 10]), 4),
    ],
)
def test_cost_ratio_has_its_exact_mean(given, mean):
    assert costs(given).ratio.mean == pytest.approx(mean, rel=1e-3)


@pytest.mark.parametrize(
    ("given", "peer"),
    [
        ("uniform(2, 8)", stats.uniform(2, 6)),
        ("2..8", stats.loguniform(2, 8)),
        ("triangular(1, 2, 6)", stats.triang(0.2, 1, 5)),
        ("triangular(1, 1, 6)", stats.triang(0, 1, 5)),
        ("lognormal(4, 1.5)", stats.lognorm(np.log(1.5), scale=4)),
        ("gamma(8, 0.5)", stats.gamma(8, scale=0.5)),
        ("beta(2, 18)", stats.beta(2, 18)),
    ],
)
def test_each_family_has_scipys_quantiles(given, peer):
    assert costs(given).ratio.draws == pytest.approx(costs(peer).ratio.draws, rel=1e-9)


@pytest.mark.parametrize("given", ["1:10", "10:1", "1.0 : 10"])
def test_odds_are_not_taken_for_a_range(given):
    with pytest.raises(InputError, match=r"odds or a range.* 1\.\.10"):
        costs(given)


def test_prevalence_is_independent_of_the_cost_ratio():
    both = costs("2:8", "beta(2, 18)")
    assert both.mean_weights == pytest.approx([0.9, 0.1 * 6 / np.log(4)], rel=1e-3)
    assert abs(np.corrcoef(both.ratio.draws, both.prevalence.draws)[0, 1]) < 4 / np.sqrt(4000)
    assert costs(1, "0.1:0.3").prevalence.mean == pytest.approx(0.2)


@pytest.mark.parametrize(
    "given",
    [
        *(0, -1, np.nan, np.inf, 1e300, True, None, (), (0, 4), (8, 2), {"a": 1}, np.exp),
        *("", "high", "4,5", "1/0", "1:2:3", "normal(4, 1)", "gamma(2)", "gamma(-1, 1)"),
        *("lognormal(4, 0.5)", "uniform(-1, 4)", "uniform(4, 2)", "triangular(1, 5, 2)"),
        *(stats.norm(1, 1), [1, 2, -3], [[1, 2], [3, 4]]),
    ],
    ids=lambda given: str(given)[:20],
)
def test_bad_cost_ratio_is_refused_by_name(given):
    with pytest.raises(InputError, match="cost ratio"):
        costs(given)


@pytest.mark.parametrize("given", [0, 1, -0.1, 5, "5%", "0:0.1", (0.5, 1), "gamma(2, 1)"])
def test_bad_prevalence_is_refused_by_name(given):
    with pytest.raises(InputError, match="prevalence"):
        costs(4, given)
