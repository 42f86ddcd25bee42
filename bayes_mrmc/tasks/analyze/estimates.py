"""From a study's statistics to its findings: each quantity by each method, and the claims."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayes_mrmc.decisions import claims
from bayes_mrmc.decisions.procedure import METHODS, Procedure, claim_about
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.errors import InputError, listing
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.correlation import contributions, error_correlation
from bayes_mrmc.estimators.endpoints import mixes_calls_and_scores
from bayes_mrmc.estimators.inference import Estimate, Inference, infer
from bayes_mrmc.estimators.obuchowski_rockette import compared_cells
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.summary import Posterior, SummaryFit
from bayes_mrmc.models.summary.borrowing import describe_borrowing
from bayes_mrmc.models.summary.distributions import Marginal, describe
from bayes_mrmc.models.summary.fit import fit_summary, limits_of
from bayes_mrmc.models.summary.model import flat_posterior
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Direction, Pair, Target
from bayes_mrmc.tasks.analyze import findings as records
from bayes_mrmc.tasks.analyze.findings import Contrast, Estimates, Findings, Settings
from bayes_mrmc.tasks.analyze.review_findings import ReaderChanges, ReaderDifference


class Analyser:
    """Runs a procedure on one study, and records what the classical and summary methods find."""

    def __init__(
        self, study: Study, statistics: StudyStatistics, procedure: Procedure, settings: Settings
    ) -> None:
        self.study, self.statistics, self.settings = study, statistics, settings
        self.endpoint, self.priors = procedure.endpoint, procedure.priors
        self.measured, self.labels = statistics.measurements, study.modalities
        self.direction = Direction.of(study, settings.reference)
        self.pairs = tuple((a, b) for a, b in procedure.targets if b is not None)
        of_goal = claims.Claim(level=settings.level, goal=settings.goal)
        self.goal = claim_about(self.endpoint, of_goal)
        self.anova = procedure.obuchowski_rockette(statistics)
        answers = procedure(statistics, METHODS[:2] if settings.model == "latent" else METHODS)
        self.by_ustat = dict(zip(procedure.targets, answers.ustat or (), strict=False))
        self.by_anova = dict(zip(procedure.targets, answers.obuchowski_rockette or (), strict=True))
        self.summary = None
        if posteriors := dict(zip(procedure.targets, answers.posterior or (), strict=False)):
            self.summary = fit_summary(statistics, self.priors, posteriors, settings.seed)
        self.warnings: list[str] = []

    def findings(self) -> Findings:
        endpoint, fit = self.endpoint, self.summary
        singles = {label: (index, None) for index, label in enumerate(self.labels)}
        facts = endpoint.name, endpoint.largest, endpoint.chance, endpoint.rule(self.study)
        found = Findings(
            endpoint=records.EndpointFacts(*facts, endpoint.lower_is_better),
            settings=self.settings,
            modalities={label: self._modality(target) for label, target in singles.items()},
            contrasts=tuple(map(self._contrast, self.pairs)),
            per_reader=self._per_reader(),
            standalone=tuple(self.labels[index] for index in self.direction.standalone),
            global_test=self.anova.global_test() if self._has_one_error_term else None,
        )
        if fit is None:
            return found
        can_rank = self.pairs[1:] and self._can_rank
        best = claims.probability_best(fit, endpoint.lower_is_better) if can_rank else None
        return replace(
            found,
            probability_best=dict(zip(self.labels, best, strict=True)) if best else None,
            summary_priors=self.priors,
            reader_sds={
                name: describe(each, self.settings.level, None, (0.0, np.inf))
                for name, each in fit.reader_sds.items()
            },
            summary_inputs={
                label: records.SummaryInputs.of(*self.statistics.about(target), self.priors)
                for label, target in (found.targets | singles).items()
            },
            warnings=tuple(self.warnings),
        )

    def describe(self, marginal: Marginal, target: Target, null: float | None = 0.0) -> Posterior:
        limits = limits_of(self.endpoint.limits, target)
        return describe(marginal, self.settings.level, null, limits)

    def null(self, target: Target) -> float | None:
        return self.endpoint.chance if target[1] is None else 0.0

    def _infer(self, found: Estimate, target: Target, level: float | None = None) -> Inference:
        limits = limits_of(self.endpoint.possible, target)
        return infer(found, level or self.settings.level, self.null(target), limits)

    def _estimates(self, target: Target) -> Estimates:
        fit, null = self.summary, self.null(target)
        posterior = None if fit is None else self.describe(fit.marginals[target], target, null)
        anova = self._infer(self.by_anova[target], target)
        return Estimates(self._u_statistic(target), anova, posterior)

    def _modality(self, target: Target) -> Estimates:
        found, fit, goal = self._estimates(target), self.summary, self.settings.goal
        if fit and goal is not None:
            above = fit.probability_above(*target, goal)
            verdict = claims.goal_claim(self.goal, above, found.obuchowski_rockette)
            found = replace(found, goal=verdict)
        return replace(found, geometric_mean=self._exponentiated(found))

    def _exponentiated(self, found: Estimates) -> dict[str, records.Exponentiated] | None:
        if not self.endpoint.on_log_scale:
            return None
        return {
            method: records.Exponentiated(
                math.exp(records.centre_and_spread(each)[0]),
                each.interval and (math.exp(each.interval[0]), math.exp(each.interval[1])),
            )
            for method, each in found.answers.items()
        }

    def _u_statistic(self, target: Target) -> records.UStatistic | None:
        if (ustat := self.statistics.u_statistics) is None:
            return None
        unbiased, mle = (ustat.result(*target, kind) for kind in (False, True))
        answer = self._infer(unbiased, target)
        collapsed = bool(unbiased.variance > 0 and np.isnan(self.by_ustat[target].df))
        pair = target[0], target[0] if target[1] is None else target[1]
        parts = ustat.covariance(*pair)
        return records.UStatistic(
            **vars(replace(answer, interval=None, p=None) if collapsed else answer),
            components=_by_component(ustat.components(*target)),
            component_weights=_by_component(parts.component_weights),
            moments=tuple(parts.moments.tolist()),
            moment_weights=tuple(parts.moment_weights.tolist()),
            mle=self._infer(mle, target),
            mle_components=_by_component(ustat.components(*target, mle=True)),
            mle_moments=tuple(ustat.covariance(*pair, mle=True).moments.tolist()),
            collapsed=collapsed,
        )

    @cached_property
    def _of_readers(self) -> StudyStatistics:
        own = self.endpoint.for_single_readers()
        if own == self.endpoint:
            return self.statistics
        return StudyStatistics(measure(self.study, own))

    def _per_reader(self) -> tuple[records.ReaderEstimate, ...]:
        cells, counts = self.measured.cells, self.statistics.layout.cases.astype(int).T.tolist()
        variances = self._of_readers.covariance(str(self.settings.covariance)).diagonal()
        return tuple(
            records.ReaderEstimate(
                self.study.readers[cells.reader[cell]],
                self.labels[cells.modality[cell]],
                float(self._of_readers.measurements.estimate[cell]),
                float(variances[cell]) if min(cases) > 1 else np.nan,
                dict(zip(self.endpoint.strata, cases, strict=True)),
            )
            for cell, cases in enumerate(counts)
        )

    def _reader_changes(self, pair: Pair) -> ReaderChanges | None:
        cells, estimate = self.measured.cells, self._of_readers.measurements.estimate
        a, b = (np.flatnonzero(cells.modality == each) for each in pair)
        readers, *at = np.intersect1d(cells.reader[a], cells.reader[b], return_indices=True)
        if not readers.size:
            return None
        a, b = a[at[0]], b[at[1]]
        matrix = self._of_readers.covariance(str(self.settings.covariance))
        unchanged = np.isclose(estimate[a], estimate[b], rtol=1e-12, atol=0)
        gaps = np.where(unchanged, 0, estimate[a] - estimate[b])
        df = self.statistics.layout.cases.min(axis=0)[[a, b]].min(axis=0) - 1
        variances = np.where(df > 0, matrix[a, a] + matrix[b, b] - 2 * matrix[a, b], np.nan)
        found = (self._infer(Estimate(*x), pair) for x in zip(gaps, variances, df, strict=True))
        differences = tuple(
            ReaderDifference(
                self.study.readers[reader], each.estimate, each.variance, each.interval
            )
            for reader, each in zip(readers, found, strict=True)
        )
        signs = np.sign(self.goal.sign * gaps).tolist()
        return ReaderChanges(signs.count(1), signs.count(-1), signs.count(0), differences)

    def _contrast(self, pair: Pair) -> Contrast:
        fit, margin, pooled = self.summary, self.settings.margin, None
        if self._has_one_error_term:
            pooled = self._infer(self.anova.difference(*pair, pooled=True), pair)
        found = Contrast(
            **vars(self._estimates(pair)),
            test=self.labels[pair[0]],
            reference=self.labels[pair[1]],
            reference_basis=self.direction.basis(pair),
            obuchowski_rockette_components=self.anova.components(pair),
            obuchowski_rockette_pooled=pooled,
            simultaneous=self._simultaneous(pair) if self.pairs[1:] else None,
            standalone=self._standalone(pair, fit) if fit else None,
            readers=self._reader_changes(pair),
        )
        found = replace(found, ratio=self._exponentiated(found))
        if margin is not None and found.directed:
            lower = self.endpoint.lower_is_better
            above = partial(fit.probability_above, *pair) if fit else None
            judge = partial(claims.margin_claims, margin=margin, lower_is_better=lower)
            verdicts = {
                "posterior": judge(found.posterior, probability_above=above),
                "latent": None,
                "obuchowski_rockette": judge(found.obuchowski_rockette),
                "ustat": judge(found.ustat),
            }
            found = replace(found, margin=verdicts)
        if fit and self.settings.co_primary_margin is not None and found.directed:
            found = replace(found, co_primary=self._co_primary(pair, fit))
        if fit and (prior := self.priors.difference):
            estimand, evidence = self.statistics.about(pair)
            flat = self.describe(flat_posterior(estimand, evidence, self.priors), pair)
            claim = self.measured.cases, -(margin or 0), self.goal.sign
            borrowing = describe_borrowing(prior, evidence.span, fit.marginals[pair], flat, *claim)
            found = replace(found, borrowing=borrowing)
        return found

    @cached_property
    def _has_one_error_term(self) -> bool:
        """Three or more modalities need the same readers throughout, or different ones in each."""
        cells, count = self.measured.cells, len(self.labels)
        readers = cells.reader[compared_cells(cells, range(count))]
        uniform = set(np.unique_counts(readers).counts) in ({1}, {count})
        of_one_kind = len(set(cells.sampled)) == 1
        return count > 2 and uniform and of_one_kind and self.pairs == self.direction.pairs

    @cached_property
    def _can_rank(self) -> bool:
        """No ranking is drawn from the AUC of calls, nor from scores cut for each reader."""
        return len(self.endpoint.strata) < 2 or not mixes_calls_and_scores(self.study)

    @cached_property
    def _simultaneous_level(self) -> float:
        assert self.summary is not None
        return claims.level_of_contrasts(self.summary, self.pairs, self.settings.level)

    def _simultaneous(self, pair: Pair) -> records.Simultaneous:
        fit, bonferroni = self.summary, 1 - (1 - self.settings.level) / len(self.pairs)
        posterior = fit.posterior(*pair, self._simultaneous_level).interval if fit else None
        anova = self._infer(self.by_anova[pair], pair, bonferroni)
        return records.Simultaneous(posterior, anova.interval)

    def _standalone(self, pair: Pair, fit: SummaryFit) -> records.StandaloneComparison | None:
        alone = [each for each in pair if each in self.direction.standalone]
        if len(alone) != 1 or not self._can_rank:
            return None
        modality, estimate = self.measured.cells.modality, self._of_readers.measurements.estimate
        own, readers = (estimate[modality == each] for each in (*alone, *{*pair} - {*alone}))
        level, seed = self.settings.level, self.settings.seed
        share = claims.share_beaten(self.statistics, fit, pair, alone[0], level, seed)
        beaten = int((self.goal.sign * (own - readers) > 0).sum())
        return records.StandaloneComparison(share, beaten, readers.size)

    @cached_property
    def counterpart(self) -> StudyStatistics:
        if (endpoint := self.endpoint.counterpart()) is None:
            raise InputError(
                "Co-primary claims need the endpoint sensitivity or specificity, or ppv or npv."
            )
        other = measure(self.study, endpoint)
        if lacking := [self.study.readers[each] for each in np.unique(other.left_out.reader)]:
            self.warnings.append(
                f"These readers have no {endpoint.name} in some modality: {listing(lacking)}."
            )
        return StudyStatistics(other)

    def _co_primary(self, pair: Pair, fit: SummaryFit) -> records.CoPrimary:
        other, readers = self.counterpart.measurements, len(self.study.readers)
        marginal = flat_posterior(*self.counterpart.about(pair), self.priors)
        first = fit.probability_above(*pair, -(self.settings.margin or 0.0))
        second = float(claims.Claim(self.settings.co_primary_margin).probability(marginal))
        errors = (contributions(each, *pair, readers) for each in (self.measured, other))
        chances = first, second, error_correlation(*errors)
        both, posterior = claims.joint_probability(*chances), self.describe(marginal, pair)
        return records.CoPrimary(other.endpoint.name, posterior, *chances, both)


def _by_component(values: np.ndarray) -> dict[str, float]:
    return dict(zip(COMPONENTS, values.tolist(), strict=True))
