"""`interim`: the look at a real, unfinished study that `operating` simulates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.predictive import NORMALS, InterimPrediction
from bayes_mrmc.decisions.operating.rule import DEFAULT_CUTOFF, Interim, mean_of, require_cutoff
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.statistics import layout_of
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.matched import refuse_unmatched
from bayes_mrmc.estimators.registry import PositiveFrom, make_endpoint, usual_endpoint
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.origin import recorded
from bayes_mrmc.runtime import host_device_name, progress_bar, require_seed
from bayes_mrmc.simulation import Design, MonteCarlo
from bayes_mrmc.simulation.design import MOST_READINGS
from bayes_mrmc.simulation.resizing import completed, extended
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study, StudySource, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.protocol.dispatch import following_protocol
from bayes_mrmc.tasks.protocol.reading import ProtocolSource
from bayes_mrmc.tasks.result import Result, pick

DEFAULT_DRAWS = 20_000
MOST_DRAWS = 10_000_000

_DRAWS_PER_CALL = 500


@dataclass(frozen=True, repr=False, eq=False)
class InterimLook(Result):
    study: Study
    endpoint: str
    test: str
    reference: str | None
    claim: Claim
    cutoff: float
    rule: Interim
    planned: Design
    posterior_probability: float
    """It is the claim's probability now, or for equivalence the smaller one-sided one."""
    predictive_probability: MonteCarlo
    """It is the chance that the final posterior probability will exceed the cut-off."""
    draws: int
    seed: int
    device: str
    notes: tuple[str, ...]
    columns_used: tuple[str, ...]
    """The table's other columns that the endpoint reads."""

    described_by = "interim:document"

    @property
    def decision(self) -> str:
        """One of "success", "futility" and "continue"."""
        chance, rule = self.predictive_probability.value, self.rule
        if rule.success < 1 and chance >= rule.success:
            return "success"
        return "futility" if chance < rule.futility else "continue"

    @property
    def warnings(self) -> tuple[str, ...]:
        value, error = self.predictive_probability
        limits = [each for each in (self.rule.success, self.rule.futility) if 0 < each < 1]
        if all(abs(value - limit) > 3 * error for limit in limits):
            return self.notes
        close = (
            "The predictive probability is within Monte Carlo error of a threshold, so another "
            f"seed could change the decision. Take more {option('draws')}."
        )
        return (*self.notes, close)

    def to_frame(self) -> pd.DataFrame:
        value, error = self.predictive_probability
        row = pick(self, "test", "reference", "decision", "posterior_probability")
        row |= {"predictive_probability": value, "predictive_probability_error": error}
        return pd.DataFrame([row])

    def _content(self) -> Mapping[str, Any]:
        return {
            **pick(self, "decision", "predictive_probability", "posterior_probability"),
            "claim": self.claim.name,
            "margin": self.claim.margin,
            "goal": self.claim.goal,
            **pick(self, "endpoint", "test", "reference", "cutoff", "rule"),
            **pick(self, "draws", "seed", "device"),
            "planned": pick(self.planned, "negatives", "positives", "readings"),
            "study": self.study.counts(),
            "warnings": self.warnings,
        }


@recorded
@following_protocol
def interim(
    study: StudySource,
    *,
    protocol: ProtocolSource | None = None,
    negatives: int | None = None,
    positives: int | None = None,
    margin: float | None = None,
    equivalence: bool = False,
    goal: float | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    stop_success: float = Interim.success,
    stop_futility: float = Interim.futility,
    endpoint: str | Endpoint | None = None,
    positive_from: PositiveFrom | None = None,
    standalone: str | Sequence[str] = (),
    test: str | None = None,
    reference: str | None = None,
    summary_priors: SummaryPriors | None = None,
    draws: int = DEFAULT_DRAWS,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> InterimLook:
    """The predictive probability that a study will succeed once its readers have read all cases.

    Args:
        study: The readings so far.
        protocol: A TOML file that fixes the endpoints, their claims and their testing order.
        negatives, positives: The planned total, with those read so far; 0 for a class left out.

    Rule:
        cutoff: The posterior probability that the finished study must exceed. Default: 0.975.
        stop_success: Stop from this predictive probability; 1 for never. Default: 0.99.
        stop_futility: Stop below this predictive probability; 0 for never. Default: 0.05.

    Analysis:
        margin: The largest acceptable loss, such as 0.05. Without one the claim is superiority.
        equivalence: Claim that the difference is within the margin either way.
        goal: A performance goal, such as 0.8, that one modality is to beat.
        test: The modality that the claim is about, where there are more than two.
        reference: The control, which it is compared with. Default: by the labels.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        endpoint, positive_from, summary_priors: As in `analyze`.

    Computation:
        draws: How often the rest of the study is drawn. Default: 20,000.
        seed: The seed of all random draws.
        device: The work is done on the CPU in any case.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    if negatives is None or positives is None:
        raise InputError(
            f"Give the planned totals, {option('negatives')} and {option('positives')}."
        )
    require_cutoff(cutoff)
    require_seed(seed)
    claim = Claim(margin, equivalence, 2 * cutoff - 1, goal)
    if not _DRAWS_PER_CALL <= draws <= MOST_DRAWS:
        raise InputError(f"draws must be from {_DRAWS_PER_CALL} to {MOST_DRAWS:,}; got {draws}.")
    study = read_study(study)
    asked = endpoint or usual_endpoint(bool(study.marks))
    chosen = make_endpoint(asked, positive_from=positive_from)
    if chosen.measures_accuracy:
        refuse_reversed_scores(study)
    study = with_algorithms_apart(study, standalone)
    pair = claim.target(Direction.of(study, reference), test, "An interim look")
    unasked = endpoint is None and chosen.is_auc
    refuse_unmatched(study, None if unasked else chosen, "an interim look")
    procedure = Procedure(chosen, (pair,), claim, summary_priors or SummaryPriors())
    statistics, design = procedure.measure(study), Design.of(study)
    planned, notes = _planned(design, negatives, positives)
    rule = Interim(design.readings / planned.readings, stop_success, stop_futility)
    prediction = InterimPrediction(procedure, statistics, layout_of(planned, chosen))
    (posterior,) = procedure(statistics, ["posterior"]).posterior or []

    random, finals = np.random.default_rng(seed), []
    with progress_bar("Predicting", progress) as advance:
        for done in range(0, draws, _DRAWS_PER_CALL):
            normals = random.standard_normal((NORMALS, _DRAWS_PER_CALL))
            finals.append(prediction.final_probability(normals))
            advance(done + _DRAWS_PER_CALL, draws)
    return InterimLook(
        study,
        chosen.name,
        study.modalities[pair[0]],
        None if pair[1] is None else study.modalities[pair[1]],
        procedure.claim,
        cutoff,
        rule,
        planned,
        float(procedure.claim.probability(posterior)),
        mean_of(np.concatenate(finals)[:draws] > cutoff),
        draws,
        seed,
        host_device_name(device),
        (*study.notes, *notes),
        tuple(chosen.columns(study)),
    )


def _planned(design: Design, negatives: int, positives: int) -> tuple[Design, tuple[str, ...]]:
    """The design at the end, and a note if readers are taken to be behind with their cases."""
    if negatives < design.negatives or positives < design.positives:
        raise InputError(
            f"The study has {design.negatives}+{design.positives} cases, so the planned totals "
            f"must be no smaller; got {negatives}+{positives}."
        )
    if (negatives and not design.negatives) or (positives and not design.positives):
        raise InputError("The study has cases of one class only, so plan 0 cases of the other.")
    if design.modalities * design.readers * (negatives + positives) > MOST_READINGS:
        raise InputError(
            f"A planned study may have {MOST_READINGS:,} modalities x readers x cases."
        )
    whole = completed(design)
    final = extended(whole, negatives, positives)
    if final.readings <= design.readings:
        raise InputError("Every planned reading has been made, so the study is one for `analyze`.")
    if (behind := whole.readings - design.readings) <= 0:
        return final, ()
    return final, (
        f"{behind:,} readings of the cases begun so far are missing. They are taken as still to "
        "come: every reader finishes all the cases of their group.",
    )
