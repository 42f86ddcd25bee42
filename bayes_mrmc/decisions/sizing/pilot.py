"""The posterior of the variance components from a pilot, for any endpoint and design.

The reader terms and the effect come from the summary model. The case terms are pooled products of
influence values, whose uncertainty is read from how much those products vary over the cases.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.strata import Stratum, Twice, case_strata, mean_squares
from bayes_mrmc.decisions.sizing.uniforms import Series, uniforms
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    READER,
    READER_CASE,
    Components,
    Variability,
    difference_and_sum,
    draw_case_terms,
    draw_reader_variance,
)
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements, measure
from bayes_mrmc.estimators.endpoints import UNUSED, Endpoint
from bayes_mrmc.estimators.ustat import u_statistics
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.models.summary.evidence import Evidence
from bayes_mrmc.models.summary.joint import DEVIATES
from bayes_mrmc.models.summary.layout import Estimand
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Pair


def from_pilot(
    study: Study,
    endpoint: Endpoint,
    priors: SummaryPriors,
    pair: Pair,
    draws: int = DRAWS,
    seed: int = 0,
) -> Variability:
    """The study must hold these two modalities alone."""
    source, measurements = uniforms(seed, draws), measure(study, endpoint)
    sampling = sampling_of(study, measurements, pair)
    strata = case_strata(measurements, pair)
    components = np.zeros((draws, 2, 7))
    for stratum in strata:
        places = [stratum.place, stratum.place + READER_CASE]
        for kind in range(2):
            terms = draw_case_terms(
                *mean_squares(stratum, kind), stratum.readers, source.components[kind, places]
            )
            components[:, kind, places] = np.transpose(terms) * stratum.cases / stratum.units

    statistics = StudyStatistics(measurements)
    of_sum, difference = statistics.layout.combination(np.ones(2)), statistics.about(pair)
    for kind, about in enumerate((difference, (of_sum.estimand, statistics.evidence(of_sum)))):
        uniform = source.components[kind, READER]
        components[:, kind, READER] = draw_reader_variance(*about, priors, uniform)
    readers = components[:, 0, READER]
    # The sum holds the reader effect as well as all that the difference does.
    is_paired = difference[0].effects[0] < difference[0].effects[1] / 2
    components[:, 1, READER] = np.maximum(is_paired * components[:, 1, READER], readers)

    test, reference = modality_means(measurements, pair)
    return Variability(
        description="the pilot's posterior under the summary model",
        endpoint=measurements.endpoint,
        draws=components,
        point=estimate_components(measurements, pair, strata),
        sampling=sampling,
        reference_level=reference,
        effect=test - reference,
        effect_draws=_draw_effects(*difference, priors, readers, source.effect),
        notes=_notes(measurements, pair, strata),
    )


def _draw_effects(
    estimand: Estimand, evidence: Evidence, priors: SummaryPriors, readers: Series, uniform: Series
) -> Series:
    """The analysis's posterior, ordered so that outlying effects go with readers who vary much."""
    errors = special.ndtri(uniform) * np.sqrt(readers / estimand.readers + evidence.variance.sum())
    deviates = special.ndtri((errors.argsort().argsort() + 0.5) / errors.size)
    table = flat_posterior(estimand, evidence, priors).quantile(special.ndtr(DEVIATES))
    return np.interp(deviates, DEVIATES, table)


def with_unbiased(
    variability: Variability, study: Study, endpoint: Endpoint, pair: Pair
) -> Variability:
    """Add the U-statistic components, where the endpoint and the design have them."""
    statistics = u_statistics(study, endpoint)
    if statistics is None:
        return variability
    matrix = [[statistics.covariance(a, b).components for b in pair] for a in pair]
    unbiased = difference_and_sum(np.array(matrix))
    if variability.sampling.pooled:
        # A proportion that was ranked against the other class has its terms in its own class.
        own, unbiased = unbiased, np.zeros((2, 7))
        unbiased[:, READER] = own[:, READER]
        for start in (0, READER_CASE):
            unbiased[:, start + 1] = own[:, start] + own[:, start + 1]
    return replace(variability, unbiased=unbiased)


def modality_means(measurements: Measurements, pair: Pair) -> list[float]:
    return [float(measurements.estimate[measurements.cells.modality == m].mean()) for m in pair]


def sampling_of(study: Study, measurements: Measurements, pair: Pair) -> Sampling:
    read = np.zeros(len(study.cases), bool)
    read[study.case[np.isin(study.modality, pair)]] = True
    used = read & (measurements.endpoint.sample(study).stratum != UNUSED)
    truth = np.ones_like(read) if study.truth is None else study.truth
    classes = {"negatives": ~truth[used], "positives": truth[used]}
    readers = np.bincount(measurements.cells.modality)
    for modality in pair:
        if (
            readers[modality] == 1
            and measurements.cells.sampled[measurements.cells.modality == modality].any()
        ):
            raise InputError(
                f"Modality {study.modalities[modality]!r} has one reader, which shows nothing of "
                "how its readers vary. If that reader stands alone, say so with --standalone."
            )
    counted = tuple(name for name, members in classes.items() if members.any())
    pooled = len(measurements.strata) == 1 or study.cluster is not None
    return Sampling(
        positive_share=float(truth[read].mean()),
        counted=counted,
        pooled=pooled,
        cluster_size=_per_cluster(study, used),
        cases_per_cluster=_per_cluster(study, read),
        standalone=(bool(readers[pair[0]] == 1), bool(readers[pair[1]] == 1)),
        has_truth=study.truth is not None,
        mix_is_locked=(pooled and len(counted) == 2) or study.truth is None or bool(study.clusters),
    )


def _per_cluster(study: Study, cases: Bool[np.ndarray, " case"]) -> float | None:
    if study.cluster is None:
        return None
    return float(cases.sum() / np.unique(study.cluster[cases]).size)


def estimate_components(
    measurements: Measurements, pair: Pair, strata: list[Stratum], plug_in: bool = True
) -> Components:
    """Moment estimates, class by class. For `plug_in` they are Obuchowski-Rockette's, by the
    jackknife and with negative ones set to zero as Hillis and RJafroc do; otherwise left as is.
    """
    units = np.array([each.units for each in strata])
    jackknife = (1 - 1 / units.sum()) / (1 - 1 / units) if plug_in else np.ones(len(strata))
    shared = jackknife[:, None] * [each.between for each in strata]
    within = jackknife[:, None] * [each.within for each in strata]
    own = np.array([each.own_overlap for each in strata])
    other = np.array([each.other_overlap for each in strata])
    if plug_in:
        shared = _truncate_total(shared, own)
    components = np.zeros((2, 7))
    components[:, READER] = _reader_scatter(measurements, pair) - own @ within + other @ shared
    reader_case = within - shared
    if not measurements.cells.sampled[np.isin(measurements.cells.modality, pair)].any():
        components[:, READER] = 0
    if plug_in:
        reader_case = _truncate_total(reader_case, own)
    for stratum, *terms in zip(strata, shared, reader_case, strict=True):
        places = [stratum.place, stratum.place + READER_CASE]
        components[:, places] = np.transpose(terms) * stratum.cases / stratum.units
    return np.maximum(components, 0) if plug_in else components


def _truncate_total(
    terms: Float[np.ndarray, "stratum 2"], weight: Float[np.ndarray, " stratum"]
) -> Float[np.ndarray, "stratum 2"]:
    """No negative term, and the weighted total as it was unless that was negative."""
    positive = np.maximum(terms, 0)
    return positive * np.maximum(weight @ terms, 0) / np.maximum(weight @ positive, 1e-300)


def _reader_scatter(measurements: Measurements, pair: Pair) -> Twice:
    """The variance of the readers' estimates: over those who read both modalities, if two did."""
    cells = measurements.cells
    table = np.full((2, cells.reader.max() + 1), np.nan)
    for row, modality in zip(table, pair, strict=True):
        row[cells.reader[cells.modality == modality]] = measurements.estimate[
            cells.modality == modality
        ]
    read = ~np.isnan(table)
    if read.all(axis=0).sum() >= 2:
        return difference_and_sum(np.cov(table[:, read.all(axis=0)]))
    own = [
        row[on].var(ddof=1) if on.sum() > 1 else 0.0 for row, on in zip(table, read, strict=True)
    ]
    return difference_and_sum(np.diag(own))


def _notes(measurements: Measurements, pair: Pair, strata: list[Stratum]) -> tuple[str, ...]:
    cells, notes = measurements.cells, []
    readers = [cells.reader[(cells.modality == modality) & cells.sampled] for modality in pair]
    if all(each.size for each in readers) and np.intersect1d(*readers).size < 2:
        notes.append(
            "The pilot's modalities had different readers, so it cannot show what pairing readers "
            "gains. No gain is assumed."
        )
    if not all(each.paired for each in strata):
        notes.append(
            "The pilot's modalities had different cases, so it cannot show what pairing cases "
            "gains. No gain is assumed."
        )
    if any(each.size for each in readers) and any(each.readers == 1 for each in strata):
        notes.append(
            "No case of the pilot had two readers. All case variance is taken as common to the "
            "readers, which is the cautious choice."
        )
    if any(each.within[0] < each.floor for each in strata):
        notes.append(
            "The modalities hardly ever differed in the pilot, so the case variance of their "
            "difference is a guess. A larger pilot or harder cases would settle it."
        )
    return tuple(notes)
