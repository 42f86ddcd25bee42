"""The result of `analyze`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.curve_endpoints import Metric
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import endpoint_classes, record_of, weighted
from bayes_mrmc.models import netcdf
from bayes_mrmc.models.summary import SummaryFit, SummaryPriors
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike
from bayes_mrmc.study import Study
from bayes_mrmc.study.design import detect_design
from bayes_mrmc.tasks import latent_findings
from bayes_mrmc.tasks.analyze import storage
from bayes_mrmc.tasks.analyze.curves import RocCurves
from bayes_mrmc.tasks.analyze.findings import Contrast, Estimates, Findings, centre_and_spread
from bayes_mrmc.tasks.result import Result, from_plain, in_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import DataTree

    from bayes_mrmc.models.latent import LatentFit

KIND, VERSION = "analysis", 3


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """`findings` holds every reported figure, and `summary` and `latent` the fitted models."""

    study: Study
    endpoint: Endpoint
    findings: Findings
    summary: SummaryFit | None
    latent: "LatentFit | None"

    described_by = "analyze.document:document"

    @property
    def contrasts(self) -> tuple[Contrast, ...]:
        return self.findings.contrasts

    @property
    def modalities(self) -> Mapping[str, Estimates]:
        return self.findings.modalities

    @property
    def procedure(self) -> Procedure:
        """What was run, to be simulated or planned for."""
        found, priors = self.findings, self.summary.priors if self.summary else SummaryPriors()
        return found.settings.procedure(self.endpoint, found.pairs, len(self.modalities), priors)

    @property
    def alerts(self) -> list[str]:
        """Reasons not to trust the latent model's figures."""
        return latent_findings.latent_alerts(self.latent) if self.latent else []

    @cached_property
    def warnings(self) -> list[str]:
        latent = latent_findings.latent_warnings(self.latent) if self.latent else []
        return [*self.findings.warnings, *latent]

    @cached_property
    def roc(self) -> RocCurves:
        settings = self.findings.settings
        return RocCurves(
            self.study, settings.roc_average, self.latent, settings.level, self.endpoint
        )

    def curves(self, kind: Literal["froc", "wafroc"]) -> RocCurves:
        """The curves of a study of marks, in the same form as `roc`."""
        require_choice("kind", kind, ("froc", "wafroc"))
        return replace(self.roc, latent=None, kind=kind)

    def to_frame(self) -> pd.DataFrame:
        """A row for each contrast or modality and each method."""
        contrasts = [(each.test, each.reference, each) for each in self.contrasts]
        singles = [(label, None, each) for label, each in self.modalities.items()]
        rows = []
        for test, reference, estimates in (*contrasts, *singles):
            for method, answer in estimates.answers.items():
                figures = (*centre_and_spread(answer), *(answer.interval or (None, None)))
                tests = [getattr(answer, name, None) for name in ("probability_greater", "df", "p")]
                rows.append([test, reference, method, *np.array([*figures, *tests], float)])
        figures_named = ["estimate", "sd", "low", "high", "probability_greater", "df", "p"]
        return pd.DataFrame(rows, columns=["test", "reference", "method", *figures_named])

    def reader_frame(self) -> pd.DataFrame:
        """Each reader's estimate in each modality."""
        return pd.json_normalize([vars(row) for row in self.findings.per_reader], sep="_")

    def reader_differences(self) -> pd.DataFrame:
        """Each reader's difference in each contrast, with its interval over cases."""
        rows = [
            (c.test, c.reference, x.reader, x.estimate, x.variance, *(x.interval or [np.nan] * 2))
            for c in self.contrasts
            for x in (c.readers.differences if c.readers else ())
        ]
        columns = ["test", "reference", "reader", "estimate", "variance", "low", "high"]
        return pd.DataFrame(rows, columns=columns)

    def plot(self, axes: "Axes") -> "Axes":
        """A forest plot of the contrasts by each method."""
        return in_report("documents.analyze.document:plot_estimates")(self.findings, axes)

    def to_datatree(self) -> "DataTree":
        """The draws, for ArviZ. `posterior` is the latent model's if it was fitted.

        The summary model's are in `summary_posterior`, or else in `posterior`.
        """
        from xarray import DataTree

        start = DataTree() if self.latent is None else self.latent.to_datatree()
        groups = {name: group.to_dataset() for name, group in start.children.items()}
        readings = netcdf.study_dataset(self.study, self.columns_used)
        groups["observed_data"] = readings.assign(groups.get("observed_data", {}))
        if self.summary is not None:
            name = "summary_posterior" if self.latent else "posterior"
            groups[name] = storage.summary_draws(self.summary, self.findings)
            groups["summary_fit"] = storage.marginals_dataset(self.summary.marginals)
        records = netcdf.json_attributes(findings=self.findings, endpoint=record_of(self.endpoint))
        return netcdf.make_tree(groups, KIND, VERSION, **start.attrs | records)

    def save(self, path: PathLike) -> None:
        """Write netCDF. It holds every reading with its labels, so share it as you would them."""
        netcdf.save_tree(self.to_datatree(), path)

    def _content(self) -> Mapping[str, Any]:
        design, level = detect_design(self.study), self.findings.settings.level
        return {
            "alerts": self.alerts,
            "primary": self.findings.primary,
            "study": self.study.counts(),
            "design": {"kind": design.kind, "description": design.sentence},
            **vars(self.findings),
            "latent_model": self.latent
            and latent_findings.latent_content(self.latent, self.findings.pairs, level),
            "warnings": [*self.alerts, *self.warnings],
            "data_sha256": self.study.data_hash(*self.columns_used),
        }

    @property
    def columns_used(self) -> list[str]:
        """The table's other columns that the analysis used."""
        names = *self.endpoint.columns(self.study), *self.findings.settings.subgroup_columns
        return [*dict.fromkeys(names)]


@recorded
def load_analysis(path: PathLike) -> Analysis:
    """Open a saved analysis. Nothing is fitted again."""
    tree, latent = netcdf.load_tree(path, KIND, VERSION), None
    try:
        study = netcdf.study_from_dataset(tree["observed_data"].to_dataset())
        record, (key, settings) = (json.loads(tree.attrs[n]) for n in ("findings", "endpoint"))
        if is_old := tree.attrs[netcdf.VERSION_ATTRIBUTE] == 1:
            storage.upgrade_findings(record)
        findings = from_plain(Findings, record)
        if key == "metric":
            endpoint = Metric(_unsaved, findings.endpoint.name, findings.endpoint.largest)
        else:
            endpoint = from_plain(endpoint_classes()[key], settings)
            endpoint = weighted(endpoint, settings.get("weight_column"))
        summary = storage.read_summary(tree, findings, endpoint.limits, is_old)
        if "sample_stats" in tree.children:
            from bayes_mrmc.models.latent.result import from_tree

            latent = from_tree(tree, study, findings.pairs)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a saved analysis with a part lost or altered.") from error
    return Analysis(study, endpoint, findings, summary, latent)


def _unsaved(*_: np.ndarray) -> NoReturn:
    raise InputError("A saved analysis holds no Python code: pass the metric's function again.")
