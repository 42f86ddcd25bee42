"""Change one modality of a simulator until the true difference is a wanted one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy import interpolate, optimize

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.population import lone_readers
from bayes_mrmc.simulation.scores import Simulator, layers
from bayes_mrmc.simulation.shifted import Shifted, lowered

type Path = Callable[[float], Simulator]
"""It gives a simulator for each step, in standard deviations, of one modality."""

_STEPS = 0.25 * np.sinh(np.arange(-7, 8) / 2)
"""These lie close together near the simulator as it is, and out to four standard deviations."""
_READERS, _PAIRS = 2**14, 64
"""So many simulated readers, each with so many pairs of cases, give the AUC after a shift."""


def effect_path(
    model: Simulator, modality: int, of_negatives: bool = False, shift: bool = False
) -> Path:
    """Move a modality's positives up or, for a specificity, its threshold.

    A simulator does that in its own way if it has `moved`. Otherwise, or if a `shift` is asked
    for, its scores are shifted.
    """
    if not shift and all(hasattr(layer, "moved") for layer in layers(model)):
        return lambda step: model.moved(modality, step, of_negatives)  # ty: ignore[missing-attribute]

    scores = lone_readers(model, _READERS, _PAIRS, _PAIRS)
    negative, positive = (np.asarray(each[:, modality], float).ravel() for each in scores)
    gaps = np.sort(positive - negative)
    sd, spacing = gaps.std() or 1.0, 1.0
    if model.tied and (values := np.union1d(negative, positive)).size > 1:
        spacing = np.diff(values).min()

    def auc(shift: float) -> float:
        return 1 - (gaps.searchsorted(-shift) + gaps.searchsorted(-shift, "right")) / 2 / gaps.size

    def shifted(step: float) -> Simulator:
        if of_negatives:
            return lowered(model, modality, step * sd, spacing)
        whole, part = divmod(step * sd / spacing, 1) if model.tied else (step * sd, 0.0)
        after = (1 - part) * auc(whole * spacing) + part * auc((whole + 1) * spacing)
        own = np.arange(model.modalities) == modality
        return Shifted(model, np.outer(own, [0, step * sd]), own * (after - auc(0)), spacing)

    return shifted


@dataclass(frozen=True)
class Effects:
    """Finds the simulators along a path by their true difference."""

    path: Path
    difference: Callable[[Simulator], float]
    rough: Callable[[Simulator], float] | None = None
    """This is a cheap version, for where `difference` is itself simulated."""

    @cached_property
    def _table(self) -> Float[np.ndarray, " step"]:
        return np.array([(self.rough or self.difference)(self.path(step)) for step in _STEPS])

    @cached_property
    def _curve(self) -> interpolate.PchipInterpolator:
        return interpolate.PchipInterpolator(_STEPS, self._table)

    def reaches(self, effect: float) -> bool:
        return bool(self._table.min() < effect < self._table.max())

    def at(self, effect: float) -> Simulator:
        """Find the simulator with this effect that is the smallest step away."""
        if not self.reaches(effect):
            raise InputError(
                f"This configuration gives true differences between {self._table.min():z.3f} and "
                f"{self._table.max():z.3f} only, not {effect:g}."
            )
        low, high = self._bracket(effect)

        def excess(step: float) -> float:
            return self.difference(self.path(step)) - effect

        if self.rough is None:
            return self.path(optimize.brentq(excess, low, high))
        # One step of Newton's method takes the rough version's error out.
        step = self._interpolated(effect)
        correction = excess(step) / self._curve(step, 1)
        return self.path(step - np.clip(correction, low - high, high - low))

    def near(self, effect: float) -> Simulator:
        """Find it by interpolation alone. An effect that is out of reach gets the nearest one."""
        if not self.reaches(effect):
            return self.path(_STEPS[abs(self._table - effect).argmin()])
        return self.path(self._interpolated(effect))

    def _bracket(self, effect: float) -> Float[np.ndarray, "2"]:
        gap = self._table - effect
        crossings = np.flatnonzero(gap[:-1] * gap[1:] <= 0)
        first = crossings[abs(_STEPS[crossings] + _STEPS[crossings + 1]).argmin()]
        return _STEPS[first : first + 2]

    def _interpolated(self, effect: float) -> float:
        return optimize.brentq(lambda step: self._curve(step) - effect, *self._bracket(effect))
