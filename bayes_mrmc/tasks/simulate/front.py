"""The front function: settle what is asked, run it on the engine, and name the tallies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import METHODS
from bayes_mrmc.decisions.trial import ALL_METHODS, Scenario
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import PositiveFrom
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.origin import recorded
from bayes_mrmc.output import PathLike
from bayes_mrmc.simulation import Design, Execution, Job
from bayes_mrmc.simulation.quantitative.configuration import QuantitativeSource, load_quantitative
from bayes_mrmc.tasks.simulate.result import Simulation, judge
from bayes_mrmc.tasks.simulate.setup import Analyses, Source, make_setup

if TYPE_CHECKING:
    from bayes_mrmc.tasks.agreement.simulation import AgreementSimulation


@recorded
def simulate(
    configuration: Source | QuantitativeSource,
    studies: int | None = None,
    *,
    readers: int | None = None,
    negatives: int | None = None,
    positives: int | None = None,
    groups: int | None = None,
    cases: int | None = None,
    cases_per_cluster: int | None = None,
    replicates: int | None = None,
    design: Design | None = None,
    model: Literal["summary", "latent", "quantitative"] = "summary",
    endpoint: str | Endpoint | None = None,
    positive_from: PositiveFrom | None = None,
    standalone: str | Sequence[str] = (),
    reference: str | None = None,
    level: float = 0.95,
    margin: float | None = None,
    each_modality: bool = False,
    covariance: Literal["jackknife", "delong"] | None = None,
    fixed: Literal["readers", "cases"] | None = None,
    summary_priors: SummaryPriors | None = None,
    latent_priors: LatentPriors | None = None,
    sampler: MappedSettings | None = None,
    per_study: bool = False,
    checkpoint: PathLike | None = None,
    seed: int | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> "Simulation | AgreementSimulation":
    """Simulate reader studies, analyse each as `analyze` would, and judge the methods by the truth.

    Args:
        configuration: A preset such as "HH-1.5", an .irm or .toml file, a dict laid out as the
            TOML is, a simulator, a `Paper`, or an analysis or its saved file.
        studies: How many to simulate. Default: the file's, or 10,000, or with the latent model 400.

    Design:
        readers: The total number of readers. Default: the file's, or 5.
        negatives, positives: The total number of such cases. Default: the file's, or 50.
        groups: The groups of a split-plot design. Default: the file's, or a fully crossed design.
        design: Any mask of readings, in place of sizes.

    Quantitative scores:
        cases: The total number of cases. Default: 100.
        cases_per_cluster: The cases in each cluster, such as the regions of a slide.
        replicates: How often each reading is made.

    Analysis:
        model: "latent" adds that model's fit to each study. For quantitative scores "summary"
            gives the classical limits of agreement, and "quantitative" adds a fit.
        endpoint: A name or an Endpoint, as in `analyze`. Default: an analysis's own, or the AUC.
        positive_from: The score from which a case is called positive, or one by modality.
            Decisions need none.
        standalone: The label of a modality that is an algorithm. There may be several.
        reference: The modality (A, B, ...) that the others are compared with. Default: all pairs.
        level: The probability of each interval.
        margin: The largest acceptable loss. It adds the rates of non-inferiority and equivalence.
        each_modality: Judge the interval of each modality as well.
        summary_priors, latent_priors: The priors that each study is analysed with.
        per_study: Keep every study's estimates and intervals.

    Obuchowski-Rockette:
        covariance: Default: the jackknife, or DeLong's in Obuchowski's form for clustered cases.
        fixed: Default: readers and cases are both random.

    Computation:
        sampler: The length and the gate of each latent fit.
        checkpoint: A file in which progress is saved, and from which it resumes.
        seed: Default: the file's, or 0.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    if (quantitative := load_quantitative(configuration)) is not None:
        from bayes_mrmc.tasks.agreement.simulation import simulate_agreement
        from bayes_mrmc.tasks.agreement.sources import hand_over

        return hand_over(simulate, locals(), simulate_agreement, quantitative)
    if (cases, cases_per_cluster, replicates) != (None, None, None):
        raise InputError(
            "cases, cases_per_cluster and replicates are for quantitative scores. With truth, give "
            "negatives and positives."
        )
    claim = Claim(margin, level=level)
    analyses = Analyses(claim, model, summary_priors, latent_priors, sampler, covariance, fixed)
    source, execution = cast("Source", configuration), Execution(device, checkpoint, progress)
    setup = make_setup(source, endpoint, positive_from, standalone, analyses, execution, seed)
    sizes = {"readers": readers, "negatives": negatives, "positives": positives, "groups": groups}
    design, direction = setup.design(design, **sizes), setup.direction(reference)
    targets = direction.pairs
    if margin is not None or (summary_priors and summary_priors.difference):
        targets = direction.directed_pairs("A margin" if margin else "A prior on the difference")
    if each_modality or not targets:
        targets = (*targets, *((modality, None) for modality in range(design.modalities)))
    trial = setup.trial(design, targets, ALL_METHODS if model == "latent" else METHODS, per_study)

    truths = list(map(setup.truth(setup.simulator, design).of, targets))
    scenario = Scenario(setup.simulator, -(margin or 0.0), np.array(truths)[:, 0])
    job, studies = Job(trial, scenario, setup.seed, per_study), setup.studies(studies, model)
    (run,) = setup.run([job], studies, design=design, contrasts=targets, level=level)
    warnings = [*run.notes, *setup.warnings([design])]
    if "ustat" not in run.tally:
        subject = f"the {setup.endpoint.name}" if design.cluster is None else "clustered cases"
        warnings.append(f"The U-statistic variance does not apply to {subject}.")
    quantities = tuple(judge(setup, trial, run, *each) for each in enumerate(truths))
    return Simulation(setup, design, run, quantities, tuple(warnings))
