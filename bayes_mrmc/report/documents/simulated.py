"""What the documents of `simulate` and `operating` say about their setup."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_mrmc.models.summary.borrowing import VAGUE_SD
from bayes_mrmc.report.document import Section, Table
from bayes_mrmc.report.documents.study import provenance_section
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation.population import CASES, READERS
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.simulate.setup import Setup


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
