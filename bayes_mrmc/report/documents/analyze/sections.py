"""An analysis's tables and figures."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.report.document import (
    MISSING,
    Block,
    Figure,
    Section,
    Table,
    interval,
    number,
    percent,
    probability,
    significant,
)
from bayes_mrmc.report.plots.forest import Rows, plot_forest
from bayes_mrmc.tasks.analyze.findings import Estimates, Findings, centre_and_spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes


METHODS = {
    "posterior": "Summary posterior",
    "latent": "Latent posterior",
    "latent_tied": "Latent, as tied",
    "obuchowski_rockette": "Obuchowski-Rockette",
    "ustat": "U-statistic",
}


def result_sections(findings: Findings) -> Iterator[Section]:
    name, margin = findings.endpoint.name, findings.settings.margin
    contrasts = {contrast.label: contrast for contrast in findings.contrasts}
    if contrasts:
        caption = "Estimates and intervals by each method."
        caption += " Dashed lines mark the margin." * (margin is not None)
        inches = 6.4, min(1.6 + 0.6 * len(contrasts), 7.0)
        figure = Figure(partial(plot_estimates, findings), caption, inches)
        yield Section(f"Differences in {name}", [_comparison(findings, contrasts, 0.0), figure])
    table = _comparison(findings, findings.modalities, findings.endpoint.chance)
    rule = [findings.endpoint.rule] if findings.endpoint.rule else []
    yield Section(f"{_capital(name)} of each modality", [*rule, table])
    for section in (
        _several,
        _margin,
        _co_primary,
        _standalone,
        _borrowing,
        _subgroups,
        _readers,
        _components,
    ):
        yield from section(findings)


def _comparison(findings: Findings, rows: Mapping[str, Estimates], null: float | None) -> Table:
    level = percent(findings.settings.level)
    columns = ["", "Method", "Estimate", "SD", f"{level} interval", "df"]
    lines = []
    for label, estimates in rows.items():
        for index, (key, answer) in enumerate(estimates.answers.items()):
            # Sampled figures are good to three decimals.
            decimals = 3 if isinstance(answer, DrawSummary) else 4
            centre, spread = centre_and_spread(answer)
            line = ["" if index else label, METHODS[key], number(centre, decimals)]
            line += [number(spread, decimals), interval(answer.interval, decimals)]
            if isinstance(answer, Inference):
                line += [
                    number(answer.df if answer.interval else None, 1),
                    "",
                    probability(answer.p, 4),
                ]
            else:
                line += ["", probability(answer.probability_greater), ""]
            lines.append(line[:6] if null is None else line)
    tests = [] if null is None else [f"P(> {null:.3g})", "p"]
    return Table(columns + tests, lines, label_columns=2)


def plot_estimates(findings: Findings, axes: "Axes") -> "Axes":
    """Each contrast by each method; or the one modality."""
    name, margin = findings.endpoint.name, findings.settings.margin
    rows: Mapping[str, Estimates] = {c.label: c for c in findings.contrasts} or findings.modalities
    drawn: Rows = {
        label: {
            METHODS[key]: (centre_and_spread(a)[0], a.interval) for key, a in row.answers.items()
        }
        for label, row in rows.items()
    }
    if not findings.contrasts:
        return plot_forest(drawn, axes, _capital(name))
    marks = (0.0,) if margin is None else (0.0, -margin, margin)
    return plot_forest(drawn, axes, f"Difference in {name}", marks)


def _several(findings: Findings) -> Iterator[Section]:
    rows = [
        [c.label, interval(c.simultaneous.posterior), interval(c.simultaneous.obuchowski_rockette)]
        for c in findings.contrasts
        if c.simultaneous
    ]
    if not rows:
        return
    caption = (
        f"Intervals that hold all at once with probability {percent(findings.settings.level)}."
    )
    blocks: list[Block] = [
        Table(["", "Summary posterior", "Obuchowski-Rockette, Bonferroni"], rows, caption)
    ]
    if test := findings.global_test:
        blocks.append(
            f"Global test that all modalities are equal: F = {significant(test.F)} on "
            f"{test.df1} and {number(test.df2, 1)} df, p {probability(test.p, 4)}."
        )
    if best := findings.probability_best:
        chances = ", ".join(f"{label} {probability(chance)}" for label, chance in best.items())
        blocks.append(f"Probability of being the best: {chances}.")
    yield Section("All modalities together", blocks)


def _margin(findings: Findings) -> Iterator[Section]:
    margin = findings.settings.margin
    if margin is None:
        return
    rows = [
        [
            contrast.label,
            METHODS[key],
            "yes" if claim.non_inferior else "no",
            _evidence(claim.probability_non_inferior, claim.p_non_inferior),
            "yes" if claim.equivalent else "no",
            _evidence(claim.probability_equivalent, claim.p_equivalent),
        ]
        for contrast in findings.contrasts
        for key, claim in (contrast.margin or {}).items()
        if claim is not None
    ]
    meaning = (
        f"Higher is better. The test, named first, is non-inferior if the interval of "
        f"test - reference lies above {-margin:g}, and equivalent if it also lies below "
        f"{margin:g}. Each side is tested at {percent((1 - findings.settings.level) / 2)}."
    )
    table = Table(["", "Method", "Non-inferior", "", "Equivalent", ""], rows, label_columns=2)
    yield Section("Non-inferiority and equivalence", [meaning, table])


def _evidence(chance: float | None, p: float | None) -> str:
    return f"p {probability(p, 4)}" if chance is None else f"probability {probability(chance)}"


def _co_primary(findings: Findings) -> Iterator[Section]:
    claims = {c.label: c.co_primary for c in findings.contrasts if c.co_primary}
    rows = [
        [
            label,
            f"{number(claim.posterior.mean)} {interval(claim.posterior.interval)}",
            probability(claim.probability_primary),
            probability(claim.probability_counterpart),
            number(claim.correlation, 2),
            probability(claim.probability_both),
        ]
        for label, claim in claims.items()
    ]
    for other in {claim.endpoint for claim in claims.values()}:
        columns = ["", f"Difference in {other}", f"P({findings.endpoint.name})", f"P({other})"]
        yield Section("Co-primary claims", [Table([*columns, "Correlation", "P(both)"], rows)])


def _standalone(findings: Findings) -> Iterator[Section]:
    rows = [
        [
            contrast.label,
            number(versus.share_beaten.mean, 2),
            interval(versus.share_beaten.interval, 2),
            f"{versus.readers_beaten} of {versus.readers}",
        ]
        for contrast in findings.contrasts
        if (versus := contrast.standalone)
    ]
    if rows:
        level = f"{percent(findings.settings.level)} interval"
        table = Table(["", "Share of the population", level, "In this study"], rows)
        yield Section("Readers whom the algorithm beats", [table])


def _borrowing(findings: Findings) -> Iterator[Section]:
    claim = "superiority" if findings.settings.margin is None else "non-inferiority"
    for found in (contrast.borrowing for contrast in findings.contrasts if contrast.borrowing):
        without = found.without
        text = (
            f"Before this study, the prior gives {claim} a probability of "
            f"{probability(found.prior_probability)}. It is worth about "
            f"{found.effective_cases:,.0f} cases of a study like this one. Its informative part "
            f"keeps a weight of {number(found.posterior_weight, 2)}. Without it the difference is "
            f"{number(without.mean)} {interval(without.interval)}, with P(> 0) = "
            f"{probability(without.probability_greater)}."
        )
        yield Section("Borrowing", [text])


def _subgroups(findings: Findings) -> Iterator[Section]:
    for column in findings.settings.subgroup_columns if findings.subgroups else ():
        yield Section(f"Subgroups by {column}", _subgroup_blocks(findings, column))


def _subgroup_blocks(findings: Findings, column: str) -> list[Block]:
    blocks: list[Block] = []
    for label, of_all_columns in findings.subgroups.items():
        groups = [group for group in of_all_columns if group.column == column]
        rows = [
            [group.label, str(group.readers), f"{group.cases:,}"]
            + [f"{number(p.mean)} {interval(p.interval)}" for p in (group.raw, group.pooled)]
            for group in groups
        ]
        quantity = f"{_capital(findings.endpoint.name)}, {label}"
        blocks.append(Table(["", "Readers", "Cases", "Alone", "Partly pooled"], rows, quantity))
        drawn: Rows = {
            g.label: {
                "Alone": (g.raw.mean, g.raw.interval),
                "Partly pooled": (g.pooled.mean, g.pooled.interval),
            }
            for g in groups
        }
        draw = partial(
            plot_forest, drawn, quantity=quantity, marks=(0.0,) if findings.contrasts else ()
        )
        blocks.append(
            Figure(draw, "Subgroups alone and partly pooled.", (6.4, 1.4 + 0.35 * len(groups)))
        )
    return blocks


def _readers(findings: Findings) -> Iterator[Section]:
    order = dict.fromkeys(row.reader for row in findings.per_reader)
    shown = {
        modality: {
            row.reader: f"{number(row.estimate)} ({number(max(row.variance, 0) ** 0.5, 3)})"
            for row in rows
        }
        for modality, rows in groupby(findings.per_reader, lambda row: row.modality)
    }
    rows = [
        [reader, *(column.get(reader, MISSING) for column in shown.values())] for reader in order
    ]
    caption = f"Observed {findings.endpoint.name}, with its standard error over cases."
    yield Section("Readers", [Table(["Reader", *shown], rows, caption)], detail=len(rows) > 30)


def _components(findings: Findings) -> Iterator[Section]:
    if findings.reader_sds:
        rows = [
            [name.replace("_", " x "), number(sd.mean), interval(sd.interval)]
            for name, sd in findings.reader_sds.items()
        ]
        caption = f"SDs between readers, in units of {findings.endpoint.name}."
        table = Table(
            ["Effect", "SD", f"{percent(findings.settings.level)} interval"], rows, caption
        )
        yield Section("Reader variability in the summary model", [table])

    quantities: dict[str, Estimates] = findings.modalities | {
        c.label: c for c in findings.contrasts
    }
    blocks: list[Block] = ["Unbiased estimates can be negative; they are shown as they come."]
    ustats = {label: each.ustat for label, each in quantities.items() if each.ustat}
    if ustats:
        rows = [
            [label, kind, *map(significant, (*components.values(), variance))]
            for label, ustat in ustats.items()
            for kind, components, variance in (
                ("unbiased", ustat.components, ustat.variance),
                ("MLE", ustat.mle_components, ustat.mle.variance),
            )
        ]
        caption = (
            "U-statistic components: N is the negative case, D the positive case, R the reader."
        )
        blocks.append(Table(["", "", *COMPONENTS, "Variance"], rows, caption, label_columns=2))
        rows = [[label, *(number(m, 5) for m in ustat.moments)] for label, ustat in ustats.items()]
        caption = "Unbiased moments; for a contrast, those of the two modalities' covariance."
        blocks.append(Table(["", *(f"M{index}" for index in range(1, 9))], rows, caption))
    if findings.contrasts:
        rows = [
            [c.label, *map(significant, asdict(c.obuchowski_rockette_components).values())]
            for c in findings.contrasts
        ]
        columns = ["", "Reader", "Modality x reader", "Error", "Cov1", "Cov2", "Cov3"]
        blocks.append(Table(columns, rows, "Obuchowski-Rockette components."))
    if blocks[1:]:
        yield Section("Classical variance components", blocks, detail=True)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
