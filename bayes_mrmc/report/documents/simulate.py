"""A simulation in words and tables. `operating` describes its setup in the same way."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_mrmc.errors import listing
from bayes_mrmc.models.summary.borrowing import VAGUE_SD
from bayes_mrmc.report.document import (
    Document,
    Section,
    Table,
    capital,
    number,
    percent,
    rate,
    significant,
    with_error,
)
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation.population import CASES, READERS
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.simulate.result import Quantity, Simulation
from bayes_mrmc.tasks.simulate.setup import Setup

_NAMES = {
    "ustat": "U-statistic",
    "obuchowski_rockette": "Obuchowski-Rockette",
    "posterior": "Summary posterior",
    "latent": "Latent posterior",
}
_METHODS = (
    "Each study is analysed as `analyze` does by default: by the unbiased U-statistic variance "
    "with BDG degrees of freedom; by Obuchowski-Rockette with Hillis' degrees of freedom and the "
    "jackknife, or for clustered cases Obuchowski's (1997) covariance; and by the summary model.",
    "Exact variances follow Gallas and Hillis (2014).",
    "No study is dropped. One whose variance estimate is negative or zero has no interval, so it "
    "counts as a miss and as no rejection, and its estimates enter the means.",
)


def document(result: Simulation) -> Document:
    setup, studies = result.setup, result.run.studies
    sections = [
        Section("Run", [_run(result), "± is a Monte Carlo standard error."]),
        *(_section(quantity, result) for quantity in result.quantities),
        *setup_sections(setup, _METHODS),
    ]
    noun = "study" if studies == 1 else "studies"
    title = f"Simulation of {setup.configuration.name}: {studies:,} {noun}"
    conclusion = [_conclusion(quantity, result) for quantity in result.quantities[:6]]
    return Document(title, conclusion, sections, warnings=(*result.warnings, *_failures(result)))


def _run(result: Simulation) -> str:
    design, algorithms, devices = result.design, len(result.setup.standalone), result.run.devices
    patients = "" if design.cluster is None else f" in {design.cluster.max() + 1:,} patients"
    alone = f" Algorithms: {algorithms}." if algorithms else ""
    path = "" if devices[0].platform == "cpu" else f" by the {result.run.path} path"
    return (
        f"Readers: {design.readers - algorithms}.{alone} Cases: {design.negatives:,} negative and "
        f"{design.positives:,} positive{patients}. Readings: {design.readings:,}"
        f"{', fully crossed' if design.reads.all() else ''}. "
        f"{result.run.studies_per_second:,.0f} studies a second on {len(devices)} "
        f"{devices[0].platform} device{'s' if devices[1:] else ''}{path}, compilation left out."
    )


def _conclusion(quantity: Quantity, result: Simulation) -> str:
    claim, is_latent = result.setup.analyses.claim, "latent" in quantity.methods
    figures = quantity.methods["latent" if is_latent else "posterior"]
    truth = quantity.truth, quantity.truth_error
    sentence = (
        f"The true {result.setup.endpoint.name} "
        f"{'of' if quantity.reference is None else 'difference'} {quantity.label} is "
        f"{with_error(truth) if quantity.truth_error else number(quantity.truth)}. The "
        f"{percent(claim.level)} {'latent posterior' if is_latent else 'posterior'} interval "
        f"missed it in {rate(figures['miss_rate'])} of studies"
    )
    if quantity.reference is None:
        return f"{sentence}."
    if claim.margin is None:
        return f"{sentence}, and excluded zero in {rate(figures['rejection_rate'])}."
    beyond = f"{'below' if claim.lower_is_better else 'above'} {claim.boundaries[0]:g}"
    return f"{sentence}, and lay {beyond} in {rate(figures['success_rate'])}."


def _section(quantity: Quantity, result: Simulation) -> Section:
    endpoint, claim = result.setup.endpoint, result.setup.analyses.claim
    is_contrast, rates = quantity.reference is not None, {"Misses truth": "miss_rate"}
    if (nothing := 0.0 if is_contrast else endpoint.chance) is not None:
        rates[f"Excludes {nothing:g}"] = "rejection_rate"
        side = "Below" if claim.lower_is_better else "Above"
        rates[f"{side} {claim.boundaries[0] if is_contrast else nothing:g}"] = "success_rate"
    if is_contrast and claim.margin:
        rates[f"Within ±{claim.margin:g}"] = "equivalence_rate"
    if any(own["no_interval_rate"].value for own in quantity.methods.values()):
        rates["No interval"] = "no_interval_rate"
    intervals, estimates = [], []
    for method, own in quantity.methods.items():
        intervals.append([_NAMES[method], *(rate(own[name]) for name in rates.values())])
        moments = map(with_error, (own["bias"], own["variance"], own["mean_estimated_variance"]))
        estimates.append([_NAMES[method], *moments, significant(own["exact_variance"], 4)])
    columns = ["Method", "Bias", "Variance", "Its mean estimate", "Exact"]
    blocks: list[Table | str] = [Table(["Method", *rates], intervals), Table(columns, estimates)]
    if latent := quantity.methods.get("latent"):
        failed = latent["unconverged_rate"].value * result.run.studies
        blocks.append(
            f"Latent fits that failed the gate: {failed:,.0f} of {result.run.studies:,}. "
            f"Mean effective sample size: {latent['mean_ess'].value:,.0f}."
        )
    return Section(f"{capital(endpoint.name)}: {quantity.label}", blocks)


def _failures(result: Simulation) -> Iterator[str]:
    studies = result.run.studies
    for method in result.quantities[0].methods:
        shares = {x.label: x.methods[method]["no_interval_rate"].value for x in result.quantities}
        if affected := [f"{x * studies:,.0f} for {label}" for label, x in shares.items() if x]:
            yield (
                f"{_NAMES[method]}: studies with a negative, zero or collapsed variance estimate "
                f"have no interval and count as misses ({listing(affected)})."
            )
    for each in result.quantities:
        if "latent" in each.methods and (share := each.methods["latent"]["unconverged_rate"].value):
            yield gate_warning(result.setup, share, studies, each.label)


def gate_warning(setup: Setup, share: float, studies: int, label: str) -> str:
    gate = setup.analyses.settings()["sampler"]
    return (
        f"{share * studies:,.0f} of {studies:,} latent fits of {label} failed the gate (R-hat at "
        f"most {gate.most_rhat:g}, effective sample size at least {gate.least_ess:g}, few "
        f"divergences). They are counted like the others. More {option('draws')} would help."
    )


def setup_sections(setup: Setup, methods: Sequence[str]) -> list[Section]:
    """Give the priors if any were changed, and in detail the parameters and the methods."""
    parameters = Table(["Name", "Value"], [*_parameters(setup.configuration.model)], "", 2)
    return [
        Section("Priors", [Table(["Setting", "Value"], [*_priors(setup)], "", 2)]),
        Section("Parameters", [parameters], detail=True),
        Section("Methods", [*_scenario(setup), *methods], detail=True),
        provenance_section(None, setup.seed, device_name(setup.execution.device)),
    ]


def _priors(setup: Setup) -> Iterator[list[str]]:
    endpoint, analyses = setup.endpoint, setup.analyses
    vague = f"{VAGUE_SD * endpoint.largest:g}" if endpoint.is_bounded else "a vague SD"
    for model, priors in ("summary", analyses.summary_priors), ("latent", analyses.latent_priors):
        for name, value in vars(priors).items() if priors else ():
            if name == "difference" and value is not None:
                yield [name, value.formula(vague)]
            elif value != getattr(type(priors), name):
                yield [f"{model}.{name}", f"{value:g}"]


def _scenario(setup: Setup) -> Iterator[str]:
    simulated = f"estimated from {READERS:,} simulated readers with {CASES:,} cases each"
    how = "computed and not simulated" if setup.endpoint.has_formula else simulated
    yield f"The truth is the {setup.endpoint.name} of the reader and case populations, {how}."
    if setup.configuration.observed is not None:
        yield (
            "The simulator has the posterior means of the fit's latent model, taken as known. "
            "Ratings and decisions follow the cutpoints of one of its readers, chosen at random."
        )
    if setup.standalone:
        yield (
            f"Standalone: {', '.join(setup.labels[each] for each in setup.standalone)}. "
            "An algorithm scores every case once, on a continuous scale, and is the same in every "
            "study."
        )


def _parameters(model: Any) -> Iterator[list[str]]:
    for name, value in model._asdict().items():
        if hasattr(value, "_asdict"):
            yield from _parameters(value)
        else:
            yield [name, str(np.round(value, 6).tolist())]
