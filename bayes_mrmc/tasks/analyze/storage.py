"""An analysis as an ArviZ DataTree, and back from netCDF."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.curve_endpoints import Metric
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import endpoint_classes, name_of
from bayes_mrmc.models.netcdf import (
    VERSION_ATTRIBUTE,
    draws_dataset,
    load_tree,
    make_tree,
    read_draws,
    study_dataset,
    study_from_dataset,
)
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
_ARRAYS = (*Mixture._fields[2:], *Histogram._fields[2:])


def as_tree(
    study: Study,
    columns: Sequence[str],
    endpoint: Endpoint,
    findings: Findings,
    summary: SummaryFit | None,
    latent: LatentFit | None,
) -> "DataTree":
    from xarray import DataTree

    start = DataTree() if latent is None else latent.to_datatree()
    groups = {name: group.to_dataset() for name, group in start.children.items()}
    groups["observed_data"] = study_dataset(study, columns).assign(groups.get("observed_data", {}))
    if summary is not None:
        groups["summary_posterior" if latent else "posterior"] = _summary_draws(summary, findings)
        groups["summary_fit"] = _marginals_dataset(summary.marginals)
    key = name_of(endpoint) or "metric"
    records = {
        "findings": json.dumps(asdict(findings)),
        "endpoint": json.dumps([key, {} if key == "metric" else vars(endpoint)]),
    }
    attributes = {str(name): value for name, value in start.attrs.items()} | records
    return make_tree(groups, KIND, VERSION, **attributes)


def read_parts(
    path: PathLike,
) -> tuple[Study, Endpoint, Findings, SummaryFit | None, LatentFit | None]:
    from pydantic import TypeAdapter

    tree = load_tree(path, KIND, VERSION)
    try:
        study = study_from_dataset(tree["observed_data"].to_dataset())
        record = json.loads(tree.attrs["findings"])
        if is_old := tree.attrs[VERSION_ATTRIBUTE] == 1:
            migration.upgrade_findings(record)
        findings = TypeAdapter(Findings).validate_python(record)
        key, settings = json.loads(tree.attrs["endpoint"])
        facts = findings.endpoint
        endpoint: Endpoint = (
            Metric(_unsaved, facts.name, facts.largest)
            if key == "metric"
            else TypeAdapter(endpoint_classes()[key]).validate_python(settings)
        )
        summary, latent, priors = None, None, findings.summary_priors
        if priors is not None:
            draws = read_draws(tree.children.get("summary_posterior", tree["posterior"]))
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
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a saved analysis with a part lost or altered.") from error
    return study, endpoint, findings, summary, latent


def _marginals_dataset(marginals: Mapping[Target, Marginal]) -> "Dataset":
    """Each posterior as the arrays of its distribution, which can be read without any model."""
    from xarray import Dataset

    columns = [
        np.broadcast_arrays(*m[2:]) if isinstance(m, Mixture) else m[2:] for m in marginals.values()
    ]
    nodes = max(each[0].size for each in columns)
    arrays = {name: np.full((len(columns), nodes), np.nan) for name in _ARRAYS}
    for row, (marginal, own) in enumerate(zip(marginals.values(), columns, strict=True)):
        for name, values in zip(marginal._fields[2:], own, strict=True):
            arrays[name][row, : values.size] = values
    means, sds = np.array([each[:2] for each in marginals.values()]).T
    return Dataset(
        {name: (("quantity", "node"), values) for name, values in arrays.items()}
        | {"mean": ("quantity", means), "sd": ("quantity", sds)},
        {"quantity": list(map(json.dumps, marginals))},
    )


def _marginals(group: "Dataset") -> dict[Target, Marginal]:
    saved, found = {name: each.to_numpy() for name, each in group.variables.items()}, {}
    for row, target in enumerate(saved["quantity"]):
        form = Histogram if np.isnan(saved["weight"][row, 0]) else Mixture
        arrays = (values[~np.isnan(values)] for values in (saved[n][row] for n in form._fields[2:]))
        found[tuple(json.loads(target))] = form(saved["mean"][row], saved["sd"][row], *arrays)
    return found


def _summary_draws(summary: SummaryFit, findings: Findings) -> "Dataset":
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
    return draws_dataset(
        {name: (axes.get(name, ()), x) for name, x in draws.items()}, CHAINS, labels
    )


def _unsaved(*_: np.ndarray) -> NoReturn:
    raise InputError("A saved analysis holds no Python code: pass the metric's function again.")
