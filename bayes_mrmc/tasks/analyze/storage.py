"""An analysis as an ArviZ DataTree, and back from netCDF."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, NoReturn, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.curve_endpoints import Metric
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import endpoint_classes, name_of
from bayes_mrmc.models import netcdf
from bayes_mrmc.models.summary import SummaryFit
from bayes_mrmc.models.summary.distributions import Histogram, Marginal, Mixture
from bayes_mrmc.models.summary.fit import DRAWS
from bayes_mrmc.output import PathLike
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze import migration
from bayes_mrmc.tasks.analyze.findings import Findings

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

    from bayes_mrmc.models.latent import LatentFit

KIND, VERSION = "analysis", 2
CHAINS = 4


def as_tree(
    study: Study,
    columns: Sequence[str],
    endpoint: Endpoint,
    findings: Findings,
    summary: SummaryFit | None,
    latent: LatentFit | None,
) -> DataTree:
    from xarray import DataTree

    start = DataTree() if latent is None else latent.to_datatree()
    groups = {name: group.to_dataset() for name, group in start.children.items()}
    readings = netcdf.study_dataset(study, columns)
    groups["observed_data"] = readings.assign(groups.get("observed_data", {}))
    if summary is not None:
        groups["summary_posterior" if latent else "posterior"] = _summary_draws(summary, findings)
        groups["summary_fit"] = _marginals_dataset(summary.marginals)
    key = name_of(endpoint) or "metric"
    settings = {} if key == "metric" else vars(endpoint)
    records = netcdf.json_attributes(findings=findings, endpoint=[key, settings])
    return netcdf.make_tree(groups, KIND, VERSION, **start.attrs | records)


def read_parts(
    path: PathLike,
) -> tuple[Study, Endpoint, Findings, SummaryFit | None, LatentFit | None]:
    tree = netcdf.load_tree(path, KIND, VERSION)
    try:
        study = netcdf.study_from_dataset(tree["observed_data"].to_dataset())
        record = json.loads(tree.attrs["findings"])
        if is_old := tree.attrs[netcdf.VERSION_ATTRIBUTE] == 1:
            migration.upgrade_findings(record)
        findings = _rebuilt(Findings, record)
        key, settings = json.loads(tree.attrs["endpoint"])
        if key == "metric":
            endpoint = Metric(_unsaved, findings.endpoint.name, findings.endpoint.largest)
        else:
            endpoint = _rebuilt(endpoint_classes()[key], settings)
        summary, latent, priors = None, None, findings.summary_priors
        if priors is not None:
            draws = netcdf.read_draws(tree.children.get("summary_posterior", tree["posterior"]))
            marginals = (
                migration.posteriors(findings, draws)
                if is_old
                else _marginals(tree["summary_fit"].to_dataset())
            )
            priors = priors if findings.summary_inputs else migration.given_priors(priors)
            summary = SummaryFit(marginals, draws["mean"], {}, priors, endpoint.limits, draws)
        if "sample_stats" in tree.children:
            from bayes_mrmc.models.latent.result import from_tree

            latent = from_tree(tree, study, findings.pairs)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a saved analysis with a part lost or altered.") from error
    return study, endpoint, findings, summary, latent


def _rebuilt(kind: Any, value: Any) -> Any:
    """The value of this type that JSON holds. A number or a text of another type is a TypeError."""
    parts = [each for each in get_args(kind) if each is not ...]
    if type(None) in parts:
        return None if value is None else _rebuilt(parts[0], value)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuilt(hints[name], value[name]) for name in hints.keys() & value})
    if get_origin(kind) is dict:
        return {name: _rebuilt(parts[1], each) for name, each in value.items()}
    if get_origin(kind) is tuple:
        return tuple(map(_rebuilt, cycle(parts), value))
    if kind in (str, int, float) and not isinstance(value, str if kind is str else int | float):
        raise TypeError(f"{value!r} is no {kind.__name__}")
    return value


def _marginals_dataset(marginals: Mapping[Target, Marginal]) -> Dataset:
    """Each posterior as the arrays of its distribution, filled up with NaN."""
    from xarray import Dataset

    arrays = {}
    for name in (*Mixture._fields, *Histogram._fields):
        rows = [pd.Series(np.ravel(getattr(each, name, np.nan))) for each in marginals.values()]
        arrays[name] = ("quantity", f"{name}_node"), pd.DataFrame(rows).to_numpy()
    return Dataset(arrays, {"quantity": list(map(json.dumps, marginals))})


def _marginals(group: Dataset) -> dict[Target, Marginal]:
    saved, found = {name: each.to_numpy() for name, each in group.variables.items()}, {}
    for row, target in enumerate(saved["quantity"]):
        form = Histogram if np.isnan(saved["weight"][row, 0]) else Mixture
        mean, sd, *arrays = (x[~np.isnan(x)] for x in (saved[name][row] for name in form._fields))
        found[tuple(json.loads(target))] = form(mean[0], sd[0], *arrays)
    return found


def _summary_draws(summary: SummaryFit, findings: Findings) -> Dataset:
    """Independent draws, cut into chains only because ArviZ expects them."""
    draws = dict(summary.saved_draws)
    if not draws:
        random, draws["mean"] = np.random.default_rng(findings.settings.seed), summary.means[:DRAWS]
        for name, each in summary.reader_sds.items():
            cumulative = np.cumulative_sum(each.mass, include_initial=True)
            draws[f"sd_{name}"] = np.interp(random.random(DRAWS), cumulative, each.edges)
        if findings.contrasts:
            draws["difference"] = np.transpose([summary.draws(*p)[:DRAWS] for p in findings.pairs])
    axes = {"mean": ("modality",), "difference": ("contrast",)}
    labels = {"modality": [*findings.modalities], "contrast": [c.label for c in findings.contrasts]}
    return netcdf.draws_dataset(
        {name: (axes.get(name, ()), x) for name, x in draws.items()}, CHAINS, labels
    )


def _unsaved(*_: np.ndarray) -> NoReturn:
    raise InputError("A saved analysis holds no Python code: pass the metric's function again.")
