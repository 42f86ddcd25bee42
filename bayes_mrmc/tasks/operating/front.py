"""The front function: a simulator for each effect, one run for them all, and then the rule."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating import rule
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import PositiveFrom
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike
from bayes_mrmc.simulation import Design, Execution, Job, Simulator
from bayes_mrmc.simulation.quantitative.configuration import load_quantitative
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.operating.result import OperatingCharacteristics, evaluate
from bayes_mrmc.tasks.protocol.dispatch import following_protocol
from bayes_mrmc.tasks.protocol.reading import ProtocolSource
from bayes_mrmc.tasks.simulate.setup import Analyses, Setup, Source, make_setup

type PerDesign = int | Sequence[int] | None

MOST_DESIGNS, MOST_EFFECTS = 20, 50
_STEP = 0.02
"""Default effects lie this share of the endpoint's range apart."""


@recorded
@following_protocol
def operating(
    configuration: Source,
    studies: int | None = None,
    *,
    protocol: ProtocolSource | None = None,
    effects: float | Sequence[float] | Literal["own"] | None = None,
    readers: PerDesign = None,
    negatives: PerDesign = None,
    positives: PerDesign = None,
    groups: PerDesign = None,
    design: Design | Sequence[Design] | None = None,
    margin: float | None = None,
    equivalence: bool = False,
    goal: float | None = None,
    cutoff: float | None = None,
    type_one_error: float | None = None,
    interim: rule.Interim | None = None,
    model: Literal["summary", "latent"] = "summary",
    endpoint: str | Endpoint | None = None,
    positive_from: PositiveFrom | None = None,
    standalone: str | Sequence[str] = (),
    test: str | None = None,
    reference: str | None = None,
    summary_priors: SummaryPriors | None = None,
    latent_priors: LatentPriors | None = None,
    sampler: MappedSettings | None = None,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> OperatingCharacteristics:
    """The chance that P(test - reference > -margin) exceeds a cut-off, by simulating whole studies.

    Args:
        configuration: As in `simulate`.
        protocol: A TOML file that fixes the endpoints, their claims and their testing order.
        studies: The number of studies for each design and effect. Default: the file's, or 10,000,
            or with an interim look 2,000, or with the latent model 400.
        effects: True differences, reached by changing the test modality. The claim's boundary is
            always added, and gives the type I error. Default: a few beyond it, and the
            configuration's own, which is all that "own" asks for.
        readers, negatives, positives, groups, design: One, or a list with an entry for each design.

    Rule:
        cutoff: The posterior probability that a study must exceed. Default: 0.975.
        type_one_error: Find for each design the cut-off that holds this error, such as 0.025, from
            further studies that enter no other figure.
        interim: One look, at which the study may stop. For the summary model.

    Analysis:
        model: The posterior that decides.
        margin: The largest acceptable loss, such as 0.05. Without one the claim is superiority.
        equivalence: Claim that the difference is within the margin either way.
        goal: A performance goal, such as 0.8, that one modality is to beat. An effect is then its
            true value less the goal.
        test: The modality that the claim is about, where there are more than two.
        reference: The control, which it is compared with. Default: by the labels.
        standalone: The label of an algorithm among the modalities. There may be several.
        endpoint, positive_from, summary_priors, latent_priors: As in `simulate`.

    Computation:
        sampler: The length and the gate of each latent fit.
        checkpoint: A file in which progress is saved, and from which it resumes.
        seed: Default: the file's, or 0.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    claim = Claim(margin, equivalence, goal=goal)
    if cutoff is not None:
        rule.require_cutoff(cutoff)
        if type_one_error is not None:
            raise InputError("Give either a cut-off or the type I error that it is to hold.")
    if model == "latent" and (interim or summary_priors):
        raise InputError("An interim look and the summary model's priors need the summary model.")
    if load_quantitative(configuration) is not None:
        raise InputError("Operating characteristics need truth, which quantitative scores lack.")
    analyses = Analyses(claim, model, summary_priors, latent_priors, sampler)
    execution = Execution(device, checkpoint, progress)
    setup = make_setup(
        configuration, endpoint, positive_from, standalone, analyses, execution, seed
    )
    claim = setup.analyses.claim
    pair = claim.target(setup.direction(reference, test), test, "The chance of success")
    studies = setup.studies(studies, "interim" if interim else model)
    if type_one_error is not None:
        rule.require_calibration(type_one_error, studies)
    sizes = {"readers": readers, "negatives": negatives, "positives": positives, "groups": groups}
    designs = _designs(setup, design, sizes)
    methods = ("latent" if model == "latent" else "posterior",)
    trials = [RuledTrial(setup.trial(each, (pair,), methods, False), interim) for each in designs]

    if isinstance(effects, str):
        require_choice("As a text, effects", effects, ("own",))
        effects = round(setup.effects(designs[0], pair).difference(setup.simulator), 4)

    # A job is known by its design, its effect, and whether it sets the cut-off.
    jobs, by_share = {}, {}
    for index, trial in enumerate(trials):
        if (share := setup.positive_share(designs[index])) not in by_share:
            by_share[share] = _simulators(setup, designs[index], pair, effects)
        for effect, simulator in by_share[share].items():
            jobs[index, effect, False] = Job(trial, simulator, setup.seed, keep=True)
            if type_one_error is not None and effect in claim.boundaries:
                jobs[index, effect, True] = Job(trial, simulator, (setup.seed + 1) % 2**32, True)
    look = interim and (interim.share, interim.success, interim.futility)
    asked = {"design": designs, "contrasts": pair, "effects": [*jobs], "equivalence": equivalence}
    runs = setup.run([*jobs.values()], studies, interim=look, **asked)

    found: dict[Any, Any] = dict(zip(jobs, (run.per_study for run in runs), strict=True))
    plans, kept = [], []
    for index, trial in enumerate(trials):
        chosen = rule.Cutoff(cutoff or rule.DEFAULT_CUTOFF)
        if type_one_error is not None:
            nulls = (found[index, boundary, True].non_binding for boundary in claim.boundaries)
            chosen = max(rule.calibrate(evidence, type_one_error) for evidence in nulls)
        own = {effect: found[index, effect, False] for at, effect, _ in found if at == index}
        plans.append(evaluate(trial, len(setup.standalone), chosen, own))
        kept.append(own)
    values = setup.truth(setup.simulator, designs[0]).value
    return OperatingCharacteristics(
        setup=setup,
        test=setup.labels[pair[0]],
        reference=None if pair[1] is None else setup.labels[pair[1]],
        reference_value=float(values[pair[0] if pair[1] is None else pair[1]]),
        wanted_type_one_error=type_one_error,
        interim=interim,
        plans=tuple(plans),
        studies=min(run.studies for run in runs),
        notes=(*runs[0].notes, *setup.warnings(designs)),
        evidence=kept,
        path="fused" if any(run.path == "fused" for run in runs) else "portable",
    )


def _designs(
    setup: Setup, given: Design | Sequence[Design] | None, sizes: dict[str, PerDesign]
) -> list[Design]:
    """Lists of sizes are read side by side, and a single size holds for every design."""
    lists = [np.array(each, object, ndmin=1) for each in (given, *sizes.values())]
    count = max(map(len, lists))
    if any(len(each) not in (1, count) for each in lists):
        raise InputError("Sizes are read side by side: give one of each, or lists of one length.")
    if count > MOST_DESIGNS:
        raise InputError(f"At most {MOST_DESIGNS} designs can be compared; got {count}.")
    rows = zip(*np.broadcast_arrays(*lists), strict=True)
    return [setup.design(design, **dict(zip(sizes, row, strict=True))) for design, *row in rows]


def _simulators(
    setup: Setup, design: Design, pair: Target, given: float | Sequence[float] | None
) -> dict[float, Simulator]:
    """Return one for each true effect, ascending. The claim's boundaries are always among them."""
    claim, largest = setup.analyses.claim, setup.endpoint.largest
    effects = setup.effects(design, pair)
    if given is None:
        usual = _STEP * (setup.endpoint.known_range or 1.0) * np.arange(6)
        if claim.margin is not None:
            usual = claim.margin / 2 * np.arange(-1, 2 if claim.equivalence else 4)
        own = round(effects.difference(setup.simulator), 3)
        given = [
            each
            for each in (own, *(claim.sign * usual).round(12).tolist())
            if effects.reaches(each)
        ]
    wanted = [float(each) + 0.0 for each in np.atleast_1d(given)]
    if len(wanted) > MOST_EFFECTS:
        raise InputError(f"At most {MOST_EFFECTS} true effects can be compared; got {len(wanted)}.")
    if wrong := [each for each in wanted if not abs(each) < largest]:
        raise InputError(
            f"A true effect is a difference between {-largest:g} and {largest:g}, such as "
            f"{0.05 * largest:g}; got {wrong[0]:g}."
        )
    # An aid that only lifts scores cannot lose sensitivity, so a shift takes it to that boundary.
    beyond = {each for each in claim.boundaries if not effects.reaches(each)}
    shifted = setup.effects(design, pair, shift=True) if beyond else effects
    return {
        each: (shifted if each in beyond else effects).at(each)
        for each in sorted({*claim.boundaries, *wanted})
    }
