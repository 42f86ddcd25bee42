"""`bayes-mrmc size`."""

import re
from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.endpoint_options import endpoint_of_study
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.study_options import StudyInput, study_input
from bayes_mrmc.errors import InputError

_COMPARISON = re.compile(r"(\d{1,9}):(\d{1,9})\+(\d{1,9})(?::(\d{1,9}))?(?::([a-z,]+))?")
_COSTS = "Costs and limits"


def _costs(
    reader_cost: Annotated[float | None, option(_COSTS, "The cost of each reader.")] = None,
    negative_cost: Annotated[
        float | None, option(_COSTS, "The cost of each negative case.")
    ] = None,
    positive_cost: Annotated[
        float | None, option(_COSTS, "The cost of each positive case.")
    ] = None,
    read_cost: Annotated[float | None, option(_COSTS, "The cost of each read.")] = None,
) -> Any:
    from bayes_mrmc.decisions.sizing.sizes import Costs

    prices = reader_cost, negative_cost, positive_cost, read_cost
    return None if prices == (None,) * 4 else Costs(*(price or 0.0 for price in prices))


@command(
    "size/front.py", study=study_input, endpoint=endpoint_of_study, costs=_costs, output=Output
)
def size(
    study: StudyInput,
    output: Output,
    compare: Annotated[
        list[str] | None,
        option("Design", "Another design, such as 9:60+60:3 or 12:60+60:readers.", "DESIGN"),
    ] = None,
    plan: Annotated[
        Path | None, option("Output", "Write the reading plan as CSV, without truth.")
    ] = None,
    plan_key: Annotated[
        Path | None, option("Output", "Write its cases' truth, for the coordinator. A new file.")
    ] = None,
    **options: Any,
) -> None:
    """Find the readers and cases that a study needs, with the pilot's uncertainty carried.

    STUDY is the pilot, or a saved fit, a simulator's preset or file, or a paper's figures or
    components in TOML. Scores without truth are sized for the --precision of limits of agreement.
    """
    if (plan is None) != (plan_key is None):
        raise InputError("--plan and --plan-key go together: the key says which case is which.")
    output.check(study.paths, plan=plan, key=plan_key)

    from bayes_mrmc.decisions.sizing.sizes import Sizes
    from bayes_mrmc.tasks import size as task
    from bayes_mrmc.tasks.agreement.sources import refuse_for_quantitative
    from bayes_mrmc.tasks.size.result import check_plan_files
    from bayes_mrmc.tasks.size.sources import is_quantitative, open_source

    if plan is not None and plan_key is not None:
        check_plan_files(plan, plan_key)
    source, reading = study.unread()
    if "protocol" not in options:
        source, reading = open_source(source, **reading), {}
        output.check((getattr(source, "like", None),), plan=plan, key=plan_key)
        if is_quantitative(source, options["endpoint"]):
            refuse_for_quantitative(plan=plan)
    others = [Sizes(*_comparison(text)) for text in compare or ()]
    result: Any = task.size(source, compare=others, **reading, **options)
    try:
        if plan is not None and plan_key is not None:
            result.write_plan(plan, plan_key)
    finally:  # Where no design reaches the target there is no plan, and the result says why.
        output.present(result)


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
