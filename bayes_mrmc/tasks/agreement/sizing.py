"""`size` for quantitative scores: the cases that give the limits a wanted precision."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_mrmc import errors
from bayes_mrmc.errors import InputError
from bayes_mrmc.quantitative import pairs
from bayes_mrmc.quantitative.anova import group_mean
from bayes_mrmc.quantitative.fit import QuantitativeFit, fit_quantitative
from bayes_mrmc.quantitative.pairs import Comparison, LabelledComparison, PairKind, Panel
from bayes_mrmc.quantitative.parameters import QuantitativePriors
from bayes_mrmc.quantitative.sizing import Precision, first_rung, simulate_precision
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation import Execution
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES, Measurer, Plan
from bayes_mrmc.simulation.quantitative.random_effects import Copied
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.agreement.analysis import Agreement
from bayes_mrmc.tasks.result import Result, pick

DRAWS, MOST_CASES = 200, 10_000


class CasesNeeded(NamedTuple):
    cases: int | None
    """It is None if the precision is out of reach."""
    value: float
    """It holds at that size, or else at the largest one allowed."""


@dataclass(frozen=True, eq=False, repr=False)
class AgreementSizing(Result, LabelledComparison):
    source: str
    plan: Plan
    """It has the number of cases that is recommended, or the largest one allowed."""
    precision: float
    target: float
    level: float
    assurance: CasesNeeded
    """Its value is the probability of reaching the precision."""
    plug_in: CasesNeeded
    """The median study reaches the precision here. The value is that study's half-width."""
    curve: Precision
    seed: int
    device: str
    alerts: tuple[str, ...]
    warnings: tuple[str, ...]

    described_by = "agreement.planning:sizing_document"

    @property
    def assurance_error(self) -> float:
        """The Monte Carlo error of an assurance near the target."""
        return (self.target * (1 - self.target) / self.curve.half_widths.shape[1]) ** 0.5

    def to_frame(self) -> pd.DataFrame:
        """The median half-width and the assurance, at the fitted sizes and the recommended one."""
        cases = np.union1d(self.curve.cases, self.plan.cases)
        frame = pd.DataFrame({"cases": cases})
        frame["half_width"] = np.median(self.curve.half_width(cases), axis=1)
        frame["assurance"] = self.curve.assurance(cases, self.precision)
        return frame.assign(fitted=np.isin(cases, self.curve.cases))

    def _content(self) -> Mapping[str, Any]:
        asked = pick(self, "source", "kind", "test", "reference", "precision", "target", "level")
        return asked | {
            **pick(self, "assurance", "plug_in", "seed", "assurance_error"),
            "design": self.plan,
            "curve": self.to_frame().to_dict("records"),
            "warnings": (*self.alerts, *self.warnings),
        }


def size_agreement(
    pilot: Study | Agreement | QuantitativeConfiguration,
    *,
    precision: float | None,
    kind: str | None,
    test: str | None,
    reference: str | None,
    target: float,
    level: float,
    max_cases: int | None,
    draws: int | None,
    seed: int,
    device: str | None,
    progress: bool,
    **sizes: int | None,
) -> AgreementSizing:
    """The cases with which `agreement` will give each limit to within ±`precision`."""
    if precision is None:
        raise InputError(
            "Scores without a truth are sized for the precision of their limits of agreement: give "
            f"the wanted half-width, in the scores' units, as {option('precision')}. If the cases "
            f"do have a truth, name it with {option('truth_column')} or {option('truth_file')}."
        )
    errors.require_positive("precision", precision)
    errors.require_probability("target", target)
    errors.require_probability("level", level)
    if kind is not None:
        errors.require_choice("kind", kind, list(PairKind))
    draws, most = DRAWS if draws is None else draws, MOST_CASES if max_cases is None else max_cases
    errors.require_count("draws", draws, 10, 1000)
    named = {str(label) for label in (test, reference) if label is not None}
    given = {name: size for name, size in sizes.items() if size is not None}
    if isinstance(pilot, QuantitativeConfiguration):
        plan = pilot.plan(**asdict(_plan(asdict(Plan()) | dict(pilot.sizes), given, kind)))
        kind = kind or PairKind.WITHIN_READER
        comparison = _choose(COMPARISONS, MODALITIES, kind, named or {MODALITIES[0]})
        source, labels, models = pilot.name, MODALITIES, [pilot.model] * draws
        unused = "Sizing does not use the configuration's [run] table."
        alerts, notes = (), [] if pilot.studies is pilot.seed is None else [unused]
    else:
        panel = pilot.panel if isinstance(pilot, Agreement) else pairs.make_panel(pilot)
        (kind, *sides), plan = _like_pilot(panel, kind, named, given)
        fit = getattr(pilot, "fit", None) or fit_quantitative(panel, seed, device, progress)
        models = _simulators(fit, Comparison(kind, *sides), draws)
        comparison = Comparison(kind, 1, int(sides[0] == sides[1]))
        labels = [panel.study.modalities[each] for each in reversed(sides)]
        source, alerts, notes = "the pilot's posterior", fit.alerts, [*panel.study.notes]
        units = pilot.question.units if isinstance(pilot, Agreement) else "scores"
        if (fit.spread, fit.priors, units) != ("auto", QuantitativePriors(), "scores"):
            notes.append(
                "The simulated studies are fitted with the default priors, spread and units, not "
                "the pilot's."
            )
    errors.require_count("max_cases", most, first_rung(plan), 10 * MOST_CASES)

    execution = Execution(device, progress=progress)
    curve = simulate_precision(models, plan, comparison, precision, target, level, seed, execution)
    by_assurance, typical = (curve.cases_for(precision, share, most) for share in (target, 0.5))
    largest = most // curve.step * curve.step
    if by_assurance is not None and by_assurance > curve.cases[-1]:
        notes.append(
            f"Sizes above {curve.cases[-1]:,} cases are extrapolated, and there more cases gain "
            "little. Try more readers, or check the size by `simulate` with "
            f"{option('model', 'quantitative')}."
        )
    return AgreementSizing(
        *comparison.labelled(labels),
        source,
        replace(plan, cases=by_assurance or largest),
        precision,
        target,
        level,
        CasesNeeded(by_assurance, float(curve.assurance(by_assurance or largest, precision))),
        CasesNeeded(typical, float(np.median(curve.half_width(typical or largest)))),
        curve,
        seed,
        device_name(device),
        alerts,
        tuple(notes),
    )


def _simulators(fit: QuantitativeFit, comparison: Comparison, count: int) -> list[Measurer]:
    """Draws of the pilot's posterior, with its share of copied scores."""
    _, test, reference = comparison
    chosen = np.linspace(0, len(fit.draws.mean) - 1, count).astype(int)
    models: list[Measurer] = [fit.simulator(test, reference, draw) for draw in chosen]
    copied = 1 - group_mean(fit.modelled.astype(float), fit.whole.study.modality)
    if comparison not in fit.panel.supported or copied[reference]:
        raise InputError(
            "Too many of this comparison's scores are copies to simulate it. Name another with "
            f"{option('kind')}, {option('test')} and {option('reference')}."
        )
    return [Copied(each, copied[test]) for each in models] if copied[test] else models


def _like_pilot(
    panel: Panel, kind: str | None, named: set[str], given: dict[str, int]
) -> tuple[Comparison, Plan]:
    """The comparison to be sized, and a plan with the pilot's sizes where none are given."""
    study = panel.study
    usual = PairKind.WITHIN_READER if panel.human.sum() > 1 else PairKind.BETWEEN_READERS
    of_readers = [each for each in panel.supported if panel.human[list(each[1:])].all()]
    found = pairs.Pairs(panel, _choose(of_readers, study.modalities, kind or usual, named))
    own = {"readers": found.involved(study.reader), "groups": 1}
    own["replicates"] = int(panel.repeat[np.concatenate(found.rows)].max()) + 1
    clusters = len(study.clusters if panel.clustered else study.cases)
    plan = _plan(own | {"cases_per_cluster": round(len(study.cases) / clusters)}, given, kind)
    if plan.cases_per_cluster > 1 and not panel.clustered:
        raise InputError("The pilot has no clusters, so it cannot say how alike their cases are.")
    if plan.replicates > 1 and own["replicates"] == 1:
        raise InputError("The pilot has no replicates, so it cannot say how much they would help.")
    return found.comparison, plan


def _plan(own: dict[str, int], given: dict[str, int], kind: str | None) -> Plan:
    """The plan has one cluster in each group, since sizing sets the cases."""
    least = 2 if kind == PairKind.REPEATED else 1
    sizes = own | {"replicates": max(own["replicates"], least)} | given
    if kind == PairKind.REPEATED and sizes["replicates"] < least:
        raise InputError("A reader's agreement with themself needs two replicates or more.")
    return Plan(**sizes | {"cases": max(sizes["groups"] * sizes["cases_per_cluster"], 1)})


def _choose(
    choices: Sequence[Comparison], labels: Sequence[str], kind: str, named: set[str]
) -> Comparison:
    """The order of two modalities does not change the precision."""
    own = {each: each.labelled(labels)[1:] for each in choices if each.kind == kind}
    found = [each for each, sides in own.items() if named <= set(sides)]
    if len(found) != 1:
        offered = "; ".join(" and ".join(dict.fromkeys(sides)) for sides in own.values())
        raise InputError(
            f"Name one comparison of the kind {kind} with {option('test')} and "
            f"{option('reference')}, or give another {option('kind')}. This source has: "
            f"{offered or 'none'}."
        )
    return found[0]
