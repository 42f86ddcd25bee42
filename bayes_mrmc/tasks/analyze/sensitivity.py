"""An analysis repeated under sceptical and diffuse priors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.models import latent as latent_model
from bayes_mrmc.models.draws import DrawSummary
from bayes_mrmc.models.latent import LatentFit, LatentPriors
from bayes_mrmc.models.latent.priors import DIFFUSE_FACTOR
from bayes_mrmc.models.power_scaling import SENSITIVE
from bayes_mrmc.models.summary import (
    DifferencePrior,
    Posterior,
    SummaryFit,
    SummaryPriors,
    fit_summary,
)
from bayes_mrmc.models.summary.borrowing import borrow, pair_alone
from bayes_mrmc.models.summary.sensitivity import power_scaling
from bayes_mrmc.report.document import Block, Section, Table, interval, number, percent, probability
from bayes_mrmc.study.contrasts import Target
from bayes_mrmc.tasks.analyze.findings import Findings, PriorSensitivity, UnderPrior

WORTHWHILE = 0.05
"""The gain, as a share of the endpoint's range, to which a sceptic gives a probability of 5%."""

type Targets = dict[str, Target]


def with_prior_sensitivity(
    findings: Findings,
    measurements: Measurements,
    summary: SummaryFit | None,
    latent: LatentFit | None,
    refit: Callable[[LatentPriors], LatentFit],
) -> Findings:
    margin = findings.settings.margin
    skipped = [c.label for c in findings.contrasts if margin and not c.directed]
    targets = {label: each for label, each in findings.targets.items() if label not in skipped}
    # A prior centred on no difference would favour non-inferiority, so there it sits at the margin.
    doubt = (margin or WORTHWHILE * findings.endpoint.largest) / NormalDist().inv_cdf(0.95)
    sceptic = DifferencePrior(0.0 - (margin or 0.0), doubt, 1.0) if findings.contrasts else None
    null = findings.endpoint.chance if sceptic is None else sceptic.mean

    results: list[UnderPrior] = []
    scaling, warnings = {}, []
    if summary is not None:
        results += _summary_results(findings, measurements, summary, targets, sceptic, null)
        scaling["summary"] = power_scaling(summary, targets, findings.settings.seed)
    if latent is not None:
        fits = {"default": latent, "diffuse": refit(latent.priors.diffuse())}
        if sceptic is not None and margin is None:
            typical = float(np.clip(measurements.estimate.mean(), 0.03, 0.97))
            fits = {"sceptical": refit(latent.priors.sceptical(doubt, typical))} | fits
        results += _latent_results(fits, targets, findings.settings.level, null or 0.0)
        scaling["latent"] = latent_model.power_scaling(
            latent, {label: _draws(latent, *pair) for label, pair in targets.items()}
        )
        warnings += [
            f"Latent model under the {name} priors: {fit.diagnostics.verdict}"
            for name, fit in fits.items()
            if fit is not latent and not fit.diagnostics.converged
        ]
    found = PriorSensitivity(null, sceptic, tuple(results), scaling)
    return replace(findings, prior_sensitivity=found, warnings=(*findings.warnings, *warnings))


def _summary_results(
    findings: Findings,
    measurements: Measurements,
    fit: SummaryFit,
    targets: Targets,
    sceptic: DifferencePrior | None,
    null: float | None,
) -> Iterator[UnderPrior]:
    settings, scales = (
        findings.settings,
        (fit.priors.reader_scale, fit.priors.modality_reader_scale),
    )
    flat, diffuse = (
        fit_summary(
            measurements,
            SummaryPriors(*(each and factor * each for each in scales)),  # type: ignore[arg-type]
            settings.device,
            settings.margin is not None,
        )
        for factor in (1.0, DIFFUSE_FACTOR)
    )
    for label, (test, reference) in targets.items():
        if sceptic is not None and reference is not None:
            doubted = borrow(pair_alone(flat, test, reference), sceptic, 1, 0)
            found = doubted.posterior(1, 0, settings.level, null)
            yield _under("summary", "sceptical", label, found, null)
        for name, each in ("default", fit), ("diffuse", diffuse):
            found = each.posterior(test, reference, settings.level, null)
            yield _under("summary", name, label, found, null)


def _latent_results(
    fits: dict[str, LatentFit], targets: Targets, level: float, null: float
) -> Iterator[UnderPrior]:
    for label, pair in targets.items():
        for name, fit in fits.items():
            yield _under(
                "latent", name, label, fit.summarise(_draws(fit, *pair), level, null), null
            )


def _draws(fit: LatentFit, test: int, reference: int | None) -> np.ndarray:
    return fit.auc(test) if reference is None else fit.difference(test, reference)


def _under(
    model: str, prior: str, label: str, found: Posterior | DrawSummary, null: float | None
) -> UnderPrior:
    low, high = found.interval
    lies = None if null is None else "above" if low > null else "below" if high < null else "across"
    return UnderPrior(
        label, model, prior, found.mean, found.interval, found.probability_greater, lies
    )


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
