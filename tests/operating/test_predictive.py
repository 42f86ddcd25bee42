"""The predictive distribution at an interim look, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayes_mrmc import (
    Auc,
    DifferencePrior,
    InputError,
    Interim,
    Specificity,
    SummaryPriors,
    interim,
    read_study,
)
from bayes_mrmc.decisions.operating.predictive import NORMALS, InterimPrediction
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.statistics import StudyStatistics, layout_of
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.simulation import (
    make_aided_reading,
    make_design,
    preset,
    run_studies,
    simulate_table,
)
from tests.support import assert_within_error, study_file

READERS, SEEN, PLANNED, SCALE = 6, 60, 180, 0.02


@pytest.mark.parametrize("prior", [None, DifferencePrior(0.08, 0.03, 1.0)])
def test_final_statistics_are_those_of_weighted_whole_studies(prior):
    """Draw readers from the prior, weigh them by what was seen, and let the other cases be read."""
    study = read_study(simulate_table(preset("HH-1.5"), make_design(READERS, SEEN, SEEN)))
    now = StudyStatistics(measure(study, Auc()))
    estimand, skewed = now.about((1, 0))
    symmetric = skewed._replace(third=0 * skewed.third, level=None)
    now.about = lambda target: (estimand, symmetric)  # as the brute force below is normal
    final = layout_of(make_design(READERS, PLANNED, PLANNED), Auc())
    prediction = InterimPrediction(Procedure(priors=SummaryPriors(None, SCALE, prior)), now, final)
    random = np.random.default_rng(0)
    drawn = prediction.final_evidence(random.standard_normal((NORMALS, 40_000)))
    found = np.stack([drawn.estimate, drawn.estimate**2, drawn.scatter**0.5], axis=1)

    seen = np.subtract(*now.measurements.estimate.reshape(2, -1)[::-1])
    evidence, count = now.about((1, 0))[1], 500_000
    own = READERS * evidence.noise.sum()
    inflation = (stats.t.ppf(0.975, 2 * SEEN - 1) / stats.norm.ppf(0.975)) ** 2
    shared = inflation * (evidence.variance.sum() - evidence.noise.sum())

    def normal(variance, readers=READERS):
        return np.sqrt(variance) * random.standard_normal((count, readers))

    effects = normal(2 * (SCALE * random.standard_cauchy((count, 1))) ** 2)
    centre = (seen - effects).mean(axis=1, keepdims=True)
    weight = np.exp(-((seen - effects - centre) ** 2).sum(axis=1) / (2 * own))
    # Under a flat prior the true difference is the observed one less its error.
    truth = centre + normal(shared + own / READERS, 1)
    weight *= 1 if prior is None else stats.norm.pdf(truth[:, 0], prior.mean, prior.sd)
    rest = PLANNED - SEEN
    later = truth + effects + normal(shared * SEEN / rest, 1) + normal(own * SEEN / rest)
    whole = (SEEN * seen + rest * later) / PLANNED
    mean = whole.mean(axis=1)
    expected = np.stack([mean, mean**2, whole.std(axis=1, ddof=1) / READERS**0.5], axis=1)

    weight /= weight.sum()
    mean = weight @ expected
    variance = weight**2 @ (expected - mean) ** 2 + found.var(axis=0) / len(found)
    assert_within_error(found.mean(axis=0), mean, np.sqrt(variance))


@pytest.mark.slow
def test_final_evidence_of_simulated_scores_falls_where_it_was_predicted():
    """The model is an approximation, and these studies come from one reader variance, not from
    its prior; so each tail may be out by 4 in 100.
    """
    model = preset("HH-1.5")._replace(separation=np.array([1.5, 1.7]))
    trial = Trial(make_design(8, 120, 120, 2), methods=("posterior",))
    evidence = run_studies(
        RuledTrial(trial, Interim(0.5, 0.9, 0.1)), model, 2000, keep=True
    ).per_study
    tails = (
        (evidence.final < evidence.efficacy_limit).mean(),
        (evidence.final > evidence.futility_limit).mean(),
    )
    np.testing.assert_allclose(tails, 0.1, atol=0.04)


def test_unequal_trust_does_not_make_the_estimate_move_more_than_further_cases_can():
    """With the same readers, doubling the cases moves the estimate by half its case variance."""
    aid = make_aided_reading(flag_cut=-9.0, accept_reader=0.7, accept_cut=1.0)
    endpoint = Specificity(0.4)
    now = StudyStatistics(
        measure(read_study(simulate_table(aid, make_design(6, 200, 4))), endpoint)
    )
    prediction = InterimPrediction(
        Procedure(endpoint), now, layout_of(make_design(6, 400, 4), endpoint)
    )
    drawn = prediction.final_evidence(np.random.default_rng(0).standard_normal((NORMALS, 20_000)))
    of_cases = now.about((1, 0))[1].variance.sum()
    assert drawn.estimate.std() == pytest.approx((of_cases / 2) ** 0.5, rel=0.1)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(("endpoint", "truth"), [("sensitivity", 1), ("specificity", 0)])
def test_a_study_of_one_class_gets_the_look_that_it_would_get_with_both(endpoint, truth, clustered):
    table = pd.read_csv(study_file("crossed_continuous"))
    table = table.assign(cluster=table.case.str[:-1] + table.case.str[-1].lt("5").astype(str))
    table = table if clustered else table.drop(columns="cluster")
    own, other = ("positives", "negatives") if truth else ("negatives", "positives")
    options = {"endpoint": endpoint, "positive_from": 0.5, "draws": 500, own: 120}
    both = interim(table, **options, **{other: 120})
    alone = interim(table[table.truth == truth], **options, **{other: 0})
    assert alone.posterior_probability == pytest.approx(both.posterior_probability)
    assert alone.predictive_probability == pytest.approx(both.predictive_probability)
    with pytest.raises(InputError, match="of one class only"):
        interim(table[table.truth == truth], **options, **{other: 10})
