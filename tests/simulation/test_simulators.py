import jax
import numpy as np
import pytest

from bayes_mrmc import InputError, read_study
from bayes_mrmc.simulation import (
    Design,
    exact_covariance,
    make_aided_reading,
    make_clustered,
    make_design,
    make_hidden_lesions,
    make_ratings,
    make_roe_metz,
    preset,
    simulate_scores,
    simulate_table,
)
from tests.support import assert_unbiased

UNEVEN = make_roe_metz(
    [0.8, 1.4, 1.1],
    reader=[0.1, 0.2],
    case=[0.3, 0.5],
    reader_case=[0.2, 0.0],
    modality_reader=[[0.05, 0.1], [0.0, 0.2], [0.1, 0.0]],
    modality_case=[[0.3, 0.1], [0.2, 0.6], [0.0, 0.4]],
    modality_reader_case=[[0.2, 0.4], [0.5, 0.0], [0.1, 0.3]],
)
BASE = preset("HH-1.5-unequal")._replace(separation=np.array([1.2, 1.9]))
STYLES = [[[-0.5, 0.4, 1.0], [0.0, 0.5, 2.5]], [[-np.inf, 1.5, np.inf], [0.8, 0.8, 3.0]]]
SMALL = make_design(3, 7, 5)
simulate_many = jax.jit(jax.vmap(simulate_scores, (0, None, None)))


def draw(model, design, studies=40_000):
    keys = jax.random.split(jax.random.key(0), studies)
    return [np.asarray(each, float) for each in simulate_many(keys, model, design)]


def reader_aucs(negative, positive):
    gap = positive[..., None, :] - negative[..., None]
    return np.nanmean(np.heaviside(gap, 0.5), axis=(-2, -1))


@pytest.fixture(scope="module")
def uneven_scores():
    return draw(UNEVEN, make_design(4, 6, 5, modalities=3))


def test_scores_have_the_stated_means_and_covariances(uneven_scores):
    same = np.eye(3)
    for truth, scores in enumerate(uneven_scores):
        noise = scores - truth * UNEVEN.separation[:, None, None]
        assert_unbiased(noise[..., 0, 0], 0)
        reader, case, both = (
            shared[truth] + same * own[:, truth]
            for shared, own in zip(UNEVEN[1:4], UNEVEN[4:], strict=True)
        )
        expected = {(0, 0): reader + case + both, (0, 1): reader, (1, 0): case, (1, 1): 0}
        for (other_reader, other_case), covariance in expected.items():
            products = noise[:, :, None, 0, 0] * noise[:, None, :, other_reader, other_case]
            assert_unbiased(products, covariance)


def test_simulated_aucs_have_the_exact_mean_and_covariance_under_any_mask(uneven_scores):
    reads = np.random.default_rng(1).random((3, 4, 11)) < 0.8
    design = Design(reads, np.arange(11) >= 6)
    masked = (np.where(m, s, np.nan) for m, s in zip(design.masks, uneven_scores, strict=True))
    error = reader_aucs(*masked).mean(axis=-1) - np.asarray(UNEVEN.auc())
    assert_unbiased(error, 0)
    exact = jax.jit(exact_covariance, static_argnums=2)(UNEVEN, design, False)
    assert_unbiased(error[:, :, None] * error[:, None], np.asarray(exact))


@pytest.mark.parametrize(
    "model",
    [
        make_ratings(BASE, 0.9, shift=0.8),
        make_ratings(make_hidden_lesions(BASE, [0.3, 0.1]), STYLES, shift=0.3),
        make_aided_reading(),
        make_aided_reading(boost=-2.0, flag_case=1.5, accept_reader=3.0, flag_cut=0.2),
        pytest.param(make_hidden_lesions(BASE, [0.3, 0.1]), marks=pytest.mark.slow),
    ],
    ids=["decisions", "hidden-ratings", "aided", "misleading-aid", "hidden"],
)
def test_true_aucs_and_rates_are_the_means_of_simulated_ones(model):
    scores = draw(model, SMALL)
    cut = 2.0 if model.tied and model.cutpoints.shape[-1] > 1 else 1.0
    truth, rates = jax.device_get(jax.jit(lambda m: (m.auc(), m.positive_rate(cut)))(model))
    assert_unbiased(np.stack([(each >= cut).mean(axis=(2, 3)) for each in scores], -1), rates)
    aucs = reader_aucs(*scores).mean(axis=-1)
    assert_unbiased(aucs, truth)
    assert_unbiased(np.diff(aucs), np.diff(truth))


def test_the_default_aid_gains_0_023():
    unaided, aided = jax.jit(lambda model: model.auc())(make_aided_reading())
    assert aided - unaided == pytest.approx(0.023, abs=5e-4)


def test_regions_are_correlated_within_a_patient_and_only_there():
    design = Design(np.ones((2, 2, 5)), [0, 0, 0, 1, 1], cluster=[7, 7, 8, 7, 9])
    negative, positive = draw(make_clustered(preset("HH-1.5"), 0.4), design)
    first = negative[:, 0, 0, 0]
    assert_unbiased(first**2, 1.06)
    assert_unbiased(first * negative[:, 0, 0, 1], 0.06 + 0.4)
    assert_unbiased(first * negative[:, 1, 1, 1], 0.4 * 0.3)
    assert_unbiased(first * negative[:, 0, 0, 2], 0.06)
    assert_unbiased(first[:, None] * (positive[:, 0, 0] - 1.5), [0.4, 0])


def test_a_table_holds_the_design_and_does_not_depend_on_precision():
    design = make_design(7, 21, 10, 2, paired_readers=False, patients=12)
    table = simulate_table(preset("LL-0.75"), design, seed=3, study=8)
    assert Design.of(read_study(table)) == design
    with jax.enable_x64(True):
        assert table.equals(simulate_table(preset("LL-0.75"), design, seed=3, study=8))


def test_continuous_scores_never_tie_a_negative_with_a_positive():
    scores = simulate_table(preset("HH-0.75"), make_design(1, 40_000, 40_000))
    assert scores.groupby("score").truth.nunique().max() == 1


def test_groups_share_out_readers_cases_and_patients():
    design = make_design(7, 20, 11, 3, patients=9)
    rows = np.unique(design.reads[0], axis=0)
    assert rows.sum(axis=0).tolist() == [1] * 31
    assert sorted(rows[:, design.truth].sum(axis=1)) == [3, 4, 4]
    assert sum(len(set(design.cluster[row])) for row in rows) == 9 == design.cluster.max() + 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: make_design(2, 10, 10, 3), "2 readers are too few"),
        (lambda: make_design(5, 0, 10), "negatives must be"),
        (lambda: make_design(5, 10, 10, patients=21), "patients must be"),
        (lambda: make_design(10**5, 10**5, 10**5), "at most"),
        (lambda: Design(np.ones((2, 3, 4)) * [1, 1, 0, 0], [0, 0, 1, 1]), "no reader reads both"),
        (lambda: make_ratings(BASE, [1, 0]), "ascending"),
        (lambda: make_hidden_lesions(BASE, 1.2), "share must be"),
        (lambda: make_aided_reading(case=-1), "case must be a variance"),
        (lambda: simulate_table(UNEVEN, SMALL), "3 modalities"),
        (lambda: preset("HH-1.6"), "HH-1.5"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
