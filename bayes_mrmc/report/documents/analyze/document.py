"""An analysis's sections, in their order."""

from bayes_mrmc.report import terminal
from bayes_mrmc.report.document import Document, Figure, Section, percent
from bayes_mrmc.report.documents.analyze.conclusion import conclusion
from bayes_mrmc.report.documents.analyze.methods import methods_section, prior_sections
from bayes_mrmc.report.documents.analyze.sections import result_sections
from bayes_mrmc.report.documents.analyze.sensitivity import sensitivity_section
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.tasks.analyze import Analysis
from bayes_mrmc.tasks.analyze.curves import RocCurves
from bayes_mrmc.tasks.analyze.findings import Findings


def document(result: Analysis) -> Document:
    study, findings, latent = result.study, result.findings, result.latent
    settings, of_latent = findings.settings, None
    parts = [study_section(study), *result_sections(findings)]
    if len(result.endpoint.strata) == 2:
        parts.append(_curves_section(result.roc))
    parts += [*sensitivity_section(findings), *prior_sections(findings)]
    if latent is not None:
        from bayes_mrmc.report.documents.latent import latent_methods, latent_sections

        parts += latent_sections(latent, findings.pairs, settings.level)
        of_latent = latent_methods(latent)
    parts += [
        methods_section(study, findings, of_latent),
        provenance_section(study, settings.seed, settings.device, result.columns_used),
    ]
    title = f"Reader study analysis: {findings.endpoint.name}"
    return Document(title, conclusion(findings), parts, result.alerts, result.warnings)


def show_preview(findings: Findings) -> None:
    """The primary result, on standard error."""
    section = Section("While the latent model samples", conclusion(findings))
    terminal.show_section(section, terminal.Terminal(stderr=True))


def _curves_section(roc: RocCurves) -> Section:
    figures = [Figure(roc.plot, f"Each reader, and the {roc.direction} average.", (4.6, 4.6))]
    if roc.latent is not None:
        caption = (
            f"The {roc.direction} average (solid) and the latent model's reader population "
            f"(dashed), with its pointwise {percent(roc.level)} band."
        )
        figures.append(Figure(roc.plot_latent, caption, (4.6, 4.6)))
    return Section("ROC curves", figures)
