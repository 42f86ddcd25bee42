"""`interim` under a protocol: each endpoint's own look, and the decision of the first step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_mrmc.decisions import sequence
from bayes_mrmc.errors import InputError
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.interim import InterimLook
from bayes_mrmc.tasks.protocol.run import ProtocolResult, ProtocolRun, by_endpoint

_OFF_PLAN = 0.05
"""A look is out of place if its share of the readings is this far from the protocol's."""


@dataclass(frozen=True, eq=False, repr=False)
class ProtocolLook(ProtocolResult):
    looks: tuple[InterimLook, ...]
    """Each is what `interim` gives for that endpoint alone."""

    described_by = "protocol.analysis:look_document"

    @property
    def decision(self) -> str:
        """One of "success", "futility" and "continue"."""
        early, futile = (self._says(each) for each in ("success", "futility"))
        for_success, for_futility = sequence.stops(self.protocol.steps, early, futile)
        return "success" if for_success else "futility" if for_futility else "continue"

    @property
    def claimed(self) -> list[bool]:
        """For each endpoint, whether its claim is made now."""
        return sequence.claimed(self.protocol.steps, self._says("success")).tolist()

    @property
    def warnings(self) -> list[str]:
        said, share = [*self.run.cautions()], self.looks[0].rule.share
        if (rule := self.protocol.endpoints[0].options.get("interim")) is None:
            said.append("The protocol plans no interim look, so this one can make no claim.")
        elif abs(share - rule.share) > _OFF_PLAN:
            said.append(
                f"The look was planned at {rule.share:.0%} of the readings, not {share:.0%}."
            )
        return said + by_endpoint(self.protocol.endpoints, [each.warnings for each in self.looks])

    def to_frame(self) -> pd.DataFrame:
        """A row for each endpoint."""
        own = pd.concat([each.to_frame() for each in self.looks], ignore_index=True)
        return pd.DataFrame(self._heads()).join(own)

    def _says(self, decision: str) -> np.ndarray:
        return np.array([each.decision == decision for each in self.looks])

    def _heads(self) -> list[dict[str, Any]]:
        pairs = zip(self.protocol.endpoints, self.claimed, strict=True)
        return [{"name": each.name, "step": each.step, "claimed": made} for each, made in pairs]

    def _content(self) -> Mapping[str, Any]:
        pairs = zip(self._heads(), self.looks, strict=True)
        return {
            "protocol": self._identity(),
            "decision": self.decision,
            "endpoints": [head | look.to_dict() for head, look in pairs],
            "study": self.looks[0].study.counts(),
            "warnings": self.warnings,
        }


def follow(run: ProtocolRun) -> ProtocolLook:
    # A stop for success that was not planned would add to the protocol's type I error.
    never = {} if "interim" in run.protocol.endpoints[0].options else {"stop_success": 1.0}
    if never and run.added.get("stop_success", 1) != 1:
        raise InputError(
            f"{option('stop_success')} contradicts the protocol, which plans no interim look."
        )
    looks = run.each(lambda each: run.front(run.study(each), **run.options(each) | never))
    return ProtocolLook(run, looks)
