"""The warnings of a sizing."""

from bayes_mrmc.decisions.sizing.confirm import Confirmation
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.tasks.size.findings import Assessment

_AGREEMENT = 0.02
"""How far computed assurance may lie from simulated, beyond Monte Carlo error."""


def cautions(
    scenario: SizingProblem, design: Assessment, check: Confirmation | None, claim: str
) -> list[str]:
    found = list(scenario.variability.notes)
    if scenario.sides == (-1,):
        found.append(
            f"The effect is negative, so this sizes the claim that {claim}. For the "
            "opposite claim give a positive --effect, and for non-inferiority a --margin."
        )
    reference, endpoint = scenario.variability.reference_level, scenario.variability.endpoint
    if not 0 <= reference + scenario.effect <= endpoint.largest:
        found.append(
            f"With the reference at {reference:.3g}, the {endpoint.name} has no room for an effect "
            f"of {scenario.effect:g}. This sizes a study in which the reference lies further from "
            "that bound, whose variances may be larger than the source's."
        )
    if endpoint.is_proportion and not endpoint.counts_calls and not scenario.calibrations:
        found.append(
            "Power for this endpoint is rough when it comes from variance components alone, since "
            "it rests on few negatives. A configuration's power is calibrated by simulation."
        )
    if design.cautions:
        found.append(f"The design is thin: {'; '.join(design.cautions)}.")
    if (
        len(set(design.sizes.unpaired) - {"readers"}) == 1
        and "readers" not in design.sizes.unpaired
    ):
        found.append(
            "Only one class is read in both modalities, so a reader who recognises a case learns "
            "its truth."
        )
    if check and abs(check.simulated - check.computed) > _AGREEMENT + 2 * check.error:
        found.append(
            "The simulated studies disagree with the computed assurance, whose approximations are "
            "poorest for few cases or an endpoint near its bound. Plan on the lower of the two."
        )
    if check and check.stand_in:
        found.append(
            "The simulated studies stand in for this endpoint or its clusters, with the same "
            "variance components. They check the power formula, but not the endpoint's own shape."
        )
    return found
