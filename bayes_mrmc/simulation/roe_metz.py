"""The generalized Roe-Metz model (Roe and Metz 1997; Gallas and Hillis 2014)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.checks import Numbers, numbers, variances
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.scores import Scores, Simulator
from bayes_mrmc.simulation.shifted import lowered
from bayes_mrmc.simulation.streams import normals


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

    @property
    def modalities(self) -> int:
        return self.separation.shape[-1]

    @property
    def tied(self) -> bool:
        return False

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
        """The SD of a positive's score less a negative's."""
        return float(self.score_variance[modality].sum()) ** 0.5

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        return self.assemble(*standard_effects(key, design))

    def assemble(self, negative: "StandardDraws", positive: "StandardDraws") -> Scores:
        """Scores from standard normal effects."""
        model = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), self)
        terms = (
            (model.reader, model.modality_reader),
            (model.case, model.modality_case),
            (model.reader_case, model.modality_reader_case),
        )
        noise = [
            sum(
                _across_modalities(draws, shared[truth], specific[:, truth])
                for draws, (shared, specific) in zip(effects, terms, strict=True)
            )
            for truth, effects in enumerate((negative, positive))
        ]
        return Scores(jnp.asarray(noise[0]), noise[1] + model.separation[:, None, None])


class StandardDraws(NamedTuple):
    """Standard normal draws behind one truth class."""

    reader: Float[Array, "modality reader 1"]
    case: Float[Array, "modality 1 case"]
    reader_case: Float[Array, "modality reader case"]


def standard_effects(key: PRNGKeyArray, design: Design) -> tuple[StandardDraws, StandardDraws]:
    # One table holds them all: its first row is the cases', its first two columns the readers'.
    table = normals(key, (design.modalities, 1 + design.readers, 2 + design.truth.size))
    middle = 2 + design.negatives
    return (
        StandardDraws(table[:, 1:, 0:1], table[:, :1, 2:middle], table[:, 1:, 2:middle]),
        StandardDraws(table[:, 1:, 1:2], table[:, :1, middle:], table[:, 1:, middle:]),
    )


def _across_modalities(
    draws: Float[Array, "modality ..."],
    shared: Float[Array, ""],
    specific: Float[Array, " modality"],
) -> Float[Array, "modality ..."]:
    """A shared term plus one per modality, from one draw per modality.

    This is the Cholesky factor of their covariance, in a form that allows variances of zero.
    """
    order = jnp.arange(len(specific))
    total = jnp.zeros_like(draws)
    for modality, own in enumerate(specific):
        variance = jnp.where(shared + own > 0, shared + own, 1)
        column = jnp.where(order < modality, 0, shared + own * (order == modality))
        total += (column / jnp.sqrt(variance))[:, None, None] * draws[modality]
        shared *= own / variance
    return total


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
    """Checked parameters from plain numbers.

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
