import jax
import numpy as np
import pytest

from bayes_mrmc import runtime
from bayes_mrmc.estimators import counting, ranks
from bayes_mrmc.estimators.counting import count_successes
from bayes_mrmc.simulation import Scores, make_design


@pytest.mark.parametrize("for_cpu", [True, False], ids=["cpu", "gpu"])
@pytest.mark.parametrize(
    ("design", "tied"),
    [(make_design(3, 257, 41, modalities=3), False), (make_design(5, 9, 85, 2), True)],
    ids=["crossed", "tied-groups-in-slabs"],
)
def test_both_forms_equal_brute_force(for_cpu, design, tied, monkeypatch):
    monkeypatch.setattr(runtime, "for_cpu", lambda: for_cpu)
    monkeypatch.setattr(counting, "_SLAB", 41)
    random = np.random.default_rng(0)
    draws = (random.normal(size=mask.shape).round(0 if tied else 9) for mask in design.masks)
    scores = Scores(*(np.where(m, d, np.nan) for m, d in zip(design.masks, draws, strict=True)))
    gap = scores.positive[:, :, None] - scores.negative[..., None]
    success = np.nan_to_num(np.heaviside(gap, 0.5)) * (1 + tied)
    with jax.enable_x64(True):
        found = jax.jit(lambda scores: count_successes(scores, design, tied))(scores)
    np.testing.assert_array_equal(found.negative, success.sum(axis=3))
    np.testing.assert_array_equal(found.positive, success.sum(axis=2))
    np.testing.assert_array_equal(found.within, np.einsum("arij,brij->abr", success, success))
    np.testing.assert_array_equal(found.total, np.einsum("arij,bsij->ab", success, success))


@pytest.mark.slow
def test_counts_beyond_32_bits_are_exact():
    design = make_design(70, 700, 250, modalities=1)
    scores = Scores(np.zeros((1, 70, 700), "f4"), np.ones((1, 70, 250), "f4"))
    with jax.enable_x64(True):
        found = jax.jit(count_successes, static_argnums=2)(scores, design, True)
    assert np.asarray(found.total).item() == 140**2 * 700 * 250 > 2**31


@pytest.mark.parametrize("or_equal", [False, True])
@pytest.mark.parametrize("most", [5, 100], ids=["sorted", "compared"])
def test_both_ways_of_ranking_on_the_device_equal_brute_force(or_equal, most, monkeypatch):
    monkeypatch.setattr(ranks, "_MOST_COMPARED", most)
    values, others, weights = np.random.default_rng(0).integers(6, size=(3, 2, 21)) * 1.0
    others[:, 3] = np.nan
    below = others[:, None] < values[..., None] + or_equal / 2
    found = jax.jit(lambda *each: ranks.sum_below(*each, or_equal))(values, others, weights)
    np.testing.assert_array_equal(found, (below * weights[:, None]).sum(axis=-1))
