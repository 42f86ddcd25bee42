"""The engine's analyses against `analyze`, study by study."""

from dataclasses import replace
from itertools import compress

import jax
import numpy as np
import pytest
from scipy import special

from bayes_mrmc import (
    Accuracy,
    Auc,
    DifferencePrior,
    InputError,
    Mean,
    Metric,
    PartialAuc,
    PositivePredictiveValue,
    RecallRate,
    Sensitivity,
    SensitivityAtSpecificity,
    Specificity,
    SummaryPriors,
)
from bayes_mrmc.decisions.procedure import METHODS
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.inference import t_quantile
from bayes_mrmc.simulation import (
    Design,
    Execution,
    make_aided_reading,
    make_clustered,
    make_design,
    make_ratings,
    make_roe_metz,
    preset,
    run_studies,
    simulate_table,
)
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms
from bayes_mrmc.tasks.analyze import analyze
from tests.support import slow_but_for

TWO = preset("HH-1.5-unequal")._replace(separation=np.array([1.2, 2.0]))
THREE = make_roe_metz(
    [1.0, 1.5, 2.5],
    reader=0.05,
    case=0.3,
    reader_case=0.2,
    modality_reader=0.03,
    modality_case=0.2,
    modality_reader_case=[0.3, 0.5],
)
MARGIN = 0.05
AUC = Auc()
THRESHOLDS = (1.0, 0.7, 1.2)
OWN = {"own_thresholds": tuple(zip("AB", THRESHOLDS, strict=False))}
BORROWING = {"summary_priors": SummaryPriors(0.01, None, DifferencePrior(0.02, 0.01))}


def ragged():
    """Readings missing at random, a reader who skips a modality and one who sees one class."""
    reads = np.random.default_rng(0).random((3, 4, 27)) < 0.8
    truth = np.arange(27) % 3 == 0
    reads[0, 1], reads[1, 2, truth] = False, False
    return Design(reads, truth)


def with_algorithm():
    return design_with_algorithms(make_design(4, 18, 12), [1])


def youden(truth, score):
    return max((score[truth] >= at).mean() - (score[~truth] >= at).mean() for at in score)


SETTINGS = {
    "crossed": (TWO, make_design(5, 40, 35), AUC),
    "ragged-ratings": (make_ratings(THREE, [0, 1, 2], 0.2), ragged(), AUC),
    "partial-auc-borrowing": (TWO, make_design(4, 23, 15), PartialAuc(0.7, 1), BORROWING),
    "ragged-ratings-partial-auc": (
        make_ratings(TWO, [0, 1, 2], 0.2),
        Design(ragged().reads[:2], ragged().truth),
        PartialAuc(0.5, 0.9, "sensitivity"),
    ),
    "algorithm-at-specificity": (
        make_ratings(TWO, [0, 1, 2], 0.2),
        with_algorithm(),
        SensitivityAtSpecificity(0.75),
    ),
    "accuracy-algorithm": (with_algorithms(TWO, [1]), with_algorithm(), Accuracy(**OWN)),
    "clustered-unequal-groups": (
        make_clustered(TWO, 0.4),
        make_design(7, 31, 20, 2, patients=15),
        AUC,
    ),
    "split-plot": (TWO, make_design(24, 30, 24, 3), AUC, {"covariance": "delong"}),
    "unequal-groups": (THREE, make_design(8, 32, 25, 3, modalities=3), AUC),
    "unpaired-readers": (TWO, make_design(9, 30, 24, 2, paired_readers=False), AUC),
    "unpaired-negatives": (
        TWO,
        make_design(4, 41, 20, paired_negatives=False),
        AUC,
        {"fixed": "readers"},
    ),
    "nothing-paired": (
        TWO,
        make_design(
            6, 40, 30, paired_readers=False, paired_negatives=False, paired_positives=False
        ),
        AUC,
    ),
    "aided": (make_aided_reading(), make_design(3, 12, 10), AUC, {"fixed": "cases"}),
    "perfect": (TWO._replace(separation=np.array([40.0, 7.0])), make_design(3, 9, 7), AUC),
    "two-readers": (TWO, make_design(2, 300, 270), AUC),
    "one-reader": (TWO, make_design(1, 20, 15), AUC),
    "algorithm": (TWO, with_algorithm(), AUC),
    "sensitivity": (make_ratings(TWO, 0.3, 0.1), make_design(6, 20, 31, 2), Sensitivity(**OWN)),
    "ragged-sensitivity": (THREE, ragged(), Sensitivity(1.2, **OWN)),
    "ragged-accuracy": (THREE, ragged(), Accuracy(1.2, **OWN)),
    "ragged-metric": (make_ratings(THREE, [0, 1, 2], 0.2), ragged(), Metric(youden)),
    "clustered-accuracy": (
        make_clustered(TWO, 0.4),
        make_design(4, 20, 30, patients=10),
        Accuracy(**OWN),
    ),
    "clustered-at-specificity": (
        make_clustered(TWO, 0.4),
        make_design(4, 20, 30, patients=10),
        SensitivityAtSpecificity(0.8),
    ),
    "proportion-borrowing": (TWO, make_design(7, 20, 31, 2), Sensitivity(**OWN), BORROWING),
    "mean": (TWO, make_design(4, 9, 7), Mean()),
    "ragged-ppv": (
        TWO,
        Design(ragged().reads[:2], ragged().truth),
        PositivePredictiveValue(**OWN, prevalence=0.2),
    ),
    "recall": (TWO, make_design(4, 20, 9), RecallRate(**OWN, lower_is_better=False)),
    "specificity": (TWO, with_algorithm(), Specificity(**OWN)),
    "clustered-sensitivity": (
        make_clustered(TWO, 0.4),
        make_design(4, 10, 30, patients=10),
        Sensitivity(**OWN),
    ),
}
QUICK = """
    crossed ragged-ratings partial-auc-borrowing algorithm-at-specificity clustered-unequal-groups
    unpaired-negatives nothing-paired aided perfect sensitivity accuracy-algorithm mean ragged-ppv
""".split()  # noqa: SIM905
"""Each setting takes seconds to compile. These have every family of endpoint and of design."""


@pytest.mark.parametrize("setting", slow_but_for(QUICK, SETTINGS))
def test_each_study_is_analysed_as_analyze_would(setting):
    model, design, endpoint, options = (*setting, {})[:4]
    options = {"model": "summary", "level": 0.9, "margin": MARGIN, "endpoint": endpoint} | options
    results = [analyze(simulate_table(model, design, 2, study), **options) for study in range(6)]
    # Each target takes time to compile. Modality B is the algorithm, or the most ragged one, and
    # only what is borrowed treats A in another way.
    procedure = results[0].procedure
    wanted = [b is not None or a == 1 or "summary_priors" in options for a, b in procedure.targets]
    procedure = replace(procedure, targets=tuple(compress(procedure.targets, wanted)))
    # Any values will do as truths, if some intervals hold them and others do not.
    truths = min(endpoint.largest, 1) * np.array(
        [0.7 if b is None else 0.1 for _, b in procedure.targets]
    )
    trial, scenario = Trial(design, procedure, intervals=True), Scenario(model, truth=truths)
    found = run_studies(trial, scenario, 6, seed=2, keep=True, execution=Execution(batch=2))

    for study, result in enumerate(each.to_dict() for each in results):
        reported = [*result["contrasts"], *result["modalities"].values()]
        for index, blocks in enumerate(compress(reported, wanted)):
            assert set(found.per_study) == {method for method in METHODS if blocks[method]}
            for method, verdicts in found.per_study.items():
                verdict = jax.tree.map(lambda each, at=(study, index): each[at], verdicts)
                nulls = (0, -MARGIN) if "test" in blocks else (endpoint.chance or 0,) * 2
                assert_same_verdict(verdict, blocks[method], truths[index], *nulls)


def assert_same_verdict(verdict, expected, truth, nothing, null):
    low, high = expected["interval"] or (np.nan, np.nan)
    np.testing.assert_allclose([verdict.low, verdict.high], [low, high], atol=1e-8)
    assert verdict.no_interval == (expected["interval"] is None)
    assert verdict.succeeds == (low > null)
    assert verdict.equivalent == (low > null and high < -null)
    assert verdict.rejects == (low > nothing or high < nothing)
    assert verdict.misses != (low <= truth <= high)
    if "sd" in expected:
        assert verdict.estimate == pytest.approx(expected["mean"], abs=1e-10)
        assert verdict.variance == pytest.approx(expected["sd"] ** 2, rel=1e-7)
        return
    assert verdict.estimate == pytest.approx(expected["estimate"], abs=1e-13)
    assert verdict.variance == pytest.approx(expected["variance"], rel=1e-9, abs=1e-15)
    if expected["interval"]:
        assert 1 / verdict.df == pytest.approx(1 / (expected["df"] or np.inf), abs=1e-9)


@pytest.mark.parametrize("probability", [0.6, 0.975, 0.99995])
def test_t_quantiles_equal_scipys(probability):
    df = np.array([1, 1.3, 2, 4.7, 30, 1e3, 1e7, np.inf])
    with jax.enable_x64(True):
        found = jax.jit(t_quantile, static_argnums=1)(jax.numpy.asarray(df), probability)
    np.testing.assert_allclose(found, special.stdtrit(df, probability), rtol=1e-9)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (make_design(3, 1, 10), "two negative cases"),
        (make_design(3, 10, 10, patients=1), "different patients"),
        (make_design(1, 300_000, 300_000), "may compare at most"),
    ],
)
def test_a_design_that_cannot_be_analysed_is_refused(design, message):
    with pytest.raises(InputError, match=message):
        run_studies(Trial(design), Scenario(TWO), 10)
