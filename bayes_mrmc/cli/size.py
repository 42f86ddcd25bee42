"""`bayes-mrmc size`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from bayes_mrmc.cli import common
from bayes_mrmc.cli.common import option
from bayes_mrmc.cli.endpoint_options import takes_endpoint
from bayes_mrmc.cli.study_options import StudyInput, takes_study
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Endpoint

_QUANTITATIVE = "Quantitative scores"
_COMPARISON = re.compile(r"(\d{1,9}):(\d{1,9})\+(\d{1,9})(?::(\d{1,9}))?(?::([a-z,]+))?")


@takes_study
@takes_endpoint
def size(
    pilot: StudyInput,
    readers: Annotated[
        int | None, option("Design", "In all. Leave it out to solve for readers.")
    ] = None,
    cases: Annotated[
        int | None, option("Design", "In all. Leave it out to solve for cases.")
    ] = None,
    negatives: Annotated[
        int | None, option("Design", "Given one class, the other is solved for.")
    ] = None,
    positives: Annotated[
        int | None, option("Design", "With --negatives, in place of --cases.")
    ] = None,
    positive_share: Annotated[
        float | None, option("Design", "Default: the pilot's, or the cheapest.")
    ] = None,
    groups: Annotated[
        int | None, option("Design", "Split-plot groups. Default: 1, or the cheapest.")
    ] = None,
    unpaired: Annotated[
        list[str] | None, option("Design", "readers, cases, negatives or positives.", "WHAT")
    ] = None,
    compare: Annotated[
        list[str] | None,
        option("Design", "Another design, such as 9:60+60:3 or 12:60+60:readers.", "DESIGN"),
    ] = None,
    effect: Annotated[
        float | None, option("Claim", "Test - reference. Default: the pilot's posterior.")
    ] = None,
    effect_sd: Annotated[float | None, option("Claim", "Makes the effect a normal prior.")] = None,
    margin: Annotated[
        float | None, option("Claim", "The largest acceptable loss, for non-inferiority.")
    ] = None,
    equivalence: Annotated[
        bool,
        typer.Option(
            "--equivalence", help="Within the margin either way.", rich_help_panel="Claim"
        ),
    ] = False,
    target: Annotated[float, option("Claim", "The assurance to be reached.")] = 0.8,
    level: Annotated[float, option("Claim", "Of the two-sided interval that decides.")] = 0.95,
    rule: Annotated[
        Literal["classical", "posterior"], option("Claim", "Whose interval.")
    ] = "classical",
    fixed: Annotated[
        Literal["readers", "cases"] | None, option("Claim", "Default: both are random.")
    ] = None,
    test: Annotated[
        str | None, option("Claim", "The test modality, among three or more.", "LABEL")
    ] = None,
    reference: Annotated[
        str | None, option("Claim", "The modality that it is compared with.", "LABEL")
    ] = None,
    standalone: Annotated[
        list[str] | None, option("Claim", "A reader or modality that is an algorithm.", "LABEL")
    ] = None,
    endpoint: Endpoint | None = None,
    reader_cost: Annotated[float | None, option("Costs and limits", "Of each reader.")] = None,
    negative_cost: Annotated[
        float | None, option("Costs and limits", "Of each negative case.")
    ] = None,
    positive_cost: Annotated[
        float | None, option("Costs and limits", "Of each positive case.")
    ] = None,
    read_cost: Annotated[float | None, option("Costs and limits", "Of each read.")] = None,
    max_readers: Annotated[
        int | None, option("Costs and limits", "Where a search stops. Default: 100.")
    ] = None,
    max_cases: Annotated[
        int | None, option("Costs and limits", "Where a search stops. Default: 10,000.")
    ] = None,
    max_reads: Annotated[
        int | None, option("Costs and limits", "Per reader, over both modalities.")
    ] = None,
    precision: Annotated[
        float | None,
        option(_QUANTITATIVE, "The wanted half-width of each limit's interval, in score units."),
    ] = None,
    kind: Annotated[
        str | None, option(_QUANTITATIVE, "Default: the same reader in two modalities.", "KIND")
    ] = None,
    cases_per_cluster: Annotated[
        int | None, option(_QUANTITATIVE, "Default: the source's.")
    ] = None,
    replicates: Annotated[int | None, option(_QUANTITATIVE, "Default: the source's.")] = None,
    model: Annotated[
        Literal["summary", "latent"] | None,
        option("Computation", "Whose posterior of the components. Default: summary."),
    ] = None,
    confirm: Annotated[
        int | None, option("Computation", "Simulate this many whole studies.", "STUDIES")
    ] = None,
    draws: Annotated[
        int | None, option("Computation", "Of the components and the effect. Default: 4,096.")
    ] = None,
    seed: common.Seed = 0,
    device: common.Device = None,
    as_json: common.Json = False,
    details: common.Details = False,
    report: common.Report = None,
    plan: Annotated[
        Path | None, option("Output", "Write the reading plan as CSV, without truth.")
    ] = None,
    plan_key: Annotated[
        Path | None, option("Output", "Write its cases' truth, for the coordinator. A new file.")
    ] = None,
) -> None:
    """Find the readers and cases that a study needs, with the pilot's uncertainty carried.

    PILOT may also be a saved fit, a simulator's preset or file, or published components in TOML.
    Scores without truth are sized for the --precision of their limits of agreement.
    """
    if (plan is None) != (plan_key is None):
        raise InputError("--plan and --plan-key go together: the key says which case is which.")
    common.check_outputs(report, plan=plan, key=plan_key, inputs=pilot.paths)

    from bayes_mrmc.decisions.sizing.sizes import Costs, Sizes
    from bayes_mrmc.simulation.configuration import Configuration
    from bayes_mrmc.tasks import size as task
    from bayes_mrmc.tasks.agreement import refuse_for_quantitative
    from bayes_mrmc.tasks.size.result import check_plan_files
    from bayes_mrmc.tasks.size.sources import is_quantitative, open_source

    if plan is not None and plan_key is not None:
        check_plan_files(plan, plan_key)
    source = open_source(pilot.files if pilot.files[1:] else pilot.files[0], **pilot.options)
    if isinstance(source, Configuration):
        common.check_outputs(report, plan=plan, key=plan_key, inputs=(source.like,))
    if is_quantitative(source, endpoint):
        refuse_for_quantitative(plan=plan)
    prices = reader_cost, negative_cost, positive_cost, read_cost
    result = task.size(
        source,
        readers=readers,
        cases=cases,
        negatives=negatives,
        positives=positives,
        positive_share=positive_share,
        groups=groups,
        unpaired=unpaired or (),
        effect=effect,
        effect_sd=effect_sd,
        margin=margin,
        equivalence=equivalence,
        target=target,
        level=level,
        rule=rule,
        fixed=fixed,
        endpoint=endpoint,
        test=test,
        reference=reference,
        standalone=standalone or (),
        model=model,
        costs=None if prices == (None,) * 4 else Costs(*(price or 0.0 for price in prices)),
        max_readers=max_readers,
        max_cases=max_cases,
        max_reads=max_reads,
        compare=[Sizes(*_comparison(text)) for text in compare or ()],
        confirm=confirm,
        draws=draws,
        precision=precision,
        kind=kind,
        cases_per_cluster=cases_per_cluster,
        replicates=replicates,
        seed=seed,
        device=device,
    )
    try:
        if plan is not None and plan_key is not None:
            assert isinstance(result, task.Sizing)
            result.write_plan(plan, plan_key)
    finally:  # Where no design reaches the target there is no plan, and the result says why.
        common.present(result, as_json, details, report)


def _comparison(text: str) -> tuple[int, int, int, int, tuple[str, ...]]:
    match = _COMPARISON.fullmatch(text.strip())
    if match is None:
        raise InputError(
            f"--compare takes READERS:NEGATIVES+POSITIVES, then optionally :GROUPS and what is "
            f"unpaired, as in 9:60+60:3 or 12:60+60:readers; got {text!r}."
        )
    readers, negatives, positives, groups, unpaired = match.groups()
    sources = tuple(unpaired.split(",")) if unpaired else ()
    return int(readers), int(negatives), int(positives), int(groups or 1), sources
