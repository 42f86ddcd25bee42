"""The generalized Roe-Metz model (Roe and Metz 1997; Gallas and Hillis 2014) and its presets."""

import re
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.checks import Numbers, numbers, variances
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.formula import CaseDraws, Formula
from bayes_mrmc.simulation.scores import Scores, Simulator
from bayes_mrmc.simulation.shifted import lowered

STRUCTURES = ("HH", "HL", "LH", "LL")
"""The correlation of the scores is high or low, and then the variance between readers."""
_HIGH_READER_VARIANCE = {0.75: 0.011, 1.5: 0.03, 2.5: 0.056}
_LOW_READER_VARIANCE = 0.0055
_UNEQUAL = {0.75: (0.821, 0.84566), 1.5: (1.831, 0.71082), 2.5: (3.661, 0.55140)}
"""Hillis (2012) gives these separations and ratios b of the negatives' SD to the positives'."""
_PRESET = re.compile(r"([HL])([HL])[-_](0\.75|1\.5|2\.5)0*([-_]UNEQUAL)?")

_EQUAL = [f"{structure}-{separation}" for structure in STRUCTURES for separation in _UNEQUAL]
PRESETS = (*_EQUAL, *(f"{name}-unequal" for name in _EQUAL))


class RoeMetz(NamedTuple):
    """A score is separation x truth plus six independent normal terms with these variances.

    Truth 0 is negative. A reader's terms are drawn afresh for each truth class, so that readers
    differ in skill. `make_roe_metz` builds one from plain numbers and checks them.
    """

    separation: Float[Array, " modality"]
    reader: Float[Array, " truth"]
    case: Float[Array, " truth"]
    reader_case: Float[Array, " truth"]
    modality_reader: Float[Array, "modality truth"]
    modality_case: Float[Array, "modality truth"]
    modality_reader_case: Float[Array, "modality truth"]

    tied = False

    @property
    def modalities(self) -> int:
        return self.separation.shape[-1]

    @property
    def means(self) -> Float[Array, "modality truth"]:
        return self.separation[..., None] * np.arange(2)

    @property
    def score_variance(self) -> Float[Array | np.ndarray, "modality truth"]:
        shared = self.reader + self.case + self.reader_case
        specific = self.modality_reader + self.modality_case + self.modality_reader_case
        return shared[..., None, :] + specific

    def auc(self) -> Float[Array, " modality"]:
        return ndtr(self.separation / jnp.sqrt(self.score_variance.sum(axis=-1)))

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        return ndtr((self.means - threshold) / jnp.sqrt(self.score_variance))

    def moved(self, modality: int, step: float, of_negatives: bool) -> Simulator:
        amount = step * self.gap_sd(modality)
        if of_negatives:
            return lowered(self, modality, amount)
        own = np.arange(self.modalities) == modality
        return self._replace(separation=self.separation + own * amount)

    def gap_sd(self, modality: int) -> float:
        """Return the SD of a positive's score less a negative's."""
        return float(self.score_variance[modality].sum()) ** 0.5

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        return self.formula(key, design).draw(design)

    def formula(self, key: PRNGKeyArray, design: Design) -> Formula:
        model = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), self)
        of_reader, of_case, of_reading = map(_loadings, model[1:4], model[4:])
        means = model.means.astype(jnp.float32)[:, None]

        def score(terms: Any, case: CaseDraws, reading: CaseDraws) -> Array:
            reader, of_case, of_reading, mean = terms
            return reader + _mixed(of_case, case) + _mixed(of_reading, reading) + mean

        return Formula(key, lambda z: (_mixed(of_reader, z), of_case, of_reading, means), score)


def _loadings(
    shared: Float[Array, " truth"], specific: Float[Array, "modality truth"]
) -> list[Float[Array, "modality 1 truth"]]:
    """Say how one draw per modality makes a shared term plus one per modality.

    These are the columns of their covariance's Cholesky factor, in a form that allows zeros.
    """
    order, columns = np.arange(len(specific))[:, None], []
    for modality, own in enumerate(specific):
        variance = jnp.where(shared + own > 0, shared + own, 1)
        column = jnp.where(order < modality, 0, shared + own * (order == modality))
        columns.append((column / jnp.sqrt(variance))[:, None])
        shared *= own / variance
    return columns


def _mixed(loadings: list[Array], draws: CaseDraws) -> Array:
    return reduce(add, map(mul, loadings, draws))


def make_roe_metz(
    separation: Numbers,
    *,
    reader: Numbers,
    case: Numbers,
    reader_case: Numbers,
    modality_reader: Numbers,
    modality_case: Numbers,
    modality_reader_case: Numbers,
) -> RoeMetz:
    """Check plain numbers and spread them to their shapes.

    One separation stands for two equal modalities. A variance is a number or a pair (negative,
    positive); a modality's own may also be a list of such pairs, one for each modality.
    """
    means = numbers("separation", separation, None)
    modalities = means.size if means.ndim else 2
    pair, pairs = (2,), (modalities, 2)
    model = RoeMetz(
        numbers("separation", means, (modalities,)),
        variances("reader", reader, pair),
        variances("case", case, pair),
        variances("reader_case", reader_case, pair),
        variances("modality_reader", modality_reader, pairs),
        variances("modality_case", modality_case, pairs),
        variances("modality_reader_case", modality_reader_case, pairs),
    )
    spread = model.case + model.reader_case + model.modality_case + model.modality_reader_case
    if modalities == 0 or not spread.sum(axis=-1).all():
        raise InputError("Each modality needs a separation and a variance that involves the case.")
    return model


def is_preset(name: str) -> bool:
    return _PRESET.fullmatch(name.upper()) is not None


def preset(name: str) -> RoeMetz:
    """Make two equal modalities by one of Roe and Metz's twelve structures, such as `HH-1.5`.

    `HH-1.5-unequal` is Hillis' counterpart. The positives' case variances grow by 1/b^2, and the
    separation and reader variances with them, so that readers' AUCs are distributed as before.
    """
    if (match := _PRESET.fullmatch(name.upper())) is None:
        raise InputError(f"No preset is called {name!r}. The presets are {', '.join(PRESETS)}.")
    separation = float(match[3])
    reader = _HIGH_READER_VARIANCE[separation] if match[2] == "H" else _LOW_READER_VARIANCE
    case, residual = (0.3, 0.2) if match[1] == "H" else (0.1, 0.6)
    separation, b = _UNEQUAL[separation] if match[4] else (separation, 1.0)
    by_truth = np.array([1, b**-2])
    return make_roe_metz(
        separation,
        reader=reader * by_truth.mean(),
        case=case * by_truth,
        reader_case=0.2 * by_truth,
        modality_reader=reader * by_truth.mean(),
        modality_case=case * by_truth,
        modality_reader_case=residual * by_truth,
    )
