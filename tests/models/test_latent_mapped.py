"""Fits on the engine against a user's fit of the same table."""

import jax
import numpy as np
import pytest

from bayes_mrmc.errors import InputError
from bayes_mrmc.models.latent import fit_latent
from bayes_mrmc.models.latent.categories import categorise
from bayes_mrmc.models.latent.mapped import (
    MappedFit,
    Sampled,
    latent_marginals,
    pack_scores,
    require_fittable,
)
from bayes_mrmc.models.latent.packing import pack
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.simulation import (
    Design,
    Execution,
    Scores,
    make_design,
    make_ratings,
    preset,
    run_studies,
    to_table,
)
from bayes_mrmc.study import read_study
from tests.support import assert_unbiased, assert_within_error, study_file

TARGETS = ((1, 0), (0, None), (1, None))


def as_scores(study):
    """Each class's cases in the study's order, as a simulator would give them."""
    table = np.full((len(study.modalities), len(study.readers), len(study.cases)), np.nan)
    table[study.modality, study.reader, study.case] = study.score
    return Scores(table[..., ~study.truth], table[..., study.truth])


def awkward_study():
    """Three modalities, shuffled truth, clusters, missing reads, and scores of every kind."""
    generator = np.random.default_rng(0)
    truth = generator.random(70) < 0.3
    reads = generator.random((3, 5, 70)) < 0.85
    reads[2, 0], reads[1, 1, truth] = False, False
    scores = generator.normal(truth, 1, reads.shape)
    scores[:, 1], scores[:, 2] = np.round(scores[:, 1]), np.round(3 * scores[:, 2])
    scores[0, 3], scores[1, 3], scores[2, 3] = 1, np.maximum(scores[1, 3], 0.5), np.arange(70) % 10
    design = Design(reads, truth, np.arange(70) // 4)
    return read_study(to_table(Scores(scores[..., ~truth], scores[..., truth]), design))


@pytest.mark.parametrize(
    "name", ["awkward", pytest.param("unpaired_cases", marks=pytest.mark.slow)]
)
def test_the_sampler_is_given_the_same_data_as_in_a_users_fit(name):
    study = awkward_study() if name == "awkward" else read_study(study_file(name))
    expected = categorise(study)
    with jax.enable_x64(True):
        found = jax.jit(pack_scores, static_argnums=2)(as_scores(study), Design.of(study), 10)
    np.testing.assert_equal(
        *(
            jax.tree.map(np.asarray, jax.tree.flatten(x)[0])
            for x in (found[1], pack(study, expected))
        )
    )
    assert jax.tree.structure(found[1]) == jax.tree.structure(pack(study, expected))
    for ours, theirs in zip(found[0], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def assert_agrees_with_a_users_fit(study, model, **execution):
    scores, design = as_scores(study), Design.of(study)

    def refit(key, scores):
        marginals, gate = latent_marginals(key, scores, model, design, TARGETS)
        bounds = [each.quantile(np.array([0.025, 0.975])) for each in marginals]
        return [(each.mean, each.sd, each.cdf(0.06)) for each in marginals], bounds, gate

    run = run_studies(refit, scores, 16, keep=True, execution=Execution(**execution))
    moments, bounds, gate = run.per_study
    assert gate.unconverged.mean() < 0.1
    fit = fit_latent(study)
    for (test, reference), (mean, sd, below), ends, ess in zip(
        TARGETS, moments, bounds, gate.ess.T, strict=True
    ):
        draws = fit.auc(test, True) - (0 if reference is None else fit.auc(reference, True))
        theirs = fit.summarise(draws, than=0.06)
        ours = np.column_stack([mean, sd, ends, 1 - below])
        expected = [theirs.mean, theirs.sd, *theirs.interval, theirs.probability_greater]
        # The scatter of repeated fits gives their error, and scaled by its size the user's fit's.
        error = ours.std(axis=0, ddof=1) * np.sqrt(1 / len(ours) + ess.mean() / theirs.ess)
        assert_within_error(ours.mean(axis=0), expected, 1.3 * error + 1e-9)  # t(15), not normal


@pytest.mark.slow
def test_it_agrees_with_a_users_fit():
    model = make_ratings(preset("HH-1.5"), [0, 1, 2, 3])
    assert_agrees_with_a_users_fit(read_study(study_file("crossed_ratings")), model, batch=1)


@pytest.mark.slow
def test_it_agrees_in_batches_as_on_a_gpu_for_an_awkward_study():
    assert_agrees_with_a_users_fit(
        awkward_study(), make_ratings(preset("HH-1.5"), range(12)), batch=4
    )


def test_the_gate_fails_each_kind_of_bad_run():
    generator = np.random.default_rng(0)
    noise = generator.normal(size=(2, 400))
    series = [noise, noise + np.array([[0], [1]]), np.repeat(noise[:, :25], 16, axis=1), 0 * noise]
    series = np.stack(series, axis=-1).reshape(800, -1)

    @jax.jit
    def gate(diverged):
        return MappedFit(None, diverged).gate(jax.numpy.asarray(series), MappedSettings())

    with jax.enable_x64(True):
        calm, stormy = (gate(generator.random((2, 400)) < rate) for rate in (0.002, 0.05))
    assert calm.unconverged.tolist() == [False, True, True, True]
    assert stormy.unconverged.all()


def test_an_interval_from_few_draws_still_holds_its_share_of_the_posterior():
    draws = np.random.default_rng(0).random((4000, 100))
    ends = jax.jit(jax.vmap(lambda each: Sampled(each).quantile(np.array([0.025, 0.975]))))(draws)
    assert_unbiased(ends, [0.025, 0.975])


@pytest.mark.parametrize(
    "setting", [{"chains": 1}, {"draws": 2.5}, {"most_rhat": 1}, {"trajectory": 0}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        MappedSettings(**setting)


def test_designs_past_the_limit_are_refused():
    require_fittable(make_design(300, 2, 2))
    with pytest.raises(InputError, match="at most 600"):
        require_fittable(make_design(301, 2, 2))
