"""The summary posterior's error rates and power, in the settings where they are hardest to hold."""

import numpy as np
import pytest
from scipy import stats
from summary_coverage import rates
from summary_settings import SENSITIVITY, Aid, Family, false_calls, structures

from bayes_mrmc import Sensitivity
from bayes_mrmc.simulation import make_design, preset
from tests.support import FALSE_ALARM, slow_but_for

STUDIES = 20_000
AIDS = {"flags": Aid(flag=1.0), "rare harm": Aid(harm=1.0)}
FAMILIES = [
    Family("aided", make_design(5, 50, 50), AIDS),
    Family("aided calls", make_design(5, 2, 50), AIDS, Sensitivity(0.5)),
    Family("rare changes", make_design(5, 2, 200), {"2%": Aid(swap=0.02)}, Sensitivity(1.4)),
    Family("Roe-Metz", make_design(5, 50, 50), {x: preset(x) for x in ("HL-2.5", "LH-2.5")}),
    Family("near 1", make_design(10, 2, 200), structures(1, (0.99, 0.94)), SENSITIVITY),
]


@pytest.mark.parametrize("family", slow_but_for(["aided"], {x.label: x for x in FAMILIES}))
def test_no_side_misses_too_often_and_power_is_the_classical_tests(family):
    for found in rates(family, STUDIES, seed=5):
        most = stats.binom.isf(FALSE_ALARM / 6, STUDIES, found.limits) / STUDIES
        assert (found.sides[0] <= most).all(), found.name
        if found.name == "flags":
            assert found.power[0] > found.power[1] - 0.04 > 0.3
        if found.name == "rare harm":
            assert found.sides[1, 0, 0] > 0.1  # the setting does trouble the classical test
        if family.label == "Roe-Metz":
            assert np.sum(found.sides[0, 0]) < 0.06


def test_a_loss_of_specificity_is_not_understated_where_readers_trust_an_aid_unequally():
    family = next(each for each in false_calls() if each.design.readers == 10)
    unequal = {"unequal trust": family.models["unequal trust"]}
    (found,) = rates(family._replace(models=unequal), STUDIES, seed=5)
    posterior, classical = found.sides[:, 0, 0]
    assert posterior <= stats.binom.isf(FALSE_ALARM, STUDIES, 0.04) / STUDIES < classical
