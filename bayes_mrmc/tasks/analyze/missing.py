"""Missing reads: where they lie, the worst and the best that they could hide, and a tipping point.

A missing read is filled with the highest or the lowest value that its modality gave to any case.
Reads that are not filled stay left out, which takes them to be like those that were made.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import Measurements, measure
from bayes_mrmc.models.summary import Posterior
from bayes_mrmc.models.summary.distributions import Marginal, describe
from bayes_mrmc.models.summary.fit import limits_of
from bayes_mrmc.models.summary.posterior import posterior_of
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.study.design import absent_readings
from bayes_mrmc.study.table import first_rows
from bayes_mrmc.tasks.analyze.estimates import Analyser
from bayes_mrmc.tasks.analyze.findings import Findings
from bayes_mrmc.tasks.analyze.review_findings import MissingCount, MissingEffect, MissingReads

EXACT_UP_TO = 500
"""Among more missing reads than this, the tipping point is found to within 1% of them."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def with_missing_reads(findings: Findings, analyser: Analyser) -> Findings:
    study, settings, priors = analyser.study, findings.settings, analyser.priors
    absent, effects = absent_readings(study), []
    if not absent.size and not np.isnan(analyser.endpoint.sample(study).value).any():
        return findings
    due = DueReads(study, absent, analyser.statistics, settings.level)
    first = next(iter(findings.targets.values()))
    of_analysis = partial(posterior_of, priors=priors, borrowed_for=first)
    flat = partial(of_analysis, priors=replace(priors, difference=None))
    if settings.goal is not None or not findings.contrasts:
        for index, label in enumerate(findings.modalities):
            effects.append(due.effect(label, (index, None), of_analysis, settings.goal))
    for contrast, pair in zip(findings.contrasts, findings.pairs, strict=True):
        margin = settings.margin if contrast.directed else None
        limit = -findings.endpoint.sign * (margin or 0.0) if settings.claims_contrasts else None
        effects.append(due.effect(contrast.label, pair, of_analysis, limit, not contrast.directed))
        if contrast.co_primary and (margin := settings.co_primary_margin):
            other = DueReads(study, absent, analyser.counterpart, settings.level)
            effects.append(other.effect(contrast.label, pair, flat, -margin))
    found = MissingReads(due.counts(), tuple(each for each in effects if each.reads))
    return replace(findings, missing_reads=found, warnings=(*findings.warnings, *_cautions(found)))


class DueReads:
    """A study with a row for every read that was due. The value of a missing one is NaN."""

    def __init__(
        self, study: Study, absent: np.ndarray, observed: StudyStatistics, level: float
    ) -> None:
        self.observed, self.level = observed, level
        self.endpoint = observed.measurements.endpoint
        sample = self.endpoint.sample(study)
        given = np.split(sample.value, np.flatnonzero(np.diff(study.modality)) + 1)
        self.ends = np.array([(np.nanmin(each), np.nanmax(each)) for each in given])
        if np.isin(sample.value, (0, 1)).all():  # Perfect readers could have erred too.
            self.ends[:] = 0, 1

        shape = len(study.modalities), len(study.readers), len(study.cases)
        made = np.ravel_multi_index((study.modality, study.reader, study.case), shape)
        at = made.searchsorted(np.ravel_multi_index(tuple(absent), shape))
        added = dict(zip(("modality", "reader", "case"), absent, strict=True))
        added["score"] = study.score[study.modality.searchsorted(added["modality"])]
        rows = {name: np.insert(getattr(study, name), at, each) for name, each in added.items()}
        if marks := study.marks:  # A missing read has its case's lesions, with unknown ratings.
            like = first_rows(study.case)[added["case"]]
            marks = marks.take(np.insert(np.arange(made.size), at, like))
            marks.lesion[:, at + np.arange(at.size)] = np.nan
        self.study = replace(study, **rows, replicate=None, marks=marks)
        self.sample = sample._replace(value=np.insert(sample.value, at, np.nan))
        self.missing = np.flatnonzero(np.isnan(self.sample.value))
        self.truth = np.zeros(shape[2], int) if study.truth is None else study.truth

    def counts(self) -> tuple[MissingCount, ...]:
        study = self.study
        classes = [None] if study.truth is None else ["negative", "positive"]
        kind = 2 * study.modality + self.truth[study.case]
        due = np.bincount(kind)
        missing = np.bincount(kind[self.missing], minlength=due.size)
        return tuple(
            MissingCount(study.modalities[at // 2], classes[at % 2], int(due[at]), int(missing[at]))
            for at in np.flatnonzero(due)
        )

    def effect(
        self,
        label: str,
        target: Target,
        marginal: Callable[[StudyStatistics, Target], Marginal],
        limit: float | None,
        two_sided: bool = False,
    ) -> MissingEffect:
        """The claim is that the interval lies on the better side of `limit`, or on either side."""
        rows = self._bearing_on(target, self.observed.measurements)
        limits = limits_of(self.endpoint.limits, target)
        null = self.endpoint.chance if target[1] is None else 0.0

        @cache
        def posterior(upwards: bool, count: int) -> Posterior:
            study = self._filled(rows[:count], target[0], upwards) if count else self.observed
            return describe(marginal(study, target), self.level, null, limits)

        def clearance(above: bool, upwards: bool, count: int) -> float:
            low, high = posterior(upwards, count).interval
            return np.nan if limit is None else low - limit if above else limit - high

        observed, tips = posterior(True, 0), []
        favoured = observed.mean >= 0 if two_sided else not self.endpoint.lower_is_better
        sides = [] if limit is None else [favoured, not favoured][: 1 + two_sided]
        met = [above for above in sides if clearance(above, True, 0) > 0]
        for above in met or sides:
            along = partial(clearance, above, above != bool(met))
            if (along(rows.size) > 0) != bool(met):
                tips.append(_crossing(along, rows.size))
        return MissingEffect(
            quantity=label,
            endpoint=self.endpoint.name,
            reads=rows.size,
            observed=observed,
            worst_case=posterior(not favoured, rows.size),
            best_case=posterior(favoured, rows.size),
            met=bool(met) if sides else None,
            tipping_point=min(tips, default=None),
        )

    def _bearing_on(self, target: Target, measured: Measurements) -> np.ndarray:
        """The missing rows. Any first few spread evenly over modalities, classes and readers."""
        study, rows = self.study, self.missing
        modality, reader, case = study.modality[rows], study.reader[rows], study.case[rows]
        estimated = np.zeros((len(study.modalities), len(study.readers)), bool)
        estimated[measured.cells.modality, measured.cells.reader] = True
        bears = estimated[modality, reader] & (self.sample.stratum[case] >= 0)
        bears &= (modality == target[0]) | (modality == target[1])
        rows = rows[bears][np.lexsort((self.truth[case][bears], modality[bears]))]
        return rows[np.argsort(np.arange(1, rows.size + 1) * _GOLDEN_RATIO % 1)]

    def _filled(self, rows: np.ndarray, test: int, upwards: bool) -> StudyStatistics:
        """Fill the missing rows so as to raise `test` against the other, or to lower it."""
        study, value = self.study, self.sample.value.copy()
        are_scores = len(self.endpoint.strata) == 2 and not self.endpoint.rises_with_negatives
        lowers = are_scores & (self.sample.stratum[study.case[rows]] == 0)
        high = ((study.modality[rows] == test) == upwards) != lowers
        value[rows] = self.ends[study.modality[rows], 1 * high]
        sample = self.sample._replace(value=value)
        return StudyStatistics(measure(study, self.endpoint, sample=sample))


def _crossing(clearance: Callable[[int], float], reads: int) -> int:
    """The count at which the sign has changed, by false position in the Illinois form."""
    step, last = 1 if reads <= EXACT_UP_TO else reads // 100, None
    counts, values = [0, reads], [clearance(0), clearance(reads)]
    while (width := counts[1] - counts[0]) > step:
        guess = counts[0] + round(width * values[0] / (values[0] - values[1]))
        count = min(max(guess, counts[0] + step), counts[1] - step)
        side = int((clearance(count) > 0) != (clearance(0) > 0))
        counts[side], values[side] = count, clearance(count)
        values[1 - side] /= 2 if side == last else 1
        last = side
    return counts[1]


def _cautions(found: MissingReads) -> Iterator[str]:
    for each in found.effects:
        if each.met and each.tipping_point:
            yield (
                f"The claim about {each.endpoint}, {each.quantity}, could rest on missing reads: "
                f"it is lost if {each.tipping_point:,} of the {each.reads:,} go wholly against it."
            )
