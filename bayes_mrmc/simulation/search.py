"""Readers who search each case, and mark and rate what they find."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from scipy import special

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.checks import Numbers, numbers, shares, within
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.formula import StandardDraws
from bayes_mrmc.simulation.generator import normals
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.simulation.scores import Scores, of_wrapped
from bayes_mrmc.study.marks import UNMARKED, Marks

_Z, _MASS = np.polynomial.hermite_e.hermegauss(32)
_MASS = _MASS / _MASS.sum()
_LEVELS = 512
"""True values are sums over those points of each normal effect, and over so many ratings."""
_MOST_PLACES = 20


class Search(NamedTuple):
    """A case has look-alikes, and a positive one lesions too. `base` scores these places as it
    would negatives and positives. A place is marked if it scores above the first cutpoint and, if
    it is a lesion, the reader's search has found it. `make_search` builds one.
    """

    base: RoeMetz
    lesions: Float[Array, " count"]
    """These are the chances of 1, 2, ... lesions in a positive case."""
    look_alikes: Float[Array, " number"]
    """These are the chances of 0, 1, ... look-alikes in any case."""
    correlation: Float[Array, ""]
    """A case's lesions share this much of the case terms, and so do its look-alikes."""
    found: Float[Array, " modality"]
    """What a reader finds in the modality with the smaller share is found in the others."""
    search_shares: Float[Array, "2"]
    """The reader and the lesion have these shares of the variance in finding it, as a probit."""
    cutpoints: Float[Array, "modality cut"]
    """Several make ratings 1, 2, ...; with one, a rating is the score's excess over it."""

    modalities = of_wrapped("modalities")
    tied = True

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        return Scores(*(each.highest(0.0) for each in self.draw_marks(key, design)))

    def draw_marks(self, key: PRNGKeyArray, design: Design) -> tuple[Marks, Marks]:
        """Each part has its own key, so that the compiler drops what an endpoint does not use."""
        own = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), self)
        keys, (modalities, readers, _) = iter(jax.random.split(key, 8)), design.reads.shape
        of_readers = normals(next(keys), (2, modalities, readers, 1))
        formula, cuts = self.base.formula(key, design), own.cutpoints.T[..., None, None]

        def places(truth: int, chances: Array, cases: int) -> tuple[Array, Array]:
            """Return the ratings of as many places as a case can have, and which of them exist."""
            z = normals(next(keys), (modalities, len(chances), 1, 2 + readers, cases))
            case = jnp.sqrt(own.correlation) * z[:, :1, :, :1]
            case += jnp.sqrt(1 - own.correlation) * z[..., 1:2, :]
            draws = [StandardDraws(each, case, z[..., 2:, :]) for each in of_readers]
            score = formula.assemble(*draws)[truth]
            rating = sum(jnp.float32(score > at) for at in cuts) if cuts[1:].size else score - cuts
            at_least = jnp.cumsum(chances[::-1])[::-1, None, None, None]
            exists = jax.random.uniform(next(keys), (cases,), z.dtype) < at_least
            return jnp.where(exists & (rating > 0), rating, UNMARKED), exists

        sizes = design.negatives, design.positives
        false = [places(0, own.look_alikes[1:], cases)[0] for cases in sizes]
        rating, exists = places(1, own.lesions, design.positives)
        z = normals(next(keys), (len(rating), 1, 1 + readers, 1 + design.positives))
        sds = jnp.sqrt(jnp.append(own.search_shares, 1 - own.search_shares.sum()))
        search = sds[0] * z[:1, :, 1:, :1] + sds[1] * z[..., :1, 1:] + sds[2] * z[..., 1:, 1:]
        lesion = jnp.where(search < ndtri(own.found)[:, None, None], rating, UNMARKED)
        weight = jnp.where(exists, 1 / exists.sum(axis=0).astype(float), jnp.nan)
        none = jnp.full_like(false[0][:1], UNMARKED), jnp.full((1, 1, 1, sizes[0]), jnp.nan)
        return Marks(false[0], *none), Marks(false[1], lesion, weight)

    def moved(self, modality: int, step: float, of_negatives: bool) -> "Search":
        """Lesions are found more often and score higher, or else readers mark less freely."""
        own, sd = step * (np.arange(self.modalities) == modality), self.base.gap_sd(modality)
        if of_negatives:
            return self._replace(cutpoints=self.cutpoints + sd * own[:, None])
        base = self.base._replace(separation=self.base.separation + sd * own)
        return self._replace(base=base, found=special.ndtr(special.ndtri(self.found) + own))

    def auc(self) -> Float[Array, " modality"]:
        return self.true_values(0.0)["AUC"]

    def positive_rate(self, threshold: ArrayLike) -> Float[Array, "modality truth"]:
        false, best = self._none_above(self._cut(threshold))
        rates = 1 - jnp.stack([false, false * best], axis=1) @ _MASS
        return jnp.where(jnp.asarray(threshold) > 0, rates, 1.0)

    def true_values(self, threshold: ArrayLike) -> dict[str, Float[Array, " modality"]]:
        """Give each endpoint's by its name. Those that count marks do so from the threshold."""
        cut, cuts = self._cut(threshold), jnp.asarray(self.cutpoints).T
        if is_continuous := len(cuts) == 1:
            top = (self.base.means + 7 * jnp.sqrt(self.base.score_variance)).max(axis=1)
            cuts = jnp.linspace(cuts[0], jnp.maximum(top, cuts[0]), _LEVELS)
        false, best = self._none_above(cuts)
        single = 1 - self.found[:, None] * self._above(cuts)[..., 1:]
        # These are the chances of each level of rating, of which the first is no mark.
        of_false, of_single, of_best, of_highest = (
            jnp.diff(each, axis=0, prepend=0, append=1)
            for each in (false, single, best, best * false)
        )
        placement = of_false.cumsum(axis=0) - of_false / 2
        is_top = (placement if is_continuous else placement - of_false / 2).at[0].set(0)
        look_alikes = self.look_alikes @ np.arange(len(self.look_alikes))
        return {
            "AUC": (of_highest * placement).sum(axis=0) @ _MASS,
            "wAFROC area": (of_single * placement).sum(axis=0) @ _MASS,
            "localised AUC": (of_best * is_top * placement).sum(axis=0) @ _MASS,
            "lesion-level sensitivity": self.found * self._above(cut)[:, 1],
            "location-corrected sensitivity": 1 - self._none_above(cut)[1][:, 0],
            "number of false marks per case": look_alikes * self._above(cut)[:, 0],
        }

    def _cut(self, threshold: ArrayLike) -> Float[Array, " modality"]:
        """Return the score above which a place gets a mark of at least this rating."""
        if (count := self.cutpoints.shape[1]) == 1:
            return self.cutpoints[:, 0] + jnp.maximum(threshold, 0)
        cuts = jnp.pad(self.cutpoints, ((0, 0), (0, 1)), constant_values=np.inf)
        return cuts[np.arange(len(cuts)), (jnp.ceil(threshold) - 1).clip(0, count).astype(int)]

    def _above(self, cuts: Float[Array, "*level modality"]) -> Float[Array, "*level modality 2"]:
        return ndtr((self.base.means - cuts[..., None]) / jnp.sqrt(self.base.score_variance))

    def _none_above(self, cuts: Float[Array, "*level modality"]) -> tuple[Array, Array]:
        """Return the chances that a case has no false mark above a cut, and no mark on a lesion.

        The last axis is the reader's effect on look-alikes, which two cases share.
        """
        z, base = _Z, self.base
        reader = (base.reader + base.modality_reader).T[..., None, None]
        shared = self.correlation * (base.case + base.modality_case).T[..., None, None]
        sd = jnp.sqrt(base.score_variance.T[..., None, None] - reader - shared)
        gap = cuts[..., None, None] - jnp.sqrt(reader[0]) * z[:, None] - jnp.sqrt(shared[0]) * z
        false = jnp.polyval(self.look_alikes[::-1], ndtr(gap / sd[0])) @ _MASS
        gap = (cuts - base.separation)[..., None, None] - jnp.sqrt(reader[1] + shared[1]) * z
        skill = ndtri(self.found)[:, None, None] + jnp.sqrt(self.search_shares[0]) * z[:, None]
        missed = 1 - ndtr(skill / jnp.sqrt(1 - self.search_shares[0])) * ndtr(-gap / sd[1])
        best = (missed * jnp.polyval(self.lesions[::-1], missed)) @ _MASS @ _MASS
        return false, best[..., None]


def make_search(
    base: RoeMetz,
    lesions: Numbers = (0.7, 0.3),
    look_alikes: Numbers = (0.2, 0.4, 0.4),
    correlation: float = 0.5,
    found: Numbers = 0.85,
    search_shares: Numbers = (0.05, 0.5),
    cutpoints: Numbers = 0.3,
) -> Search:
    """`found` and `cutpoints` hold for all modalities, or have an entry for each."""
    counts: list[Any] = []
    for name, value, fewest in ("lesions", lesions, 1), ("look_alikes", look_alikes, 2):
        counts.append(chances := np.ravel(shares(name, value, None)))
        if not fewest <= chances.size <= _MOST_PLACES or abs(chances.sum() - 1) > 1e-6:
            raise InputError(f"{name} must be {fewest} to {_MOST_PLACES} chances that add up to 1.")
    cuts = np.atleast_1d(numbers("cutpoints", cutpoints, None))
    cuts = numbers("cutpoints", cuts, (base.modalities, cuts.shape[-1]))
    if cuts.size == 0 or (np.diff(cuts) < 0).any():
        raise InputError(f"cutpoints must be at least one number, ascending; got {cutpoints!r}.")
    if (parts := within("search_shares", search_shares, (2,), 0, 0.9)).sum() > 1:
        raise InputError(f"search_shares may add up to 1 at most; got {search_shares!r}.")
    if not (base.score_variance > base.reader + base.modality_reader).all():
        raise InputError("In a search, lesions and look-alikes both need a variance of the case.")
    found = shares("found", found, (base.modalities,))
    return Search(base, *counts, within("correlation", correlation, (), 0, 0.9), found, parts, cuts)
