"""The limits at a level, for rounded scores of which readers favour some."""

from dataclasses import replace
from functools import partial

import agreement_favourites
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from bayes_mrmc import load_agreement
from bayes_mrmc.quantitative.limits import fit_limits
from bayes_mrmc.quantitative.pairs import Pairs
from bayes_mrmc.quantitative.units import Lattice, Units
from tests.agreement.test_limits import IN_A, WITHIN, panel_of
from tests.support import FALSE_ALARM, REFERENCE, assert_rate_at_most

LEVELS = np.array([47.5, 49, 50, 51.5, 55])


def heaped(generator, shape, share=0.7):
    """Whole scores with a noise of 3, this share of which go to the nearest ten."""
    exact = generator.uniform(25, 75, shape[-1]) + 3 * generator.normal(size=shape)
    return np.where(generator.random(shape) < share, exact.round(-1), exact.round())


@pytest.mark.parametrize("units", Units)
def test_limits_jump_with_the_level_as_those_of_many_pairs_do(units):
    generator = np.random.default_rng(0)
    many = heaped(generator, (2, 500_000))
    gaps = [units.shown(units.gap(many[:, many.mean(axis=0) == x])) for x in LEVELS]
    truth = np.array([np.quantile(x, 0.975, method="inverted_cdf") for x in gaps])
    found = fit_limits(Pairs(panel_of(heaped(generator, (6, 300))), IN_A), units=units)

    def covered(limits):
        low, high = np.quantile(limits.limits_at(LEVELS)[2], [0.001, 0.999], axis=0)
        return (low - 1e-9 <= truth) & (truth <= high + 1e-9)

    assert covered(found).all()
    assert not covered(replace(found, rounded=None)).all()
    typical = found.typical_at(np.array([50, 55]))[2]
    assert typical == pytest.approx(truth[[2, 4]])  # They are those of 50 with 50, and with 60.
    assert {30, 40, 50, 60, 70} <= set(found.rounded.favourites())
    assert not (found.rounded.favourites() % 10).any()


def in_dozens(generator, shape):
    """Quarters, which on most cases are rounded to twelve of them."""
    exact = generator.uniform(25, 75, shape[-1]) + 2.7 * generator.normal(size=(2, *shape))
    units = np.where(generator.random(shape[-1]) < 0.7, 12, 1)
    return units * np.round(exact / units) / 4


def offset(generator, shape):
    """The heaps lie at 30, 40, 50, 60 and 70, and the outer ones are small."""
    exact = generator.uniform(25, 75, shape[-1]) + 5.4 * generator.normal(size=(2, *shape))
    first, second = np.where(generator.random(exact.shape) < 0.9, exact.round(-1), exact.round())
    return first, second + 50


def corrected(share, amount, noise, generator, shape):
    """An aid adds a fixed amount to a share of the scores, and the rest are read again."""
    exact = generator.uniform(25, 75, shape[-1]) + noise * generator.normal(size=(2, *shape))
    first, second = exact.round()
    return first, np.where(generator.random(shape) < share, first + amount, second)


@pytest.mark.parametrize(
    "draw", [in_dozens, offset, partial(corrected, 0.03, 10, 1.5), partial(corrected, 0.5, 5, 3)]
)
def test_overall_limits_on_or_beside_a_heap_of_differences_are_covered(draw):
    generator = np.random.default_rng(0)
    first, second = draw(generator, (1, 500_000))
    truth = np.quantile(second - first, 0.975, method="inverted_cdf")
    panels = (panel_of(*draw(generator, (5, 60))) for _ in range(40))
    draws = [fit_limits(Pairs(x, WITHIN), favourites=False).limits()[1] for x in panels]
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    assert_rate_at_most((truth < low) | (high < truth), 0.05)


@pytest.mark.parametrize(("share", "amount", "noise"), [(0.1, 10, 1.5), (0.3, -8, 3)])
def test_a_fixed_correction_bears_only_on_the_levels_that_it_can_give(share, amount, noise):
    generator, levels = np.random.default_rng(0), np.array([50, 50.5])
    first, second = corrected(share, amount, noise, generator, (1, 1_000_000))
    gaps = [(second - first)[(first + second) / 2 == each] for each in levels]
    truth = np.transpose([np.quantile(x, [0.025, 0.975], method="inverted_cdf") for x in gaps])
    panels = (panel_of(*corrected(share, amount, noise, generator, (5, 60))) for _ in range(12))
    draws = [fit_limits(Pairs(x, WITHIN)).limits_at(levels)[::2] for x in panels]
    low, high = np.quantile(draws, [0.025, 0.975], axis=2)
    for missed in ((truth < low) | (high < truth)).reshape(-1, 4).T:
        assert_rate_at_most(missed, 0.05)


def test_rounding_finely_leaves_the_overall_limits_where_they_are():
    generator = np.random.default_rng(0)
    exact = generator.normal(size=80) + generator.normal(size=(2, 5, 80))
    smooth, rounded = (
        fit_limits(Pairs(panel_of(*x), WITHIN), favourites=False).limits()
        for x in (exact, exact.round(2))
    )
    np.testing.assert_allclose(rounded, smooth, atol=0.1 * smooth.std(axis=1).min() + 0.01)


def test_copies_tie_only_at_the_levels_that_are_scores():
    generator = np.random.default_rng(0)
    first, other = heaped(generator, (2, 6, 500), share=0)
    second = np.where(generator.random(first.shape) < 0.97, first, other + 2)
    found = fit_limits(Pairs(panel_of(first, second), WITHIN))
    levels = np.array([50, 50.5])
    lower, _, upper = np.median(found.limits_at(levels), axis=1)
    assert lower[0] == upper[0] == 0
    assert lower[1] <= -3 < 7 <= upper[1]  # The changes are 2 ± 8.3.
    assert np.array_equal(found.reversed().limits_at(levels), -found.limits_at(levels)[::-1])


def test_the_median_of_a_tiny_study_lies_between_its_limits():
    scores = heaped(np.random.default_rng(0), (2, 2, 3), share=0)
    found = fit_limits(Pairs(panel_of(*scores), WITHIN))
    assert found.rounded.smooth.tails.max() > 0.5
    assert (np.diff(found.limits_at(found.knots), axis=0) >= 0).all()


def test_plain_counts_are_rarely_said_to_have_favourites():
    generator = np.random.default_rng(0)
    studies = generator.poisson(generator.gamma(3, 2, (30, 1, 60)), (30, 4, 60))
    found = (fit_limits(Pairs(panel_of(x), IN_A)).rounded.favourites() for x in studies)
    assert_rate_at_most([each.size > 0 for each in found], 0.02)


@pytest.mark.parametrize(
    ("scores", "step"),
    [([5, 10, 12, 15], 1), ([30, 33, 33.3, 35], 0.1), ([0.5, 1.5, 4.5], 1), ([0, 1, np.pi], 0)],
)
def test_the_step_is_found_where_no_two_scores_are_neighbours(scores, step):
    assert Lattice.of(np.array(scores, float)).step == step


def test_a_result_names_draws_and_saves_its_favourites(tmp_path):
    """A saved fit lends all but the limits, so that no sampler has to run."""
    old = load_agreement(REFERENCE / "saved" / "agreement-3.nc")
    panel = panel_of(*heaped(np.random.default_rng(0), (2, 4, 40)) - 20)
    limits = {x: fit_limits(Pairs(panel, x)) for x in old.panel.supported}
    plain = panel_of(*heaped(np.random.default_rng(0), (2, 4, 40), share=0) - 20)
    limits[WITHIN] = fit_limits(Pairs(plain, WITHIN))
    assert limits[IN_A].rounded.grid.heaps.size > limits[WITHIN].rounded.grid.heaps.size == 0
    replace(old, fit=replace(old.fit, limits=limits)).save(tmp_path / "fit.nc")
    result = load_agreement(tmp_path / "fit.nc")
    for comparison, fitted in limits.items():
        levels = np.arange(0, 60) / 2
        loaded = result.fit.differences(comparison).limits_at(levels)
        assert np.array_equal(loaded, fitted.limits_at(levels))
    assert 30 in result.comparisons[1].posterior.favourites
    assert set(result.comparisons[1].posterior.favourites) <= {10, 20, 30}
    assert "Readers favour the scores" in " ".join(result.document().conclusion)
    assert "Readers favour" not in " ".join(old.document().conclusion)
    axes = result.plot_bland_altman("A", axes=Figure().subplots())
    (marks,) = (x.get_offsets().data for x in axes.collections if x.get_label() == "Limits")
    assert np.array_equal(marks[:, 1], limits[IN_A].typical_at(np.unique(marks[:, 0]))[::2].ravel())


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["bounded", "clock"])
def test_intervals_cover_the_limits_at_exactly_each_level(pattern):
    found = agreement_favourites.measure(pattern, 30)["At a level"]
    rate, error = map(float, found.split(" ± "))
    assert rate + stats.norm.isf(FALSE_ALARM) * error >= 92
