"""How an analysis changes under other priors, in words and tables."""

from collections.abc import Iterator

from bayes_mrmc.models.latent.priors import DIFFUSE_FACTOR
from bayes_mrmc.models.power_scaling import SENSITIVE
from bayes_mrmc.report.document import Block, Section, Table, interval, number, percent, probability
from bayes_mrmc.tasks.analyze.findings import Findings, PriorSensitivity


def sensitivity_sentence(found: PriorSensitivity, model: str) -> str:
    """Of the primary model."""
    rows = [row for row in found.results if row.model == model]
    default = {row.quantity: row.lies for row in rows if row.prior == "default"}
    changed = [
        f"{row.quantity} under the {row.prior} prior"
        for row in rows
        if row.lies != default[row.quantity]
    ]
    verdict = f"Whether the interval excludes {found.null:.3g}"
    if changed:
        return f"{verdict} depends on the prior: it changes for {', '.join(changed)}."
    others = dict.fromkeys(row.prior for row in rows if row.prior != "default")
    return f"{verdict} is the same under the {' and '.join(others)} priors."


def sensitivity_section(findings: Findings) -> Iterator[Section]:
    found, level = findings.prior_sensitivity, percent(findings.settings.level)
    if found is None:
        return
    text = f"Diffuse: priors {DIFFUSE_FACTOR:g} times as wide, and nothing borrowed."
    if (sceptic := found.sceptical) is not None:
        text += f" Sceptical: each difference is Normal({sceptic.mean:g}, {sceptic.sd:.3g})."
        if sceptic.mean and "latent" in found.power_scaling:
            text += " The latent model has no such prior at a margin."
    rows = [
        [
            *(row.quantity, row.model, row.prior, number(row.mean, 3), interval(row.interval, 3)),
            *(probability(row.probability_greater), str(row.lies)),
        ][: 5 if found.null is None else 7]
        for row in found.results
    ]
    columns = ["", "Model", "Prior", "Mean", f"{level} interval"]
    columns += [] if found.null is None else [f"P(> {found.null:.3g})", "Interval lies"]
    scaling = [
        [label, model, number(value, 3), "yes" if value >= SENSITIVE else "no"]
        for model, values in found.power_scaling.items()
        for label, value in values.items()
    ]
    caption = (
        "Power-scaling (ArviZ): how far the posterior moves when the default priors are "
        f"strengthened or weakened a little. From {SENSITIVE:g} on, they inform the result."
    )
    blocks: list[Block] = [
        text,
        Table(columns, rows, label_columns=3),
        Table(["", "Model", "Sensitivity", "Informative"], scaling, caption, label_columns=2),
    ]
    yield Section("Sensitivity to the priors", blocks)
