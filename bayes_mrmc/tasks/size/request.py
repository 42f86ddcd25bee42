"""What is given of the planned design, and so what is to be solved for."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.search import Request
from bayes_mrmc.decisions.sizing.sizes import (
    MOST_CASES,
    MOST_READERS,
    SOURCES,
    Costs,
    Limits,
    Sizes,
    with_cases,
)
from bayes_mrmc.errors import InputError, require_choice, require_count, require_probability
from bayes_mrmc.spelling import option


def make_request(
    problem: SizingProblem,
    given: Sizes,
    cases: int | None,
    positive_share: float | None,
    target: float,
    costs: Costs | None,
    most: tuple[int | None, int | None, int | None],
) -> Request:
    """The `given` sizes, and the `most` readers, cases and reads, are None where left out."""
    sampling = problem.variability.sampling
    by_class = given.negatives is not None or given.positives is not None
    require_probability("The target", target)
    if by_class and (cases is not None or positive_share is not None):
        raise InputError(
            f"A class's size goes with neither {option('cases')} nor {option('positive_share')}."
        )
    has_one_class = (given.negatives is None) != (given.positives is None)
    if _keeps_mix(problem) and (has_one_class or positive_share is not None):
        raise InputError(
            "This source does not tell what each class adds to the variance, so the planned study "
            f"keeps its mix. Give the total with {option('cases')}."
        )
    share = sampling.positive_share if positive_share is None else positive_share
    parts = {"negatives": 1 - share, "positives": share}
    if not 0 <= share <= 1 or not all(parts[name] > 0 for name in sampling.counted):
        raise InputError(f"The share of positives must lie between 0 and 1; got {share}.")
    if costs is not None and costs.negative and not sampling.has_truth:
        raise InputError("These cases have no truth: give the cost of each as that of a positive.")

    base = _counted(problem, given)
    lacking = [name for name in sampling.counted if getattr(given, name) is None]
    unknown = [*lacking] if by_class else ["cases"]
    if cases is not None:
        require_count("cases", cases, 1, MOST_CASES)
        base, lacking, unknown = with_cases(base, cases, share).pick(()), [], []
    if costs is not None and unknown == ["cases"]:
        unknown = ["cost"]
    elif not base.readers:
        unknown.append("readers")
    if len(unknown) > 1:
        raise InputError(
            f"Give {option('readers')} to solve for cases, the cases to solve for readers, both to "
            "assess one design, or costs alone to find the cheapest."
        )
    check_design(problem, base, lacking)
    _check_mix(problem, base)
    most_readers, most_cases, most_reads = most
    limits = Limits(
        max(Limits.readers, base.readers) if most_readers is None else most_readers,
        min(Limits.cases + base.cases, MOST_CASES) if most_cases is None else most_cases,
        most_reads,
    )
    if not limits.allow(base, sampling):
        raise InputError("The sizes given are beyond the most readers, cases or reads allowed.")
    return Request(
        base=base,
        free=unknown[0] if unknown else None,
        positive_share=share,
        target=target,
        costs=costs,
        limits=limits,
        sampling=sampling,
        by_total=not by_class,
        mix_is_free=positive_share is None and not (sampling.pooled or sampling.mix_is_locked),
        groups_are_free=given.groups is None and problem.fixed != "cases",
    )


def _counted(problem: SizingProblem, given: Sizes) -> Sizes:
    """Check each count and what is unpaired. A size that was left out becomes 0."""
    for name in *SOURCES, "groups":
        allowed = (0, MOST_CASES) if name in SOURCES[1:] else (1, MOST_READERS)
        if (count := getattr(given, name)) is not None:
            require_count(name, count, *allowed)
    names = [given.unpaired] if isinstance(given.unpaired, str) else given.unpaired
    for name in names:
        require_choice("unpaired", name, (*SOURCES, "cases"))
    apart = {*names, *SOURCES[1:]} if "cases" in names else names
    readers = given.readers or int(all(problem.variability.sampling.standalone))
    unpaired = tuple(name for name in SOURCES if name in apart)
    return Sizes(readers, given.negatives or 0, given.positives or 0, given.groups or 1, unpaired)


def check_design(problem: SizingProblem, sizes: Sizes, lacking: Collection[str] = ()) -> None:
    """Refuse what cannot be sized. The `lacking` classes are still free, as are 0 readers."""
    variability, sampling = problem.variability, problem.variability.sampling
    if sizes.unpaired and problem.claim.goal is not None:
        raise InputError("A study against a goal has one modality: nothing is unpaired.")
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
    if problem.fixed == "cases" and (sizes.groups > 1 or set(sizes.unpaired) - {"readers"}):
        raise InputError("With fixed cases, every reader must read the same cases.")
    if sizes.readers % sizes.arms("readers"):
        raise InputError("Unpaired readers are shared between two modalities: give an even number.")
    if all(sampling.standalone):
        if (sizes.readers, sizes.groups) != (1, 1):
            raise InputError(
                "The pilot has one reader or algorithm in each modality and shows nothing of how "
                f"readers vary, so only {option('readers', 1)} can be sized."
            )
    elif 0 < sizes.per_modality("readers") < max(2, sizes.groups):
        raise InputError("Each modality needs at least 2 readers, and one for each group.")
    counts = [sizes.per_reader(name) for name in sampling.counted if name not in lacking]
    if sampling.pooled and counts:
        counts = [sum(counts) / (sampling.cluster_size or 1)]
    if any(count < 2 for count in counts):
        raise InputError("Each reader needs at least 2 cases of each class, or 2 clusters.")


def alternatives(problem: SizingProblem, sizes: Sizes) -> list[Sizes]:
    """The same readers and cases in the other usual designs."""
    split = [replace(sizes, groups=groups) for groups in (1, 2, 3, 4)]
    apart = [replace(sizes, unpaired=unpaired) for unpaired in ((), SOURCES[:1], SOURCES[1:])]
    found = []
    for other in (each for each in split + apart if each != sizes):
        with suppress(InputError):
            check_design(problem, other)
            found.append(other)
    return found


def checked_comparison(problem: SizingProblem, sizes: Sizes) -> Sizes:
    """A design that the user wants beside the chosen one."""
    check_design(problem, sizes := _counted(problem, sizes))
    _check_mix(problem, sizes)
    return sizes


def _keeps_mix(problem: SizingProblem) -> bool:
    """A mean counts all cases alike, and so can be sized at any mix that is stated."""
    sampling, endpoint = problem.variability.sampling, problem.variability.endpoint
    return sampling.mix_is_locked and (endpoint.measures_accuracy or not sampling.has_truth)


def _check_mix(problem: SizingProblem, sizes: Sizes) -> None:
    due = with_cases(sizes, sizes.cases, problem.variability.sampling.positive_share).pick(())
    if _keeps_mix(problem) and abs(due.positives - sizes.positives) > 1:
        raise InputError(
            f"This source can size only its own mix, which for {sizes.cases} cases is "
            f"{due.negatives} negatives and {due.positives} positives."
        )
