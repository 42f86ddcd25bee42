"""A threshold for each modality of a study, and the difference in risk between two of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import ndtri

from bayes_mrmc.decisions.thresholds.choice import Choice, RiskDifference, choose, estimate
from bayes_mrmc.decisions.thresholds.costs import ErrorCosts
from bayes_mrmc.decisions.thresholds.misfit import standalone_misfit
from bayes_mrmc.decisions.thresholds.readers import ReaderCurve, make_population, reader_noise
from bayes_mrmc.decisions.thresholds.requirement import OrderStatistics, Requirement
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.standalone import design_effects, fit_standalone
from bayes_mrmc.study.study import Study

if TYPE_CHECKING:
    from bayes_mrmc.models.latent import LatentFit

_STANDALONE, _READERS, _PAIRING, _CASES = 1, 2, 3, 4
"""Each modality starts these random streams afresh, so adding one changes no other."""


class ModalityReadings(NamedTuple):
    score: Float[np.ndarray, " reading"]
    positive: Bool[np.ndarray, " reading"]
    reader: Int[np.ndarray, " reading"]
    case: Int[np.ndarray, " reading"]
    cluster: Int[np.ndarray, " reading"]
    """Where cases are independent, each is its own cluster."""
    counts: Int[np.ndarray, "reader truth"]
    """These count the readings, with a row for every reader of the study."""

    @property
    def cases(self) -> Int[np.ndarray, " truth"]:
        return np.array([distinct(self.case[self.positive == truth]) for truth in (False, True)])

    def observed(self, cut: float) -> dict[str, float]:
        """The sample's rates at a threshold, averaged over readers who scored both classes."""
        score, positive, reader, _, _, counts = self
        right = np.bincount(2 * reader + positive, (score >= cut) == positive, counts.size)
        both = counts.all(axis=1)
        specificity, sensitivity = np.mean(right.reshape(-1, 2)[both] / counts[both], axis=0)
        return {"sensitivity": sensitivity, "specificity": specificity}

    def in_sample(self, required: Requirement) -> float:
        """The last threshold whose observed rate meets the requirement, as is usually chosen."""
        least, scores = required.least - 1e-12, np.unique(self.score)
        return required.last_met(scores, lambda cut: self.observed(cut)[required.rate] >= least)


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """One modality's threshold, with the posterior and the readings behind it."""

    choice: Choice
    curve: RiskCurve
    readings: ModalityReadings
    readers: Mapping[str, Choice]
    """Each reader has an optimum, whose alternative `common` is the population's threshold."""
    design_effects: Float[np.ndarray, " truth"] | None = None
    """They allow for a standalone algorithm's clusters or replicates."""

    @property
    def model(self) -> str:
        return "reader population" if self.readers else "standalone"

    @property
    def rule(self) -> str:
        if self.choice.calls != "by score":
            return f"call {self.choice.calls} positive"
        threshold = self.curve.spell(self.choice.threshold)
        return f"call a case positive when score {self.curve.sign} {threshold}"

    @property
    def called(self) -> Bool[np.ndarray, " reading"]:
        return self.readings.score >= self.curve.flip(self.choice.threshold)

    @cached_property
    def observed(self) -> dict[str, float | None]:
        """The sample's rates at the threshold, and its net benefit at the prevalence given."""
        rates = self.readings.observed(self.curve.flip(self.choice.threshold))
        errors = 1 - np.array([[rates["specificity"]], [rates["sensitivity"]]])
        benefit = self.curve.costs.net_benefit(errors)
        return {**rates, "net_benefit": None if benefit is None else benefit.mean()}

    @cached_property
    def in_sample(self) -> dict[str, float] | None:
        """The threshold that just meets the requirement in the sample, and its rates there."""
        if (point := self.choice.alternatives.get("in_sample")) is None:
            return None
        rates = self.readings.observed(self.curve.flip(point.threshold))
        return {"threshold": point.threshold, **rates}


type Decisions = Mapping[str, Decision]


def distinct(codes: Int[np.ndarray, " code"]) -> int:
    """Count the distinct codes. This is many times faster than `np.unique` on a million."""
    return int(np.count_nonzero(np.bincount(codes)))


def readings_of(study: Study, label: str) -> ModalityReadings:
    rows = slice(*np.searchsorted(study.modality, study.modalities.index(label) + np.arange(2)))
    case, reader = study.case[rows], study.reader[rows]
    positive = study.require_truth()[case]
    cluster = case if study.cluster is None else study.cluster[case]
    counts = np.bincount(2 * reader + positive, minlength=2 * len(study.readers)).reshape(-1, 2)
    return ModalityReadings(study.score[rows], positive, reader, case, cluster, counts)


def reader_curves(fit: "LatentFit", label: str, draws: int) -> dict[int, ReaderCurve]:
    """A modality's readers who scored both classes, each with so many evenly spaced draws."""
    score, positive, readers, _, cluster, counts = readings_of(fit.study, label)
    kept, curves = np.arange(draws) * len(fit.draws.separation) // draws, {}
    for reader in np.flatnonzero(counts.all(axis=1)).tolist():
        rows, at = readers == reader, (fit.study.modalities.index(label), reader)
        lowest = fit.categories.lowest[at][: fit.categories.used[at]]
        binormal = fit.draws.separation[kept, *at, None], fit.draws.spread[kept, *at, None]
        latent = *binormal, fit.draws.cutpoint[kept, *at, : len(lowest) - 1]
        curves[reader] = ReaderCurve(score[rows], positive[rows], cluster[rows], lowest, *latent)
    return curves


def order_statistics(
    study: Study, scorer: ModalityReadings | ReaderCurve, required: Requirement | None
) -> OrderStatistics | None:
    """What judges the requirement, if there is one, for an algorithm or for a single reader."""
    if required is None:
        return None
    effects, own = _design_effects(study, scorer), scorer.score[scorer.positive == required.truth]
    effect = 1.0 if effects is None else float(effects[required.truth])
    return OrderStatistics(required, np.sort(scorer.score), np.sort(own), effect)


def _design_effects(
    study: Study, scorer: ModalityReadings | ReaderCurve
) -> Float[np.ndarray, " truth"] | None:
    if study.cluster is None and study.replicate is None:
        return None
    return design_effects(scorer.score, scorer.positive, scorer.cluster)


def decide(
    study: Study,
    label: str,
    fit: "LatentFit | None",
    costs: ErrorCosts,
    current: float | None,
    level: float,
    tolerance: float,
    seed: int,
) -> Decision:
    """With a latent `fit` the modality has a population of readers, and otherwise one reader."""
    readings, draws, required = readings_of(study, label), costs.draws, costs.required
    others = {} if current is None else {"current": current}
    if required is not None:
        cut = readings.in_sample(required)
        others["in_sample"] = 0.0 - cut if study.negated else cut
    if fit is None:
        generator = np.random.default_rng([seed, _STANDALONE])
        order = order_statistics(study, readings, required)
        effects, limit = _design_effects(study, readings), order.limit if order else -np.inf
        rates = fit_standalone(generator, readings.score, readings.positive, draws, effects, limit)
        misfit = standalone_misfit(rates, readings.score, readings.positive)
        curve = RiskCurve(rates, costs, study.negated, order=order, misfit=misfit)
        return Decision(choose(curve, level, tolerance, others), curve, readings, {}, effects)

    noise = reader_noise(np.random.default_rng([seed, _READERS]), len(fit.study.readers), draws)
    generator = np.random.default_rng([seed, _CASES, fit.study.modalities.index(label)])
    population = make_population(generator, curves := reader_curves(fit, label, draws), noise)
    curve = RiskCurve(population.rates, costs, study.negated)
    choice, readers = choose(curve, level, tolerance, others), {}
    for reader, latent in curves.items():
        order = order_statistics(study, latent, required)
        own = replace(
            curve, rates=population.member(generator, latent), splits_gaps=True, order=order
        )
        name = fit.study.readers[reader]
        readers[name] = choose(own, level, tolerance, {"common": choice.threshold})
    return Decision(choice, curve, readings, readers)


def compare(
    decisions: Decisions, test: str, reference: str, level: float, seed: int
) -> RiskDifference:
    """The test's risk less the reference's, each at its own threshold and at the same costs.

    Two populations of readers come from one joint posterior. An algorithm was fitted apart, so a
    Gaussian copula gives the two risks the correlation that shared cases gave their errors.
    """
    pair = decisions[test], decisions[reference]
    costs, losses = pair[0].curve.costs, [x.curve.losses[..., x.curve.best] for x in pair]
    if not all(each.readers for each in pair):
        risks = costs.mean_weights @ losses
        clusters = 1 + max(each.readings.cluster.max() for each in pair)
        influence, variance = zip(*(_influence(each, clusters) for each in pair), strict=True)
        covariance = influence[0] @ influence[1]
        correlation = covariance and covariance / np.sqrt(np.fmax(variance, risks.var(1))).prod()
        target = correlation * ndtri((risks[0].argsort().argsort() + 0.5) / len(risks[0]))
        noise = np.random.default_rng([seed, _PAIRING]).standard_normal(len(target))
        target += np.sqrt(1 - correlation**2) * noise
        losses[1] = losses[1][:, risks[1].argsort()[target.argsort().argsort()]]
    difference = (costs.weights * (losses[0] - losses[1])).sum(axis=0)
    summary = estimate(difference, level, pair[0].choice.risk.mean - pair[1].choice.risk.mean)
    safer, riskier = np.mean([difference < 0, difference > 0], axis=1).tolist()
    gain, (first, second) = None, (each.choice.net_benefit for each in pair)
    if first and second:
        gains = np.array([costs.net_benefit(each) for each in losses])
        gain = estimate(gains[0] - gains[1], level, first.mean - second.mean)
    return RiskDifference(test, reference, summary, safer, riskier, gain)


def _influence(decision: Decision, clusters: int) -> tuple[Float[np.ndarray, " cluster"], float]:
    """Each cluster's influence on the empirical risk at the threshold, and that risk's variance.

    The variance includes what half an unseen error in each class would add.
    """
    (score, positive, reader, _, cluster, counts), curve = decision.readings, decision.curve
    (false_alarm, miss), factors = curve.costs.mean_weights, curve.costs.factors(curve.flip(score))
    cost = np.where(positive, miss * factors[1], false_alarm * factors[0])
    cell, both = 2 * reader + positive, counts.all(axis=1)
    size, loss = counts.ravel()[cell], cost * (decision.called != positive)
    share = both[reader] / (size * both.sum())
    centred = loss - np.bincount(cell, loss)[cell] / size
    influence = np.bincount(cluster, share * centred, clusters)
    one_error = np.bincount(positive, share * cost) / decision.readings.cases
    return influence, float(influence @ influence + one_error @ one_error / 2)
