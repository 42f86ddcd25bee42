"""A quantitative fit as an ArviZ DataTree, and back."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.netcdf import (
    VERSION_ATTRIBUTE,
    draws_dataset,
    json_attributes,
    make_tree,
    read_draws,
    study_dataset,
    study_from_dataset,
)
from bayes_mrmc.quantitative.pairs import Panel
from bayes_mrmc.quantitative.parameters import Parameters
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.quantitative.profile import Profile
from bayes_mrmc.quantitative.scale import Scale

if TYPE_CHECKING:
    from xarray import DataTree

KIND, FORMAT_VERSION = "fit of agreement", 2


def as_tree(fit: QuantitativeFit, reference: str | None = None, **attributes: Any) -> "DataTree":
    """The posterior group holds the parameters and each comparison's differences, all on the
    model's scale. The readings go with them."""
    from xarray import Dataset

    panel, chains, profile = fit.panel, fit.diagnostics.chains, fit.profile
    names, readers = panel.study.modalities, panel.study.readers
    posterior = {name: (_axes(name, draws), draws) for name, draws in fit.draws._asdict().items()}
    comparisons = [
        each._replace(test=each.reference, reference=each.test)
        if names[each.test] == str(reference)
        else each
        for each in panel.supported
    ]
    means, sds = np.stack([fit.draws.difference(c, panel.human) for c in comparisons], axis=-1)
    posterior |= {
        "difference_mean": (("comparison",), means),
        "difference_sd": (("comparison",), sds),
        "log_spread_factor": (("knot",), profile.log_factor),
    }
    labels = {
        "modality": names,
        "cell": [f"{readers[reader]} in {names[modality]}" for modality, reader in fit.cells.T],
        "comparison": [f"{names[a]} - {names[b]}, {kind}" for kind, a, b in comparisons],
        "knot": profile.knots.tolist(),
    }
    groups = {
        "posterior": draws_dataset(posterior, chains, labels),
        "sample_stats": draws_dataset({"diverging": ((), fit.diverged)}, chains, labels),
        "observed_data": study_dataset(panel.study),
        "constant_data": Dataset({"share": ("level", profile.shares)}, {"level": profile.levels}),
    }
    records = json_attributes(
        algorithms=panel.algorithms,
        spread=fit.spread,
        scale=fit.scale,
        priors=fit.priors,
        diagnostics=fit.diagnostics,
        seed=fit.seed,
    )
    return make_tree(groups, KIND, FORMAT_VERSION, **records | json_attributes(**attributes))


def from_tree(tree: "DataTree") -> QuantitativeFit:
    """The inverse of `as_tree`. A part that is lost raises KeyError, TypeError or ValueError."""

    def fact(name: str) -> Any:
        return json.loads(tree.attrs[name])

    draws = read_draws(tree.children["posterior"])
    levels, study = tree["constant_data"], study_from_dataset(tree["observed_data"].dataset)
    if tree.attrs[VERSION_ATTRIBUTE] == 1:
        # Its differences took the earlier label as the reference, whatever the labels meant.
        study = replace(study, modality_order=study.modalities)
    return QuantitativeFit(
        panel=Panel(study, tuple(fact("algorithms"))),
        spread=fact("spread"),
        scale=Scale(**fact("scale")),
        profile=Profile(
            tree["posterior"]["knot"].to_numpy(),
            draws["log_spread_factor"],
            levels["level"].to_numpy(),
            levels["share"].to_numpy(),
        ),
        draws=Parameters(*(draws[name] for name in Parameters._fields)),
        diverged=read_draws(tree.children["sample_stats"])["diverging"],
        priors=QuantitativePriors(**fact("priors")),
        diagnostics=Diagnostics(**fact("diagnostics")),
        seed=fact("seed"),
    )


def _axes(name: str, draws: np.ndarray) -> tuple[str, ...]:
    return ("cell" if name.startswith("reader_") else "modality",) * (draws.ndim - 1)
