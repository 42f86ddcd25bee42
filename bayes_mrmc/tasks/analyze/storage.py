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
from bayes_mrmc.models.summary import SummaryFit, SummaryPriors
from bayes_mrmc.models.summary.covariance import Pooled
from bayes_mrmc.models.summary.layout import Bounds
from bayes_mrmc.models.summary.marginals import Linear, Skew
from bayes_mrmc.models.summary.quadrature import Mixture
from bayes_mrmc.output import PathLike
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import Findings

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

KIND, VERSION = "analysis", 2
CHAINS, DRAWS = 4, 1000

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
_BY_MODALITY = ("modality", "other_modality")
_FIT_DIMENSIONS = {
    "weight": ("node",),
    "mean": ("node", "modality"),
    "covariance": ("node", *_BY_MODALITY),
    "sd": ("node", "effect"),
    "common": ("stratum", *_BY_MODALITY),
    "personal": ("stratum", *_BY_MODALITY),
    "edge": (),
    "unseen": (),
    "readers": ("modality",),
}


def as_tree(
    study: Study,
    columns: Sequence[str],
    endpoint: Endpoint,
    findings: Findings,
    summary: SummaryFit | None,
    latent: LatentFit | None,
) -> "DataTree":
    from xarray import Dataset, DataTree

    start = DataTree() if latent is None else latent.to_datatree()
    groups = {name: group.to_dataset() for name, group in start.children.items()}
    groups["observed_data"] = study_dataset(study, columns)
    if summary is not None:
        groups["summary_posterior" if latent else "posterior"] = _summary_draws(summary, findings)
        arrays = summary.mixture._asdict() | summary.pooled._asdict() | summary.bounds._asdict()
        variables: dict[str, Any] = {
            name: (axes, arrays[name]) for name, axes in _FIT_DIMENSIONS.items()
        }
        if summary.own:
            targets = [(test, -1 if other is None else other) for test, other in summary.own]
            variables["own_target"] = ("own", "side"), np.array(targets)
            variables["own_spread"] = ("own", "part", "own_node"), np.array([*summary.own.values()])
        if summary.skew is not None:
            variables["correlation"] = _BY_MODALITY, summary.skew.correlation
            variables["bend"] = (), summary.skew.bend
        groups["summary_fit"] = Dataset(variables)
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
        if tree.attrs[VERSION_ATTRIBUTE] == 1:
            _upgrade_from_version_1(record)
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
            summary = _summary_fit(tree["summary_fit"].to_dataset(), priors, endpoint.largest)
        latent = from_tree(tree, study, findings.pairs) if "sample_stats" in tree.children else None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a saved analysis with a part lost or altered.") from error
    return study, endpoint, findings, summary, latent


def _upgrade_from_version_1(findings: dict[str, Any]) -> None:
    """Every figure stays, and so does the direction: by name, or else by the labels' order."""
    settings = findings["settings"]
    settings["subgroup_columns"] = [settings["subgroup"]] if settings["subgroup"] else []
    for contrast in findings["contrasts"]:
        contrast["reference_basis"] = "plain order" if settings["reference"] is None else "named"
    for groups in findings["subgroups"].values():
        for group in groups:
            group["column"] = settings["subgroup"]


def _summary_fit(group: "Dataset", priors: SummaryPriors, largest: float) -> SummaryFit:
    saved: dict[Any, Any] = {name: each.to_numpy() for name, each in group.items()}
    mixture, pooled, bounds = (
        kind(*(saved[name] for name in kind._fields)) for kind in (Mixture, Pooled, Bounds)
    )
    skew = Skew(saved["correlation"], saved["bend"]) if "bend" in saved else None
    spreads = zip(saved.get("own_target", ()), saved.get("own_spread", ()), strict=True)
    own = {(int(a), None if b < 0 else int(b)): Linear(*parts) for (a, b), parts in spreads}
    return SummaryFit(mixture, pooled, priors, bounds, largest, skew, own)  # type: ignore[arg-type]


def _summary_draws(summary: SummaryFit, findings: Findings) -> "Dataset":
    """Independent draws, cut into chains only because ArviZ expects them."""
    labels = list(findings.modalities)
    means, sds = summary.draws(findings.settings.seed, CHAINS * DRAWS)
    singles = [summary.carry(means, index, None) for index in range(len(labels))]
    variables = {
        "mean": (("modality",), np.stack(singles, axis=1)),
        "sd_reader": ((), sds[:, 0]),
        "sd_modality_reader": ((), sds[:, 1]),
    }
    if findings.contrasts:
        differences = [summary.carry(means, *pair) for pair in findings.pairs]
        variables["difference"] = ("contrast",), np.stack(differences, axis=1)
    coordinates = {"modality": labels, "contrast": [c.label for c in findings.contrasts]}
    return draws_dataset(variables, CHAINS, coordinates)


def _unsaved(*_: np.ndarray) -> NoReturn:
    raise InputError("A saved analysis holds no Python code: pass the metric's function again.")
