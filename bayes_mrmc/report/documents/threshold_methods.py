"""The methods of a threshold analysis, in words that a paper could take."""

from collections.abc import Iterator

from bayes_mrmc.models.standalone import KNEE_SD_FACTOR
from bayes_mrmc.report.document import Block, Table
from bayes_mrmc.tasks.threshold import Thresholds


def threshold_methods(result: Thresholds) -> Iterator[Block]:
    costs = result.costs
    if costs.ratio:
        yield (
            "Risk was defined after Haimerl (2022), Risk-based Assessment of ML-based Medical "
            "Devices."
        )
    yield (
        f"The threshold minimises posterior expected {costs.name} among the observed scores, "
        "calling everyone and calling no one. Its interval is that of the optimum over "
        f"{costs.draws:,} posterior draws, each with its own cost ratio and prevalence where "
        "given, and reaches to calling everyone or no one unless some threshold is credibly "
        "better. All other figures are posterior quantities at the chosen threshold, with "
        "equal-tailed intervals."
    )
    if costs.required:
        yield (
            "Only thresholds that met the requirement were considered. For an algorithm or one "
            "reader, its probability came from the Beta distribution of the class's order "
            "statistics, interpolated by pooled rank, and at tied scores from the exact binomial. "
            "For a population of readers it was the share of posterior draws that met it."
        )
    if not all(decision.readers for decision in result.decisions.values()):
        yield (
            "For a standalone algorithm, the log likelihood ratio was a curve over the normal "
            "scores of pooled ranks, averaged by variational evidence over Gaussian priors from "
            "cubic to supple, some with a plateau for hidden lesions. The pooled scores had a "
            "Bayesian bootstrap posterior, and each class one prior case. The posterior SDs of "
            f"curves with a plateau were widened by a factor of {KNEE_SD_FACTOR:g}."
        )
        if result.contrasts:
            yield (
                "In a difference that involves an algorithm, the two risks were joined by a "
                "Gaussian copula with the correlation of the errors made on shared cases."
            )
    for label, decision in result.decisions.items():
        if (effects := decision.design_effects) is not None:
            yield (
                f"For clusters or replicates, the counts of modality {label} were divided by design"
                f" effects of {effects[0]:.2f} (negatives) and {effects[1]:.2f} (positives)."
            )
    if (latent := result.latent) and result.diagnostics:
        from bayes_mrmc.report.documents.latent import latent_methods

        yield f"{latent_methods(latent)} {result.diagnostics.verdict}"
        yield (
            "Each latent draw gave every reader's error rates at each score, interpolated by rank "
            "within grouped categories and corrected by the smoothed gap between observed and "
            "fitted mean rates. Where the sandwich variance of those rates over cases exceeded the "
            "model's, the excess was added. The population's rates, with all readers applying one "
            "threshold, were the mean of readers whose probits are normal, with an unknown centre "
            "and variance. A single reader's rates also allowed for the place of each score within "
            "its category, and for gaps too narrow to correct."
        )
        priors = list(latent.priors.describe().items())
        yield Table(["Parameter", "Prior"], priors, "Priors of the latent model.", label_columns=2)
