"""Variance components as a paper or another program gives them."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.decisions.sizing.paper import Paper, from_paper
from bayes_mrmc.decisions.sizing.sizes import MOST_CASES, MOST_READERS, Sampling, Sizes
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    IS_READER,
    KURTOSIS,
    READER,
    READER_CASE,
    Components,
    Variability,
    draw_case_terms,
    draw_reader_variance,
    plain_sampling,
    uniforms,
)
from bayes_mrmc.errors import InputError, naming, require_count
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.ustat import COMPONENTS, HAS_READER
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.priors import SummaryPriors
from bayes_mrmc.spelling import option
from bayes_mrmc.study.text import read_toml

type Seven = Mapping[str, float] | Sequence[float]
"""Components are given by name, or in the order N, D, ND, R, NR, DR, RND."""

_USUAL_LEVEL = 0.8
_USUAL_SUM = 3
"""The sum's components over the difference's, as in Roe and Metz's structures. Where the sum's are
not given, this only sets the small correction for skewness."""


@dataclass(frozen=True, kw_only=True)
class StatedComponents(ABC):
    """What both kinds of components may say of their origin.

    With `readers`, they are as uncertain as a crossed study of that size leaves them. With
    `relative_sd`, each is lognormal around its value. With neither, they are taken as known.
    """

    readers: int | None = None
    negatives: int | None = None
    positives: int | None = None
    relative_sd: float | None = None
    """Each component's standard deviation over its value."""
    reference_level: float | None = None
    """The endpoint in the reference modality, which sets the correction for skewness."""

    @abstractmethod
    def components(self, sampling: Sampling) -> tuple[Components, bool]:
        """The components of the difference and the sum, and whether the sum's are known."""


@dataclass(frozen=True, kw_only=True)
class UStatComponents(StatedComponents):
    """iMRMC's seven components (BCK). Unpaired designs need each modality's own as well."""

    difference: Seven
    test: Seven | None = None
    reference: Seven | None = None

    def components(self, sampling: Sampling) -> tuple[Components, bool]:
        difference = _seven("difference", self.difference)
        if (self.test is None) != (self.reference is None):
            raise InputError("Give the components of both test and reference, or of neither.")
        total = 0 * difference
        if self.test is not None and self.reference is not None:
            total = 2 * (_seven("test", self.test) + _seven("reference", self.reference))
            total -= difference
        components = np.array([difference, total])
        if sampling.pooled:
            # One kind of case, in whichever class's place it was published.
            components[:, [1, 5]] += components[:, [0, 4]]
            components[:, [0, 2, 4, 6]] = 0
        return components, self.test is not None


@dataclass(frozen=True, kw_only=True)
class OrComponents(StatedComponents):
    """Obuchowski-Rockette's components, for a study of `negatives` and `positives`."""

    var_modality_reader: float
    var_error: float
    cov1: float
    cov2: float
    cov3: float
    var_reader: float | None = None
    """Unpaired designs and the posterior rule need it."""

    def components(self, sampling: Sampling) -> tuple[Components, bool]:
        if self.negatives is None or self.positives is None:
            raise InputError(
                "Obuchowski-Rockette's components hold for one study's cases: give its "
                "`negatives` and `positives`."
            )
        names = "var_modality_reader", "var_error", "cov1", "cov2", "cov3"
        interaction, error, cov1, cov2, cov3 = (_number(n, getattr(self, n)) for n in names)
        reader = 0.0 if self.var_reader is None else _number("var_reader", self.var_reader)
        if error <= 0 or max(abs(cov1), abs(cov2), abs(cov3)) > error:
            raise InputError(
                "var_error must be positive and no smaller than cov1, cov2 and cov3, which are "
                "covariances and not correlations."
            )
        shared = 2 * np.maximum([cov2 - cov3, cov2 + cov3], 0)
        reader_case = 2 * np.array([error - cov1, error + cov1]) - shared
        components = np.zeros((2, 7))
        components[:, READER] = 2 * interaction, 2 * interaction + 4 * reader
        cases = sampling.strata(Sizes(1, self.negatives, self.positives))
        for place in sampling.places:
            share = cases[place] / len(sampling.places)
            components[:, place::READER_CASE] = share * np.transpose([shared, reader_case])
        return components, self.var_reader is not None


Published = StatedComponents | Paper
_TABLES = {"ustat": UStatComponents, "obuchowski_rockette": OrComponents, "published": Paper}


def open_published(source: object) -> Published | None:
    """Published figures as an object, a TOML file or its tables; None for any other source."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml":
        tables = read_toml(source)
        with naming(source):
            return published_in(tables)
    if isinstance(source, Mapping):
        return published_in(source)
    return source if isinstance(source, Published) else None


def published_in(tables: Mapping[str, Any]) -> Published | None:
    """The components or a paper's figures in the tables of a TOML file, if it holds any."""
    for name, kind in _TABLES.items():
        if name not in tables:
            continue
        table, needed = tables[name], {each.name: each.default is MISSING for each in fields(kind)}
        if len(tables) > 1 or not isinstance(table, Mapping):
            raise InputError(f"Published figures go in one table, [{name}], and nothing else.")
        if kind is Paper and any(isinstance(each, Mapping) for each in table.values()):
            raise InputError(f"Tables for single endpoints need their {option('protocol')}.")
        if unknown := [key for key in table if key not in needed]:
            raise InputError(f"Unknown key {unknown[0]!r}. The keys are {', '.join(needed)}.")
        if missing := [key for key in needed if needed[key] and key not in table]:
            raise InputError(f"The figures in [{name}] lack {', '.join(missing)}.")
        return kind(**table)
    return None


def from_published(
    given: Published,
    endpoint: Endpoint,
    draws: int = DRAWS,
    seed: int = 0,
    effect: float | None = None,
) -> Variability:
    if endpoint != endpoint.of_calls():
        raise InputError("Published figures have no scores to which a threshold applies.")
    if isinstance(given, Paper):
        return from_paper(given, endpoint, draws, seed, effect)
    sampling, level = _sampling(given, endpoint), given.reference_level
    usual = _USUAL_LEVEL * endpoint.known_range
    level = usual if level is None else _number("reference_level", level)
    if not endpoint.smallest < level < endpoint.largest:
        raise InputError(f"reference_level must lie between 0 and {endpoint.largest:g}.")
    raw, has_sum = given.components(sampling)
    point = np.maximum(raw, 0)
    if not np.delete(point[0], READER).any():
        raise InputError("At least one case component of the difference must be above 0.")

    uniform, notes = uniforms(seed, draws).components, []
    if given.relative_sd is not None:
        if given.readers is not None:
            raise InputError("State the uncertainty by `readers` or by `relative_sd`, not both.")
        if not 0 < _number("relative_sd", given.relative_sd) <= 10:
            raise InputError(f"relative_sd must be above 0, up to 10; got {given.relative_sd}.")
        spread = math.sqrt(math.log1p(given.relative_sd**2))
        normal = np.moveaxis(special.ndtri(uniform), -1, 0)
        drawn = point * np.exp(spread * normal - spread**2 / 2)
        known = f"each with a relative SD of {given.relative_sd:g}"
    elif given.readers is not None:
        drawn = _as_from_pilot(given, raw, has_sum, sampling, endpoint, uniform)
        known = f"as uncertain as a study of {given.readers} readers leaves them"
    else:
        drawn, known = np.broadcast_to(point, (draws, 2, 7)), "taken as known"
        notes.append(
            "The components are taken as known, so assurance carries none of their uncertainty. "
            "State the `readers`, `negatives` and `positives` that they came from."
        )
    if not has_sum:
        drawn = drawn[:, :1] * np.array([[1], [_USUAL_SUM]])
    if given.readers is None and (raw[0] < 0).any():
        notes.append("Negative components were set to zero.")
    return Variability(
        description=f"published components, {known}",
        endpoint=endpoint,
        draws=drawn,
        point=point,
        sampling=sampling,
        reference_level=level,
        uncertain=given.readers is not None or given.relative_sd is not None,
        has_sum=has_sum,
        unbiased=raw if isinstance(given, UStatComponents) else None,
        notes=tuple(notes),
    )


def _sampling(given: StatedComponents, endpoint: Endpoint) -> Sampling:
    sampling = plain_sampling(endpoint, 0.5)
    if given.negatives is None and given.positives is None and given.readers is None:
        return sampling
    counts: dict[str, Any] = {"negatives": given.negatives, "positives": given.positives}
    for name, count in counts.items():
        require_count(f"`{name}`", count, 2 * (name in sampling.counted), MOST_CASES)
    locked = sampling.mix_is_locked or (isinstance(given, OrComponents) and not sampling.pooled)
    share = counts["positives"] / sum(counts.values())
    return replace(sampling, positive_share=share, mix_is_locked=locked)


def _as_from_pilot(
    given: StatedComponents,
    raw: Components,
    has_sum: bool,
    sampling: Sampling,
    endpoint: Endpoint,
    uniform: Float[np.ndarray, "2 7 draw"],
) -> Float[np.ndarray, "draw 2 7"]:
    """The posterior given the mean squares that these estimates imply."""
    readers: Any = given.readers
    require_count("`readers`", readers, 2, MOST_READERS)
    sizes = Sizes(readers, given.negatives, given.positives)
    drawn = np.zeros((uniform.shape[-1], 2, 7))
    drawn[..., [2, 6]] = np.maximum(raw[:, [2, 6]], 0)
    estimand, weights = sampling.estimand(sizes, endpoint), sampling.variance_weights(sizes)[0]
    for kind in range(1 + has_sum):
        for place in sampling.places:
            shared, reader_case = raw[kind, place], max(raw[kind, place + READER_CASE], 0)
            df = 2 * (sampling.strata(sizes)[place] - 1) / (KURTOSIS - 1)
            squares, at = (shared + reader_case / readers, reader_case), np.s_[place::READER_CASE]
            dfs = max(df, 2), max(df * (readers - 1), 2)
            drawn[:, kind, at] = draw_case_terms(squares, dfs, readers, uniform[kind, at])

        terms = np.maximum(raw[kind], 0) * weights * ~IS_READER
        noise, variance = (terms * HAS_READER).sum(keepdims=True), terms.sum(keepdims=True)
        scatter = np.maximum(raw[kind] * weights @ HAS_READER, 0)
        evidence = Evidence(0 * scatter, scatter, noise, variance, 0 * noise, 0 * noise)
        # A sum holds the reader effect twice.
        about = estimand._replace(effects=(4 * kind / readers, 2 / readers))
        own = uniform[kind, READER]
        drawn[:, kind, READER] = draw_reader_variance(about, evidence, SummaryPriors(), own)
    drawn[:, 1, READER] = drawn[..., READER].max(axis=1)
    return drawn


def _seven(name: str, values: Seven) -> Float[np.ndarray, "7"]:
    listed: Any = values
    if isinstance(values, Mapping):
        listed = [values[key] for key in COMPONENTS] if set(values) == set(COMPONENTS) else []
    if np.ndim(np.array(listed, object)) != 1 or len(listed) != len(COMPONENTS):
        raise InputError(f"`{name}` needs the seven components {', '.join(COMPONENTS)}.")
    return np.array([_number(name, value) for value in listed])


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise InputError(f"`{name}` must hold numbers; got {value!r}.")
    if not math.isfinite(value):
        raise InputError(f"`{name}` must be finite; got {value}.")
    return float(value)
