"""Each modality against a performance goal, and means on the log scale as ratios."""

from collections.abc import Iterator

from bayes_mrmc.report.document import Section, Table, interval, number, percent, probability
from bayes_mrmc.tasks.analyze.findings import METHOD_NAMES, Contrast, Findings


def goal_sentences(findings: Findings) -> list[str]:
    side = "below" if findings.endpoint.lower_is_better else "above"
    return [
        f"The probability that the {findings.endpoint.name}"
        f"{f' of {label}' if findings.contrasts else ''} is {side} the goal of {goal.value:g} is "
        f"{probability(goal.probability)}, so the goal is {'met' if goal.met else 'not met'}."
        for label, each in findings.modalities.items()
        if (goal := each.goal)
    ]


def ratio_sentence(contrast: Contrast) -> str:
    """A contrast as a ratio, in a sentence that begins with a space; or else nothing."""
    if not (found := (contrast.ratio or {}).get("posterior")):
        return ""
    return (
        f" As a ratio of geometric means, {contrast.test} over {contrast.reference}, that is "
        f"{number(found.estimate, 3)} {interval(found.interval, 3)}, a change of "
        f"{found.estimate - 1:+.1%}."
    )


def goal_and_ratio_sections(findings: Findings) -> Iterator[Section]:
    level = findings.settings.level
    rows = [
        {
            "": label,
            "Goal": f"{goal.value:g}",
            "Probability": probability(goal.probability),
            "p": probability(goal.p, 4),
            "Met": "yes" if goal.met else "no",
        }
        for label, each in findings.modalities.items()
        if (goal := each.goal)
    ]
    caption = (
        f"A goal is met if the probability of beating it exceeds {(1 + level) / 2:g}. The p is "
        "Obuchowski-Rockette's, and one-sided."
    )
    yield Section("Performance goal", [Table.of(rows, caption)])
    quantities = {f"{each.test} / {each.reference}": each.ratio for each in findings.contrasts}
    quantities |= {label: each.geometric_mean for label, each in findings.modalities.items()}
    figures = [
        ["" if at else label, METHOD_NAMES[key], number(it.estimate, 3), interval(it.interval, 3)]
        for label, methods in quantities.items()
        for at, (key, it) in enumerate((methods or {}).items())
    ]
    columns = ["", "Method", "Estimate", f"{percent(level)} interval"]
    yield Section("Ratios and geometric means", [Table(columns, figures, label_columns=2)])
