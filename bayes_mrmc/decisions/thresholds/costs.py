"""What each error weighs, in units of one false alarm."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from bayes_mrmc.decisions.thresholds.uncertain import (
    Belief,
    UncertainValue,
    cost_ratio_from,
    prevalence_from,
)
from bayes_mrmc.errors import InputError

type ScoreCost = Callable[[np.ndarray], ArrayLike]
"""It maps an array of the user's scores to a factor on the cost of an error at each."""


@dataclass(frozen=True, eq=False)
class ErrorCosts:
    """Individual risk is FPR + c FNR; aggregate risk at prevalence p is (1 - p) FPR + p c FNR.

    After Haimerl (2022). The cost ratio, the prevalence and the data are independent.
    """

    ratio: UncertainValue
    prevalence: UncertainValue | None = None
    false_alarm_cost: ScoreCost | None = None
    miss_cost: ScoreCost | None = None

    @property
    def vary_with_score(self) -> bool:
        return self.false_alarm_cost is not None or self.miss_cost is not None

    @property
    def class_weights(self) -> tuple[float, float]:
        """What negatives and positives weigh on average, the cost ratio apart."""
        if self.prevalence is None:
            return 1.0, 1.0
        return 1 - self.prevalence.mean, self.prevalence.mean

    @property
    def mean_weights(self) -> Float[np.ndarray, " truth"]:
        return np.multiply(self.class_weights, [1, self.ratio.mean])

    @property
    def weights(self) -> Float[np.ndarray, "truth draw"]:
        """The weights of the false positive rate and of the false negative rate."""
        ratio = self.ratio.draws
        if self.prevalence is None:
            return np.stack([np.ones_like(ratio), ratio])
        return np.stack([1 - self.prevalence.draws, self.prevalence.draws * ratio])

    def factors(self, scores: Float[np.ndarray, " reading"]) -> Float[np.ndarray, "truth reading"]:
        """The factors on the cost of a false alarm and of a miss, at each of the user's scores."""
        named = {"false_alarm_cost": self.false_alarm_cost, "miss_cost": self.miss_cost}
        return np.stack([_factor(name, function, scores) for name, function in named.items()])


def make_costs(
    generator: np.random.Generator,
    draws: int,
    cost_ratio: Belief,
    prevalence: Belief | None = None,
    false_alarm_cost: ScoreCost | None = None,
    miss_cost: ScoreCost | None = None,
) -> ErrorCosts:
    if callable(cost_ratio) and not hasattr(cost_ratio, "ppf"):
        raise InputError(
            "A cost that varies with the score goes in miss_cost or false_alarm_cost, which "
            "multiply the cost ratio's two sides: for example cost_ratio=1, miss_cost=function."
        )
    return ErrorCosts(
        cost_ratio_from(cost_ratio, generator, draws),
        None if prevalence is None else prevalence_from(prevalence, generator, draws),
        false_alarm_cost,
        miss_cost,
    )


def _factor(name: str, function: ScoreCost | None, scores: np.ndarray) -> np.ndarray:
    if function is None:
        return np.ones(len(scores))
    try:
        factor = np.broadcast_to(np.asarray(function(scores.copy()), float), scores.shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a function from an array of scores to a cost for each "
            f"(numpy.vectorize makes one from a function of one score): {error}"
        ) from error
    if (bad := np.flatnonzero(~np.isfinite(factor) | (factor < 0))).size:
        raise InputError(
            f"{name} must be finite and not negative; it is {factor[bad[0]]} at the score "
            f"{scores[bad[0]]}."
        )
    return factor
