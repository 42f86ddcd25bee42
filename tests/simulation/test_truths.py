"""True values of endpoints, standalone algorithms, and simulators moved to a wanted effect."""

import jax
import numpy as np
import pytest
from scipy import integrate, special

from bayes_mrmc import Accuracy, Metric, PartialAuc, SensitivityAtSpecificity
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.simulation import (
    make_design,
    make_hidden_lesions,
    make_ratings,
    preset,
    simulate_scores,
)
from bayes_mrmc.simulation.population import population_values
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms
from tests.support import assert_unbiased, assert_within_error

MODEL = preset("HH-1.5-unequal")._replace(separation=np.array([1.4, 2.0]))
RATINGS = make_ratings(make_hidden_lesions(MODEL, 0.2), [0, 1, 2], 0.1)


def mean_curve(false_rate, modality):
    """The vertical average of readers' binormal curves."""
    readers = MODEL.reader + MODEL.modality_reader[modality]
    negative, positive = MODEL.score_variance[modality] - readers
    height = MODEL.separation[modality] + np.sqrt(negative) * special.ndtri(false_rate)
    return special.ndtr(height / np.sqrt(positive + readers.sum()))


def many_studies(model, design, count=3000):
    keys = jax.random.split(jax.random.key(1), count)
    scores = jax.jit(jax.vmap(simulate_scores, (0, None, None)))(keys, model, design)
    return [np.asarray(each, float) for each in scores]


@pytest.mark.parametrize(
    ("endpoint", "formula"),
    [
        (SensitivityAtSpecificity(0.9), lambda m: mean_curve(0.1, m)),
        (PartialAuc(0.8, 1), lambda m: integrate.quad(mean_curve, 0, 0.2, (m,))[0]),
    ],
)
def test_simulated_truths_are_the_binormal_ones(endpoint, formula):
    found = population_values(MODEL, endpoint, readers=256)
    error = np.sqrt(np.diag(found.covariance))
    assert_within_error(found.value, [formula(0), formula(1)], error)
    # Without the control variates the error would be 0.007 of the range.
    assert error.max() < 0.001 * endpoint.largest


def test_a_metric_is_judged_at_the_designs_mix_of_classes():
    def precision(truth, score):
        return truth[score >= 1].mean()

    alike = MODEL._replace(reader=np.zeros(2), modality_reader=np.zeros((2, 2)))
    called = np.asarray(alike.positive_rate(1.0)) * [0.8, 0.2]
    found = population_values(alike, Metric(precision), 0.2, readers=256)
    np.testing.assert_allclose(found.value, called[:, 1] / called.sum(axis=1), atol=3e-4)


def test_true_accuracy_and_an_algorithms_scores():
    model = with_algorithms(RATINGS, [1])
    design = design_with_algorithms(make_design(3, 30, 10), [1])
    negative, positive = many_studies(model, design)
    threshold = np.array([3, 0.8])[:, None, None]
    right = np.concatenate([negative < threshold, positive >= threshold], axis=-1)
    with jax.enable_x64(True):
        accuracy = Accuracy({"A": 3, "B": 0.8})
        frame = Frame(design, accuracy.strata)
        truth = np.asarray(jax.jit(lambda model: accuracy.true_values(model, frame))(model))
    assert_unbiased(right.mean(axis=(2, 3), where=design.reads), truth)

    # With no reader term, two of the algorithm's scores are independent.
    own = negative[:, 1, 3]
    assert_unbiased(own[:, :15].mean(axis=1) * own[:, 15:].mean(axis=1), 0)
    assert_unbiased((own**2).mean(axis=1), MODEL.score_variance[1, 0])
    # It meets the readers' cases, so its scores and their ratings go together.
    assert np.corrcoef(own.ravel(), negative[:, 0, 0].ravel())[0, 1] > 0.15
