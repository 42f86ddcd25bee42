"""The front function: a simulator for each effect, one run for them all, and then the rule."""

from collections.abc import Sequence
from typing import Any, Literal

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.operating.rule import (
    DEFAULT_CUTOFF,
    Cutoff,
    Interim,
    calibrate,
    require_calibration,
    require_cutoff,
)
from bayes_mrmc.decisions.operating.study import RuledTrial
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import PositiveFrom
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.output import PathLike
from bayes_mrmc.runtime import device_name, require_seed
from bayes_mrmc.simulation import Design, Job, Simulator, run_jobs
from bayes_mrmc.simulation.quantitative.configuration import load_quantitative
from bayes_mrmc.tasks.operating import scenarios
from bayes_mrmc.tasks.operating.findings import make_plan
from bayes_mrmc.tasks.operating.result import OperatingCharacteristics
from bayes_mrmc.tasks.simulate.setup import DEFAULT_STUDIES, Analyses, Source, make_setup

DEFAULT_INTERIM_STUDIES = 2_000


def operating(
    configuration: Source,
    studies: int | None = None,
    *,
    effects: float | Sequence[float] | None = None,
    readers: scenarios.Totals = None,
    negatives: scenarios.Totals = None,
    positives: scenarios.Totals = None,
    groups: scenarios.Totals = None,
    design: Design | Sequence[Design] | None = None,
    margin: float | None = None,
    equivalence: bool = False,
    cutoff: float | None = None,
    type_one_error: float | None = None,
    interim: Interim | None = None,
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
        studies: For each design and effect. Default: the file's number, or 10,000, or with an
            interim look 2,000, or with the latent model 400.
        effects: True differences, reached by changing the test modality. The claim's boundary is
            always added, and gives the type I error. Default: a few beyond it, and the
            configuration's own.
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
    claim = Claim(margin, equivalence)
    _check_rule(cutoff, type_one_error, model, interim, summary_priors)
    if load_quantitative(configuration) is not None:
        raise InputError(
            "Operating characteristics need studies with truth, not quantitative scores."
        )
    analyses = Analyses(model, summary_priors, latent_priors, sampler)
    setup = make_setup(
        configuration, endpoint, positive_from, standalone, margin, analyses, device, progress
    )
    pair = setup.direction(reference, test).one_pair(test, "The chance of success")
    seed = setup.seed(seed)
    studies = setup.studies(studies, DEFAULT_INTERIM_STUDIES if interim else DEFAULT_STUDIES)
    require_seed(seed)
    if type_one_error is not None:
        require_calibration(type_one_error, studies)
    wanted = scenarios.checked_effects(effects, setup.endpoint.largest)
    designs = scenarios.designs(
        setup, design, readers=readers, negatives=negatives, positives=positives, groups=groups
    )
    methods = ("latent" if model == "latent" else "posterior",)
    procedure = setup.procedure((pair,), claim)
    trials = [RuledTrial(setup.trial(each, procedure, methods), interim) for each in designs]

    by_share: dict[float, dict[float, Simulator]] = {}
    jobs: dict[tuple[int, float, bool], Job] = {}
    """By design, effect, and whether the job sets the cut-off."""
    for index, trial in enumerate(trials):
        if (share := setup.positive_share(designs[index])) not in by_share:
            by_share[share] = scenarios.simulators(setup, designs[index], pair, claim, wanted)
        for effect, simulator in by_share[share].items():
            jobs[index, effect, False] = Job(trial, simulator, seed)
            if type_one_error is not None and effect in claim.boundaries:
                jobs[index, effect, True] = Job(trial, simulator, (seed + 1) % 2**32)
    execution = setup.execution(
        device,
        checkpoint,
        progress,
        design=designs,
        contrasts=pair,
        effects=[*jobs],
        equivalence=equivalence,
        interim=interim and (interim.share, interim.success, interim.futility),
    )
    runs = run_jobs([*jobs.values()], studies, keep=True, execution=execution)
    found: dict[tuple[int, float, bool], Any] = {
        place: run.per_study for place, run in zip(jobs, runs, strict=True)
    }

    plans = []
    for index, trial in enumerate(trials):
        chosen = Cutoff(DEFAULT_CUTOFF if cutoff is None else cutoff)
        if type_one_error is not None:
            nulls = (found[index, boundary, True].non_binding for boundary in claim.boundaries)
            chosen = max(calibrate(evidence, type_one_error) for evidence in nulls)
        own = {effect: found[at, effect, False] for at, effect, _ in found if at == index}
        plans.append(make_plan(trial, len(setup.standalone), chosen, own))
    return OperatingCharacteristics(
        setup=setup,
        test=setup.labels[pair[0]],
        reference=setup.labels[pair[1]],
        reference_value=float(setup.truth(setup.simulator, designs[0]).value[pair[1]]),
        claim=claim,
        wanted_type_one_error=type_one_error,
        interim=interim,
        plans=tuple(plans),
        studies=min(run.studies for run in runs),
        seed=seed,
        device=device_name(device),
        notes=(
            *runs[0].notes,
            *dict.fromkeys(text for each in designs for text in setup.warnings(each)),
        ),
    )


def _check_rule(
    cutoff: float | None,
    type_one_error: float | None,
    model: str,
    interim: Interim | None,
    summary_priors: SummaryPriors | None,
) -> None:
    if cutoff is not None:
        require_cutoff(cutoff)
        if type_one_error is not None:
            raise InputError("Give either a cut-off or the type I error that it is to hold.")
    if model == "latent" and (interim or summary_priors):
        raise InputError("An interim look and the summary model's priors need the summary model.")
