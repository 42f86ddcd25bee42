"""`analyze` under a protocol: each endpoint's own analysis, and then the testing order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions import sequence
from bayes_mrmc.decisions.claims import GoalClaim
from bayes_mrmc.errors import InputError
from bayes_mrmc.models.summary import Posterior
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction, Target
from bayes_mrmc.tasks.analyze import Analysis
from bayes_mrmc.tasks.analyze.findings import Contrast
from bayes_mrmc.tasks.protocol.reading import PlannedEndpoint
from bayes_mrmc.tasks.protocol.run import ProtocolResult, ProtocolRun, by_endpoint
from bayes_mrmc.tasks.result import pick


@dataclass(frozen=True)
class AnalysedEndpoint:
    planned: PlannedEndpoint
    analysis: Analysis
    """It is what `analyze` gives for this endpoint alone."""
    target: Target
    """It indexes the test and the reference modality. A goal has no reference."""
    probability: float
    """This posterior probability of the claim must exceed the cut-off."""
    tested: bool = True
    """Every endpoint of the earlier steps was met."""
    claimed: bool = False
    """Those of its own step were met too."""

    @property
    def name(self) -> str:
        return self.planned.name

    @property
    def step(self) -> int:
        return self.planned.step

    @property
    def met(self) -> bool:
        return self.tested and self.probability > self.planned.cutoff

    @property
    def labels(self) -> list[str]:
        return [self.analysis.study.modalities[each] for each in self.target if each is not None]

    @property
    def contrast(self) -> Contrast | None:
        """For a goal this is None."""
        pairs = zip(self.analysis.findings.pairs, self.analysis.contrasts, strict=True)
        return next((contrast for pair, contrast in pairs if pair == self.target), None)

    @property
    def goal(self) -> GoalClaim | None:
        return self.analysis.modalities[self.labels[0]].goal

    @property
    def posterior(self) -> Posterior:
        """It is that of the difference or, against a goal, of the modality."""
        found = (self.contrast or self.analysis.modalities[self.labels[0]]).posterior
        assert found is not None
        return found

    def verdict(self) -> dict[str, Any]:
        found = pick(self, "name", "step", "tested", "met", "claimed", "probability")
        return found | {"cutoff": self.planned.cutoff, "claim": self.planned.claim.name}


@dataclass(frozen=True, eq=False, repr=False)
class ProtocolAnalysis(ProtocolResult):
    endpoints: tuple[AnalysedEndpoint, ...]

    described_by = "protocol.analysis:document"

    @property
    def met(self) -> bool:
        """Whether every endpoint was met."""
        return all(each.met for each in self.endpoints)

    @property
    def study(self) -> Study:
        """The readings, as the first endpoint has them."""
        return self.endpoints[0].analysis.study

    @property
    def alerts(self) -> list[str]:
        return by_endpoint(
            self.protocol.endpoints, [each.analysis.alerts for each in self.endpoints]
        )

    @property
    def warnings(self) -> list[str]:
        own = by_endpoint(
            self.protocol.endpoints, [each.analysis.warnings for each in self.endpoints]
        )
        return [*self.run.cautions(), *_departures(self.endpoints[0].planned, self.study), *own]

    def to_frame(self) -> pd.DataFrame:
        """A row for each endpoint."""
        figures = ((each.posterior.mean, *each.posterior.interval) for each in self.endpoints)
        verdicts = pd.DataFrame([each.verdict() for each in self.endpoints])
        return verdicts.join(pd.DataFrame(figures, columns=["estimate", "low", "high"]))

    def _content(self) -> Mapping[str, Any]:
        return {
            "protocol": self._identity(),
            **pick(self, "met", "alerts"),
            "endpoints": [
                each.verdict()
                | pick(each, "contrast", "goal")
                | {"analysis": each.analysis.to_dict()}
                for each in self.endpoints
            ],
            "study": self.study.counts(),
            "warnings": [*self.alerts, *self.warnings],
        }


def follow(run: ProtocolRun) -> ProtocolAnalysis:
    if run.added.get("model") == "latent":
        raise InputError(
            "A protocol's claims rest on the summary model. To have the latent one beside it, "
            f"give {option('model', 'both')}."
        )
    run.each(run.study)  # A fault in the last endpoint's column shows before any sampling.
    found = run.each(lambda planned: _analysed(run, planned))
    succeeds, steps = np.array([each.met for each in found]), run.protocol.steps
    tested, claimed = (
        each(steps, succeeds).tolist() for each in (sequence.tested, sequence.claimed)
    )
    rows = zip(found, tested, claimed, strict=True)
    return ProtocolAnalysis(run, tuple(replace(x, tested=a, claimed=b) for x, a, b in rows))


def _analysed(run: ProtocolRun, planned: PlannedEndpoint) -> AnalysedEndpoint:
    study, options, test = run.study(planned), run.options(planned), run.setting(planned, "test")
    apart = with_algorithms_apart(study, options.get("standalone", ()))
    direction = Direction.of(apart, options.get("reference"))
    target = planned.claim.target(direction, test, "A protocol's claim")
    if test is not None and target[1] is not None:
        options["reference"] = apart.modalities[target[1]]
    if not planned.endpoint.is_auc:
        options |= {"model": "summary", "latent_priors": None, "sampler": None}
    analysis: Analysis = run.front(study, **options)
    assert analysis.summary is not None
    if (posterior := analysis.summary.marginals.get(target)) is None:
        raise InputError(f"The {planned.endpoint.name} cannot compare these two modalities.")
    return AnalysedEndpoint(planned, analysis, target, float(planned.claim.probability(posterior)))


def _departures(planned: PlannedEndpoint, study: Study) -> list[str]:
    """Say where the study has other sizes than the protocol plans."""
    counts, names = study.counts(), ("readers", "cases", "negatives", "positives")
    counts["readers"] -= len(planned.options.get("standalone", ()))
    other = [
        f"{counts[name] or 0:,} {name} where {planned.options[name]:,} were planned"
        for name in names
        if planned.options.get(name, counts[name]) != counts[name]
    ]
    early = " If it stopped at its interim look, the claims are those of that look."
    said = f"The study has {', and '.join(other)}.{early if 'interim' in planned.options else ''}"
    return [said] if other else []
