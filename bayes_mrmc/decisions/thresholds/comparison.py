"""The difference in risk between two modalities, each at its own chosen threshold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from bayes_mrmc.decisions.thresholds.choice import MeanAndInterval, estimate
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.study.study import Study


@dataclass(frozen=True)
class RiskDifference:
    test: str
    reference: str
    risk_difference: MeanAndInterval
    probability_safer: float
    """The probability that the test modality's risk is the lower."""
    probability_riskier: float


class ObservedErrors(NamedTuple):
    """The errors that a modality's readers really made at its threshold."""

    rates: Float[np.ndarray, " truth"]
    """The false positive and false negative rates, averaged over readers."""
    influence: Float[np.ndarray, " cluster"]
    """The influence of each independent unit on the empirical risk."""
    least_variance: float
    """The variance that half an unseen error in each class would add to that risk."""


def observed_errors(study: Study, modality: int, curve: RiskCurve) -> ObservedErrors:
    rows = study.modality == modality
    score, case = study.score[rows], study.case[rows]
    truth = study.require_truth()[case].astype(int)
    wrong = (score >= curve.flip(curve.thresholds)[curve.best]) != truth
    factors = curve.costs.factors(curve.flip(score))[truth, np.arange(len(score))]
    cost = curve.costs.mean_weights[truth] * factors

    cell = 2 * study.reader[rows] + truth
    sizes = np.bincount(cell, minlength=2 * len(study.readers)).reshape(-1, 2)
    errors = np.bincount(cell, wrong, sizes.size).reshape(-1, 2)
    counted = sizes.all(axis=1)
    share = counted[study.reader[rows]] / (sizes.ravel()[cell] * counted.sum())
    loss = cost * wrong
    centred = loss - np.bincount(cell, loss)[cell] / sizes.ravel()[cell]
    unit = case if study.cluster is None else study.cluster[case]
    cases = np.bincount(truth[np.unique(case, return_index=True)[1]])
    return ObservedErrors(
        np.mean(errors[counted] / sizes[counted], axis=0),
        np.bincount(unit, share * centred, len(study.cases)),
        float(np.sum((np.bincount(truth, share * cost) / cases) ** 2) / 2),
    )


def compare(
    generator: np.random.Generator,
    labels: tuple[str, str],
    curves: tuple[RiskCurve, RiskCurve],
    errors: tuple[ObservedErrors, ObservedErrors] | None,
    level: float,
) -> RiskDifference:
    """The test's risk less the reference's. Each draw has the same costs for both.

    Without `errors` the curves come from one joint posterior. With them, they were fitted apart,
    and a Gaussian copula gives their risks the correlation that shared cases gave their errors.
    """
    costs = curves[0].costs
    test, reference = (curve.losses_at(curve.best) for curve in curves)
    if errors is not None:
        risks = costs.mean_weights @ test, costs.mean_weights @ reference
        variances = [
            max(each.influence @ each.influence + each.least_variance, risk.var())
            for each, risk in zip(errors, risks, strict=True)
        ]
        covariance = errors[0].influence @ errors[1].influence
        correlation = covariance and covariance / np.sqrt(variances).prod()
        target = correlation * ndtri((_ranks(risks[0]) + 0.5) / len(risks[0]))
        target += np.sqrt(1 - correlation**2) * generator.standard_normal(len(target))
        reference = reference[:, risks[1].argsort()[_ranks(target)]]
    difference = (costs.weights * (test - reference)).sum(axis=0)
    mean = curves[0].expected.min() - curves[1].expected.min()
    return RiskDifference(
        *labels,
        estimate(difference, level, mean),
        float(np.mean(difference < 0)),
        float(np.mean(difference > 0)),
    )


def _ranks(values: np.ndarray) -> np.ndarray:
    return values.argsort().argsort()
