"""The claims of a submission: non-inferiority, equivalence, a goal, and several at once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayes_mrmc.errors import InputError, require_positive, require_probability
from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.models.draws import equal_tailed, simultaneous_level
from bayes_mrmc.models.summary import Posterior, SummaryFit
from bayes_mrmc.models.summary.distributions import TINY, Marginal
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.model import draw_reader_error
from bayes_mrmc.study.contrasts import Direction, Target


@dataclass(frozen=True)
class Claim:
    """Superiority; with a margin non-inferiority; equivalence within the margin; or a goal.

    An effect is test - reference or, where there is a goal, one modality's value less the goal.
    """

    margin: float | None = None
    """The largest acceptable loss."""
    equivalence: bool = False
    level: float = 0.95
    """The two-sided interval of this probability must exclude the null value."""
    goal: float | None = None
    """The value that one modality is to beat."""
    lower_is_better: bool = False
    """Whether a lower value is better, which a procedure takes from its endpoint."""

    def __post_init__(self) -> None:
        require_probability("level", self.level)
        if self.goal is not None and not math.isfinite(self.goal):
            raise InputError(f"The goal must be a number; got {self.goal}.")
        if self.goal is not None and (self.margin is not None or self.equivalence):
            raise InputError("A goal is for one modality, and a margin for two. Give one of them.")
        if self.margin is not None:
            require_positive("margin, the largest acceptable loss,", self.margin)
        elif self.equivalence:
            raise InputError("Equivalence needs a margin: the largest difference either way.")

    @property
    def name(self) -> str:
        if self.margin is None:
            return "superiority" if self.goal is None else "superiority to the goal"
        return "equivalence" if self.equivalence else "non-inferiority"

    @property
    def sign(self) -> int:
        """The sign of a favourable effect."""
        return -1 if self.lower_is_better else 1

    @property
    def null(self) -> float:
        """What the effect, times `sign`, is to exceed."""
        return 0.0 if self.margin is None else -self.margin

    @property
    def boundaries(self) -> tuple[float, ...]:
        """The true effects that are nearest to the claim and still make it false."""
        return (self.null, -self.null) if self.equivalence else (self.sign * self.null + 0.0,)

    def holds(self, effect: float) -> bool:
        return (-abs(effect) if self.equivalence else self.sign * effect) > self.null

    def target(self, direction: Direction, test: str | None, decision: str) -> Target:
        """The contrast that the claim is about or, for a goal, the modality."""
        if self.goal is None:
            return direction.one_pair(test, decision)
        return direction.one_modality(test), None

    def evidence(self, greater: Any, less: Any) -> Any:
        """The probability that decides, from P(effect > null) and P(effect < -null).

        Equivalence needs each of them to be high, as in two one-sided tests.
        """
        if self.equivalence:
            return greater.clip(max=less)
        return less if self.lower_is_better else greater

    def probability(self, posterior: Marginal) -> Any:
        low, high = (posterior.cdf((self.goal or 0.0) + at) for at in (self.null, -self.null))
        return self.evidence(1 - low, high).clip(0, 1)


@dataclass(frozen=True)
class GoalClaim:
    """One modality against a performance goal."""

    value: float
    probability: float
    """It is the primary posterior's probability that the modality is better than the goal."""
    met: bool
    """That posterior's interval lies wholly on the better side."""
    p: float | None
    """It is Obuchowski-Rockette's one-sided p."""


def goal_claim(claim: Claim, probability_above: float, classical: Inference) -> GoalClaim:
    assert claim.goal is not None
    chance = claim.evidence(probability_above, 1 - probability_above)
    p = classical.interval and classical.p_above(claim.goal)
    one_sided = None if p is None else claim.evidence(p, 1 - p)
    return GoalClaim(claim.goal, chance, bool(chance > (1 + claim.level) / 2), one_sided)


@dataclass(frozen=True)
class MarginClaims:
    """A claim holds if the method's interval says so; a 95% interval tests at 2.5% a side."""

    non_inferior: bool
    """The test is worse than the reference by less than the margin, if at all."""
    equivalent: bool
    """They differ by less than the margin either way."""
    probability_non_inferior: float | None = None
    probability_equivalent: float | None = None
    p_non_inferior: float | None = None
    p_equivalent: float | None = None
    """It is the larger p of two one-sided tests."""


def margin_claims(
    answer: Any,
    margin: float,
    probability_above: Callable[[float], float] | None = None,
    lower_is_better: bool = False,
) -> MarginClaims | None:
    """The verdicts of a classical answer, or of a posterior with these probabilities."""
    if answer is None or answer.interval is None:
        return None
    low, high = answer.interval
    sides, at = (bool(low > -margin), bool(high < margin)), int(lower_is_better)
    verdicts = sides[at], all(sides)
    if probability_above is None:
        ps = answer.p_above(-margin), 1 - answer.p_above(margin)
        return MarginClaims(*verdicts, p_non_inferior=ps[at], p_equivalent=max(ps))
    above, beyond = probability_above(-margin), probability_above(margin)
    return MarginClaims(*verdicts, (above, 1 - beyond)[at], max(above - beyond, 0.0))


def joint_probability(first: float, second: float, correlation: float) -> float:
    """The probability that two one-sided claims both hold, by a normal copula."""
    # This is Plackett's integral over the correlation, taken over its angle.
    a, b = special.ndtri(np.clip([first, second], 1e-15, 1 - 1e-15))
    points, weights = np.polynomial.legendre.leggauss(48)
    angle = np.arcsin(correlation) * (points + 1) / 2
    density = np.exp(-(a**2 + b**2 - 2 * a * b * np.sin(angle)) / (2 * np.cos(angle) ** 2))
    joint = first * second + np.arcsin(correlation) * weights @ density / (4 * np.pi)
    return float(np.clip(joint, max(first + second - 1, 0), min(first, second)))


def level_of_contrasts(fit: SummaryFit, pairs: Sequence[tuple[int, int]], level: float) -> float:
    """The level of each contrast's interval at which all hold together with probability `level`."""
    needed = simultaneous_level(np.transpose([fit.draws(*pair) for pair in pairs]), level)
    # Bonferroni's level is always enough, and takes over where the draws run out.
    return min(needed, 1 - (1 - level) / len(pairs))


def probability_best(fit: SummaryFit, lower_is_better: bool = False) -> list[float]:
    """A tie, as of two modalities at their bound, is shared."""
    best = fit.means == (np.min if lower_is_better else np.max)(fit.means, axis=1, keepdims=True)
    return (best / best.sum(axis=1, keepdims=True)).mean(axis=0).tolist()


def share_beaten(
    study: Influences,
    fit: SummaryFit,
    pair: tuple[int, int],
    algorithm: int,
    level: float,
    seed: int,
) -> Posterior:
    """The share of a reader population that a standalone algorithm outdoes."""
    (estimand, evidence), gaps = study.about(pair), fit.draws(*pair)
    error = draw_reader_error(estimand, evidence, fit.priors, gaps, np.random.default_rng(seed))
    lead = gaps if (algorithm == pair[0]) != study.layout.endpoint.lower_is_better else -gaps
    share = special.ndtr(lead / (error * estimand.readers**0.5 + TINY))
    low, high = equal_tailed(share, level).tolist()
    return Posterior(share.mean(), share.std(), (low, high), (share > 0.5).mean())
