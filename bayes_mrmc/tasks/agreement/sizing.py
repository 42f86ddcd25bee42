"""`size` for quantitative scores: the cases that give the limits a wanted precision."""

from dataclasses import asdict, replace
from typing import NamedTuple

import jax
import numpy as np

from bayes_mrmc.decisions.sizing.solve import require_count
from bayes_mrmc.errors import InputError, require_choice, require_positive, require_probability
from bayes_mrmc.quantitative.fit import fit_quantitative
from bayes_mrmc.quantitative.packing import is_clustered
from bayes_mrmc.quantitative.pairs import (
    BETWEEN_READERS,
    KINDS,
    REPEATED,
    WITHIN_READER,
    Comparison,
    Pairs,
    make_panel,
)
from bayes_mrmc.quantitative.precision import first_rung, simulate_precision
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.simulated import unconverged_warnings
from bayes_mrmc.quantitative.trial import COMPARISONS
from bayes_mrmc.runtime import device_name, require_seed
from bayes_mrmc.simulation.quantitative import Measurer, Plan
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeConfiguration
from bayes_mrmc.simulation.quantitative.plan import MODALITIES
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.agreement.result import Agreement
from bayes_mrmc.tasks.agreement.sizing_result import AgreementSizing, Size

DRAWS, MOST_CASES = 40, 10_000


class _Request(NamedTuple):
    kind: str | None
    test: str | None
    reference: str | None
    sizes: dict[str, int]
    """Those of `Plan` that the user gave."""
    draws: int


class _Start(NamedTuple):
    name: str
    models: Measurer
    """Along a leading axis."""
    plan: Plan
    comparison: Comparison
    """Of the simulator's two modalities."""
    labels: tuple[str, ...]
    alerts: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def size_agreement(
    pilot: Study | Agreement | QuantitativeConfiguration,
    *,
    readers: int | None = None,
    precision: float | None = None,
    kind: str | None = None,
    test: str | None = None,
    reference: str | None = None,
    groups: int | None = None,
    cases_per_cluster: int | None = None,
    replicates: int | None = None,
    target: float = 0.8,
    level: float = 0.95,
    max_cases: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = True,
) -> AgreementSizing:
    """The cases with which `agreement` will give each limit to within ±`precision`.

    Args:
        pilot: A quantitative study, its analysis, or a configuration.
        readers: In all. Default: the source's.
        precision: The wanted half-width of a limit's interval, in the scores' units.
        kind: Of comparison. Default: the same reader in two modalities, if there are two.
        test, reference: Modalities, where the source leaves a choice.
        groups: Of a split-plot design.
        cases_per_cluster, replicates: Default: the source's.
        target: The probability with which the precision is to be reached.
        level: The probability of a limit's interval.
        max_cases: Where the search stops. Default: 10,000.
        draws: Studies that are fitted at each size, from as many posterior draws. Default: 40.
    """
    if precision is None:
        raise InputError(
            "Scores without a truth are sized for the precision of their limits of agreement: give "
            "the wanted half-width, in the scores' units (--precision). If the cases do have a "
            "truth, name it with --truth-column or --truth-file."
        )
    require_positive("precision", precision)
    require_probability("target", target)
    require_probability("level", level)
    require_seed(seed)
    if kind is not None:
        require_choice("kind", kind, KINDS)
    draws, most = DRAWS if draws is None else draws, MOST_CASES if max_cases is None else max_cases
    require_count("draws", draws, 10, 1000)
    sizes = {"readers": readers, "groups": groups, "replicates": replicates}
    sizes["cases_per_cluster"] = cases_per_cluster
    given = {name: size for name, size in sizes.items() if size is not None}
    request = _Request(kind, test, reference, given, draws)
    if isinstance(pilot, QuantitativeConfiguration):
        start = _from_configuration(pilot, request)
    else:
        start = _from_pilot(pilot, request, seed, device, progress)
    require_count("max_cases", most, first_rung(start.plan), 10 * MOST_CASES)

    curve = simulate_precision(
        start.models,
        start.plan,
        start.comparison,
        precision,
        target,
        level=level,
        seed=seed,
        device=device,
        progress=progress,
    )
    assured, typical = (curve.cases_for(precision, share, most) for share in (target, 0.5))
    largest = most // curve.step * curve.step
    warnings = [*start.warnings, *unconverged_warnings(curve.unconverged, curve.half_widths.size)]
    if assured is not None and assured > curve.cases[-1]:
        warnings.append(
            f"Sizes above {curve.cases[-1]:,} cases are extrapolated, and there more cases gain "
            "little. Try more readers, or check the size with `simulate --model quantitative`."
        )
    return AgreementSizing(
        start.name,
        start.comparison.kind,
        start.labels[start.comparison.test],
        start.labels[start.comparison.reference],
        replace(start.plan, cases=assured or largest),
        precision,
        target,
        level,
        Size(assured, float(curve.assurance(assured or largest, precision))),
        Size(typical, float(np.median(curve.half_width(typical or largest)))),
        curve,
        seed,
        device_name(device),
        start.alerts,
        tuple(warnings),
    )


def _from_configuration(source: QuantitativeConfiguration, request: _Request) -> _Start:
    kind = request.kind or WITHIN_READER
    if kind in (BETWEEN_READERS, REPEATED) and request.test is request.reference is None:
        request = request._replace(test=MODALITIES[0])
    plan = source.plan(**asdict(_plan(asdict(Plan()) | dict(source.sizes), request)))
    models = jax.tree.map(lambda leaf: np.stack([leaf] * request.draws), source.model)
    comparison = _choose(list(COMPARISONS), MODALITIES, kind, request)
    unused = "Sizing does not use the configuration's [run] table."
    notes = (unused,) * ((source.studies, source.seed) != (None, None))
    return _Start(source.name, models, plan, comparison, MODALITIES, warnings=notes)


def _from_pilot(
    source: Study | Agreement, request: _Request, seed: int, device: str | None, progress: bool
) -> _Start:
    panel = source.panel if isinstance(source, Agreement) else make_panel(source)
    study, clustered = panel.study, is_clustered(panel)
    kind = request.kind or (WITHIN_READER if panel.human.sum() > 1 else BETWEEN_READERS)
    of_readers = [each for each in panel.supported if panel.human[list(each[1:])].all()]
    comparison = _choose(of_readers, study.modalities, kind, request)
    pairs = Pairs(panel, comparison)
    own = {"readers": pairs.involved(study.reader), "groups": 1}
    own["replicates"] = int(panel.repeat[np.concatenate(pairs.rows)].max()) + 1
    own["cases_per_cluster"] = round(len(study.cases) / len(study.clusters)) if clustered else 1
    plan = _plan(own, request)
    if plan.cases_per_cluster > 1 and not clustered:
        raise InputError("The pilot has no clusters, so it cannot say how alike their cases are.")
    if plan.replicates > 1 and own["replicates"] == 1:
        raise InputError("The pilot has no replicates, so it cannot say how much they would help.")

    fit = source.fit if isinstance(source, Agreement) else None
    fit = fit or fit_quantitative(panel, seed=seed, device=device, progress=progress)
    _, test, reference = comparison
    changed = (fit.spread, fit.priors) != ("auto", QuantitativePriors())
    note = "The simulated studies are fitted with the default priors and spread, not the pilot's."
    draws = np.linspace(0, len(fit.draws.mean) - 1, request.draws).astype(int)
    return _Start(
        "the pilot's posterior",
        fit.simulator(test, reference, draws),
        plan,
        Comparison(kind, 1, int(test == reference)),
        (study.modalities[reference], study.modalities[test]),
        () if fit.diagnostics.converged else (fit.diagnostics.verdict,),
        (*study.notes, *[note] * changed),
    )


def _plan(own: dict[str, int], request: _Request) -> Plan:
    """With one cluster in each group; sizing sets the cases."""
    if request.kind == REPEATED:
        own = own | {"replicates": max(own["replicates"], 2)}
    sizes = own | request.sizes
    if request.kind == REPEATED and sizes["replicates"] < 2:
        raise InputError("A reader's agreement with themself needs two replicates or more.")
    return Plan(**sizes | {"cases": max(sizes["groups"] * sizes["cases_per_cluster"], 1)})


def _choose(
    choices: list[Comparison], labels: tuple[str, ...], kind: str, request: _Request
) -> Comparison:
    """The order of two modalities does not change the precision."""
    named = {str(label) for label in (request.test, request.reference) if label is not None}
    own = [each for each in choices if each.kind == kind]
    found = [each for each in own if named <= {labels[each.test], labels[each.reference]}]
    if len(found) != 1:
        offered = "; ".join(" and ".join(dict.fromkeys((labels[a], labels[b]))) for _, a, b in own)
        raise InputError(
            f"Name one comparison of the kind {kind} with --test and --reference, or give another "
            f"--kind. This source has: {offered or 'none'}."
        )
    return found[0]
