"""An analysis's priors and methods, in words fit for a submission."""

from bayes_mrmc.models.summary.borrowing import VAGUE_SD
from bayes_mrmc.report.document import Section, Table, percent, significant
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.analyze.findings import Findings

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
    if findings.reader_sds:
        rows += [
            ["reader SD", f"half-t(3), scale {significant(priors.reader_scale)}"],
            [
                "modality x reader SD",
                f"half-t(3), scale {significant(priors.modality_reader_scale)}",
            ],
        ]
    if prior := priors.difference:
        text = f"Normal({prior.mean:g}, {prior.sd:g})"
        if prior.weight < 1:
            vague = VAGUE_SD * findings.endpoint.largest
            text = f"{prior.weight:g} {text} + {1 - prior.weight:g} Normal(0, {vague:g})"
        rows.append([f"difference {findings.contrasts[0].label}", text])
    return [Section("Priors of the summary model", [Table(["Parameter", "Prior"], rows, "", 2)])]


def methods_section(
    study: Study, findings: Findings, skewed: bool, latent_methods: str | None
) -> Section:
    settings, cited = findings.settings, ["or", "hillis"]
    text = [
        f"The endpoint was each reader's empirical {findings.endpoint.name}, averaged over "
        "readers. Contrasts are test minus reference, and intervals are two-sided at "
        f"{percent(settings.level)}."
    ]
    text += [findings.endpoint.rule] if findings.endpoint.rule else []
    if findings.summary_priors is not None:
        text.append(
            "The primary analysis modelled all readers' estimates jointly, as a modality mean plus "
            "normal reader and modality x reader effects plus an error whose covariance was pooled "
            "from per-case influence values. Its posterior was computed by quadrature over the two "
            "reader SDs. Single modalities, and contrasts among three or more, took their spread "
            "from their own readers. Intervals of single modalities were carried to Wilson's "
            "scale, with an allowance for hard cases too rare to have been drawn."
            + " Those of differences combine two such intervals (MOVER)." * skewed
            + (
                " As far as the two modalities' distances from a bound led one to expect readers' "
                "sums to repeat their differences, the sums' likelihood for the modality x reader "
                "SD was tempered."
            )
            * (len(study.modalities) == 2)
        )
    if findings.subgroups:
        text.append(
            "Subgroups were fitted alone, then pooled in part under a normal model of their means."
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
    paragraphs = [" ".join(text), *([latent_methods] if latent_methods else [])]
    return Section(
        "Methods", [*paragraphs, *sorted(_REFERENCES[key] for key in cited)], detail=True
    )
