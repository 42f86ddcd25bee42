"""What the documents of simulations share: Monte Carlo figures, and the setup in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary.borrowing import VAGUE_SD
from bayes_mrmc.report.document import Section, Table
from bayes_mrmc.simulation.population import CASES, READERS
from bayes_mrmc.tasks.simulate.setup import Setup


def gate_warning(setup: Setup, share: float, studies: int, label: str) -> str:
    gate = setup.analyses.sampler or MappedSettings()
    return (
        f"{share * studies:,.0f} of {studies:,} latent fits of {label} failed the gate (R-hat at "
        f"most {gate.most_rhat:g}, effective sample size at least {gate.least_ess:g}, few "
        "divergences). They are counted like the others. More --draws would make them fewer."
    )


def setup_sections(setup: Setup, methods: Sequence[str]) -> list[Section]:
    """The priors if any were changed, and in detail the parameters and the methods."""
    priors = [*_priors(setup)]
    parameters = Table(["Name", "Value"], [*_parameters(setup.configuration.model)], "", 2)
    return [
        *([Section("Priors", [Table(["Setting", "Value"], priors, "", 2)])] if priors else []),
        Section("Parameters", [parameters], detail=True),
        Section("Methods", [*_scenario(setup), *methods], detail=True),
    ]


def _priors(setup: Setup) -> Iterator[list[str]]:
    summary, latent = setup.analyses.summary_priors, setup.analyses.latent_priors
    for name in ("reader_scale", "modality_reader_scale", "widening") if summary else ():
        if (scale := getattr(summary, name)) != getattr(type(summary), name):
            yield [f"summary.{name}", f"{scale:g}"]
    if summary and (prior := summary.difference):
        vague = (
            f"{VAGUE_SD * setup.endpoint.largest:g}" if setup.endpoint.is_bounded else "a vague SD"
        )
        yield ["difference", prior.formula(vague)]
    for name, value in vars(latent).items() if latent else ():
        if value != getattr(type(latent), name):
            yield [f"latent.{name}", f"{value:g}"]


def _scenario(setup: Setup) -> Iterator[str]:
    how = (
        "computed and not simulated"
        if setup.has_formula
        else f"estimated from {READERS:,} simulated readers with {CASES:,} cases each"
    )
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
