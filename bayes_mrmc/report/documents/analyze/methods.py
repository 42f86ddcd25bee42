"""An analysis's priors and methods, in words fit for a submission."""

from bayes_mrmc.models.summary.reader_variance import LOWER_SCALES, UPPER_SCALE
from bayes_mrmc.report.document import Block, Section, Table, percent, significant
from bayes_mrmc.report.documents.analyze.summary_methods import summary_methods
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import Findings
from bayes_mrmc.tasks.analyze.migration import METHODS_OF_VERSION_1

_COVARIANCES = {"jackknife": "jackknife", "delong": "DeLong", "unbiased": "unbiased"}
_REFERENCES = {
    "or": (
        "Obuchowski NA, Rockette HE (1995). Hypothesis testing of diagnostic accuracy for multiple "
        "readers and multiple tests: an ANOVA approach with dependent observations. Communications "
        "in Statistics - Simulation and Computation 24:285-308."
    ),
    "hillis": (
        "Hillis SL (2007). A comparison of denominator degrees of freedom methods for multiple "
        "observer ROC analysis. Statistics in Medicine 26:596-619."
    ),
    "ustat": (
        "Gallas BD, Bandos A, Samuelson FW, Wagner RF (2009). A framework for random-effects ROC "
        "analysis: biases with the bootstrap and other variance estimators. Communications in "
        "Statistics - Theory and Methods 38:2586-2603."
    ),
    "wilson": (
        "Wilson EB (1927). Probable inference, the law of succession, and statistical inference. "
        "Journal of the American Statistical Association 22:209-212."
    ),
    "gelman": (
        "Gelman A (2006). Prior distributions for variance parameters in hierarchical models. "
        "Bayesian Analysis 1:515-534."
    ),
    "clusters": (
        "Obuchowski NA (1997). Nonparametric analysis of clustered ROC curve data. Biometrics "
        "53:567-578."
    ),
}


def prior_sections(findings: Findings) -> list[Section]:
    priors = findings.summary_priors
    if priors is None:
        return []
    rows = [["modality means", "flat"]]
    scales = {
        "reader SD": priors.reader_scale,
        "modality x reader SD": priors.modality_reader_scale,
    }
    for (name, scale), lower in zip(scales.items(), LOWER_SCALES, strict=True):
        if scale is not None:
            family = "half-Cauchy" if findings.summary_inputs else "half-t(3)"
            text = f"{family}, scale {significant(priors.widening * scale)}"
        else:
            text = (
                f"log-uniform from {priors.widening * lower:.2g} x a reader's standard error to "
                f"{priors.widening * UPPER_SCALE:g} x one case's SD"
            )
        rows += [[name, text]] if findings.reader_sds else []
    for contrast in findings.contrasts:
        if priors.difference and contrast.borrowing:
            text = priors.difference.formula(f"{contrast.borrowing.vague_sd:g}")
            rows.append([f"difference {contrast.label}", text])
    return [Section("Priors of the summary model", [Table(["Parameter", "Prior"], rows, "", 2)])]


def methods_section(study: Study, findings: Findings, latent_methods: str | None) -> Section:
    settings, cited = findings.settings, ["or", "hillis"]
    text = [
        f"The endpoint was each reader's empirical {findings.endpoint.name}, averaged over "
        "readers. Contrasts are test minus reference, and intervals are two-sided at "
        f"{percent(settings.level)}."
    ]
    text += [findings.endpoint.rule] if findings.endpoint.rule else []
    blocks: list[Block] = []
    if findings.summary_inputs:
        blocks, text = [" ".join(text), *summary_methods(findings)], []
        cited += ["wilson", "gelman"]
    elif findings.summary_priors is not None:
        text.append(METHODS_OF_VERSION_1)
    if findings.subgroups:
        text.append(
            "Subgroups were fitted alone, then pooled in part under a normal model of their means "
            f"with a half-{'Cauchy' if findings.summary_inputs else 't(3)'} SD."
        )
    if any(contrast.co_primary for contrast in findings.contrasts):
        text.append(
            "Co-primary posteriors were joined by a normal copula, with the correlation estimated "
            "from the readers' estimates and the cases' influence values."
        )
    effects = f"fixed {settings.fixed}" if settings.fixed else "random readers and cases"
    text.append(
        f"The Obuchowski-Rockette analysis (Obuchowski and Rockette 1995) took {effects}, "
        f"{_COVARIANCES[settings.covariance]} covariances and the degrees of freedom of Hillis "
        "(2007), each contrast on its own two modalities."
    )
    if study.clusters:
        text.append("Influence values were summed within clusters (Obuchowski 1997).")
        cited.append("clusters")
    if any(estimates.ustat for estimates in findings.modalities.values()):
        text.append(
            "The U-statistic analysis (Gallas et al. 2009) weighs readers by the cases that they "
            "read, and used the unbiased variance with fractional Satterthwaite degrees of freedom."
        )
        cited.append("ustat")
    paragraphs = [*blocks, " ".join(text), *([latent_methods] if latent_methods else [])]
    return Section(
        "Methods", [*paragraphs, *sorted(_REFERENCES[key] for key in cited)], detail=True
    )
