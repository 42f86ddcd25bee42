"""What a latent fit has to say: in a report, in warnings and in JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.diagnostics import bulk_ess, rank_rhat
from bayes_mrmc.models.latent import LatentFit
from bayes_mrmc.models.latent.check import PredictiveCheck
from bayes_mrmc.report.document import (
    Block,
    Figure,
    Section,
    Table,
    interval,
    listing,
    number,
    percent,
)
from bayes_mrmc.report.plots.latent import plot_auc_check, plot_roc_check, plot_shares, term_name

type Pairs = Sequence[tuple[int, int]]
"""The (test, reference) modalities of each contrast."""

COMPONENT_RHAT, COMPONENT_ESS = 1.05, 100
"""Variance components mix more slowly than AUCs, and are held to this lighter standard."""


def latent_alerts(fit: LatentFit) -> list[str]:
    return [] if fit.diagnostics.converged else [f"Latent model: {fit.diagnostics.verdict}"]


def latent_warnings(fit: LatentFit) -> list[str]:
    study, categories, warnings = fit.study, fit.categories, []
    if len(study.readers) == 1:
        warnings.append(
            f"The latent model's answer holds for reader {study.readers[0]} alone: one reader "
            "says nothing of how readers vary."
        )
    for which, what in (
        (categories.read & ~categories.both_classes, "cases of one class only"),
        (categories.both_classes & (categories.used == 1), "one score only"),
    ):
        if which.any():
            warnings.append(
                f"There is no ROC point where there are {what} ({_curves(fit, which)}). The latent "
                "model takes the smooth AUC there from the other readers and the prior."
            )
    if categories.used.max() == 2:
        warnings.append(
            "With two scores a reader has one ROC point, so the latent model's smooth AUC rests on "
            "the prior for the spread of positives. Prefer its tied AUC, or sensitivity and "
            "specificity."
        )
    chains = fit.diagnostics.chains
    by_chain = {name: draws.reshape(chains, -1) for name, draws in _variances(fit).items()}
    rough = [
        name
        for name, draws in by_chain.items()
        if rank_rhat(draws) > COMPONENT_RHAT or bulk_ess(draws) < COMPONENT_ESS
    ]
    if rough:
        warnings.append(
            f"These latent variance components have R-hat over {COMPONENT_RHAT} or fewer than "
            f"{COMPONENT_ESS} effective draws: {listing(rough)}. Ask for more draws to report them."
        )
    if not fit.predictive_check().passed:
        warnings.append(
            "The latent model fails its predictive check: it does not describe these readings "
            "well. Rely on the summary model and the classical results."
        )
    return warnings


def latent_sections(fit: LatentFit, pairs: Pairs, level: float) -> list[Section]:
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


def latent_content(fit: LatentFit, pairs: Pairs, level: float) -> dict[str, Any]:
    study, diagnostics, check = fit.study, fit.diagnostics, fit.predictive_check(level)
    labels = study.modalities

    def brief(draws: np.ndarray) -> dict[str, Any]:
        return {"mean": draws.mean(), "interval": _bounds(draws, level)}

    return {
        "priors": fit.priors,
        "diagnostics": asdict(diagnostics)
        | {"converged": diagnostics.converged, "verdict": diagnostics.verdict},
        "variance_components": {name: brief(draws) for name, draws in _variances(fit).items()},
        "auc_components": {
            "modalities": {label: _seven(fit, level, index) for index, label in enumerate(labels)},
            "contrasts": [
                {"test": labels[test], "reference": labels[reference]}
                | _seven(fit, level, test, reference)
                for test, reference in pairs
            ],
        },
        "readers": [
            {
                "modality": labels[modality],
                "reader": study.readers[reader],
                "auc": brief(fit.draws.reader_auc[:, modality, reader]),
                "tied_auc": brief(fit.draws.reader_tied_auc[:, modality, reader]),
                "observed": check.auc.observed[modality, reader],
                "predicted": [check.auc.low[modality, reader], check.auc.high[modality, reader]],
            }
            for modality, reader in np.argwhere(fit.categories.read)
        ],
        "predictive_check": {"passed": check.passed}
        | {
            name: {"checked": each.checked, "outside": each.outside.sum()}
            for name, each in check.comparisons.items()
        },
    }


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


def _variances(fit: LatentFit) -> dict[str, np.ndarray]:
    """A series of draws for each row of the table of components."""
    rows = {}
    for key, draws in fit.latent_components().items():
        if draws.ndim == 1:
            rows[term_name(key)] = draws
        elif "+" not in key or len(fit.study.readers) * len(fit.study.modalities) > 1:
            rows[f"{term_name(key)}, negatives"] = draws[:, 0]
            rows[f"{term_name(key)}, positives"] = draws[:, 1]
    shares, correlation = fit.draws.cluster_shares, fit.draws.cluster_correlation
    if shares is not None and correlation is not None:
        rows["clusters' share of case"] = shares[:, 0]
        rows["clusters' share of modality x case"] = shares[:, 1]
        rows["correlation of a cluster's two classes"] = correlation
    return rows


def _seven(
    fit: LatentFit, level: float, test: int, reference: int | None = None
) -> dict[str, dict[str, Any]]:
    """The AUC components of one modality, or of the difference of two."""
    means = fit.auc_components(test, reference).mean(axis=0)
    bounds = fit.auc_component_intervals(test, reference, level).tolist()
    return {
        name: {"mean": mean, "interval": ends}
        for name, mean, ends in zip(COMPONENTS, means, bounds, strict=True)
    }


def _components_section(fit: LatentFit, level: float) -> Section:
    title = "Variance components on the latent scale"
    summaries = {name: fit.summarise(draws, level) for name, draws in _variances(fit).items()}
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
    figure = Figure(
        partial(plot_shares, fit, level=level), "Where the case variance lies.", (6.4, 3.0)
    )
    return Section(title, [table, figure])


def _auc_components_section(fit: LatentFit, pairs: Pairs, level: float) -> Section:
    def rows() -> Iterator[list[str]]:
        labels = fit.study.modalities
        for modalities in [*pairs, *((index,) for index in range(len(labels)))]:
            name = " - ".join(labels[index] for index in modalities)
            for component, each in _seven(fit, level, *modalities).items():
                if len(fit.study.readers) > 1 or component != "R":
                    yield [name, component, number(each["mean"], 5), interval(each["interval"], 5)]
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
    table = Table(["", "Component", "Mean", f"{percent(level)} interval"], list(rows()), caption, 2)
    return Section("The seven AUC components in the latent model", [table], detail=len(pairs) > 1)


def _readers_section(fit: LatentFit, check: PredictiveCheck, level: float) -> Section:
    study, rows = fit.study, []
    for reader, modality in np.argwhere(fit.categories.read.T):
        draws = fit.draws.reader_auc[:, modality, reader]
        observed, fitted, *predicted = (values[modality, reader] for values in check.auc)
        smooth = number(draws.mean(), 3), interval(_bounds(draws, level), 3)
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
        text += f" The AUCs are those of {_curves(fit, check.auc.outside)}."
    labels = fit.study.modalities
    blocks: list[Block] = [
        fit.diagnostics.verdict,
        text,
        Figure(
            partial(plot_auc_check, check, labels),
            "Each reader's observed and fitted AUC. A bar that meets the diagonal fits.",
            (4.6, 4.6),
        ),
        Figure(
            partial(plot_roc_check, check, labels),
            "Observed ROC points, with lines to the fitted ones. Rings mark those out of range.",
            (4.6, 4.6),
        ),
    ]
    return Section("Checks of the latent model", blocks)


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


def _bounds(draws: np.ndarray, level: float) -> list[float]:
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()


def _curves(fit: LatentFit, which: np.ndarray) -> str:
    study = fit.study
    return listing(
        [f"reader {study.readers[r]} in {study.modalities[m]}" for m, r in np.argwhere(which)]
    )
