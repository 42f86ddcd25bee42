"""Power and assurance: the chance that the planned study makes its claim.

Power is that chance given the components and the effect. Assurance is power averaged over their
draws. Only success in the claimed direction counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing import success
from bayes_mrmc.decisions.sizing.sizes import Count, Sizes
from bayes_mrmc.decisions.sizing.success import TINY, DesignPriorDraws, Field
from bayes_mrmc.decisions.sizing.variability import (
    IS_READER,
    READER,
    READER_CASE,
    Series,
    Variability,
    uniforms,
)
from bayes_mrmc.errors import InputError, require_positive
from bayes_mrmc.estimators.ustat import HAS_READER
from bayes_mrmc.models.summary.model import FEW_UNITS
from bayes_mrmc.spelling import option

RULES = {"classical": "obuchowski_rockette", "posterior": "posterior"}
"""This is each rule's method in a procedure."""

_DISTANCES = {"classical": success.classical_distance, "posterior": success.posterior_distance}
_AT_ONCE = {"classical": 2**14, "posterior": 2**11}
"""So many planned studies go into one array, which then stays in the processor's cache."""
_POSTERIOR_EVERY = 16
"""The posterior is worked out for one draw in so many."""
_POWER_DRAWS, _STUDIES_PER_DRAW = 512, 81
_LEAST_OF_CASES = 0.1
_EDGE = 0.005
"""How near a bound a modality may be put, as a share of the endpoint's range."""


class Calibration(NamedTuple):
    """What a source's own studies of one design add to the formula."""

    variance: float
    """The variance of the design's estimate, by which other designs are interpolated."""
    factor: float
    """The factor on the interval's half-width that makes computed power theirs."""
    sd_slope: float
    """How the log of their estimated standard error changes with their estimate; NaN if unknown."""


@dataclass(frozen=True, eq=False)
class SizingProblem:
    """All that decides the power of a design, other than its sizes."""

    variability: Variability
    procedure: Procedure
    """The analysis that the planned study will get."""
    rule: str
    """Which of the procedure's intervals decides."""
    effect: float
    """The one value that a plug-in calculation takes."""
    effect_draws: Series
    effect_source: str = "fixed"
    """It is "fixed", "prior" or "pilot"."""
    seed: int = 0
    device: str | None = None
    calibrations: tuple[Calibration, ...] = ()

    @property
    def claim(self) -> Claim:
        return self.procedure.claim

    @property
    def sides(self) -> tuple[int, ...]:
        """The signs with which test - reference must be shown to lie above the null."""
        if self.claim.equivalence:
            return 1, -1
        return (-self.claim.sign if self.favours_reference else self.claim.sign,)

    @property
    def favours_reference(self) -> bool:
        """Superiority is claimed for the modality that the effect favours."""
        claim = self.claim
        return claim.margin is None and claim.goal is None and claim.sign * self.effect < 0

    def leads(self, effect: Count) -> list[Count]:
        """How far an effect lies beyond the null of each side."""
        return [side * effect - self.claim.null for side in self.sides]

    @property
    def fixed(self) -> str | None:
        return "readers" if all(self.variability.sampling.standalone) else self.procedure.fixed

    def thinned(self, draws: int) -> Self:
        variability = replace(self.variability, draws=self.variability.draws[:draws])
        return replace(self, variability=variability, effect_draws=self.effect_draws[:draws])

    def variance_weights(self, sizes: Sizes) -> Float[np.ndarray, "*design 2 7"]:
        return self.variability.sampling.variance_weights(sizes) * self._random

    def variance(self, sizes: Sizes) -> Series:
        """The variance of one design's estimated difference, under each draw."""
        return np.tensordot(self.variability.draws, self.variance_weights(sizes))

    def typical_variance(self, sizes: Sizes) -> Count:
        return np.tensordot(self.variance_weights(sizes), self.variability.typical)

    def assurance(self, sizes: Sizes) -> Count:
        """The assurance of any array of designs. Each draw stands for one study."""
        flat = sizes.mapped(np.ravel)

        def mean(draws: DesignPriorDraws, rule: str) -> Float[np.ndarray, " design"]:
            found = np.empty(flat.readers.size)
            for at in self._batches(flat, _AT_ONCE[rule] // draws.effect.size, rule):
                found[at] = self._success(flat.pick(at), draws, rule).mean(axis=1)
            return found

        assurance = mean(self._draws, "classical")
        if self.rule == "posterior":
            # The two rules go together, so the cheap one serves as a control variate.
            few = self._draws.pick(slice(self.effect_draws.size // _POSTERIOR_EVERY))
            assurance += mean(few, "posterior") - mean(few, "classical")
        return assurance.clip(0, 1).reshape(sizes.shape)[()]

    def power(self, sizes: Sizes) -> Series:
        """The power of one design under the leading draws, each a mean over many studies."""
        if not self.variability.uncertain and self.effect_source == "fixed":
            return np.full(_POWER_DRAWS, self.assurance(sizes))
        design, leading = sizes.mapped(np.ravel), min(_POWER_DRAWS, self.effect_draws.size)
        study, draw = np.divmod(np.arange(_STUDIES_PER_DRAW * leading), leading)
        draws = self._draws.pick(draw)._replace(deviates=self._draws.deviates[:, study])
        step = _AT_ONCE[self.rule]
        parts = (draws.pick(slice(at, at + step)) for at in range(0, draw.size, step))
        chances = np.hstack([self._success(design, part, self.rule) for part in parts])
        return chances.reshape(-1, leading).mean(axis=0)

    @cached_property
    def levels(self) -> Float[np.ndarray, "2 draw"]:
        """The values of the test and the reference, from 0 to 1.

        A draw that would leave that range keeps its effect and moves both modalities.
        """
        largest = self.variability.endpoint.largest
        effects = np.clip(self.effect_draws / largest, 2 * _EDGE - 1, 1 - 2 * _EDGE)
        room = _EDGE - np.minimum(effects, 0), 1 - _EDGE - np.maximum(effects, 0)
        reference = np.clip(self.variability.reference_level / largest, *room)
        return np.array([reference + effects, reference])

    def _success(self, sizes: Sizes, draws: DesignPriorDraws, rule: str) -> Field:
        variability = self.variability
        study = success.planned_study(draws, sizes, variability, self._random)
        factor: Count = 1.0
        # What an aided pilot shows holds for paired designs only.
        if self.calibrations and (variability.configured or not sizes.unpaired):
            known, *values = np.transpose(sorted(self.calibrations))
            own = self.typical_variance(sizes)[:, None]
            factor, slope = (np.interp(own, known, each) for each in values)
            study = study._replace(sd_slope=np.where(np.isnan(slope), study.sd_slope, slope))
        column = sizes.mapped(lambda each: each[:, None])
        estimand = variability.sampling.estimand(column, variability.endpoint)
        if self.claim.goal is not None and variability.endpoint.is_bounded:
            estimand = estimand._replace(bound=variability.endpoint.largest)
        distance_of = _DISTANCES[rule]
        if rule == "posterior" and variability.has_one_sign:
            distance_of = partial(success.posterior_distance, has_one_sign=True)
        chances = []
        for side, lead in zip(self.sides, self.leads(draws.effect), strict=True):
            seen = study.evidence._replace(third=side * study.evidence.third)
            distance = distance_of(estimand, seen, self.procedure)
            chances.append(success.chance_beyond(study, side, lead, factor * distance))
        return on_every_side(chances)

    def _batches(self, sizes: Sizes, most: int, rule: str) -> Iterator[Int[np.ndarray, " design"]]:
        """The posterior's quadrature depends on the cases' df, which a batch must agree on."""
        estimand = self.variability.sampling.estimand(sizes, self.procedure.endpoint)
        kinds = np.minimum(estimand.case_df, FEW_UNITS if rule == "posterior" else 0)
        for kind in np.unique(kinds):
            (members,) = np.nonzero(kinds == kind)
            yield from np.array_split(members, -(-members.size // max(most, 1)))

    @cached_property
    def _random(self) -> Float[np.ndarray, "7"]:
        """Which components make a new study differ."""
        return {"readers": ~IS_READER, "cases": HAS_READER}.get(self.fixed or "", np.ones(7)) * 1.0

    @cached_property
    def _draws(self) -> DesignPriorDraws:
        probit = special.ndtri(self.levels)
        density = np.exp(-(probit**2) / 2) / np.sqrt(2 * np.pi)
        difference, total = np.moveaxis(self.variability.draws, 0, -1)
        asymmetry = self._asymmetry(difference, total, density[0] / density[1])
        # Both probits move alike, and each modality counts by its share of the variance.
        together = np.average(probit, 0, density**2) / density.mean(axis=0)
        return DesignPriorDraws(
            np.array([difference, total, asymmetry]),
            self.effect_draws,
            self.levels.mean(axis=0),
            -np.vstack([probit / density, together]) / self.variability.endpoint.largest,
            special.ndtri(uniforms(self.seed, self.effect_draws.size).study),
        )

    def _asymmetry(self, difference: Field, total: Field, ratio: Series) -> Field:
        """The test's components less the reference's, where their SDs are in about this ratio."""
        if self.claim.goal is not None:
            return difference
        most = difference / np.maximum((1 - ratio) ** 2, TINY)
        asymmetry = (ratio**2 - 1) * np.minimum((difference + total) / 2 / (1 + ratio**2), most)
        test, reference = self.variability.sampling.standalone
        if lone := reference - test:
            # Every reader term is the readers' own, and an algorithm's noise is a case term.
            asymmetry[HAS_READER] = lone * difference[HAS_READER]
            most = np.sqrt(difference[:READER] * total[:READER])
            moved = asymmetry[:READER] - lone * difference[READER_CASE:]
            asymmetry[:READER] = moved.clip(-most, most)
        return asymmetry


def on_every_side(chances: list[Count]) -> Count:
    """Exact given the variance estimate: the estimate must fall between the two sides' bounds."""
    return np.maximum(sum(chances) - len(chances) + 1, 0)


def make_problem(
    variability: Variability,
    procedure: Procedure | None = None,
    rule: str = "classical",
    effect: float | None = None,
    effect_sd: float | None = None,
    seed: int = 0,
    device: str | None = None,
) -> SizingProblem:
    """The effect is fixed, or normal with `effect_sd`, or by default the source's own."""
    procedure = procedure or Procedure(variability.endpoint)
    count, largest = len(variability.draws), variability.endpoint.largest
    if rule == "posterior" and not variability.has_sum and variability.paper_weights is None:
        raise InputError("The posterior rule needs the components of each modality too.")
    if procedure.fixed == "cases" and all(variability.sampling.standalone):
        raise InputError("With one reader in each modality and fixed cases, nothing is random.")
    centre = variability.effect if effect is None else effect
    if centre is None:
        raise InputError(f"No effect can be read from this source: give {option('effect')}.")
    for name, value in (("effect", centre), ("effect's SD", effect_sd)):
        if not abs(value or 0.0) < largest:
            raise InputError(
                f"The {name} is in the endpoint's units and must be below {largest:g} in size; "
                f"got {value}."
            )
    low, high = variability.endpoint.possible
    if (goal := procedure.claim.goal) is not None and not low <= goal + centre <= high:
        raise InputError(
            f"The effect is the true value less the goal, so {centre:g} would put the "
            f"{variability.endpoint.name} at {goal + centre:g}."
        )
    if effect_sd is not None:
        require_positive("The effect's SD", effect_sd)
        draws, source = centre + effect_sd * special.ndtri(uniforms(seed, count).effect), "prior"
    elif effect is None and variability.effect_draws is not None:
        draws, source = variability.effect_draws, "pilot"
    else:
        draws, source = np.full(count, centre), "fixed"
    problem = SizingProblem(
        variability, procedure, rule, float(centre), draws, source, seed, device
    )
    if problem.favours_reference:
        targets = tuple((reference or 0, test) for test, reference in procedure.targets)
        problem = replace(problem, procedure=replace(procedure, targets=targets))
    binary = variability.endpoint.counts_calls and not variability.sampling.cluster_size
    return _as_decisions(problem) if binary and variability.configured is None else problem


def _as_decisions(problem: SizingProblem) -> SizingProblem:
    """Hold the components to what decisions of 0 or 1 allow at the assumed effect.

    For an effect d at least that share of decisions must change, however few did in the pilot, so
    the difference's add up to d (1 - d) or more. Each modality's add up to p (1 - p).
    """
    draws, levels = np.array(problem.variability.draws), problem.levels
    if problem.variability.changes_calls:
        shown = problem.variability.effect or 0.0
        draws[:, 0] *= _changes_at(levels[0] - levels[1], shown, draws[:, 0].sum(axis=1))[:, None]
    changed = np.abs(levels[0] - levels[1]) if problem.claim.goal is None else levels[0]
    least = changed * (1 - changed) - draws[:, 0, READER]
    least /= np.maximum(draws[:, 0] @ ~IS_READER, TINY)
    if problem.claim.goal is not None:
        # Readers who differ more than this value allows still leave the cases some variance.
        draws[..., ~IS_READER] *= np.maximum(least, _LEAST_OF_CASES)[:, None, None]
        return replace(problem, variability=replace(problem.variability, draws=draws))
    draws[:, 0, ~IS_READER] *= np.maximum(least, 1)[:, None]
    difference, total = draws.sum(axis=2).T
    due = np.maximum(2 * (levels * (1 - levels)).sum(axis=0) - difference, difference)
    draws[:, 1] *= (due / np.maximum(total, TINY))[:, None]
    return replace(problem, variability=replace(problem.variability, draws=draws))


def _changes_at(effect: Series, shown: float, variance: Series) -> Series:
    """The factor on the variance of a call's change, if an aid has this effect and not that shown.

    The source saw some calls go up and some go down. These are the likeliest Poisson rates of both
    that differ by the effect. So an aid that moves calls one way changes as many as it gains.
    """
    seen = np.maximum(variance + shown**2, abs(shown))
    changed = (seen + np.sqrt(np.maximum(seen**2 + 4 * effect * (effect - shown), 0))) / 2
    return (np.minimum(changed, 1) - effect**2) / np.maximum(seen - shown**2, variance + TINY)
