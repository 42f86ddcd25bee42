"""The fused GPU kernel, run by JAX's interpreter, against the portable path."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from bayes_mrmc import Sensitivity
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.operating.rule import Interim
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.simulated_statistics import SimulatedStatistics
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.counting import count_successes, measure_auc
from bayes_mrmc.estimators.dense import Frame, Successes
from bayes_mrmc.estimators.group_sums import GroupSums, ReaderGroups
from bayes_mrmc.simulation import fused, generator, paths
from bayes_mrmc.simulation.fused import count_fused

SCORES = sim.preset("HL-0.75-unequal")
RATINGS = sim.make_ratings(SCORES, [[[-0.5, 0.4, 1.5]], [[0.0, 0.8, np.inf]]], shift=0.2)
THREE = SCORES._replace(
    separation=np.array([0.5, 1.0, 1.5]),
    **{name: np.full((3, 2), 0.2) for name in SCORES._fields[4:]},
)
SMALL = Trial(sim.make_design(2, 9, 5), methods=("ustat",))
slow = pytest.mark.slow


def brute_force(scores, design, tied):
    """The sums, from every comparison of a negative with a positive."""
    gap = np.asarray(scores.positive, float)[:, :, None] - np.asarray(scores.negative)[..., None]
    success = np.nan_to_num(np.heaviside(gap, 0.5)) * (1 + tied)
    over_readers = success.sum(axis=1)
    within = np.einsum("arij,brij->abr", success, success)
    total = np.einsum("aij,bij->ab", over_readers, over_readers)
    counts = success.sum(axis=3), success.sum(axis=2), within, total
    return GroupSums.of(Successes(*counts), ReaderGroups.of(design))


def test_the_generator_gives_the_normals_of_jax():
    key, places = sim.study_key(3, 5), np.arange(100_000, dtype="u4")
    expected = jax.random.normal(key, places.shape, "f4")
    draw = jax.jit(generator.normals_at, static_argnums=2)
    np.testing.assert_array_equal(draw(generator.key_words(key), places), expected)
    in_kernel = draw(generator.key_words(key), places, generator.erf_inv)
    assert abs(in_kernel).max() > 4
    np.testing.assert_allclose(in_kernel, expected, rtol=2e-5)


@pytest.mark.parametrize(
    ("model", "design", "in_shared"),
    [
        pytest.param(RATINGS, sim.make_design(5, 131, 19, 2), True, id="ratings-unequal-groups"),
        pytest.param(sim.make_aided_reading(), sim.make_design(2, 7, 67), False, id="aided"),
        pytest.param(THREE, sim.make_design(3, 64, 128, modalities=3), True, marks=slow),
        pytest.param(RATINGS, sim.make_design(30, 500, 500), False, marks=slow),
    ],
)
def test_the_kernel_counts_the_portable_paths_scores(model, design, in_shared, monkeypatch):
    monkeypatch.setattr(fused, "_SHARED_BYTES", 2**30 * in_shared)
    key = sim.study_key(1)
    with jax.enable_x64(True):
        found = jax.jit(lambda key: count_fused(key, model, design))(key)
        scores = jax.jit(sim.simulate_scores)(key, model, design)
    expected = brute_force(scores, design, model.tied)
    jax.tree.map(np.testing.assert_array_equal, found, expected)


@pytest.mark.parametrize(
    ("design", "tied", "covariance"),
    [
        (sim.make_design(7, 23, 14, 3), True, "jackknife"),
        (sim.make_design(3, 9, 12), False, "delong"),
    ],
)
def test_the_sums_give_the_answers_that_the_scores_do(design, tied, covariance):
    procedure = Procedure(targets=((1, 0), (0, None)), covariance=covariance)
    frame, random = Frame(design, procedure.endpoint.strata), np.random.default_rng(0)
    draws = (random.normal(truth, size=mask.shape) for truth, mask in enumerate(design.masks))
    pairs = zip(design.masks, draws, strict=True)
    scores = sim.Scores(*(np.where(m, d.round(0 if tied else 9), np.nan) for m, d in pairs))

    def answers(measured):
        study = SimulatedStatistics(measured, frame, procedure.endpoint)
        classical = procedure(study, ("ustat", "obuchowski_rockette"))
        return classical, [study.about(target)[1] for target in procedure.targets]

    with jax.enable_x64(True):
        found = answers(brute_force(scores, design, tied).measured(frame, tied))
        expected = jax.jit(lambda scores: answers(measure_auc(scores, frame, tied)))(scores)
    for pair in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-10)


def run(fused, **more):
    execution = sim.Execution(progress=False, batch=2, fused=fused, **more)
    return sim.run_studies(SMALL, Scenario(SCORES), 3, seed=2, keep=True, execution=execution)


def assert_same_studies(found, expected):
    close = lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-10)  # noqa: E731
    jax.tree.map(close, found.per_study, expected.per_study)


def test_a_run_names_its_path_and_a_checkpoint_suits_both(tmp_path):
    expected, checkpoint = run(None), tmp_path / "run"
    begun = sim.Execution(checkpoint=checkpoint, progress=False, batch=2)
    sim.run_studies(SMALL, Scenario(SCORES), 1, seed=2, keep=True, execution=begun)
    found = run(True, checkpoint=checkpoint)
    assert (expected.path, found.path, found.notes) == ("portable", "fused", ())
    assert_same_studies(found, expected)


def one_success_too_many(key, model, design):
    counts = count_successes(sim.simulate_scores(key, model, design), design, model.tied)
    sums = GroupSums.of(counts, ReaderGroups.of(design))
    return sums._replace(wins=sums.wins.at[0, 0, 0].add(1))


def refused(*_):
    raise NotImplementedError("Unimplemented primitive\nand its long context")


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (one_success_too_many, "disagreed with the portable path on the first 2 studies,"),
        (refused, "failed (NotImplementedError: Unimplemented primitive),"),
    ],
)
def test_a_bad_kernel_is_reported_and_not_used(broken, reason, monkeypatch):
    expected = run(False)
    monkeypatch.setattr(fused, "count_fused", broken)
    monkeypatch.setattr(paths, "BothPaths", type("Untraced", (paths.BothPaths,), {}))
    found = run(True)
    assert found.path == "portable"
    assert reason in found.notes[0]
    assert_same_studies(found, expected)


def test_the_kernel_is_offered_only_what_it_covers():
    class Own(sim.RoeMetz):
        pass

    crossed = sim.make_design(4, 20, 20)
    missing = crossed.reads & (np.arange(40) != 3 * np.arange(4)[:, None])
    assert Trial(crossed).fusion(Scenario(RATINGS)).study == replace(Trial(crossed), fused=True)
    assert RuledTrial(Trial(crossed)).fusion(SCORES).study.trial.fused
    assert RuledTrial(Trial(crossed), Interim(0.5, 0.9, 0.1)).fusion(SCORES) is None
    for trial, model in [
        (Trial(crossed), Own(*SCORES)),
        (Trial(crossed), sim.make_ratings(sim.make_hidden_lesions(SCORES, 0.1), 0.5)),
        (Trial(crossed, Procedure(Sensitivity(0.5))), SCORES),
        (Trial(crossed, methods=("latent",)), SCORES),
        (Trial(sim.Design(missing, crossed.truth)), SCORES),
        (Trial(sim.make_design(4, 20, 20, paired_readers=False)), SCORES),
        (Trial(sim.make_design(4, 20, 20, patients=10)), SCORES),
        (Trial(sim.make_design(1, 20, 20)), SCORES),
        (Trial(sim.make_design(129, 20, 20)), SCORES),
        (Trial(sim.make_design(30, 20, 750)), RATINGS),
    ]:
        assert trial.fusion(Scenario(model)) is None


@pytest.mark.parametrize(
    ("capability", "switch", "expected"),
    [("9.0", "1", True), ("10.0", "", True), ("8.9", "1", False), ("9.0", "0", False)],
)
def test_cards_from_hopper_on_try_the_kernel(capability, switch, expected, monkeypatch):
    monkeypatch.setenv(paths.SWITCH, switch)
    card = type("Card", (), {"compute_capability": capability})
    assert paths.wants_kernel(card, None) == expected
