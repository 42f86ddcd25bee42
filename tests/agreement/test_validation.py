"""The long checks, run through the benchmarks that the manual cites."""

import agreement_calibration
import agreement_coverage
import agreement_htt
import pytest
from scipy import stats

from bayes_mrmc import read_study
from tests.support import FALSE_ALARM, public_file

pytestmark = pytest.mark.slow


def figures(cell):
    return map(float, cell.split(" ± "))


def test_ranks_are_uniform_and_a_wrong_sampler_is_caught():
    found = agreement_calibration.measure(100)
    assert not found["right"].failed
    assert found["wrong"].failed


@pytest.mark.parametrize("scenario", ["negative", "bounded"])
def test_intervals_cover_the_limits_of_clustered_scores(scenario):
    rate, error = figures(agreement_coverage.measure(scenario, 40)["Overall"])
    assert rate + stats.norm.isf(FALSE_ALARM) * error >= 92


def test_limits_hold_the_differences_on_unseen_slides():
    pairs = agreement_htt.cross_validate(read_study(public_file("htt_pilot.csv")))
    (held, error), *thirds = (figures(row[2]) for row in agreement_htt.by_level(pairs))
    # Rounded scores pile up on their limits, so the true ones hold more than 95%.
    assert 93 <= held <= 100 * pairs["own"].mean() + 2 * error
    assert len(thirds) == 3
    assert min(rate for rate, _ in thirds) >= 90
