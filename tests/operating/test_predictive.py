"""The predictive distribution at an interim look, against brute force."""

import jax
import numpy as np
import pytest
from bayes_mrmc.decisions.trial_posterior import SummaryModel

from bayes_mrmc import Interim, SummaryPriors
from bayes_mrmc.decisions.operating.predictive import Prediction
from bayes_mrmc.decisions.operating.rule import Claim
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.trial import Trial
from bayes_mrmc.simulation import make_design, preset, run_studies, simulate_scores
from bayes_mrmc.simulation.endpoints import DeviceAuc
from tests.support import assert_within_error

READERS, SEEN, PLANNED, SCALES = 4, 30, 90, (0.05, 0.04)


def features(estimates):
    differences = estimates[:, 1] - estimates[:, 0]
    centre = differences.mean(axis=1)
    spreads = differences.var(axis=1), estimates[:, 0].var(axis=1)
    return np.stack([centre, centre**2, *spreads, *estimates[:, :, 0].T], axis=1)


def test_final_estimates_are_those_of_weighted_whole_studies():
    """Draw from the prior, weigh by the interim estimates, and let the other cases be read."""
    now, final = (
        SummaryModel(make_design(READERS, n, n), DeviceAuc(), SummaryPriors(*SCALES), [(1, 0)])
        for n in (SEEN, PLANNED)
    )
    prediction = Prediction(now, final, Claim())

    @jax.jit
    def look(key, model):
        measured = now.endpoint.measure(simulate_scores(key, model, now.design), now.frame, False)
        draws = prediction.final_estimates(jax.random.key(1), measured, 40_000)
        return measured.estimate, prediction.posterior(measured)[1], draws

    with jax.enable_x64(True):
        estimate, pooled, draws = jax.device_get(look(jax.random.key(0), preset("HH-1.5")))
    found = features(draws.reshape(-1, 2, READERS))

    random, count = np.random.default_rng(0), 500_000
    common, personal = (part.sum(axis=0) for part in pooled)

    def normal(covariance, readers):
        return np.linalg.cholesky(covariance) @ random.standard_normal((count, 2, readers))

    sds = np.array(SCALES)[:, None, None, None] * random.standard_t(3, (2, count, 1, 1))
    own = sds[0] * random.standard_normal((count, 1, READERS)) + sds[1] * normal(np.eye(2), READERS)
    centre = (estimate - own).mean(axis=-1, keepdims=True)
    misfit = np.linalg.inv(np.linalg.cholesky(personal / SEEN)) @ (estimate - own - centre)
    weight = np.exp(-(misfit**2).sum(axis=(1, 2)) / 2)
    # Under a flat prior the true means are the observed ones less their errors.
    true = own + centre + normal((common + personal / READERS) / SEEN, 1)
    rest = PLANNED - SEEN
    later = true + normal(common / rest + 1e-15 * np.eye(2), 1) + normal(personal / rest, READERS)
    expected = features((SEEN * estimate + rest * later) / PLANNED)

    weight /= weight.sum()
    mean = weight @ expected
    variance = weight**2 @ (expected - mean) ** 2 + found.var(axis=0) / len(found)
    assert_within_error(found.mean(axis=0), mean, np.sqrt(variance))


@pytest.mark.slow
@pytest.mark.parametrize("design", [make_design(5, 100, 100), make_design(8, 120, 120, 2)], ids=str)
def test_final_evidence_of_simulated_scores_falls_where_it_was_predicted(design):
    """The model is an approximation, and these studies come from one reader variance, not from
    its prior; so each tail may be out by 4 in 100.
    """
    model = preset("HH-1.5")._replace(separation=np.array([1.5, 1.7]))
    study = RuledTrial(Trial(design, methods=("posterior",)), Claim(), Interim(0.5, 0.9, 0.1))
    evidence = run_studies(study, model, 2000, keep=True).per_study
    tails = (evidence.final < evidence.assured).mean(), (evidence.final > evidence.hoped).mean()
    np.testing.assert_allclose(tails, 0.1, atol=0.04)
