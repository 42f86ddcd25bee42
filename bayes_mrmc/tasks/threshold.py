"""`threshold`: scores with costs or a required rate in, and an operating point out."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.thresholds.cautions import cautions
from bayes_mrmc.decisions.thresholds.choice import Choice, RiskDifference, estimate
from bayes_mrmc.decisions.thresholds.costs import Belief, ErrorCosts, ScoreCost, make_costs
from bayes_mrmc.decisions.thresholds.decision import Decision, compare, decide, readings_of
from bayes_mrmc.decisions.thresholds.requirement import make_requirement
from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.origin import recorded
from bayes_mrmc.runtime import device_name, host_device_name, require_seed
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.result import Result, in_report, pick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_mrmc.models.diagnostics import Diagnostics
    from bayes_mrmc.models.latent import LatentFit

DRAWS = 4000


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Result):
    """`modalities` holds each choice, and `decisions` the posteriors and readers behind them."""

    study: Study
    costs: ErrorCosts
    decisions: Mapping[str, Decision]
    contrasts: tuple[RiskDifference, ...]
    latent: "LatentFit | None"
    """Pass it as `fit` to try other costs without sampling again."""
    level: float
    tolerance: float
    seed: int
    device: str

    described_by = "threshold:document"

    @property
    def modalities(self) -> dict[str, Choice]:
        return {label: decision.choice for label, decision in self.decisions.items()}

    @property
    def positive_when(self) -> str:
        return f"score {next(iter(self.decisions.values())).curve.sign} threshold"

    @cached_property
    def diagnostics(self) -> "Diagnostics | None":
        """The latent fit's, with its cutpoints, which a fit from `analyze` has not yet watched."""
        if (fit := self.latent) is None:
            return None
        from bayes_mrmc.models.latent.fit import cutpoint_rates

        return fit.diagnostics.watching(cutpoint_rates(fit.study, fit.draws))

    @property
    def alerts(self) -> list[str]:
        if self.diagnostics is None or self.diagnostics.converged:
            return []
        advice = f"A longer run of `analyze` can be passed to {option('fit')}."
        if self.latent and self.latent.diagnostics.converged:
            advice = f"Without {option('fit')}, sampling goes on until the cutpoints converge."
        return [f"Latent model: {self.diagnostics.verdict} {advice}"]

    @cached_property
    def warnings(self) -> list[str]:
        found = list(self.study.notes)
        for label, decision in self.decisions.items():
            prefix = f"{label}: " if len(self.decisions) > 1 else ""
            found += [prefix + text for text in cautions(self.study, decision)]
        if self.latent is not None and not self.latent.predictive_check().passed:
            found.append(
                "The latent model fails its predictive check, so readers' curves may not be "
                "binormal. Their mean is corrected towards the observed rates, but each reader's "
                "own threshold is less sure than it seems."
            )
        return found

    def to_frame(self) -> pd.DataFrame:
        """A row for each modality."""
        return pd.DataFrame(_row(each, modality=label) for label, each in self.modalities.items())

    def reader_frame(self) -> pd.DataFrame:
        """Each reader's own best threshold in each modality."""
        return pd.DataFrame(
            _row(choice, modality=label, reader=reader)
            for label, decision in self.decisions.items()
            for reader, choice in decision.readers.items()
        )

    def curve_frame(self) -> pd.DataFrame:
        """Risk, with its band, and the mean sensitivity and specificity at every candidate."""
        frames = []
        for label, decision in self.decisions.items():
            curve = decision.curve
            frame = pd.DataFrame({"modality": label, "threshold": curve.thresholds})
            frame["risk"] = curve.expected
            frame[["risk_low", "risk_high"]] = curve.band(self.level).T
            frame[["sensitivity", "specificity"]] = 1 - curve.mean_rates[::-1].T
            if self.costs.required:
                frame["probability_met"] = curve.probability_met(curve.thresholds)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def plot(
        self,
        kind: Literal["risk", "optimum", "rates", "roc", "cost", "decision"] | None = None,
        modality: str | None = None,
        axes: "Axes | None" = None,
    ) -> "Axes":
        """The first three show one modality, by default the first; the others, by default all.

        The default kind is "risk". Without a cost ratio it is "rates", and the only other is "roc".
        """
        return in_report("documents.threshold:draw")(self, kind, modality, axes)

    def _content(self) -> Mapping[str, Any]:
        details = "observed", "in_sample", "design_effects", "readers"
        ratio, prevalence = (
            each and {"given": each.given, **vars(estimate(each.draws, self.level, each.mean))}
            for each in (self.costs.ratio, self.costs.prevalence)
        )
        modalities = {
            label: pick(x, "model", "rule") | vars(x.choice) | pick(x, *details)
            for label, x in self.decisions.items()
        }
        return {
            "alerts": self.alerts,
            "study": self.study.counts(),
            "risk": self.costs.kind,
            "cost_ratio": ratio,
            "prevalence": prevalence,
            "requirement": self.costs.required,
            "costs_vary_with_score": self.costs.vary_with_score,
            **pick(self, "positive_when", "level", "tolerance", "seed"),
            "modalities": modalities,
            "contrasts": self.contrasts,
            "warnings": [*self.alerts, *self.warnings],
            "data_sha256": self.study.data_hash(),
        }


def _row(choice: Choice, **labels: str) -> dict[str, Any]:
    row = labels | pick(choice, "threshold", "calls")
    row["threshold_low"], row["threshold_high"] = choice.interval
    estimates = pick(choice, "risk", "sensitivity", "specificity", "net_benefit")
    estimates |= {"ppv": choice.positive_predictive_value, "npv": choice.negative_predictive_value}
    for name, each in estimates.items():
        figures = (np.nan,) * 3 if each is None else (each.mean, *each.interval)
        row[name], row[f"{name}_low"], row[f"{name}_high"] = figures
    row["probability_met"] = np.nan if choice.probability_met is None else choice.probability_met
    return row


@recorded
def threshold(
    study: StudySource,
    cost_ratio: Belief | None = None,
    prevalence: Belief | None = None,
    *,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    current: float | Mapping[str | None, float] | None = None,
    miss_cost: ScoreCost | None = None,
    false_alarm_cost: ScoreCost | None = None,
    standalone: str | Sequence[str] = (),
    reference: str | None = None,
    level: float = 0.95,
    tolerance: float = 0.05,
    fit: "LatentFit | None" = None,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Thresholds:
    """Each modality's threshold: of least posterior expected risk, at a required rate, or both.

    With c the cost of a miss over that of a false alarm, risk is FPR + c FNR or, at a prevalence
    p, (1 - p) FPR + p c FNR (Haimerl 2022). The sample's prevalence is never used. Either may be a
    number, a range (low, high), a SciPy distribution or an array of draws.

    A modality with one reader is an algorithm. With several readers, the threshold is the one that
    all of their population would apply.

    Args:
        min_sensitivity: The threshold must have this sensitivity, with posterior probability
            `level`. Of those that do, it has the least risk or, with no costs, most specificity.
        min_specificity: The threshold must have this specificity, with that probability.
        current: A threshold in use, to be priced: one number, or one for each modality label.
        miss_cost, false_alarm_cost: They map an array of scores to factors on the error's cost.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        reference: The control, which the others are compared with. Default: by the labels.
        level: The probability of each interval, and that a required rate is met.
        tolerance: The share of extra risk that counts as near-optimal.

    Computation:
        fit: A latent fit of the same readings, such as an earlier result's `latent`.
        seed: The seed of all random draws.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    require_probability("level", level)
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be 0 or more, such as 0.05; got {tolerance}.")
    require_seed(seed)
    used = host_device_name(device)
    required = make_requirement(min_sensitivity, min_specificity, level)
    costs = make_costs(np.random.default_rng(seed), DRAWS, cost_ratio, prevalence, required)
    costs = replace(costs, false_alarm_cost=false_alarm_cost, miss_cost=miss_cost)
    if costs.vary_with_score and cost_ratio is None:
        raise InputError(f"A cost that varies with the score needs {option('cost_ratio')} too.")
    study = read_study(study)
    refuse_reversed_scores(study)
    study = with_algorithms_apart(study, standalone)
    study.require_one_direction()
    labels = study.modalities
    several = np.array([_count_readers(study, label) > 1 for label in labels])
    pairs = Direction.of(study, reference).pairs
    in_use = _current_thresholds(study, current)

    if several.any():
        from bayes_mrmc.models.latent import LatentFit, fit_latent, latent_refusal

        costs.factors(-study.score if study.negated else study.score)  # Fail before a long fit.
        # The latent model leaves out algorithms, which need not be binormal.
        readers = study if several.all() else study.subset(several[study.modality])
        if fit is None:
            if reason := latent_refusal(readers):
                raise InputError(
                    f"Readers' thresholds come from the latent model. {reason.partition('. ')[0]}. "
                    f"Choose fewer rows with {option('where')}."
                )
            first = reference if str(reference) in readers.modalities else None
            fit = fit_latent(
                readers,
                reference=first,
                watch_cutpoints=True,
                seed=seed,
                device=device,
                progress=progress,
            )
            used = device_name(device)
        elif not isinstance(fit, LatentFit):
            raise InputError("fit takes a latent fit: the `latent` of an earlier result.")
        elif fit.study.data_hash() not in (study.data_hash(), readers.data_hash()):
            raise InputError("The fit was made from other readings than this study's.")
    elif fit is not None:
        raise InputError("A latent fit is for readers, and no modality here has more than one.")

    def decided(label: str, many: bool, own: float | None) -> Decision:
        return decide(study, label, fit if many else None, costs, own, level, tolerance, seed)

    # Algorithms are fitted side by side, unless that would call a user's function from threads.
    with ThreadPoolExecutor(max_workers=4) as pool:
        each = map if fit or costs.vary_with_score else pool.map
        decisions = dict(zip(labels, each(decided, labels, several, in_use), strict=True))
    contrasts = tuple(compare(decisions, labels[a], labels[b], level, seed) for a, b in pairs)
    return Thresholds(study, costs, decisions, contrasts, fit, level, tolerance, seed, used)


def _count_readers(study: Study, label: str) -> int:
    """The number of a modality's readers, enough of whom must have scored both classes."""
    counts = readings_of(study, label).counts
    holder = "the table" if len(study.modalities) == 1 else f"modality {label!r}"
    if not counts.any(axis=0).all():
        raise InputError(
            f"A threshold needs both negative and positive cases, but {holder} has one class only: "
            f"no case is {'positive' if counts[:, 0].any() else 'negative'}."
        )
    if counts.all(axis=1).sum() < min(readers := int(counts.any(axis=1).sum()), 2):
        raise InputError(
            f"In {holder}, fewer than two readers scored both a negative and a positive case, "
            f"which says nothing of a population of readers. Keep one reader with {option('where')}"
            f", or pool them with {option('reader_column', 'none')}."
        )
    return readers


def _current_thresholds(study: Study, current: float | Mapping | None) -> list[float | None]:
    """One for each modality. The key None stands for all that have none of their own."""
    given = {} if current is None else current if isinstance(current, Mapping) else {None: current}
    for label, value in given.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The current threshold must be a finite number; got {value!r}.")
        if label is not None and str(label) not in study.modalities:
            known = f"the modalities are {', '.join(map(repr, study.modalities))}"
            raise InputError(f"The current threshold names {label!r}, but {known}.")
    own = {str(label): value for label, value in given.items() if label is not None}
    return [own.get(label, given.get(None)) for label in study.modalities]
