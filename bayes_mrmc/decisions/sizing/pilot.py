"""The posterior of the variance components from a pilot, for any endpoint and design.

The reader terms and the effect come from the summary model. The case terms are pooled products of
influence values, whose uncertainty is read from how much those products vary over the cases.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

from bayes_mrmc.decisions.sizing.goal import as_pair
from bayes_mrmc.decisions.sizing.sizes import Sampling
from bayes_mrmc.decisions.sizing.strata import (
    Stratum,
    Twice,
    aided_changes,
    case_strata,
    draw_terms,
)
from bayes_mrmc.decisions.sizing.variability import (
    DRAWS,
    READER,
    READER_CASE,
    Components,
    Variability,
    difference_and_sum,
    draw_reader_variance,
    uniforms,
)
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements, measure
from bayes_mrmc.estimators.endpoints import UNUSED, Endpoint
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.models.summary.joint import DEVIATES
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Pair, Target, device_ranks

_UNCHANGED, _UNCHANGED_IF_LABELLED = 2 / 3, 1 / 2
"""A pilot with this share of its scores unchanged is taken for aided reading."""


def from_pilot(
    study: Study,
    endpoint: Endpoint,
    priors: SummaryPriors,
    target: Target,
    draws: int = DRAWS,
    seed: int = 0,
    goal: float | None = None,
) -> Variability:
    """The study must hold the target's modalities alone."""
    source = uniforms(seed, draws)
    measurements, pair = as_pair(measure(study, endpoint), target, goal)
    sampling = sampling_of(study, measurements, pair)
    strata = case_strata(measurements, pair)
    statistics = StudyStatistics(measurements, study if goal is None else None)
    of_sum, (estimand, evidence) = statistics.layout.combination(np.ones(2)), statistics.about(pair)
    components = np.zeros((draws, 2, 7))
    both = (estimand, evidence), (of_sum.estimand, statistics.evidence(of_sum))
    for kind, about in enumerate(both):
        uniform = source.components[kind]
        components[:, kind, READER] = draw_reader_variance(*about, priors, uniform[READER])
        for stratum in strata:
            components[:, kind, stratum.places] = draw_terms(stratum, kind, uniform[stratum.places])
    readers = components[:, 0, READER]
    # The sum holds the reader effect as well as all that the difference does.
    is_paired = estimand.effects[0] < estimand.effects[1] / 2
    components[:, 1, READER] = np.maximum(components[:, 1, READER] if is_paired else 0, readers)
    if goal is not None:
        components[:, 1] = components[:, 0]

    # The effects are the analysis's, ordered so that outlying ones go with readers who vary much.
    variance = readers / estimand.readers + evidence.variance.sum()
    ranks = (special.ndtri(source.effect) * np.sqrt(variance)).argsort().argsort()
    posterior = flat_posterior(*statistics.about(target), priors)
    quantiles = posterior.quantile(special.ndtr(DEVIATES)) - (goal or 0.0)
    (test, reference), is_aided = modality_means(measurements, pair), _is_aided(study)
    is_aided &= endpoint.measures_accuracy
    changes = aided_changes(measurements, pair) if is_aided else None
    return Variability(
        description="the pilot's posterior under the summary model",
        endpoint=measurements.endpoint,
        draws=components,
        point=estimate_components(measurements, pair, strata),
        sampling=sampling,
        reference_level=reference,
        unbiased=_unbiased(statistics, pair, sampling),
        effect=test - reference,
        effect_draws=np.interp(special.ndtri((ranks + 0.5) / draws), DEVIATES, quantiles),
        changes=changes,
        changes_calls=bool(changes) and endpoint.counts_calls and not sampling.cluster_size,
        has_one_sign=bool(statistics.has_one_sign),
        notes=_notes(measurements, pair, strata, is_aided, goal is not None),
    )


def _is_aided(study: Study) -> bool:
    """Whether readers left most of their scores as they were."""
    reading = study.reader.astype(np.int64) * len(study.cases) + study.case
    first = study.modality == 0
    _, here, there = np.intersect1d(reading[first], reading[~first], return_indices=True)
    unchanged = (study.score[first][here] == study.score[~first][there]).sum() / max(here.size, 1)
    if max(device_ranks(study.modalities)) > 0:
        return bool(unchanged >= _UNCHANGED_IF_LABELLED)
    # Decisions of 0 or 1 are mostly the same in any two modalities.
    return bool(unchanged >= _UNCHANGED) and np.unique(study.score).size > 2


def _unbiased(statistics: StudyStatistics, pair: Pair, sampling: Sampling) -> Components | None:
    if (found := statistics.u_statistics) is None:
        return None
    matrix = [[found.covariance(a, b).components for b in pair] for a in pair]
    components = difference_and_sum(np.array(matrix))
    if sampling.pooled:
        # A proportion that was ranked against the other class has its terms in its own class.
        components[:, 1::READER_CASE] += components[:, ::READER_CASE]
        components[:, ::2] = 0
    return components


def modality_means(measurements: Measurements, pair: Pair) -> list[float]:
    return [float(measurements.estimate[measurements.cells.modality == m].mean()) for m in pair]


def sampling_of(study: Study, measurements: Measurements, pair: Pair) -> Sampling:
    read = np.zeros(len(study.cases), bool)
    read[study.case[np.isin(study.modality, pair)]] = True
    used = read & (measurements.endpoint.sample(study).stratum != UNUSED)
    truth = np.ones_like(read) if study.truth is None else study.truth
    classes = {"negatives": ~truth[used], "positives": truth[used]}
    cells = measurements.cells
    readers = np.bincount(cells.modality)
    for modality in pair:
        if readers[modality] == 1 and cells.sampled[cells.modality == modality].any():
            raise InputError(
                f"Modality {study.modalities[modality]!r} has one reader, which shows nothing of "
                f"how its readers vary. If that reader stands alone, give {option('standalone')}."
            )
    counted = tuple(name for name, members in classes.items() if members.any())
    pooled = len(measurements.strata) == 1 or study.cluster is not None
    cluster_size, cases_per_cluster = (
        None if study.cluster is None else float(on.sum() / np.unique(study.cluster[on]).size)
        for on in (used, read)
    )
    return Sampling(
        positive_share=float(truth[read].mean()),
        counted=counted,
        pooled=pooled,
        cluster_size=cluster_size,
        cases_per_cluster=cases_per_cluster,
        standalone=(bool(readers[pair[0]] == 1), bool(readers[pair[1]] == 1)),
        has_truth=study.truth is not None,
        mix_is_locked=(pooled and len(counted) == 2) or study.truth is None or bool(study.clusters),
    )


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
        components[:, stratum.places] = np.transpose(terms) * stratum.cases / stratum.units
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
        own = cells.modality == modality
        row[cells.reader[own]] = measurements.estimate[own]
    read = ~np.isnan(table)
    if read.all(axis=0).sum() >= 2:
        return difference_and_sum(np.cov(table[:, read.all(axis=0)]))
    return np.full(2, np.nanvar(table[read.sum(axis=1) > 1], axis=1, ddof=1).sum())


def _notes(
    measurements: Measurements, pair: Pair, strata: list[Stratum], is_aided: bool, has_goal: bool
) -> tuple[str, ...]:
    cells = measurements.cells
    readers = [cells.reader[(cells.modality == modality) & cells.sampled] for modality in pair]
    unpaired = {
        "readers": all(each.size for each in readers) and np.intersect1d(*readers).size < 2,
        "cases": not all(each.paired for each in strata),
    }
    notes = [
        f"The pilot's modalities had different {source}, so it cannot show what pairing {source} "
        "gains. No gain is assumed."
        for source in unpaired
        if unpaired[source]
    ]
    if any(each.size for each in readers) and any(each.readers == 1 for each in strata):
        notes.append(
            "No case of the pilot had two readers. All case variance is taken as common to the "
            "readers, which is the cautious choice."
        )
    if any(each.within[0] < each.floor for each in strata):
        rare = "Readers hardly ever erred" if has_goal else "The modalities hardly ever differed"
        notes.append(
            f"{rare} in the pilot, so the case variance of the effect is a guess. A larger pilot "
            "or harder cases would settle it."
        )
    if is_aided:
        notes.append(
            "Most of the pilot's scores are the same in both modalities, as in aided reading. "
            "Power then depends on how readers use the aid, which a small pilot barely shows."
        )
    return tuple(notes)
