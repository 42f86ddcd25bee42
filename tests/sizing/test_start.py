"""What sizing takes from a pilot or a saved fit, and what it must leave."""

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import analyze, size
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.models.summary import DifferencePrior, SummaryPriors
from bayes_mrmc.tasks.latent_findings import latent_warnings

DESIGN = {"readers": 10, "cases": 300}
NOT_USED = "The fit's prior on the difference is not used in sizing."


@pytest.mark.parametrize("weight", [0.8, 1.0])
def test_a_saved_prior_on_the_difference_is_left_out_and_the_others_kept(fit, weight, tmp_path):
    priors = SummaryPriors(0.01, 0.005, DifferencePrior(0.1, 0.01, weight))
    analyze(fit.study, model="summary", summary_priors=priors).save(tmp_path / "fit.nc")
    flat = analyze(fit.study, model="summary", summary_priors=SummaryPriors(0.01, 0.005))
    result = size(tmp_path / "fit.nc", **DESIGN)
    assert result.assurance.value == pytest.approx(size(flat, **DESIGN).assurance.value)
    assert result.scenario.procedure.priors == SummaryPriors(0.01, 0.005)
    assert NOT_USED in result.warnings


@pytest.mark.parametrize(("test", "reference"), [("C", "A"), ("A", "C")])
@pytest.mark.parametrize(
    "endpoint", [{}, {"endpoint": "sensitivity", "positive_from": {"A": 3, "B": 4, "C": 3}}]
)
def test_a_third_modality_changes_nothing(fit, test, reference, endpoint):
    # B copies A, so a joint fit would dilute the spread of C - A over readers.
    table = fit.study.to_frame()
    two = table.assign(modality=table["modality"].replace("B", "C"))
    three = pd.concat([two, two.query("modality == 'A'").assign(modality="B")])
    options = DESIGN | {"test": test, "reference": reference}
    result = size(three, **options, **endpoint)
    expected = size(two, **options, **endpoint | ({"positive_from": 3} if endpoint else {}))
    assert result.start.labels == (test, reference)
    np.testing.assert_allclose(
        result.scenario.variability.draws, expected.scenario.variability.draws
    )
    np.testing.assert_allclose(result.scenario.effect_draws, expected.scenario.effect_draws)


@pytest.mark.slow
def test_a_saved_latent_fit_keeps_its_priors_and_warnings_but_not_its_doubt(fit, tmp_path):
    table = fit.study.to_frame()
    binary = table.assign(score=(table["score"] >= 3) * 1)
    sampler, results = SamplerSettings(warmup=100, draws=100, most_draws=100), []
    for correlation in 0.9999, 0.0:
        priors = LatentPriors(skill_correlation=correlation, modality_reader_scale=0.05)
        saved = analyze(binary, model="latent", latent_priors=priors, sampler=sampler)
        saved.save(tmp_path / "fit.nc")
        results.append(size(tmp_path / "fit.nc", model="latent", **DESIGN))
    doubting, plain = results
    assert set(plain.scenario.effect_draws) == set(saved.latent.difference(1, 0))
    np.testing.assert_allclose(doubting.scenario.effect_draws, plain.scenario.effect_draws)
    assert NOT_USED in doubting.warnings
    assert NOT_USED not in plain.warnings
    assert set(latent_warnings(saved.latent)) <= set(plain.warnings)
    assert any("one ROC point" in each for each in plain.warnings)
