import numpy as np
import pytest
from calibration_report import calibrate
from latent_calibration import WRONG_POWER, run
from matplotlib.figure import Figure
from scipy import signal, stats

from bayes_mrmc.errors import InputError
from bayes_mrmc.report.plots.calibration import plot_ranks
from tests.support import FALSE_ALARM, assert_rate_at_most


@pytest.mark.slow
def test_the_latent_sampler_is_calibrated_and_a_wrong_one_is_caught():
    right, wrong = run(60, false_alarm=FALSE_ALARM), run(20, WRONG_POWER, FALSE_ALARM)
    assert not right.failed, right.verdict
    assert "log likelihood" in wrong.failed


def normal_draws(generator, quantities=1, studies=400):
    truths = generator.normal(size=(studies, quantities))
    return truths, generator.normal(size=(studies, 19, quantities))


def test_right_draws_fail_no_more_often_than_the_false_alarm_rate():
    truths, draws = normal_draws(np.random.default_rng(0), quantities=3000, studies=100)
    p_values = calibrate(list(map(str, range(3000))), truths, draws, kept=19).p_values
    assert_rate_at_most(np.array(list(p_values.values())) < 0.05, 0.05)


def test_ties_fall_at_random():
    truths, draws = normal_draws(np.random.default_rng(0))
    assert not calibrate(["x"], truths > 1, draws > 1, kept=19, false_alarm=FALSE_ALARM).failed


@pytest.mark.parametrize(
    "spoil",
    [
        lambda draws: draws + 0.4,
        lambda draws: draws * 0.7,
        lambda draws: draws * 1.5,
        lambda draws: signal.lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], draws, axis=1),
        lambda draws: np.sign(draws) * stats.norm.isf(0.16),
    ],
    ids=["shifted", "narrow", "wide", "sticky", "two-valued"],
)
def test_each_kind_of_wrong_posterior_is_caught(spoil):
    truths, draws = normal_draws(np.random.default_rng(0))
    result = calibrate(["x"], truths, spoil(draws), kept=19)
    assert result.failed == ("x",)
    assert "not uniform for x" in result.verdict
    assert len(plot_ranks(result, Figure().subplots()).child_axes) == 1


def test_draws_that_cannot_be_ranked_are_refused():
    truths, draws = normal_draws(np.random.default_rng(0))
    for bad, reason in (
        ((truths[:10], draws[:10]), "20 studies"),
        ((truths, draws[1:]), "shapes"),
        ((truths, draws * np.nan), "not finite"),
    ):
        with pytest.raises(InputError, match=reason):
            calibrate(["x"], *bad, kept=19)
