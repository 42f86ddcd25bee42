"""Every interval that `analyze` prints, set against its truth in one simulated study."""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial, analysis_key
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.latent.components import (
    SHARES,
    auc_covariances,
    central_draw,
    corrected_tails,
)
from bayes_mrmc.models.latent.curves import LatentDraws
from bayes_mrmc.models.latent.mapped import Sampled, fit_scores, levels_of
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.summary.reader_sds import reader_sds
from bayes_mrmc.simulation import (
    Design,
    Ratings,
    RoeMetz,
    Scores,
    Simulator,
    exact_components,
    of_difference,
    simulate_scores,
)
from bayes_mrmc.study.contrasts import of_targets

TARGETS = ((1, 0), (0, None), (1, None))
KINDS = {"difference": slice(0, 1), "modality": slice(1, 3), "A": slice(1, 2), "B": slice(2, 3)}
"""Where each kind of estimate lies among the targets."""
LEVEL = 0.95
TAILS = np.array([1 - LEVEL, 1 + LEVEL]) / 2
SAMPLER = MappedSettings(draws=600)
"""Twice the engine's draws: the shares mix slowly, and noisy ends make an interval miss."""
STEP = 0.05
"""Power is that of excluding an AUC, or a difference, this far below the truth."""
LEAST_GAIN = 0.008
"""From a true difference of this size on, power is that of excluding zero instead."""
METHOD_NAMES = {
    "ustat": "U-statistic",
    "obuchowski_rockette": "Obuchowski-Rockette",
    "posterior": "Summary",
}

type Outcomes = dict[tuple[str, str], "Outcome"]
"""By method and quantity."""


class Outcome(NamedTuple):
    """Means over a study's intervals of one kind, so that errors allow for their correlation."""

    miss: Float[Array, ""]
    power: Float[Array, ""]
    width: Float[Array, ""]
    unconverged: Float[Array, ""] | None = None
    gap: Float[Array, ""] | None = None
    """A latent posterior mean less the study's empirical value, which is unbiased."""


@dataclass(frozen=True)
class Unsampled:
    """The methods that need no sampler, through the engine's own `Trial`."""

    design: Design

    def __call__(self, key: PRNGKeyArray, model: Simulator) -> Outcomes:
        trial = Trial(self.design, Procedure(targets=TARGETS), intervals=True)
        scores, truth = trial.draw(key, Scenario(model)), trial.truth(model)
        outcomes = {
            (METHOD_NAMES[method], kind): _outcome(
                verdict.low[place], verdict.high[place], truth[place], null_values(truth)[place]
            )
            for method, verdict in trial.analyse(scores, Scenario(model), key).items()
            for kind, place in KINDS.items()
        }
        return outcomes | (_reader_sds(trial, scores, model) if type(model) is RoeMetz else {})


def null_values(truth: Float[Array, " target"]) -> Float[Array, " target"]:
    """What each interval has the power to exclude."""
    is_gain = (truth >= LEAST_GAIN) & np.array([b is not None for _, b in TARGETS])
    return jnp.where(is_gain, 0.0, truth - STEP)


def _reader_sds(trial: Trial, scores: Scores, model: RoeMetz) -> Outcomes:
    """The intervals of an analysis's `reader_sds`, on a coarser grid."""
    study = trial.statistics(scores, trial.design, model.tied)
    sds = reader_sds(study, trial.procedure.priors, nodes=24)
    readers = exact_components(model)[..., COMPONENTS.index("R")]
    # A modality x reader SD that differs between modalities is taken at its root mean square.
    truths = {
        "reader": readers[0, 1] ** 0.5,
        "modality_reader": (of_difference(readers) / 2) ** 0.5,
    }
    return {
        ("Summary", f"{name.replace('_', ' x ')} SD"): _outcome(
            *sds[name].quantile(TAILS), truth, truth / 2
        )
        for name, truth in truths.items()
    }


@dataclass(frozen=True)
class Latent:
    design: Design
    priors: LatentPriors = field(default_factory=LatentPriors)
    settings: MappedSettings = SAMPLER

    def __call__(self, key: PRNGKeyArray, model: Simulator) -> Outcomes:
        design, settings = self.design, self.settings
        scores = simulate_scores(key, model, design)
        fit = fit_scores(analysis_key(key), scores, design, self.priors, settings, levels_of(model))
        draws, outcomes = fit.draws, {}
        estimands = {"Latent": (draws.tied_auc if model.tied else draws.auc, model.auc())}
        if isinstance(model, Ratings):
            key, model = model.keys(key)[0], model.latent
            estimands["Latent, smooth"] = draws.auc, model.auc()
        for method, aucs in estimands.items():
            series, truth = (of_targets(each, TARGETS) for each in aucs)
            unconverged, mean = fit.gate(series, settings).unconverged, series.mean(axis=0)
            extras = unconverged, mean - _empirical(scores)
            for kind, place in KINDS.items():
                interval = _sampled(series[:, place], truth[place], null_values(truth)[place])[:3]
                outcomes[method, kind] = Outcome(*interval, *(x[place].mean() for x in extras))
        if isinstance(model, RoeMetz):
            truth = reader_aucs(key, model, design)
            outcomes["Latent", "a reader's AUC"] = _sampled(draws.reader_auc, truth, truth - STEP)
            truths = _parameters(model)
            for name, values in _fitted(draws).items():
                outcomes["Latent", name] = _sampled(values, truths[name], truths[name] / 2)
            truths = _components(jnp.moveaxis(exact_components(model), -1, 0))
            fitted, central = (_components(_covariances(x)) for x in (draws, central_draw(draws)))
            for name, values in fitted.items():
                tails = corrected_tails(values, central[name], LEVEL)
                outcomes["Latent", name] = _sampled(values, truths[name], truths[name] / 2, tails)
        return outcomes


def _empirical(scores: Scores) -> Float[Array, " target"]:
    successes = jnp.heaviside(scores.positive[..., None] - scores.negative[..., None, :], 0.5)
    return of_targets(jnp.nanmean(successes, axis=(2, 3)).mean(axis=1), TARGETS)


def reader_aucs(
    key: PRNGKeyArray, model: RoeMetz, design: Design
) -> Float[Array, "modality reader"]:
    """Over all cases, for the readers whom this key draws."""
    terms = "case", "reader_case", "modality_case", "modality_reader_case"
    quiet = model._replace(**{name: 0 * getattr(model, name) for name in terms})
    negative, positive = quiet.draw(key, design)
    variance = _case_terms(model).sum(axis=(1, 2))
    return ndtr((positive[..., 0] - negative[..., 0]) / jnp.sqrt(variance)[:, None])


def _case_terms(model: RoeMetz) -> Float[Array, "modality truth 4"]:
    terms = model.case, model.modality_case, model.reader_case, model.modality_reader_case
    return jnp.stack(jnp.broadcast_arrays(*terms), axis=-1)


def _parameters(model: RoeMetz) -> dict[str, Array]:
    """The latent variances are NaN unless the modalities have the same."""
    terms = _case_terms(model)
    alike = (jnp.ptp(terms, axis=0).max() == 0) & (
        jnp.ptp(model.modality_reader, axis=0).max() == 0
    )
    terms = jnp.where(alike, terms[0], jnp.nan)
    readers = jnp.stack([model.reader.sum(), model.modality_reader[0].sum()]) / terms.sum()
    shares = terms / terms.sum(axis=-1, keepdims=True)
    return _named(readers, shares)


def _fitted(draws: LatentDraws) -> dict[str, Array]:
    readers = jnp.stack([draws.sd_reader, draws.sd_modality_reader], axis=-1) ** 2
    return _named(readers, draws.shares)


def _named(readers: Float[Array, "... 2"], shares: Float[Array, "... truth 4"]) -> dict[str, Array]:
    named = {"reader variance": readers[..., 0], "modality x reader variance": readers[..., 1]}
    for index, term in enumerate(SHARES):
        named[f"{term.replace('_', ' x ')} share"] = shares[..., index]
    return named


def _covariances(draws: LatentDraws) -> Float[Array, "draw 7 modality modality"]:
    first, both, second = (auc_covariances(draws, *pair) for pair in ((0, 0), (0, 1), (1, 1)))
    return jnp.stack([first, both, both, second], axis=-1).reshape(*both.shape, 2, 2)


def _components(covariances: Float[Array, "... 7 modality modality"]) -> dict[str, Array]:
    named = {}
    for index, component in enumerate(COMPONENTS):
        named[f"{component} of a difference"] = of_difference(covariances[..., index, :, :])
        named[f"{component} of a modality"] = covariances[..., index, (0, 1), (0, 1)]
    return named


def _sampled(
    draws: Float[Array, "draw ..."],
    truth: Float[Array, "..."],
    null: Float[Array, "..."],
    tails: Float[ArrayLike, "2 ..."] = TAILS,
) -> Outcome:
    columns = draws.reshape(len(draws), -1)
    tails = jnp.broadcast_to(jnp.reshape(tails, (2, -1)), (2, columns.shape[1]))
    bounds = jax.vmap(lambda each, at: Sampled(each).quantile(at), 1, 1)(columns, tails)
    return _outcome(*bounds, jnp.ravel(truth), jnp.ravel(null))


def _outcome(low: Array, high: Array, truth: Array, null: Array) -> Outcome:
    """An interval that is NaN misses. A truth that is NaN leaves the study uncounted."""
    missed = jnp.where(jnp.isnan(truth), jnp.nan, ~((low <= truth) & (truth <= high)))
    return Outcome(missed.mean(), (low > null).mean(dtype=float), jnp.nanmean(high - low))
