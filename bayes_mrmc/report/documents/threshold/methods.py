"""The methods of a threshold analysis, as a report states them."""

from bayes_mrmc.models.standalone.shapes import KNEE_SD_FACTOR
from bayes_mrmc.report.document import Block, Section, Table
from bayes_mrmc.tasks.threshold import Thresholds

_CHOICE = (
    "Risk was defined after Haimerl (2022), Risk-based Assessment of ML-based Medical Devices. The "
    "threshold minimises posterior expected risk among the observed scores, calling everyone and "
    "calling no one. Its interval is that of the optimum over {draws:,} posterior draws, each with "
    "its own cost ratio and prevalence, and reaches to calling everyone or no one unless some "
    "threshold is credibly better. All other figures are posterior quantities at the chosen "
    "threshold, with equal-tailed intervals."
)
_STANDALONE = (
    "For a standalone algorithm, the log likelihood ratio was a curve over the normal scores of "
    "pooled ranks, averaged by variational evidence over Gaussian priors from cubic to supple, "
    "some with a plateau for hidden lesions. The pooled scores had a Bayesian bootstrap posterior, "
    "and each class one prior case."
    f" The posterior SDs of curves with a plateau were widened by a factor of {KNEE_SD_FACTOR:g}."
)
_POPULATION = (
    "Each latent draw gave every reader's error rates at each score, interpolated by rank within "
    "grouped categories and corrected by the smoothed gap between observed and fitted mean rates. "
    "Where the sandwich variance of those rates over cases exceeded the model's, the excess was "
    "added. The population's rates, with all readers applying one threshold, followed Student's t "
    "about the readers' mean, on the probit scale. A single reader's rates also allowed for the "
    "place of each score within its category, and for gaps too narrow to correct."
)
_PAIRING = (
    "In a difference that involves an algorithm, the two risks were joined by a Gaussian copula "
    "with the correlation of the errors made on shared cases."
)


def methods_section(result: Thresholds) -> Section:
    decisions, latent, draws = result.decisions, result.latent, len(result.costs.ratio.draws)
    blocks: list[Block] = [_CHOICE.format(draws=draws)]
    if any(decision.model == "standalone" for decision in decisions.values()):
        blocks.append(f"{_STANDALONE} {_PAIRING}" if len(decisions) > 1 else _STANDALONE)
    blocks += [
        f"Modality {label} has clustered or repeated readings, so its counts were divided by "
        f"design effects of {effects[0]:.2f} (negatives) and {effects[1]:.2f} (positives)."
        for label, decision in decisions.items()
        if (effects := decision.design_effects) is not None
    ]
    if latent is not None:
        from bayes_mrmc.report.documents.latent import latent_methods

        priors = list(latent.priors.describe().items())
        blocks += [
            f"{latent_methods(latent)} {latent.diagnostics.verdict}",
            _POPULATION,
            Table(["Parameter", "Prior"], priors, "Priors of the latent model.", label_columns=2),
        ]
    return Section("Methods", blocks, detail=True)
