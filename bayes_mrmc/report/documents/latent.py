"""A latent fit's tables, figures and methods."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayes_mrmc.models.draws import equal_tailed
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.latent.check import PredictiveCheck
from bayes_mrmc.report.document import Figure, Section, Table, interval, number, percent
from bayes_mrmc.report.plots.latent import plot_auc_check, plot_roc_check, plot_shares
from bayes_mrmc.study.contrasts import Pair
from bayes_mrmc.tasks.latent_findings import auc_components, named_curves, variance_draws


def latent_sections(fit: LatentFit, pairs: Sequence[Pair], level: float) -> list[Section]:
    check = fit.predictive_check(level)
    priors = Table(["Parameter", "Prior"], list(fit.priors.describe().items()), label_columns=2)
    return [
        _components_section(fit, level),
        _auc_components_section(fit, pairs, level),
        _readers_section(fit, check, level),
        _checks_section(fit, check),
        _diagnostics_section(fit),
        Section("Priors of the latent model", [priors]),
    ]


def latent_methods(fit: LatentFit) -> str:
    run = fit.diagnostics
    readers = (
        "Each reader's probit AUC was a modality's skill plus normal reader and modality x reader "
        "effects. "
    )
    modalities = "The sizes of the terms that involve readers could differ between modalities. "
    clusters = "Part of the case and modality x case variance was shared within clusters. "
    return (
        "The latent model treated scores as ordered categories (at most ten, by quantile) of a "
        "Roe-Metz variable, with cutpoints for each reader and modality and an unequal spread of "
        f"positives. {readers if len(fit.study.readers) > 1 else ''}In each truth class the latent "
        "variance was divided among case, modality x case, reader x case and residual terms. "
        f"{modalities if len(fit.study.modalities) > 1 else ''}"
        f"{clusters if fit.draws.cluster_shares is not None else ''}It was fitted by Hamiltonian "
        f"Monte Carlo ({run.chains} chains of {run.draws:,} draws after {run.warmup:,} of warm-up) "
        "and checked by rank-normalised R-hat and bulk effective sample size (Vehtari et al. 2021, "
        "arXiv:1903.08008)."
    )


def _components_section(fit: LatentFit, level: float) -> Section:
    title = "Variance components on the latent scale"
    summaries = {name: fit.summarise(draws, level) for name, draws in variance_draws(fit).items()}
    if not summaries:
        return Section(title, ["Each case was read once, so its variance cannot be divided."])
    rows = [
        [name, number(each.mean, 3), interval(each.interval, 3), number(each.ess, 0)]
        for name, each in summaries.items()
    ]
    caption = (
        "Reader terms are variances of probit AUC; the others are shares of a truth class's "
        "variance, in a typical modality. Terms that this design cannot tell apart are summed."
    )
    table = Table(["Term", "Mean", f"{percent(level)} interval", "ESS"], rows, caption)
    plot = partial(plot_shares, fit, level=level)
    return Section(title, [table, Figure(plot, "Where the case variance lies.", (6.4, 3.0))])


def _auc_components_section(fit: LatentFit, pairs: Sequence[Pair], level: float) -> Section:
    labels, rows = fit.study.modalities, []
    for modalities in [*pairs, *((index,) for index in range(len(labels)))]:
        name = " - ".join(labels[index] for index in modalities)
        for component, each in auc_components(fit, level, *modalities).items():
            if len(fit.study.readers) > 1 or component != "R":
                rows.append(
                    [name, component, number(each["mean"], 5), interval(each["interval"], 5)]
                )
                name = ""
    caption = (
        "Of the smooth AUC. N is the negative case, D the positive case and R the reader. Each, "
        "over the product of its counts, adds to the variance of a crossed study. The intervals "
        "are corrected for bias, and hold the equal-tailed ones."
    )
    if any("+" in key for key in fit.latent_components()):
        caption += " The prior divides those terms that this design cannot tell apart."
    if fit.draws.cluster_shares is not None:
        caption += " That sum is for cases from different clusters."
    table = Table(["", "Component", "Mean", f"{percent(level)} interval"], rows, caption, 2)
    return Section("The seven AUC components in the latent model", [table], detail=len(pairs) > 1)


def _readers_section(fit: LatentFit, check: PredictiveCheck, level: float) -> Section:
    study, rows = fit.study, []
    for reader, modality in np.argwhere(fit.categories.read.T):
        draws = fit.draws.reader_auc[:, modality, reader]
        observed, fitted, *predicted = (values[modality, reader] for values in check.auc)
        smooth = number(draws.mean(), 3), interval(equal_tailed(draws, level).tolist(), 3)
        compared = number(observed, 3), number(fitted, 3), interval(predicted, 3)
        rows.append([study.readers[reader], study.modalities[modality], *smooth, *compared])
    columns = ["Reader", "Modality", "Smooth", f"{percent(level)} interval"]
    caption = (
        "AUCs, pooled in part towards the other readers'. As tied: fitted for scores as tied as "
        "the reader's. Predicted: its range on as many new cases."
    )
    table = Table([*columns, "Observed", "As tied", "Predicted"], rows, caption, label_columns=2)
    return Section("Readers in the latent model", [table], detail=len(rows) > 12)


def _checks_section(fit: LatentFit, check: PredictiveCheck) -> Section:
    counts = ", ".join(
        f"{each.outside.sum()} of {each.checked} {name.replace('_', ' ').replace('auc', 'AUC')}s"
        for name, each in check.comparisons.items()
    )
    text = (
        f"The predictive check {'passed' if check.passed else 'failed'}. Outside the "
        f"{percent(check.level)} ranges predicted for each reader lie {counts}."
    )
    if check.auc.outside.any():
        text += f" The AUCs are those of {named_curves(fit, check.auc.outside)}."
    plots = {
        plot_auc_check: "Readers' observed and fitted AUCs. A bar that meets the diagonal fits.",
        plot_roc_check: "Observed ROC points, joined to the fitted ones. Ringed: out of range.",
    }
    labels = fit.study.modalities
    figures = [
        Figure(partial(plot, check, labels), said, (4.6, 4.6)) for plot, said in plots.items()
    ]
    return Section("Checks of the latent model", [fit.diagnostics.verdict, text, *figures])


def _diagnostics_section(fit: LatentFit) -> Section:
    run = fit.diagnostics
    rows = [
        [name.removeprefix("the "), number(rhat, 3), number(run.ess[name], 0)]
        for name, rhat in run.rhat.items()
    ]
    caption = (
        f"Each needs R-hat at most {run.most_rhat:g} and a bulk effective sample size (ESS) of "
        f"{run.least_ess:g} or more. Trajectories took {run.steps:.0f} steps on average, and "
        f"{fit.acceptance.mean():.0%} were accepted."
    )
    table = Table(["Quantity", "R-hat", "ESS"], rows, caption)
    return Section("Convergence of the latent model", [table], detail=run.converged)
