"""A fit of agreement as an ArviZ DataTree, and back."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_mrmc.models import netcdf
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.quantitative.fit import QuantitativeFit
from bayes_mrmc.quantitative.limits import LimitDraws
from bayes_mrmc.quantitative.pairs import Comparison, Panel
from bayes_mrmc.quantitative.parameters import Parameters, QuantitativePriors
from bayes_mrmc.quantitative.quantiles import SmoothDifferences
from bayes_mrmc.quantitative.rounded import Grid, RoundedDifferences
from bayes_mrmc.quantitative.spread import Profile, Scale
from bayes_mrmc.quantitative.units import Lattice, Units

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

SAVED_KIND, FORMAT_VERSION = "fit of agreement", 3
"""Format 3 adds the limits' own draws, and says which readings the random-effects model took."""
_ROUNDED_AXES = {
    "values": ("value",),
    "kinds": ("value",),
    "heaps": ("heap",),
    "normal_scores": ("point",),
    "quantiles": ("point",),
    "fitted": ("curve", "knot"),
    "tails": ("side", "draw"),
    "curves": ("curve", "draw", "knot"),
    "effects": ("effect", "effect_draw"),
}


def as_tree(fit: QuantitativeFit, reference: str | None, **records: Any) -> "DataTree":
    """The readings, the limits in the user's units, and the parameters on the model's scale."""
    from xarray import Dataset

    panel, chains, profile, posterior = fit.panel, fit.diagnostics.chains, fit.profile, {}
    names, readers = panel.study.modalities, panel.study.readers
    for name, draws in fit.draws._asdict().items():
        axis = "cell" if name.startswith("reader_") else "modality"
        posterior[name] = (axis,) if draws.ndim > 1 else (), draws
    comparisons = {}
    for kind, *sides in fit.whole.supported:
        a, b = sides[::-1] if names[sides[0]] == str(reference) else sides
        comparisons[f"{names[a]} - {names[b]}, {kind}"] = Comparison(kind, a, b)
    means, sds = np.stack([fit.draws.difference(x, panel.human) for x in comparisons.values()], -1)
    posterior["difference_mean"] = ("comparison",), means
    posterior["difference_sd"] = ("comparison",), sds
    posterior["log_spread_factor"] = ("knot",), profile.log_factor
    labels = {
        "modality": names,
        "cell": [f"{readers[reader]} in {names[modality]}" for modality, reader in fit.cells],
        "comparison": list(comparisons),
        "knot": profile.knots.tolist(),
    }
    constants = {"share": ("level", profile.shares), "modelled": ("reading", fit.modelled)}
    found = [fit.differences(each) for each in comparisons.values()]
    shown = np.stack(
        [[x.mean_difference(), *x.limits(), x.intraclass_correlation] for x in found], -1
    )
    titles = "mean_difference", "lower_limit", "upper_limit", "intraclass_correlation"
    limits = {name: (("comparison",), x) for name, x in zip(titles, shown, strict=True)}
    groups = {
        "posterior": netcdf.draws_dataset(posterior, chains, labels),
        "sample_stats": netcdf.draws_dataset({"diverging": ((), fit.diverged)}, chains, labels),
        "observed_data": netcdf.study_dataset(fit.whole.study),
        "constant_data": Dataset(constants, {"level": profile.levels}),
        "limits": netcdf.draws_dataset(limits, 1, labels),
    }
    if fit.limits is not None:
        groups["unrounded_limits"] = _limits_dataset(fit.limits)
        for row, each in enumerate(fit.limits.values()):
            if each.rounded is not None:
                groups[f"rounded_limits_{row}"] = _rounded_dataset(each.rounded)
    own = {x: getattr(fit, x) for x in ("spread", "scale", "priors", "diagnostics", "seed")}
    attributes = netcdf.json_attributes(algorithms=panel.algorithms, **own, **records)
    return netcdf.make_tree(groups, SAVED_KIND, FORMAT_VERSION, **attributes)


def from_tree(tree: "DataTree") -> QuantitativeFit:
    """The inverse of `as_tree`. A part that is lost raises KeyError, TypeError or ValueError."""

    def fact(name: str) -> Any:
        return json.loads(tree.attrs[name])

    draws, knots = netcdf.read_draws(tree["posterior"]), tree["posterior/knot"].to_numpy()
    levels, shares = (tree["constant_data"][name].to_numpy() for name in ("level", "share"))
    study = netcdf.study_from_dataset(tree["observed_data"].dataset)
    version, modelled = tree.attrs[netcdf.VERSION_ATTRIBUTE], np.ones(len(study.score), bool)
    if version == 1:
        # Its differences took the earlier label as the reference, whatever the labels meant.
        study = replace(study, modality_order=study.modalities)
    if version > 2:
        modelled = tree["constant_data/modelled"].to_numpy()
    whole, own_limits = Panel(study, tuple(fact("algorithms"))), "unrounded_limits" in tree
    return QuantitativeFit(
        replace(whole, study=study.subset(modelled)),
        fact("spread"),
        Scale(**fact("scale")),
        Profile(knots, draws["log_spread_factor"], levels, shares),
        Parameters(*(draws[name] for name in Parameters._fields)),
        whole,
        modelled,
        _read_limits(tree) if own_limits else None,
        netcdf.read_draws(tree["sample_stats"])["diverging"],
        QuantitativePriors(**fact("priors")),
        Diagnostics(**fact("diagnostics")),
        fact("seed"),
    )


def _limits_dataset(limits: dict[Comparison, LimitDraws]) -> "Dataset":
    """The knots of all comparisons lie end to end."""
    from xarray import Dataset

    found = list(limits.values())
    variables = {
        "mean": (("comparison", "draw"), [x.mean for x in found]),
        "overall": (("comparison", "side", "draw"), [x.overall for x in found]),
        "correlation": (("comparison", "draw"), [x.intraclass_correlation for x in found]),
        "at_knots": (("point", "draw", "knot"), np.dstack([x.at_knots for x in found])),
    }
    facts = [(k, x.units, x.lattice, x.typical_levels, x.knots.tolist()) for k, x in limits.items()]
    return Dataset(variables, attrs=netcdf.json_attributes(comparisons=facts))


def _rounded_dataset(rounded: RoundedDifferences) -> "Dataset":
    from xarray import Dataset

    arrays = rounded.grid._asdict() | rounded.smooth._asdict() | rounded._asdict()
    return Dataset({name: (axes, arrays[name]) for name, axes in _ROUNDED_AXES.items()})


def _read_limits(tree: "DataTree") -> dict[Comparison, LimitDraws]:
    saved = tree["unrounded_limits"].dataset
    mean, overall, correlation, rest = (
        saved[name].to_numpy() for name in ("mean", "overall", "correlation", "at_knots")
    )
    found = {}
    for row, (key, units, lattice, levels, knots) in enumerate(json.loads(saved.comparisons)):
        at_knots, rest = np.dsplit(rest, [len(knots)])
        key, units, lattice, rounded = Comparison(*key), Units(units), Lattice(*lattice), None
        if (group := f"rounded_limits_{row}") in tree:
            *arrays, effects = (tree[group][x].to_numpy() for x in _ROUNDED_AXES)
            parts = Grid(lattice, units, *arrays[:3]), SmoothDifferences(*arrays[3:]), effects
            rounded = RoundedDifferences(*parts, symmetric=not key.between_modalities)
        draws = mean[row], overall[row], at_knots, correlation[row], rounded
        found[key] = LimitDraws(units, lattice, tuple(levels), np.array(knots), *draws)
    return found
