"""The endpoints that the engine can measure, each equal to its namesake in `estimators`."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bayes_mrmc.arrays import inverse
from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.endpoints import Auc, Endpoint
from bayes_mrmc.estimators.proportions import Accuracy, Proportion, Sensitivity, Specificity
from bayes_mrmc.simulation.counting import Counts, Form, count_successes
from bayes_mrmc.simulation.design import Design
from bayes_mrmc.simulation.host_endpoint import HostEndpoint
from bayes_mrmc.simulation.measured import BOTH, DeviceEndpoint, Frame, Measured
from bayes_mrmc.simulation.scores import Scores, Simulator, modality_labels

MOST_COMPARISONS = 10**11

type Thresholds = float | tuple[float, ...]
"""The score from which a case is called positive, in all modalities or in each."""


@dataclass(frozen=True)
class DeviceAuc:
    form: Form | None = None
    """How successes are counted; by default in the way that is faster on the device."""

    classes = (0, 1)

    def truth(self, model: Simulator) -> Float[Array, " modality"]:
        return model.auc()

    def measure(self, scores: Scores, frame: Frame, tied: bool) -> Measured:
        negatives, positives = frame.counts
        if (negatives * positives).sum() > MOST_COMPARISONS:
            raise InputError(
                f"A simulated study may compare at most {MOST_COMPARISONS:,} pairs of a negative "
                "and a positive reading by one reader. Use fewer cases, or more groups."
            )
        counts = count_successes(scores, frame.design, tied, self.form)
        if tied:
            counts = Counts(counts[0] / 2, counts[1] / 2, counts.within / 4, counts.total / 4)
        counts = jax.lax.optimization_barrier(counts)
        auc = counts.positive.sum(axis=-1) * inverse(negatives * positives)
        influence = []
        for wins, others, mask in zip(counts[:2], (positives, negatives), frame.masks, strict=True):
            values = wins * inverse(others)[..., None] - auc[..., None]
            influence.append(values if mask.all() else jnp.where(mask, values, 0.0))
        return Measured(auc, tuple(influence), counts)


@dataclass(frozen=True)
class DeviceProportion:
    """Sensitivity where `positive` is true, and otherwise specificity."""

    positive: bool
    positive_from: Thresholds

    @property
    def classes(self) -> tuple[int, ...]:
        return (int(self.positive),)

    def truth(self, model: Simulator) -> Float[Array, " modality"]:
        return _right_rates(model, self.positive_from)[:, int(self.positive)]

    def measure(self, scores: Scores, frame: Frame, tied: bool) -> Measured:
        return _share(_right(scores, self.positive_from)[int(self.positive)], frame)


@dataclass(frozen=True)
class DeviceAccuracy:
    positive_from: Thresholds
    positive_share: tuple[float, ...]
    """Of the cases that a reader reads, on average, in each modality."""

    classes = (BOTH,)

    def truth(self, model: Simulator) -> Float[Array, " modality"]:
        specificity, sensitivity = _right_rates(model, self.positive_from).T
        return specificity + np.array(self.positive_share) * (sensitivity - specificity)

    def measure(self, scores: Scores, frame: Frame, tied: bool) -> Measured:
        return _share(jnp.concatenate(_right(scores, self.positive_from), axis=-1), frame)


def for_engine(
    endpoint: Endpoint, design: Design, positive_from: Thresholds | None = None
) -> DeviceEndpoint:
    """The engine's form of one of `analyze`'s endpoints.

    A proportion takes its own thresholds unless others are given, and without any, calls of 1.
    """
    if positive_from is None and isinstance(endpoint, Proportion):
        common = 1.0 if endpoint.positive_from is None else endpoint.positive_from
        own = dict(endpoint.own_thresholds)
        positive_from = tuple(own.get(each, common) for each in modality_labels(design.modalities))
    match endpoint:
        case Auc():
            return DeviceAuc()
        case Sensitivity() | Specificity() if positive_from is not None:
            return DeviceProportion(endpoint.truth, positive_from)
        case Accuracy() if positive_from is not None:
            read = design.reads.sum(axis=-1)
            shares = (design.masks[1].sum(axis=-1) * inverse(read)).mean(axis=1, where=read > 0)
            return DeviceAccuracy(positive_from, tuple(shares.tolist()))
    return HostEndpoint(endpoint)


def _right_rates(model: Simulator, positive_from: Thresholds) -> Float[Array, "modality truth"]:
    thresholds = np.broadcast_to(positive_from, model.modalities)
    rates = jnp.einsum("mmt->mt", jax.vmap(model.positive_rate)(thresholds))
    return jnp.stack([1 - rates[:, 0], rates[:, 1]], axis=-1)


def _right(scores: Scores, positive_from: Thresholds) -> list[Bool[Array, "modality reader _case"]]:
    threshold = np.reshape(positive_from, (-1, 1, 1))
    return [scores.negative.astype(float) < threshold, scores.positive.astype(float) >= threshold]


def _share(decided: Bool[Array, "modality reader case"], frame: Frame) -> Measured:
    (truth,), (mask,), (count,) = frame.classes, frame.masks, frame.counts
    right = jnp.where(mask, decided, 0.0)
    estimate = right.sum(axis=-1) * inverse(count)
    influence = (jnp.where(mask, right - estimate[..., None], 0.0),)
    if not frame.ranked:
        unshared = jnp.zeros((len(right), *count.shape))
        counts = Counts(0 * right[..., :1], right, unshared, unshared[..., 0])
        return Measured(estimate, influence, counts)

    # The U-statistic is that of an AUC in which a right decision beats the whole other class.
    others = frame.design.masks[1 - truth].astype(float)
    wins = [right * others.sum(axis=-1)[..., None], right.sum(axis=-1)[..., None] * others]
    shared = np.tensordot(others, others, (2, 2))
    products = jnp.tensordot(right, right, (2, 2)) * shared
    within, total = jnp.einsum("arbr->abr", products), products.sum(axis=(1, 3))
    return Measured(estimate, influence, Counts(wins[truth], wins[1 - truth], within, total))
