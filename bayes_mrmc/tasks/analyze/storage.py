"""An analysis as an ArviZ DataTree, and back from netCDF."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.curve_endpoints import Metric, PartialAuc, SensitivityAtSpecificity
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.matched import MatchedSensitivity
from bayes_mrmc.estimators.proportions import Accuracy, Sensitivity, Specificity
from bayes_mrmc.models.draws import (
    VERSION_ATTRIBUTE,
    draws_dataset,
    load_tree,
    make_tree,
    study_dataset,
    study_from_dataset,
)
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.latent.storage import from_tree
from bayes_mrmc.models.summary import SummaryFit
from bayes_mrmc.models.summary.distributions import Histogram
from bayes_mrmc.models.summary.fit import DRAWS, from_quantile_table, quantile_table
from bayes_mrmc.models.summary.joint import DEVIATES
from bayes_mrmc.output import PathLike
from bayes_mrmc.study import Study
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze import migration
from bayes_mrmc.tasks.analyze.findings import Findings

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

KIND, VERSION = "analysis", 2
CHAINS = 4

# The keys are part of the format, so they stay if a class is renamed.
_ENDPOINTS: dict[str, Any] = {
    "auc": Auc,
    "sensitivity": Sensitivity,
    "specificity": Specificity,
    "accuracy": Accuracy,
    "partial-auc": PartialAuc,
    "sensitivity-at-specificity": SensitivityAtSpecificity,
    "matched-sensitivity": MatchedSensitivity,
}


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
    groups["observed_data"] = study_dataset(study, columns)
    if summary is not None:
        groups["summary_posterior" if latent else "posterior"] = _summary_draws(summary, findings)
        groups["summary_fit"] = _quantile_tables(summary)
    key = next((key for key, kind in _ENDPOINTS.items() if type(endpoint) is kind), "metric")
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
            else TypeAdapter(_ENDPOINTS[key]).validate_python(settings)
        )
        summary, priors = None, findings.summary_priors
        if priors is not None:
            group = tree.children.get("summary_posterior", tree["posterior"])
            draws = {
                str(name): each.to_numpy().reshape(-1, *each.shape[2:])
                for name, each in group.data_vars.items()
            }
            if is_old:
                marginals, sds = migration.posteriors(findings, draws)
            else:
                marginals, sds = _from_quantile_tables(tree["summary_fit"].to_dataset())
            priors = priors if findings.summary_inputs else migration.given_priors(priors)
            summary = SummaryFit(marginals, draws["mean"], sds, priors, endpoint.limits, draws)
        latent = from_tree(tree, study, findings.pairs) if "sample_stats" in tree.children else None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a saved analysis with a part lost or altered.") from error
    return study, endpoint, findings, summary, latent


def _quantile_tables(summary: SummaryFit) -> "Dataset":
    """Each posterior as numbers that need no model, so that any later release can read them."""
    from xarray import Dataset

    marginals = [*summary.marginals.values(), *summary.reader_sds.values()]
    names = [*map(json.dumps, summary.marginals), *summary.reader_sds]
    variables = {
        "mean": ("quantity", [float(each.mean) for each in marginals]),
        "sd": ("quantity", [float(each.sd) for each in marginals]),
        "quantiles": (("quantity", "deviate"), list(map(quantile_table, marginals))),
    }
    return Dataset(variables, {"quantity": names, "deviate": DEVIATES})


def _from_quantile_tables(group: "Dataset") -> tuple[dict[Target, Histogram], dict[str, Histogram]]:
    columns = (group[name].to_numpy() for name in ("quantity", "mean", "sd", "quantiles"))
    found = {str(name): from_quantile_table(*row) for name, *row in zip(*columns, strict=True)}
    sds = {name: found.pop(name) for name in list(found) if not name.startswith("[")}
    return {tuple(json.loads(name)): each for name, each in found.items()}, sds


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
