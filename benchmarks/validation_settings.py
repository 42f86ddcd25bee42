"""The populations and designs on which `validation.py` tries every interval."""

import os
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from harness import public_file
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.special import ndtri

from bayes_mrmc.simulation import (
    PRESETS,
    Design,
    RoeMetz,
    Scores,
    make_aided_reading,
    make_design,
    make_hidden_lesions,
    make_ratings,
    preset,
)

CUTPOINTS = [-0.3, 0.5, 1.2, 2.0]


class Setting(NamedTuple):
    group: str
    """Settings of one group are pooled."""
    name: str
    model: NamedTuple
    design: Design

    @property
    def seed(self) -> int:
        """Its own, so that the errors of pooled settings are independent."""
        return zlib.crc32(f"{self.group}: {self.name}".encode())


class Resampled(NamedTuple):
    """A real study as a population, from which each group's readers and cases are drawn.

    Drawn with replacement they are independent, as the intervals assume, and the whole study's AUC
    is their exact truth. Distinct ones lie closer to it, as the population is finite.
    """

    negative: Float[Array, "group modality reader negative"]
    positive: Float[Array, "group modality reader positive"]
    distinct: Bool[Array, ""]

    tied = True

    @property
    def modalities(self) -> int:
        return self.negative.shape[1]

    def auc(self) -> Float[Array, " modality"]:
        gap = self.positive[..., None, :] - self.negative[..., None]
        return jnp.heaviside(gap, 0.5).mean(axis=(0, 2, 3, 4))

    def draw(self, key: PRNGKeyArray, design: Design) -> Scores:
        groups, _, readers, _ = self.negative.shape

        def choose(key: PRNGKeyArray, population: int, total: int) -> Array:
            def of_group(key: PRNGKeyArray) -> Array:
                shape = (total // groups,)
                too_many = shape[0] > population
                ways = (jax.random.choice(key, population, shape, x) for x in (too_many, True))
                return jnp.where(self.distinct, *ways)

            return jax.vmap(of_group)(jax.random.split(key, groups)).ravel()

        def scores(key: PRNGKeyArray, table: Array, total: int) -> Array:
            group, case = np.arange(total) * groups // total, choose(key, table.shape[-1], total)
            by_modality = jnp.moveaxis(jnp.asarray(table, jnp.float32), 1, 0)
            return by_modality[:, group, reader[:, None], case]

        reader_key, negative_key, positive_key = jax.random.split(key, 3)
        reader = choose(reader_key, readers, design.readers)
        return Scores(
            scores(negative_key, self.negative, design.negatives),
            scores(positive_key, self.positive, design.positives),
        )


def resampled(table: pd.DataFrame, distinct: bool = False) -> Resampled:
    """The cases that all of a group's readers read, as many of each class from every group."""
    classes: list[list[np.ndarray]] = [[], []]
    for _, group in table.groupby(table.get("case_group", 0 * table.truth)):
        wide = group.pivot(index=["truth", "case"], columns=["modality", "reader"], values="score")
        wide = wide.dropna().sort_index(axis=1)
        for truth, tables in enumerate(classes):
            tables.append(wide.loc[truth].to_numpy().T.reshape(*wide.columns.levshape, -1))
    fewest = [min(each.shape[-1] for each in tables) for tables in classes]
    stacked = (np.stack([x[..., :n] for x in xs]) for xs, n in zip(classes, fewest, strict=True))
    return Resampled(*stacked, np.array(distinct))


def with_aucs(name: str, *aucs: float) -> RoeMetz:
    model = preset(name)
    return model._replace(separation=ndtri(aucs) * np.sqrt(model.score_variance.sum(axis=-1)))


def settings() -> Iterator[Setting]:
    """The real studies come only where BAYES_MRMC_DATA is set."""
    for readers in 3, 5, 10:
        for name in PRESETS[:12]:
            design = make_design(readers, 50, 50)
            yield Setting(f"Roe-Metz, {readers} readers", name, preset(name), design)
    five = make_design(5, 50, 50)
    for name, aucs in ("HH-1.5", (0.9, 0.95)), ("LH-1.5-unequal", (0.8, 0.88)):
        label = f"{name}, AUCs {aucs[0]} and {aucs[1]}"
        yield Setting("True differences", label, with_aucs(name, *aucs), five)
    # The same AUC and total variance, but more of it is common to the readers in modality B.
    for name, moved in ("HL-1.5", 0.15), ("LL-1.5", 0.4):
        model, move = preset(name), np.array([[0], [moved]])
        model = model._replace(
            modality_case=model.modality_case + move,
            modality_reader_case=model.modality_reader_case - move,
        )
        yield Setting("Unlike modalities", f"{name}, readers agree better in B", model, five)
    varied = preset("LH-1.5")._replace(modality_reader=np.array([[0.1, 0.1], [0.002, 0.002]]))
    ten = make_design(10, 50, 50)
    yield Setting("Unlike modalities", "10 readers, who vary more in A", varied, ten)
    for name, aucs in ("HH-1.5", (0.85, 0.9)), ("LL-2.5", (0.96, 0.96)):
        model = make_ratings(with_aucs(name, *aucs), CUTPOINTS, shift=0.1)
        yield Setting("Five-point ratings", f"{name}, AUCs {aucs[0]} and {aucs[1]}", model, five)
    for name in "HL-1.5", "LH-1.5":
        yield Setting("Split-plot", name, preset(name), make_design(9, 75, 75, groups=3))
    for readers in 5, 10:
        design = make_design(readers, 50, 50)
        yield Setting("Aided reading", f"{readers} readers", make_aided_reading(), design)
    for name, hidden in ("HL-2.5", [0.3, 0.3]), ("LH-1.5", [0.3, 0.15]):
        label = f"{name}, {hidden[0]:.0%} and {hidden[1]:.0%} hidden"
        yield Setting("Hidden lesions", label, make_hidden_lesions(preset(name), hidden), five)
    if "BAYES_MRMC_DATA" in os.environ:
        viper, vandyke = (
            pd.read_csv(public_file(f"{name}.csv")) for name in ("viper_screening_med", "vandyke")
        )
        plot = make_design(8, 120, 48, groups=4)
        yield Setting("Real studies", "VIPER", resampled(viper), plot)
        yield Setting("Real studies", "VIPER, distinct", resampled(viper, distinct=True), plot)
        yield Setting("Real studies", "Van Dyke", resampled(vandyke), make_design(4, 60, 40))
