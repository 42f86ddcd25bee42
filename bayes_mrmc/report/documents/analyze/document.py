"""An analysis's tables and figures, in their order."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from bayes_mrmc.estimators.inference import Inference
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.report import terminal
from bayes_mrmc.report.document import (
    Document,
    Figure,
    Section,
    Table,
    capital,
    interval,
    number,
    percent,
    probability,
    significant,
)
from bayes_mrmc.report.documents.analyze import claims, methods, review
from bayes_mrmc.report.documents.analyze.first_page import claim_lines, dissent, modality_table
from bayes_mrmc.report.documents.study import provenance_section, study_in_words, study_section
from bayes_mrmc.report.first_page import claim_blocks
from bayes_mrmc.report.plots.forest import plot_forest
from bayes_mrmc.tasks.analyze import Analysis
from bayes_mrmc.tasks.analyze.findings import METHOD_NAMES, Estimates, Findings, centre_and_spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OR_COMPONENTS = "Reader", "Modality x reader", "Error", "Cov1", "Cov2", "Cov3"


def document(result: Analysis) -> Document:
    findings = result.findings
    title, level = f"Reader study analysis: {findings.endpoint.name}", findings.settings.level
    page = [study_in_words(result.study), *claim_blocks(claim_lines(findings), level)]
    page.append(modality_table(findings))
    said = [*claims.conclusion(findings), *dissent(findings), *review.review_sentences(findings)]
    return Document(title, said, partial(sections, result), result.alerts, result.warnings, page)


def sections(result: Analysis) -> list[Section]:
    """All that follows the first page."""
    study, findings, latent = result.study, result.findings, result.latent
    settings, of_latent = findings.settings, None
    parts = [
        Section("Detection curves", [*_curves_of_marks(result)]),
        Section("ROC curves", [*_curves(result)]),
        study_section(study),
        *_estimates(findings),
        *claims.claim_sections(findings),
        review.readers_section(findings),
        *(review.subgroup_section(findings, each) for each in settings.subgroup_columns),
        *review.missing_sections(findings),
        _reader_variability(findings),
        _components(findings),
        *claims.sensitivity_section(findings),
        *methods.prior_section(findings),
    ]
    if latent is not None:
        from bayes_mrmc.report.documents.latent import latent_methods, latent_sections

        parts += latent_sections(latent, findings.pairs, settings.level)
        of_latent = latent_methods(latent)
    parts.append(methods.methods_section(study, findings, of_latent))
    parts.append(provenance_section(study, settings.seed, settings.device, result.columns_used))
    return parts


def show_preview(findings: Findings) -> None:
    """Print the primary result on standard error."""
    section = Section("While the latent model samples", claims.conclusion(findings))
    terminal.show_section(section, terminal.Terminal(stderr=True))


def plot_estimates(findings: Findings, axes: "Axes") -> "Axes":
    """Plot each contrast by each method, or else the one modality."""
    name, margin = findings.endpoint.name, findings.settings.margin
    rows = {
        label: {
            METHOD_NAMES[key]: (centre_and_spread(answer)[0], answer.interval)
            for key, answer in findings.quantities[label].answers.items()
        }
        for label in findings.targets
    }
    if not findings.contrasts:
        return plot_forest(rows, axes, capital(name))
    marks = (0.0,) if margin is None else (0.0, -margin, margin)
    return plot_forest(rows, axes, f"Difference in {name}", marks)


def _estimates(findings: Findings) -> Iterator[Section]:
    endpoint, level = findings.endpoint, findings.settings.level
    if contrasts := {contrast.label: contrast for contrast in findings.contrasts}:
        caption = "Estimates and intervals by each method."
        if findings.settings.margin:
            caption += " Dashed lines mark the margin."
        inches = 6.4, min(1.6 + 0.6 * len(contrasts), 7.0)
        figure = Figure(partial(plot_estimates, findings), caption, inches)
        yield Section(
            f"Differences in {endpoint.name}", [_by_method(contrasts, level, 0.0), figure]
        )
    table = _by_method(findings.modalities, level, endpoint.chance)
    yield Section(f"{capital(endpoint.name)} of each modality", [endpoint.rule, table])


def _by_method(quantities: Mapping[str, Estimates], level: float, null: float | None) -> Table:
    rows = []
    for label, estimates in quantities.items():
        for index, (key, answer) in enumerate(estimates.answers.items()):
            # Sampled figures are good to three decimals.
            decimals = 3 if isinstance(answer, DrawSummary) else 4
            figures = [number(each, decimals) for each in centre_and_spread(answer)]
            figures.append(interval(answer.interval, decimals))
            if isinstance(answer, Inference):
                df = answer.df if answer.interval else None
                figures += number(df, 1), "", probability(answer.p, 4)
            else:
                figures += "", probability(answer.probability_greater), ""
            rows.append(["" if index else label, METHOD_NAMES[key], *figures])
    columns = ["", "Method", "Estimate", "SD", f"{percent(level)} interval", "df"]
    columns += [] if null is None else [f"P(> {null:.3g})", "p"]
    return Table(columns, [row[: len(columns)] for row in rows], label_columns=2)


def _reader_variability(findings: Findings) -> Section:
    name, level = findings.endpoint.name, percent(findings.settings.level)
    rows = [
        [effect.replace("_", " x "), number(sd.mean), interval(sd.interval)]
        for effect, sd in findings.reader_sds.items()
    ]
    caption = f"SDs between readers, in units of {name}."
    table = Table(["Effect", "SD", f"{level} interval"], rows, caption)
    return Section("Reader variability in the summary model", [table])


def _components(findings: Findings) -> Section:
    ustats = {label: each.ustat for label, each in findings.quantities.items() if each.ustat}
    components = [
        [label, kind, *map(significant, (*values.values(), variance))]
        for label, ustat in ustats.items()
        for kind, values, variance in (
            ("unbiased", ustat.components, ustat.variance),
            ("MLE", ustat.mle_components, ustat.mle.variance),
        )
    ]
    moments = [[label, *(number(m, 5) for m in each.moments)] for label, each in ustats.items()]
    anova = [
        [each.label, *map(significant, vars(each.obuchowski_rockette_components).values())]
        for each in findings.contrasts
    ]
    letters = "U-statistic components: N is the negative case, D the positive case, R the reader."
    of_moments = "Unbiased moments; for a contrast, those of the two modalities' covariance."
    blocks = [
        "Unbiased estimates can be negative; they are shown as they come.",
        Table(["", "", *COMPONENTS, "Variance"], components, letters, label_columns=2),
        Table(["", *(f"M{index}" for index in range(1, 9))], moments, of_moments),
        Table(["", *_OR_COMPONENTS], anova, "Obuchowski-Rockette components."),
    ]
    return Section("Classical variance components", blocks if ustats or anova else [], detail=True)


def _curves_of_marks(result: Analysis) -> Iterator[Figure]:
    if result.study.marks and result.roc.exist:
        lines = f"curve of each reader (thin), and the {result.roc.direction} average (thick)."
        last = "The last straight line, to the corner, stands for all that is unmarked."
        yield Figure(result.curves("wafroc").plot, f"The wAFROC {lines} {last}", (4.6, 4.6))
        yield Figure(result.curves("froc").plot, f"The FROC {lines}", (4.6, 4.6))


def _curves(result: Analysis) -> Iterator[Figure]:
    endpoint, roc = result.endpoint, result.roc
    if endpoint.of_marks or not (endpoint.measures_accuracy and roc.exist):
        return
    caption = f"Each reader (thin), and the {roc.direction} average (thick). "
    if not roc.operating_points:
        caption += "On a scale of few ratings, a dot marks each reader's operating point at each."
    else:
        caption += "A dot is the operating point of a reader's calls."
        caption += " Grey lines join a reader's two." if len(roc.operating_points) == 2 else ""
    yield Figure(roc.plot, caption, (4.6, 4.6))
    if roc.latent is not None:
        caption = (
            f"The {roc.direction} average (solid) and the latent model's reader population "
            f"(dashed), with its pointwise {percent(roc.level)} band."
        )
        yield Figure(roc.plot_latent, caption, (4.6, 4.6))
