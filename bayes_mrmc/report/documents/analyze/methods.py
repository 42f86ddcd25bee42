"""An analysis's priors and methods, in words fit for a submission."""

from collections.abc import Iterator

from bayes_mrmc.models.summary.reader_variance import LOWER_SCALES, UPPER_SCALE
from bayes_mrmc.report.document import Block, Section, Table, percent, significant
from bayes_mrmc.report.documents.analyze.summary_methods import summary_methods
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import Findings

_METHODS_OF_VERSION_1 = (
    "The primary analysis was made by bayes-mrmc 0.1.0, whose manual states its model. It modelled "
    "all readers' estimates jointly, as a modality mean plus normal reader and modality x reader "
    "effects plus an error whose covariance was pooled from per-case influence values, by "
    "quadrature over the two reader SDs, with a tempered likelihood for two unlike modalities. "
    "Single modalities, and contrasts among three or more, took their spread from their own "
    "readers. Intervals of single modalities were carried to Wilson's scale. Those of differences "
    "combined two such intervals (MOVER), but for a plain comparison of AUCs without a margin."
)
_REFERENCES = {
    "Gallas et al. 2009": "Gallas BD, Bandos A, Samuelson FW, Wagner RF (2009). A framework for "
    "random-effects ROC analysis: biases with the bootstrap and other variance estimators. "
    "Communications in Statistics - Theory and Methods 38:2586-2603.",
    "Gelman 2006": "Gelman A (2006). Prior distributions for variance parameters in hierarchical "
    "models. Bayesian Analysis 1:515-534.",
    "Hillis (2007)": "Hillis SL (2007). A comparison of denominator degrees of freedom methods for "
    "multiple observer ROC analysis. Statistics in Medicine 26:596-619.",
    "Obuchowski 1997": "Obuchowski NA (1997). Nonparametric analysis of clustered ROC curve data. "
    "Biometrics 53:567-578.",
    "Rockette 1995": "Obuchowski NA, Rockette HE (1995). Hypothesis testing of diagnostic accuracy "
    "for multiple readers and multiple tests: an ANOVA approach with dependent observations. "
    "Communications in Statistics - Simulation and Computation 24:285-308.",
    "Wilson's (1927)": "Wilson EB (1927). Probable inference, the law of succession, and "
    "statistical inference. Journal of the American Statistical Association 22:209-212.",
}
"""Each is listed where the methods contain its key."""


def prior_section(findings: Findings) -> Iterator[Section]:
    if (priors := findings.summary_priors) is None:
        return
    rows, widening = [["modality means", "flat"]], priors.widening
    family = "half-Cauchy" if findings.summary_inputs else "half-t(3)"
    scales = {"reader": priors.reader_scale, "modality x reader": priors.modality_reader_scale}
    for (name, scale), lower in zip(scales.items(), LOWER_SCALES, strict=True):
        text = (
            f"log-uniform from {widening * lower:.2g} x a reader's standard error to "
            f"{widening * UPPER_SCALE:g} x one case's SD"
            if scale is None
            else f"{family}, scale {significant(widening * scale)}"
        )
        rows += [[f"{name} SD", text]] if findings.reader_sds else []
    for contrast in findings.contrasts:
        if priors.difference and contrast.borrowing:
            text = priors.difference.formula(f"{contrast.borrowing.vague_sd:g}")
            rows.append([f"difference {contrast.label}", text])
    yield Section("Priors of the summary model", [Table(["Parameter", "Prior"], rows, "", 2)])


def methods_section(study: Study, findings: Findings, latent_methods: str | None) -> Section:
    settings = findings.settings
    text = [
        f"The endpoint was each reader's empirical {findings.endpoint.name}, averaged over "
        "readers. Contrasts are test minus reference, and intervals are two-sided at "
        f"{percent(settings.level)}."
    ]
    text += [findings.endpoint.rule] if findings.endpoint.rule else []
    blocks: list[Block] = []
    if findings.summary_inputs:
        blocks, text = [" ".join(text), *summary_methods(findings)], []
    elif findings.summary_priors is not None:
        text.append(_METHODS_OF_VERSION_1)
    if findings.subgroups:
        text.append(
            "Subgroups were fitted alone, then pooled in part under a normal model of their means "
            f"with a half-{'Cauchy' if findings.summary_inputs else 't(3)'} SD."
        )
    if findings.interactions:
        text.append(
            "Interaction was tested by the Obuchowski-Rockette F test with subgroups in place of "
            "modalities, weighted by their numbers of readings, on the degrees of freedom of Box "
            "and Satterthwaite. It makes no allowance for the number of columns tested."
        )
    if any(contrast.co_primary for contrast in findings.contrasts):
        text.append(
            "Co-primary posteriors were joined by a normal copula, with the correlation estimated "
            "from the readers' estimates and the cases' influence values."
        )
    effects = f"fixed {settings.fixed}" if settings.fixed else "random readers and cases"
    covariance = "DeLong" if settings.covariance == "delong" else settings.covariance
    text.append(
        f"The Obuchowski-Rockette analysis (Obuchowski and Rockette 1995) took {effects}, "
        f"{covariance} covariances and the degrees of freedom of Hillis (2007), each contrast on "
        "its own two modalities."
    )
    if study.clusters:
        text.append("Influence values were summed within clusters (Obuchowski 1997).")
    if any(estimates.ustat for estimates in findings.modalities.values()):
        text.append(
            "The U-statistic analysis (Gallas et al. 2009) weighs readers by the cases that they "
            "read, and used the unbiased variance with fractional Satterthwaite degrees of freedom."
        )
    blocks += " ".join(text), latent_methods
    prose = " ".join(block for block in blocks if isinstance(block, str))
    cited = [reference for key, reference in _REFERENCES.items() if key in prose]
    return Section("Methods", [*blocks, *cited], detail=True)
