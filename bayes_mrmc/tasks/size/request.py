"""What is given of the planned design, and so what is to be solved for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import SOURCES, Costs, Sizes, with_cases
from bayes_mrmc.decisions.sizing.solve import MOST_CASES, MOST_READERS, Limits
from bayes_mrmc.errors import InputError, require_choice, require_count, require_probability


@dataclass(frozen=True)
class Request:
    base: Sizes
    """With 0 for what is free."""
    free: str | None
    """Readers, cases, negatives, positives or cost; None where the whole design is given."""
    positive_share: float
    total_given: bool
    """Whether the classes' sizes follow from a total and the share."""
    mix_is_free: bool
    groups_are_free: bool
    target: float
    costs: Costs | None
    limits: Limits


def make_request(
    scenario: SizingProblem,
    *,
    readers: int | None,
    cases: int | None,
    negatives: int | None,
    positives: int | None,
    positive_share: float | None,
    groups: int | None,
    unpaired: Sequence[str],
    target: float,
    costs: Costs | None,
    max_readers: int | None,
    max_cases: int | None,
    max_reads: int | None,
) -> Request:
    sampling = scenario.variability.sampling
    require_probability("The target", target)
    classes: dict[str, Any] = {"negatives": negatives, "positives": positives}
    by_class = negatives is not None or positives is not None
    if by_class and (cases is not None or positive_share is not None):
        raise InputError(
            "--negatives and --positives go with neither --cases nor --positive-share."
        )
    if sampling.mix_is_locked and (by_class or positive_share is not None):
        raise InputError(
            "This source does not tell what each class adds to the variance, so the planned study "
            "keeps its mix. Give the total with --cases."
        )
    share = sampling.positive_share if positive_share is None else positive_share
    parts = {"negatives": 1 - share, "positives": share}
    if not 0 <= share <= 1 or not all(parts[name] > 0 for name in sampling.counted):
        raise InputError(f"The share of positives must lie between 0 and 1; got {share}.")
    for name, count, most in (
        ("readers", readers, MOST_READERS),
        ("groups", groups, MOST_READERS),
        ("cases", cases, MOST_CASES),
        *((name, count, MOST_CASES) for name, count in classes.items()),
    ):
        if count is not None:
            require_count(name, count, int(name not in classes or name in sampling.counted), most)
    if costs is not None and costs.negative and not sampling.has_truth:
        raise InputError("These cases have no truth: give the cost of each as --positive-cost.")
    if all(sampling.standalone) and readers is None:
        readers = 1

    base = Sizes(readers or 0, negatives or 0, positives or 0, groups or 1, _sources(unpaired))
    lacking = [name for name in sampling.counted if classes[name] is None]
    unknown = [] if cases is not None else lacking if by_class else ["cases"]
    if cases is not None:
        base = with_cases(base, cases, share).pick(())
    if costs is not None and unknown == ["cases"]:
        unknown = ["cost"]
    elif readers is None:
        unknown.append("readers")
    if len(unknown) > 1:
        raise InputError(
            "Give --readers to solve for cases, the cases to solve for readers, both to assess one "
            "design, or costs alone to find the cheapest."
        )
    free = unknown[0] if unknown else None
    check_design(scenario, base, complete=False)
    limits = Limits(
        max(Limits.readers, base.readers) if max_readers is None else max_readers,
        min(Limits.cases + base.cases, MOST_CASES) if max_cases is None else max_cases,
        max_reads,
    )
    if not limits.allow(base, sampling):
        raise InputError("The sizes given are beyond --max-readers, --max-cases or --max-reads.")
    return Request(
        base=base,
        free=free,
        positive_share=share,
        total_given=cases is not None,
        mix_is_free=positive_share is None and not (sampling.pooled or sampling.mix_is_locked),
        groups_are_free=groups is None and scenario.fixed != "cases",
        target=target,
        costs=costs,
        limits=limits,
    )


def check_design(scenario: SizingProblem, sizes: Sizes, complete: bool = True) -> None:
    """Refuse what cannot be sized. Unless the design is `complete`, a size of 0 is still free."""
    variability, sampling = scenario.variability, scenario.variability.sampling
    if sizes.unpaired and any(sampling.standalone):
        raise InputError("A standalone algorithm reads the readers' cases: nothing is unpaired.")
    if sizes.unpaired and not variability.has_sum:
        raise InputError(
            "An unpaired design needs each modality's components: `test` and `reference`, or "
            "`var_reader`."
        )
    if sampling.cluster_size and len(set(sizes.unpaired) - {"readers"}) == 1:
        raise InputError("A cluster can hold both classes, so both must be paired or unpaired.")
    if sampling.pooled and len({name in sizes.unpaired for name in sampling.counted}) > 1:
        raise InputError("For this endpoint, the two classes must both be paired or both unpaired.")
    if scenario.fixed == "cases" and (sizes.groups > 1 or set(sizes.unpaired) - {"readers"}):
        raise InputError("With fixed cases, every reader must read the same cases.")
    if sizes.readers % sizes.arms("readers"):
        raise InputError("Unpaired readers are shared between two modalities: give an even number.")
    if all(sampling.standalone):
        if (sizes.readers, sizes.groups) != (1, 1):
            raise InputError(
                "The pilot has one reader or algorithm in each modality and shows nothing of how "
                "readers vary, so only --readers 1 can be sized."
            )
    elif (complete or sizes.readers) and sizes.per_modality("readers") < max(2, sizes.groups):
        raise InputError("Each modality needs at least 2 readers, and one for each group.")
    if sampling.pooled and (complete or any(getattr(sizes, name) for name in sampling.counted)):
        counts = [sampling.strata(sizes)[1] / (sampling.cluster_size or 1)]
    else:
        counts = [
            sizes.per_reader(name) for name in sampling.counted if complete or getattr(sizes, name)
        ]
    if any(count < 2 for count in counts):
        raise InputError("Each reader needs at least 2 cases of each class, or 2 clusters.")


def alternatives(scenario: SizingProblem, sizes: Sizes) -> list[Sizes]:
    """The same readers and cases in the other usual designs."""
    found = []
    for other in (
        *(replace(sizes, groups=groups) for groups in (1, 2, 3, 4)),
        *(replace(sizes, unpaired=unpaired) for unpaired in ((), SOURCES[:1], SOURCES[1:])),
    ):
        try:
            check_design(scenario, other)
        except InputError:
            continue
        if other != sizes:
            found.append(other)
    return found


def checked_comparison(scenario: SizingProblem, sizes: Sizes) -> Sizes:
    """A design that the user wants beside the chosen one."""
    sampling = scenario.variability.sampling
    for name, most in (("readers", MOST_READERS), ("groups", MOST_READERS)):
        require_count(name, getattr(sizes, name), 1, most)
    for name in SOURCES[1:]:
        require_count(name, getattr(sizes, name), 0, MOST_CASES)
    sizes = replace(sizes, unpaired=_sources(sizes.unpaired))
    check_design(scenario, sizes)
    due = with_cases(sizes, sizes.cases, sampling.positive_share).pick(())
    if sampling.mix_is_locked and abs(due.positives - sizes.positives) > 1:
        raise InputError(
            f"This source can size only its own mix, which for {sizes.cases} cases is "
            f"{due.negatives} negatives and {due.positives} positives."
        )
    return sizes


def _sources(unpaired: Sequence[str]) -> tuple[str, ...]:
    names = [unpaired] if isinstance(unpaired, str) else list(unpaired)
    for name in names:
        require_choice("unpaired", name, (*SOURCES, "cases"))
    return tuple(
        name for name in SOURCES if name in names or (name != "readers" and "cases" in names)
    )
