"""Simulated studies whose true error rates are known, and the posteriors that thresholds use."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats
from scipy.special import ndtr

from bayes_mrmc.decisions.thresholds.choice import (
    Choice,
    MeanAndInterval,
    OperatingPoint,
    RiskDifference,
)
from bayes_mrmc.decisions.thresholds.costs import make_costs
from bayes_mrmc.decisions.thresholds.decision import (
    Decision,
    compare,
    order_statistics,
    reader_curves,
    readings_of,
)
from bayes_mrmc.decisions.thresholds.misfit import standalone_misfit
from bayes_mrmc.decisions.thresholds.readers import make_population, reader_noise
from bayes_mrmc.decisions.thresholds.requirement import Requirement
from bayes_mrmc.decisions.thresholds.risk import RiskCurve
from bayes_mrmc.models.latent import LatentPriors
from bayes_mrmc.models.latent.categories import MOST_CATEGORIES, categorise
from bayes_mrmc.models.latent.mapped import fit_scores
from bayes_mrmc.models.sampler_settings import MappedSettings
from bayes_mrmc.models.standalone import fit_standalone
from bayes_mrmc.simulation import Scores, make_design
from bayes_mrmc.study import Study, read_study

GAIN = np.array([0.0, 0.3])
"""In each modality's separation."""
CUTPOINTS = np.array([-0.3, 0.45, 1.05, 1.8])
SAMPLER = MappedSettings()
DRAWS = SAMPLER.chains * SAMPLER.draws
LEVEL, TOLERANCE = 0.95, 0.05

type TrueRates = Callable[[np.ndarray], Float[np.ndarray, "truth *threshold"]]
type Figures = dict[tuple, Float[np.ndarray, " figure"]]
"""One study's means over its modalities and readers, by table, row and name."""


class Panel(NamedTuple):
    scores: Float[np.ndarray, "truth modality reader case"]
    offsets: Float[np.ndarray, "truth modality reader"]
    """Each reader's own mean, less the population's."""

    def study(self) -> Study:
        truth, modality, reader, case = np.indices(self.scores.shape).reshape(4, -1)
        case = case + self.scores.shape[-1] * truth
        columns = {"reader": reader, "modality": modality, "case": case, "truth": truth}
        return read_study(pd.DataFrame({**columns, "score": self.scores.ravel()}))


class Setting(NamedTuple):
    """Roe-Metz scores, by default HH-1.5. Drawn here, so as to keep each reader's truth."""

    readers: int = 5
    separation: float = 1.5
    reader_variance: float = 0.03
    """Of the reader term, and again of the modality x reader term."""
    hidden: float = 0.0
    shift: float | None = None
    """For five ratings, the variance of readers' shifts of all their cutpoints."""
    spread: float = 1.0
    """The SD of positives, where none is hidden."""
    cases: int = 100
    """The number in each class."""

    def draw(self, generator: np.random.Generator) -> Panel:
        def term(variance: float, readers: int, cases: int) -> np.ndarray:
            shared, own = (generator.standard_normal((2, n, readers, cases)) for n in (1, 2))
            return np.sqrt(variance) * (shared + own)

        offsets = term(self.reader_variance, self.readers, 1)
        offsets += np.sqrt(self.shift or 0) * generator.standard_normal((self.readers, 1))
        means = offsets.copy()
        means[1] += (self.separation + GAIN)[:, None, None]
        positives = np.where(generator.random(self.cases) < self.hidden, means[0], means[1])
        scores = term(0.3, 1, self.cases) + term(0.2, self.readers, self.cases)
        scores[1] *= self.spread
        scores += np.stack(np.broadcast_arrays(means[0], positives))
        if self.shift is not None:
            scores = 1.0 + np.searchsorted(CUTPOINTS, scores)
        return Panel(scores, offsets[..., 0])

    @property
    def thresholds(self) -> Float[np.ndarray, " threshold"]:
        """Among which the true optimum is sought."""
        inner = np.linspace(-6, 10, 1601) if self.shift is None else np.arange(2.0, 6)
        return np.concatenate([[-np.inf, np.inf], inner])

    def error_rates(
        self, modality: int, threshold: np.ndarray, offsets: np.ndarray | None = None
    ) -> Float[np.ndarray, "truth *threshold"]:
        """Of the population or, given that reader's offsets, of one reader."""
        if self.shift is not None:
            edges = np.concatenate([[-np.inf], CUTPOINTS, [np.inf]])
            threshold = edges[np.ceil(np.clip(threshold, 1, 6)).astype(int) - 1]
        sd = np.array([1, self.spread])
        if offsets is None:
            offsets, sd = np.zeros(2), np.sqrt(sd**2 + 2 * self.reader_variance + (self.shift or 0))
        as_negative = ndtr((threshold - offsets[0]) / sd[0])
        visible = ndtr((threshold - offsets[1] - self.separation - GAIN[modality]) / sd[1])
        return np.array([1 - as_negative, self.hidden * as_negative + (1 - self.hidden) * visible])


ALGORITHM = partial(Setting, readers=1, reader_variance=0.0)
SETTINGS = {
    "Algorithm, binormal": ALGORITHM(),
    "Algorithm, positives' SD 1.4": ALGORITHM(separation=1.8, spread=1.4),
    "Algorithm, 30% hidden": ALGORITHM(separation=2.5, hidden=0.3),
    "5 readers, positives' SD 1.4": Setting(separation=1.8, spread=1.4, cases=50),
    "5 readers, ratings": Setting(shift=0.25, cases=50),
    "3 readers, ratings": Setting(readers=3, shift=0.25, cases=50),
    "5 readers, 30% hidden": Setting(separation=2.5, reader_variance=0.0055, hidden=0.3),
}


@cache
def sampler(setting: Setting) -> Callable:
    design = make_design(setting.readers, setting.cases, setting.cases)
    levels = MOST_CATEGORIES if setting.shift is None else len(CUTPOINTS) + 1
    return jax.jit(lambda key, x: fit_scores(key, x, design, LatentPriors(), SAMPLER, levels).draws)


def latent_draws(
    generator: np.random.Generator, setting: Setting, panel: Panel, file: Path
) -> SimpleNamespace:
    """What thresholds need of a latent fit. It is sampled only if the file is not yet there."""
    if not file.exists():
        with jax.enable_x64(True):
            key = jax.random.key(generator.integers(2**31))
            draws = jax.device_get(sampler(setting)(key, Scores(*panel.scores)))._asdict()
        kept = {x: draws[x].astype(np.float32) for x in ("separation", "spread", "cutpoint")}
        np.savez(part := file.with_suffix(".part.npz"), **kept)
        part.replace(file)
    with np.load(file) as kept:
        return SimpleNamespace(**{name: x.astype(float) for name, x in kept.items()})


class FittedStudy:
    """A simulated study of two modalities. Each list has an entry for each of them."""

    def __init__(self, setting: Setting, seed: int, number: int, folder: Path) -> None:
        stream = seed, zlib.crc32(repr(setting).encode()), number
        fitting, self.generator = np.random.default_rng(stream).spawn(2)
        self.setting, self.number, self.panel = setting, number, setting.draw(fitting)
        self.study = study = self.panel.study()
        self.truths = [partial(setting.error_rates, index) for index in (0, 1)]
        self.readings = [readings_of(study, label) for label in study.modalities]
        if setting.readers == 1:
            self.readers = [{}, {}]
            self.rates = [fit_standalone(self.generator, *x[:2], DRAWS) for x in self.readings]
            return
        file = folder / f"{'-'.join(map(str, stream))}.npz"
        draws = latent_draws(fitting, setting, self.panel, file)
        fit = SimpleNamespace(study=study, categories=categorise(study), draws=draws)
        noise = reader_noise(self.generator, setting.readers, DRAWS)
        self.readers = [reader_curves(fit, label, DRAWS) for label in study.modalities]
        self.populations = [make_population(self.generator, x, noise) for x in self.readers]
        self.rates = [each.rates for each in self.populations]

    def curves(
        self,
        ratio: float | None,
        prevalence: float | None = None,
        required: Requirement | None = None,
    ) -> Iterator[RiskCurve]:
        costs = make_costs(self.generator, DRAWS, ratio, prevalence, required)
        for rates, readings, readers in zip(self.rates, self.readings, self.readers, strict=True):
            order = None if readers else order_statistics(self.study, readings, required)
            misfit = None if readers else standalone_misfit(rates, *readings[:2])
            yield RiskCurve(rates, costs, order=order, misfit=misfit)

    def difference(self, chosen: list[tuple[Choice, RiskCurve]]) -> tuple[RiskDifference, float]:
        """The second modality less the first, and the true difference in risk."""
        decisions, risks = {}, []
        for index, (choice, curve) in enumerate(chosen):
            readers = dict.fromkeys(self.readers[index], choice)
            decisions[str(index)] = Decision(choice, curve, self.readings[index], readers)
            risks.append(curve.costs.mean_weights @ rates_at(choice, self.truths[index]))
        return compare(decisions, "1", "0", LEVEL, self.number), risks[1] - risks[0]


def held(posterior: MeanAndInterval, truth: float) -> tuple[float, float]:
    low, high = posterior.interval
    return low - 1e-9 <= truth <= high + 1e-9, high - low


def rates_at(point: OperatingPoint, truth: TrueRates) -> Float[np.ndarray, " truth"]:
    return truth(np.array(-np.inf if point.calls == "everyone" else point.threshold))


def gathered(studies: list[Figures], *key: object) -> np.ndarray:
    return np.transpose([each[key] for each in studies if key in each])


def share(events: np.ndarray) -> str:
    return f"{100 * events.mean():.1f} ± {100 * stats.sem(events):.1f}"
