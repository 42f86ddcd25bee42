"""The rule's arithmetic, against its definition applied study by study."""

import numpy as np
import pytest

from bayes_mrmc import InputError, Interim
from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import Cutoff, StudyProbabilities, calibrate
from bayes_mrmc.decisions.operating.study import RuledTrial, cases_seen
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.simulation import make_design
from bayes_mrmc.simulation.resizing import extended
from bayes_mrmc.tasks.operating.result import evaluate
from tests.support import assert_unbiased


@pytest.mark.parametrize(("success", "futility"), [(0.9, 0.2), (1, 0.2), (0.9, 0)])
def test_stopping_follows_the_predictive_probability(success, futility):
    random, interim = np.random.default_rng(0), Interim(0.3, success, futility)
    centres = random.uniform(size=(500, 1))
    draws = np.sort(centres + random.normal(0, 0.2, (500, interim.draws))).clip(0, 1)
    final = centres[:, 0] + random.normal(0, 0.2, 500)
    evidence = StudyProbabilities(final, *np.transpose([interim.limits(each) for each in draws]))
    study = RuledTrial(Trial(make_design(4, 60, 40)), interim)
    plan = evaluate(study, 0, Cutoff(0.7), {0.0: evidence})

    fates = []
    for own, last in zip(draws, final, strict=True):
        chance = (own > 0.7).sum() / (interim.draws + 1)
        if chance >= success:
            fates.append((1, 1, 0, 1, 30, 240))
        elif chance < futility:
            fates.append((0, 0, 1, last > 0.7, 30, 240))
        else:
            fates.append((last > 0.7, 0, 0, last > 0.7, 100, 800))
    figures = plan.type_one_error, *vars(plan.outcomes[0].stopping).values()
    np.testing.assert_allclose([each.value for each in figures], np.mean(fates, axis=0))


def test_a_cutoff_holds_its_error_on_average_and_its_interval_the_exact_one():
    cutoffs = [calibrate(each, 0.025) for each in np.random.default_rng(0).random((4000, 439))]
    assert_unbiased([1 - each.value for each in cutoffs], 0.025)
    assert np.mean([low < 0.975 < high for _, (low, high) in cutoffs]) > 0.95


def test_designs_that_differ_in_groups_have_different_names():
    studies = (RuledTrial(Trial(make_design(6, 30, 30, groups))) for groups in (1, 3))
    plans = [
        evaluate(each, 0, Cutoff(0.9), {0.0: StudyProbabilities(np.ones(2))}) for each in studies
    ]
    assert [plan.size.label for plan in plans] == ["6 x 30+30", "6 x 30+30 in 3 groups"]


def test_equivalence_needs_both_sides():
    claim = Claim(0.05, equivalence=True)
    assert claim.evidence(np.array([0.99, 0.6]), np.array([0.7, 0.98])).tolist() == [0.7, 0.6]
    assert [claim.holds(each) for each in (-0.05, 0, 0.05)] == [False, True, False]


@pytest.mark.parametrize("patients", [None, 30])
def test_a_look_takes_its_share_of_every_group_and_extends_back(patients):
    design = make_design(6, 60, 30, 3, patients=patients)
    look = design.of_cases(cases_seen(design, 0.4))
    again = extended(look, 60, 30)
    for part, whole, back in zip(look.masks, design.masks, again.masks, strict=True):
        np.testing.assert_array_equal(part.sum(axis=-1), 0.4 * whole.sum(axis=-1))
        np.testing.assert_allclose(back.sum(axis=-1), whole.sum(axis=-1), atol=2 * bool(patients))
    if patients:
        assert (look.cluster.max() + 1, again.cluster.max() + 1) == (12, 30)


@pytest.mark.parametrize("values", [(1,), (0.5, 0.3, 0.4), (0.5, 99, 5), (0.5, 0.9999)])
def test_an_impossible_look_is_refused(values):
    with pytest.raises(InputError, match="interim look"):
        Interim(*values)
