"""What a reviewer asks next: each reader, the subgroups and the missing reads."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from bayes_mrmc.estimators.interaction import InteractionTest
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Figure,
    Section,
    Table,
    capital,
    interval,
    number,
    percent,
    probability,
    significant,
    with_interval,
)
from bayes_mrmc.report.documents.analyze.claims import MOST_SENTENCES, primary_answer
from bayes_mrmc.report.documents.analyze.first_page import named
from bayes_mrmc.report.plots.forest import plot_forest
from bayes_mrmc.tasks.analyze.findings import Contrast, Findings
from bayes_mrmc.tasks.analyze.review_findings import MissingEffect, MissingReads

_MOST_DRAWN = 60
_OWN = "Each interval holds for that reader, over new cases."
_FILLING = (
    "The analysis leaves missing reads out, which is right if they are like those that were made. "
    "In the worst case each has whichever end of its modality's values goes against the claim, and "
    "in the best case the other end. The tipping point is the number of reads at their worst (or "
    "best, for a claim that is not met) that changes the verdict. They are spread evenly over the "
    "missing reads, and the rest stay left out. These are results of the summary model."
)


def review_sentences(findings: Findings) -> Iterator[str]:
    """The first page's review. With many contrasts it says only what could change a verdict."""
    few = len(findings.contrasts) <= MOST_SENTENCES
    for contrast in findings.contrasts if few and not findings.standalone else ():
        if contrast.readers and contrast.readers.differences[1:]:
            yield _improved(contrast)
    for label, tests in findings.interactions.items():
        for column, test in tests.items():
            differs = test.p is not None and test.p < 1 - findings.settings.level
            if differs or (few and test.p is not None):
                verdict = "seems to vary" if differs else "is not shown to vary"
                yield f"The result for {label} {verdict} with {column} (interaction {_p(test)})."
    yield from missing_sentences(findings)


def missing_sentences(findings: Findings, equivalence: bool = False) -> Iterator[str]:
    """A tipping point is about one side, and so is left out for a claim of `equivalence`."""
    if found := findings.missing_reads:
        effects = found.effects if len(findings.contrasts) <= MOST_SENTENCES else ()
        said = [_effect(findings, each, not equivalence) for each in effects]
        yield " ".join([_where_missing(found), *said[:1]])
        yield from said[1:]


def _improved(contrast: Contrast) -> str:
    found, (test, reference) = contrast.readers, named(contrast)
    assert found is not None
    return (
        f"Of {len(found.differences)} readers, {found.improved} did better with {test} "
        f"than with {reference}, {found.worsened} worse and {found.unchanged} the same."
    )


def _p(test: InteractionTest) -> str:
    text = probability(test.p, 4)
    return f"p = {text}" if text[0].isdigit() else f"p {text}"


def _where_missing(found: MissingReads) -> str:
    parts = []
    for label in dict.fromkeys(each.modality for each in found.counts):
        own = [each for each in found.counts if each.modality == label]
        text = f"{sum(each.missing for each in own):,} in {label}"
        if own[-1].truth == "positive" and own[-1].missing:
            text += f" ({own[-1].missing:,} on positive cases)"
        parts.append(text)
    return f"Missing reads: {', '.join(parts)}."


def _effect(findings: Findings, found: MissingEffect, with_verdict: bool) -> str:
    if found.quantity in findings.modalities:
        subject = found.endpoint + (f" of {found.quantity}" if findings.contrasts else "")
    else:
        subject = f"difference in {found.endpoint}"
        subject += f", {found.quantity}," if findings.contrasts[1:] else ""
    low, high = sorted((found.worst_case.mean, found.best_case.mean))
    text = f"With those reads, the {subject} could be from {number(low)} to {number(high)}."
    if found.met is None or not with_verdict:
        return text
    if found.tipping_point is None:
        return (
            f"{text} Even the {'worst' if found.met else 'best'} case leaves the verdict as it is."
        )
    return (
        f"{text} The verdict changes if {found.tipping_point:,} of {found.reads:,} go wholly "
        f"{'against' if found.met else 'for'} the claim."
    )


def readers_section(findings: Findings) -> Section:
    name, level = findings.endpoint.name, percent(findings.settings.level)
    cells = defaultdict(lambda: dict.fromkeys(findings.modalities, MISSING))
    for each in findings.per_reader:
        error = number(max(each.variance, 0) ** 0.5, 3)
        cells[each.reader][each.modality] = f"{number(each.estimate)} ({error})"
    rows = {reader: [reader, *row.values()] for reader, row in cells.items()}
    caption = f"Observed {name}, with its standard error over cases."
    blocks: list[Block] = [Table(["Reader", *findings.modalities], [*rows.values()], caption)]
    for contrast in findings.contrasts:
        differences = contrast.readers.differences if contrast.readers else ()
        if not differences[1:]:
            continue
        added = {x.reader: [number(x.estimate), interval(x.interval)] for x in differences}
        columns, said = [contrast.label, f"{level} interval"], f"{_improved(contrast)} {_OWN}"
        if findings.contrasts[1:]:
            own = [[reader, *figures] for reader, figures in added.items()]
            blocks.append(Table(["Reader", *columns], own, said))
        else:
            own = [[*row, *added.get(reader, [MISSING] * 2)] for reader, row in rows.items()]
            blocks = [said, Table(["Reader", *findings.modalities, *columns], own, caption)]
        if len(differences) <= _MOST_DRAWN and len(findings.contrasts) <= MOST_SENTENCES:
            ordered = sorted(differences, key=lambda each: -each.estimate)
            drawn = {each.reader: {"": (each.estimate, each.interval)} for each in ordered}
            marks = 0.0, primary_answer(findings, contrast).mean
            quantity = f"Difference in {name}, {contrast.label}"
            draw = partial(plot_forest, drawn, quantity=quantity, marks=marks)
            caption = "Each reader's difference. The dashed line is that of the population."
            blocks.append(Figure(draw, caption, (6.4, 0.8 + 0.2 * len(drawn))))
    return Section("Readers", blocks)


def subgroup_section(findings: Findings, column: str) -> Section:
    blocks: list[Block] = []
    for label, of_all_columns in findings.subgroups.items():
        counts, rows, drawn = [], [], {}
        for group in (each for each in of_all_columns if each.column == column):
            sizes = {"Readers": group.readers, "Cases": group.cases, "Negatives": group.negatives}
            sizes |= {"Positives": group.positives, "Readings": group.readings}
            counts.append(
                {"": group.label} | {k: f"{n:,}" for k, n in sizes.items() if n is not None}
            )
            fits = {"Alone": group.raw, "Partly pooled": group.pooled}
            arms = group.modalities if findings.contrasts else {}
            means = [number(each.mean) for each in arms.values()]
            rows.append([group.label, *means, *map(with_interval, fits.values())])
            drawn[group.label] = {name: (each.mean, each.interval) for name, each in fits.items()}
        quantity = f"{capital(findings.endpoint.name)}, {label}"
        marks = (0.0,) if findings.contrasts else ()
        draw = partial(plot_forest, drawn, quantity=quantity, marks=marks)
        blocks += Table.of(counts), Table(["", *arms, *fits], rows, quantity)
        if (test := findings.interactions.get(label, {}).get(column)) and test.p is not None:
            blocks.append(
                f"Test of interaction, that all subgroups share one value of {label}: F = "
                f"{significant(test.F)} on {number(test.df1, 1)} and {number(test.df2, 1)} df, "
                f"{_p(test)}. A study sized for its overall claim has little power for this test."
            )
        caption = "Subgroups alone and partly pooled."
        blocks.append(Figure(draw, caption, (6.4, 1.4 + 0.35 * len(rows))))
    return Section(f"Subgroups by {column}", blocks)


def missing_sections(findings: Findings) -> Iterator[Section]:
    if (found := findings.missing_reads) is None:
        return
    counts = [
        {"Modality": each.modality, "Cases": each.truth or "all", "Reads due": f"{each.due:,}"}
        | {"Missing": f"{each.missing:,}", "Share": f"{each.missing / each.due:.1%}"}
        for each in found.counts
    ]
    blocks: list[Block] = [Table.of(counts, label_columns=2), _FILLING]
    for each in found.effects:
        fits = {
            "As read": each.observed,
            "Worst case": each.worst_case,
            "Best case": each.best_case,
        }
        rows = [[name, number(fit.mean), interval(fit.interval)] for name, fit in fits.items()]
        caption = f"{capital(each.endpoint)}, {each.quantity}, with {each.reads:,} reads filled."
        columns = ["", "Estimate", f"{percent(findings.settings.level)} interval"]
        blocks.append(Table(columns, rows, caption))
        if each.met is not None:
            tip = each.tipping_point
            said = tip and f"The tipping point is {tip:,} reads ({tip / each.reads:.0%})."
            verdict = f"As read, the claim is {'met' if each.met else 'not met'}."
            blocks.append(f"{verdict} {said or 'There is no tipping point.'}")
    yield Section("Missing reads", blocks)
