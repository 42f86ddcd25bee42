"""A simulator that is moved to an effect has that effect in its studies."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import ndtr

from bayes_mrmc import InputError, operating, size
from bayes_mrmc.simulation import (
    Scores,
    make_aided_reading,
    make_clustered,
    make_design,
    make_hidden_lesions,
    make_ratings,
    preset,
)
from bayes_mrmc.simulation.effects import Effects, effect_path
from bayes_mrmc.simulation.population import draw_studies
from bayes_mrmc.simulation.standalone import with_algorithms
from tests.support import assert_unbiased, assert_within_error

MODEL = preset("HH-1.5-unequal")._replace(separation=np.array([1.4, 2.0]))
RATINGS = make_ratings(make_hidden_lesions(MODEL, 0.2), [0, 1, 2], 0.1)


class Plain(NamedTuple):
    """A user's simulator, with independent scores and no `moved`."""

    separation: float = 1.2
    modalities = 2
    tied = False

    def draw(self, key, design):
        scores = jax.random.normal(key, design.reads.shape, jnp.float32)
        lift = jnp.asarray(self.separation, jnp.float32)
        return Scores(scores[..., ~design.truth], scores[..., design.truth] + lift)

    def auc(self):
        return jnp.full(2, ndtr(self.separation / 2**0.5))


class Wrapped(NamedTuple):
    """Hides the `moved` of one of the package's simulators."""

    inner: object
    modalities = 2

    def __getattr__(self, name):
        if name not in ("draw", "auc", "positive_rate", "tied"):
            raise AttributeError(name)
        return getattr(self.inner, name)


def many_studies(model):
    keys = jax.random.split(jax.random.key(1), 3000)
    return jax.device_get(draw_studies(keys, model, make_design(2, 40, 40, patients=20)))


@pytest.mark.parametrize(
    ("model", "of_negatives", "effect"),
    [
        (RATINGS, True, -0.07),
        (with_algorithms(make_clustered(MODEL, 0.3), [1]), True, -0.04),
        (with_algorithms(RATINGS, [1]), False, -0.05),
        (make_aided_reading(), False, 0.03),
        (make_aided_reading(), True, -0.05),
        (Wrapped(MODEL), False, -0.05),
        (Wrapped(RATINGS), True, 0.06),
    ],
)
def test_a_moved_simulator_has_the_wanted_change_in_its_calls(model, of_negatives, effect):
    truth, rates = int(not of_negatives), jax.jit(lambda model: model.positive_rate(2.0))

    def difference(moved):
        called = np.diff(rates(moved)[:, truth])[0]
        return -called if of_negatives else called

    moved = Effects(effect_path(model, 1, of_negatives), difference).at(effect)
    right = (many_studies(moved)[truth] >= 2) == truth
    assert_unbiased(np.diff(right.mean(axis=(2, 3))), effect)


@pytest.mark.parametrize("model", [Plain(), Wrapped(RATINGS)])
def test_a_shifted_simulator_has_the_wanted_auc_and_ratings_stay_whole(model):
    moved = Effects(effect_path(model, 1), lambda each: np.diff(each.auc())[0]).at(-0.04)
    negative, positive = many_studies(moved)
    wins = (1 + np.sign(positive[..., None] - negative[..., None, :])) / 2
    assert_unbiased(np.diff(wins.mean(axis=(2, 3, 4))), -0.04)
    assert (positive % 1 == 0).all() == model.tied


def test_a_rough_table_is_corrected_and_an_effect_out_of_reach_refused():
    effects = Effects(np.tanh, lambda x: 0.2 * x, lambda x: 0.2 * x + 0.002)
    assert effects.difference(effects.at(0.08)) == pytest.approx(0.08, abs=1e-4)
    with pytest.raises(InputError, match=r"between -0\.198 and 0\.202 only"):
        effects.at(0.3)
    assert effects.difference(effects.near(0.3)) == pytest.approx(0.2, abs=1e-3)


@pytest.mark.slow
def test_operating_and_size_take_a_users_simulator():
    design, studies = {"readers": 6, "negatives": 60, "positives": 60}, 10_000
    table = operating(Plain(), studies, effects=[0.06], **design).to_frame()
    null, power = table["success"]
    assert null < 0.035
    sized = size(Plain(), effect=0.06, rule="posterior", **design).assurance.value
    assert_within_error(sized, power, (2 * power * (1 - power) / studies) ** 0.5)
