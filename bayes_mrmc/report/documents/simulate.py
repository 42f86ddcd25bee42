"""A simulation in words and tables."""

from collections.abc import Iterator

from bayes_mrmc.errors import listing
from bayes_mrmc.report.document import (
    Block,
    Document,
    Section,
    Table,
    number,
    percent,
    rate,
    significant,
    with_error,
)
from bayes_mrmc.report.documents.simulated import gate_warning, setup_sections
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.simulation import Design, MonteCarlo
from bayes_mrmc.tasks.simulate.findings import Quantity
from bayes_mrmc.tasks.simulate.result import Simulation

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
    speed = (
        f"{result.studies_per_second:,.0f} studies a second on {result.devices} {result.device} "
        f"device{'s' * (result.devices > 1)}, compilation left out."
    )
    sections = [
        Section(
            "Run",
            [
                f"{_size(result.design, len(result.setup.standalone))} {speed}",
                "± is a Monte Carlo standard error.",
            ],
        ),
        *(_section(quantity, result) for quantity in result.quantities),
        *setup_sections(result.setup, _METHODS),
        provenance_section(None, result.seed, result.device),
    ]
    noun = "study" if result.studies == 1 else "studies"
    return Document(
        f"Simulation of {result.setup.configuration.name}: {result.studies:,} {noun}",
        [_conclusion(quantity, result) for quantity in result.quantities[:6]],
        sections,
        warnings=(*result.warnings, *_without_interval(result), *_unconverged(result)),
    )


def _size(design: Design, algorithms: int) -> str:
    patients = "" if design.cluster is None else f" in {design.cluster.max() + 1:,} patients"
    alone = f" Algorithms: {algorithms}." if algorithms else ""
    return (
        f"Readers: {design.readers - algorithms}.{alone} Cases: {design.negatives:,} negative and "
        f"{design.positives:,} positive{patients}. Readings: {design.readings:,}"
        f"{', fully crossed' * bool(design.reads.all())}."
    )


def _conclusion(quantity: Quantity, result: Simulation) -> str:
    latent = "latent" in quantity.methods
    posterior = quantity.methods["latent" if latent else "posterior"]
    truth = number(quantity.truth)
    if quantity.truth_error:
        truth = with_error(MonteCarlo(quantity.truth, quantity.truth_error))
    subject = (
        f"{result.setup.endpoint.name} of"
        if quantity.reference is None
        else f"{result.setup.endpoint.name} difference"
    )
    sentence = (
        f"The true {subject} {quantity.label} is {truth}. The {percent(result.level)} "
        f"{'latent ' * latent}posterior interval missed it in {rate(posterior.miss_rate)} "
        "of studies"
    )
    if quantity.reference is None:
        return f"{sentence}."
    if result.margin is None:
        return f"{sentence}, and excluded zero in {rate(posterior.rejection_rate)}."
    return f"{sentence}, and lay above {-result.margin:g} in {rate(posterior.success_rate)}."


def _section(quantity: Quantity, result: Simulation) -> Section:
    single, margin = quantity.reference is None, result.margin
    null = result.setup.endpoint.chance if single else 0.0
    rates = {"Misses truth": "miss_rate"}
    if null is not None:
        rates[f"Excludes {null:g}"] = "rejection_rate"
        rates[f"Above {null if single or not margin else -margin:g}"] = "success_rate"
    if margin and not single:
        rates[f"Within ±{margin:g}"] = "equivalence_rate"
    if any(own.no_interval_rate.value for own in quantity.methods.values()):
        rates["No interval"] = "no_interval_rate"
    intervals = [
        [_NAMES[method], *(rate(getattr(own, name)) for name in rates.values())]
        for method, own in quantity.methods.items()
    ]
    estimates = [
        [
            _NAMES[method],
            *map(with_error, (own.bias, own.variance, own.mean_estimated_variance)),
            significant(own.exact_variance, 4),
        ]
        for method, own in quantity.methods.items()
    ]
    columns = ["Method", "Bias", "Variance", "Its mean estimate", "Exact"]
    blocks: list[Block] = [Table(["Method", *rates], intervals), Table(columns, estimates)]
    if latent := quantity.methods.get("latent"):
        failed = round(latent.unconverged_rate.value * result.studies)
        blocks.append(
            f"Latent fits that failed the gate: {failed:,} of {result.studies:,}. "
            f"Mean effective sample size: {latent.mean_ess.value:,.0f}."
        )
    name = result.setup.endpoint.name
    return Section(f"{name[:1].upper()}{name[1:]}: {quantity.label}", blocks)


def _without_interval(result: Simulation) -> Iterator[str]:
    for method in result.quantities[0].methods:
        counts = {
            each.label: round(each.methods[method].no_interval_rate.value * result.studies)
            for each in result.quantities
        }
        if affected := [f"{count:,} for {label}" for label, count in counts.items() if count]:
            yield (
                f"{_NAMES[method]}: studies with a negative, zero or collapsed variance estimate "
                f"have no interval and count as misses ({listing(affected)})."
            )


def _unconverged(result: Simulation) -> Iterator[str]:
    for each in result.quantities:
        if "latent" in each.methods and (share := each.methods["latent"].unconverged_rate.value):
            yield gate_warning(result.setup, share, result.studies, each.label)
