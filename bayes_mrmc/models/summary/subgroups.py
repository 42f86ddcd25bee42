"""Subgroups of cases or readers: each fitted alone, then pooled in part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from jaxtyping import Bool, Float, Int

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.correlation import contributions, error_correlation
from bayes_mrmc.models.summary.distributions import (
    Posterior,
    describe,
    equal_tails,
    normal_mixture,
    normalised,
)
from bayes_mrmc.models.summary.evidence import Influences
from bayes_mrmc.models.summary.fit import limits_of
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.models.summary.reader_variance import SdPrior, case_sd, sd_nodes
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.study.labels import natural_key

MOST_SUBGROUPS = 30
EMPTY = "(empty)"
SUBGROUP_SCALE = 0.25
"""Of the SD between subgroups, in SDs that one case gives one reader's estimate."""


@dataclass(frozen=True)
class SubgroupEstimate:
    label: str
    readers: int
    cases: int
    raw: Posterior
    """From this subgroup's readings alone."""
    pooled: Posterior
    """Drawn towards the other subgroups, as far as they seem alike."""


def split_readings(
    study: Study, column: str, standalone: Int[np.ndarray, " algorithm"]
) -> dict[str, Bool[np.ndarray, " reading"]]:
    """Each subgroup's readings.

    A trait that one truth class alone has, such as lesion type, is left empty in the other class,
    whose cases then serve in every subgroup. So do `standalone` readers, for a trait of readers.
    """
    labels, code = np.unique(study.extras[column].to_numpy(str), return_inverse=True)
    common = np.zeros(code.size, bool)
    if _owner(study, column, labels, code) == "reader":
        common = np.isin(study.reader, standalone)
    elif study.truth is not None and labels[0] == "":
        positive = study.truth[study.case]
        for members in positive, ~positive:
            common |= members & (code[members] == 0).all()
    used = sorted(np.unique(code[~common]), key=lambda at: natural_key(labels[at]))
    if not 2 <= len(used) <= MOST_SUBGROUPS:
        raise InputError(
            f"Column {column!r} must have 2 to {MOST_SUBGROUPS} subgroups; it has {len(used):,}."
        )
    if len({labels[at].casefold() for at in used}) < len(used):
        raise InputError(f"Column {column!r} has labels that differ only in letter case.")
    return {str(labels[at]) or EMPTY: common | (code == at) for at in used}


def pool_subgroups(
    parts: Mapping[str, tuple[Measurements, Influences]],
    readers: int,
    target: Target,
    priors: SummaryPriors,
    level: float,
    null: float | None,
) -> tuple[SubgroupEstimate, ...]:
    """Subgroup means are normal about a common one, with a half-Cauchy SD.

    Subgroups that share readers or cases err together, which is no evidence that they are alike,
    so their errors get the mean correlation of all pairs.
    """
    measured, studies = zip(*parts.values(), strict=True)
    about, limits = [each.about(target) for each in studies], measured[0].endpoint.limits
    alone, limits = [flat_posterior(a, b, priors) for a, b in about], limits_of(limits, target)
    errors = [contributions(each, *target, readers) for each in measured]
    correlation = np.clip(
        np.mean([error_correlation(*two) for two in combinations(errors, 2)]), 0, 0.9
    )
    # Few readers make the tails heavy, so each error is the normal one with the same 95% width.
    sd = np.array([np.ptp(equal_tails(each, 0.95, limits)) / (2 * 1.96) for each in alone])
    covariance = np.outer(sd, sd) * (correlation + (1 - correlation) * np.eye(sd.size))
    one_case = np.mean([case_sd(*each) for each in about])
    scale = priors.modality_reader_scale or SUBGROUP_SCALE * max(one_case, sd.min())
    weight, means, sds = shrink(np.array([each.mean for each in alone]), covariance, scale)

    return tuple(
        SubgroupEstimate(
            label,
            np.unique(part.cells.reader).size,
            sum(np.unique(each.case).size for each in part.strata),
            describe(own, level, null, limits),
            describe(normal_mixture(weight, mean, spread**2), level, null, limits),
        )
        for label, part, own, mean, spread in zip(
            parts, measured, alone, means.T, sds.T, strict=True
        )
    )


def shrink(
    estimate: Float[np.ndarray, " subgroup"],
    covariance: Float[np.ndarray, "subgroup subgroup"],
    scale: float,
) -> Sequence[np.ndarray]:
    """The weight of each between-subgroup SD, and each subgroup's mean and SD given it."""
    unit = np.minimum(scale, np.sqrt(np.diag(covariance).min())) / 2
    top = 100 * (scale + estimate.std())
    spread, log_prior = sd_nodes(0 * top, top, unit, SdPrior(scale, scale), 80)
    precision = np.linalg.inv(covariance + spread[:, None, None] ** 2 * np.eye(estimate.size))
    row = precision.sum(axis=2)
    total = row.sum(axis=1)
    residual = precision - row[:, :, None] * row[:, None, :] / total[:, None, None]
    deviance = np.log(total) + estimate @ residual @ estimate - np.linalg.slogdet(precision)[1]
    variance = np.diagonal(covariance - covariance @ residual @ covariance, axis1=1, axis2=2)
    means = estimate - covariance @ residual @ estimate
    return normalised(log_prior - deviance / 2), means, variance**0.5


def _owner(study: Study, column: str, labels: np.ndarray, code: np.ndarray) -> str:
    clashes = []
    for kind, names, owner in (
        ("case", study.cases, study.case),
        ("reader", study.readers, study.reader),
    ):
        trait = np.zeros(len(names), int)
        trait[owner] = code
        odd = np.flatnonzero(trait[owner] != code)
        if not odd.size:
            return kind
        both = [str(labels[each]) for each in (code[odd[0]], trait[owner[odd[0]]])]
        clashes.append(f"{kind} {names[owner[odd[0]]]!r} has {both[0]!r} and {both[1]!r}")
    raise InputError(
        f"Column {column!r} must be a trait of each case or of each reader, but "
        f"{', and '.join(clashes)}."
    )
