"""The populations and designs on which `summary_coverage.py` tries the summary posterior."""

import os
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import validation_settings
from harness import public_file
from jaxtyping import PRNGKeyArray
from scipy import special

from bayes_mrmc import Auc, PartialAuc, Sensitivity, SensitivityAtSpecificity, Specificity
from bayes_mrmc import simulation as sim
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms

STRUCTURES = ("HH", "HL", "LH", "LL")
SIZES = (3, 50), (5, 50), (12, 80), (20, 80)
"""Readers, and cases of each class."""
AUC, SENSITIVITY = Auc(), Sensitivity(0.0)
HIGH, LOW, CLOSE = (0.3, 0.3, 0.2, 0.2), (0.1, 0.1, 0.2, 0.6), (0.55, 0.03, 0.35, 0.07)
"""The variances of case, modality x case, reader x case and the rest."""

type Models = Mapping[str, NamedTuple]


class Family(NamedTuple):
    """Settings that share a design and an endpoint. Those with one label are reported together."""

    label: str
    design: sim.Design
    models: Models
    endpoint: Endpoint = AUC


class Aid(NamedTuple):
    """Readers follow a flag, move towards the algorithm's score, or all lose 5% of the lesions."""

    flag: float = 0.0
    blend: float = 0.0
    harm: float = 0.0
    algorithm: float = 2.0
    variety: float = 0.6
    swap: float = 0.0
    """The share of the lesions whose scores the aid raises far, and as many that it lowers."""
    rarity: float = 1.645
    """The normal deviate above which a lesion is one that the aid can harm."""

    tied = False
    modalities = 2

    def draw(self, key: PRNGKeyArray, design: sim.Design) -> sim.Scores:
        aid = jax.tree.map(jnp.float32, self)
        keys = iter(jax.random.split(key, 13))

        def z(*shape: int) -> jax.Array:
            return jax.random.normal(next(keys), shape, jnp.float32)

        readers, scores = design.readers, []
        trust, skill = aid.variety * z(readers, 1), 0.2 * z(readers, 1)
        for truth, cases in enumerate((design.negatives, design.positives)):
            case, mood = 0.7 * z(cases), z(readers, cases)
            alone = truth * (1.4 + skill) + case + 0.7 * z(readers, cases)
            output = truth * aid.algorithm + 0.7 * case + 0.87 * z(cases)
            change = aid.flag * 1.2 * (output > 1.2) * (mood + trust > 0.3)
            change += aid.blend * jax.nn.sigmoid(trust - 0.85) * (output - alone) * (mood > 0)
            change -= aid.harm * 2 * truth * (z(cases) > aid.rarity) * (mood > -1)
            if truth:
                kind = jax.random.uniform(next(keys), (cases,))
                change += 6 * ((kind < aid.swap) * 1.0 - (kind > 1 - aid.swap)) * (mood > -1)
            scores.append(jnp.stack([alone, alone + change]))
        return sim.Scores(*scores)


def roe_metz(shares: tuple[float, ...], reader: float, truths: tuple, classes: int) -> sim.RoeMetz:
    """`truths` are AUCs for two classes, and for one they are sensitivities at a score of 0."""
    names = "case", "modality_case", "reader_case", "modality_reader_case"
    return sim.make_roe_metz(
        special.ndtri(truths) * np.sqrt(classes * (1 + 2 * reader)),
        reader=reader,
        modality_reader=reader,
        **dict(zip(names, shares, strict=True)),
    )


def structures(classes: int, *truths: tuple[float, float]) -> Models:
    variances = {"HL": (HIGH, 0.0055), "LL": (LOW, 0.0055), "HH": (HIGH, 0.03), "LH": (LOW, 0.03)}
    return {
        f"{name} {pair}": roe_metz(*variances[name], pair, classes)
        for name, pair in product(STRUCTURES, truths)
    }


def twelve() -> Models:
    return {name: sim.preset(name) for name in sim.PRESETS[:12]}


def crossed() -> Iterator[Family]:
    """The constants of the posterior were chosen on settings like these."""
    aucs = {
        **structures(2, (0.85, 0.85), (0.96, 0.96), (0.8, 0.88), (0.9, 0.95)),
        "close, equal": roe_metz(CLOSE, 0.03, (0.85, 0.85), 2),
        "close, gain": roe_metz(CLOSE, 0.0055, (0.9, 0.92), 2),
        "LH (0.75, 0.995)": roe_metz(LOW, 0.056, (0.75, 0.995), 2),
    }
    aids = {
        "flags": Aid(flag=1.0),
        "useless flags": Aid(flag=1.0, algorithm=0.9),
        "blend": Aid(blend=1.0),
        "weak blend": Aid(blend=1.0, algorithm=0.9),
        "unequal trust": Aid(blend=1.0, variety=1.5),
        "rare harm": Aid(harm=1.0),
    }
    for readers, cases in SIZES:
        design, one_class = (sim.make_design(readers, n, cases) for n in (cases, 2))
        yield Family(f"Roe-Metz, {readers} readers", design, twelve())
        yield Family(f"AUC, {readers} readers", design, aucs)
        sensitivities = structures(1, (0.9, 0.9), (0.7, 0.82), (0.9, 0.95))
        yield Family(f"Sensitivity, {readers} readers", one_class, sensitivities, SENSITIVITY)
        yield Family(f"Aided, AUC, {readers} readers", design, aids)
        yield Family(
            f"Aided, AUC, {readers} readers", design, {"default": sim.make_aided_reading()}
        )
        label, calls = f"Aided, sensitivity, {readers} readers", Sensitivity(0.5)
        yield Family(label, one_class, {name: aids[name] for name in ("flags", "rare harm")}, calls)
        yield Family(label, one_class, {"default": sim.make_aided_reading()}, calls)


def designs() -> Iterator[Family]:
    models = {**twelve(), **structures(2, (0.8, 0.88))}
    whole = sim.make_design(5, 50, 50)
    kept = np.random.default_rng(0).random(whole.reads.shape) > 0.15
    partly = sim.make_design(8, 50, 50).reads.copy()
    partly[0, :2] = partly[1, 2:4] = False
    halves = np.add.outer(np.add.outer(range(2), range(12)), range(120)) % 2 == 0
    for label, design in {
        "Roe-Metz, 10 readers": sim.make_design(10, 50, 50),
        "Split-plot, 3 x 3 readers, 60+60": sim.make_design(9, 60, 60, 3),
        "Readers unpaired, 2 x 5": sim.make_design(10, 50, 50, paired_readers=False),
        "Four of 8 readers paired": sim.Design(partly, whole.truth),
        "Cases unpaired, 2 x 50+50": sim.make_design(
            5, 100, 100, paired_negatives=False, paired_positives=False
        ),
        "Cross-over, 12 readers, 60+60": sim.Design(halves, np.arange(120) >= 60),
        "15% missing": sim.Design(kept, whole.truth),
    }.items():
        yield Family(label, design, twelve() if label.startswith("Roe") else models)
    for label, design in {
        "Aided, split-plot, 2 x 6 readers, 100+100": sim.make_design(12, 100, 100, 2),
        "Aided, 8 readers, 195+65": sim.make_design(8, 195, 65),
    }.items():
        yield Family(label, design, {"flags": Aid(flag=1.0), "rare harm": Aid(harm=1.0)})


def margins() -> Iterator[Family]:
    """The test is the worse, so a miss above the truth is a wrong claim of non-inferiority."""
    for readers in 5, 10, 20:
        models = structures(2, (0.85, 0.8), (0.95, 0.9))
        yield Family(
            f"AUC at a margin, {readers} readers", sim.make_design(readers, 50, 50), models
        )
    models = structures(1, (0.8, 0.7), (0.95, 0.9), (0.95, 0.95), (0.975, 0.925), (0.99, 0.94))
    for readers, positives in (5, 50), (10, 50), (20, 50), (10, 200):
        label = f"Sensitivity at a margin, {readers} readers, {positives} positives"
        yield Family(label, sim.make_design(readers, 2, positives), models, SENSITIVITY)


def false_calls() -> Iterator[Family]:
    """An aid that costs specificity. No constant was chosen on these designs or populations."""
    models = {
        "few false flags": sim.make_aided_reading(flag_cut=1.3, boost=1.6, accept_reader=0.5),
        "many false flags": sim.make_aided_reading(flag_cut=0.5, boost=0.9, accept_reader=0.15),
        "unequal trust": sim.make_aided_reading(flag_cut=0.8, accept_reader=0.7, accept_cut=0.6),
    }
    for readers, negatives, groups in (6, 80, 1), (10, 120, 1), (16, 240, 2):
        label = f"Aided, specificity, {readers} readers, {negatives} negatives"
        design = sim.make_design(readers, negatives, 2 * groups, groups)
        yield Family(label + ", split-plot" * (groups > 1), design, models, Specificity(0.4))


def rare_changes() -> Iterator[Family]:
    """Two modalities that differ on a handful of lesions, in either direction."""
    models = {f"{share:.0%} each way": Aid(swap=share) for share in (0.01, 0.02, 0.04, 0.08)}
    for readers, positives in (5, 200), (12, 80):
        label = f"with rare changes, {readers} readers, {positives} positives"
        design = sim.make_design(readers, 2, positives)
        yield Family(f"Sensitivity {label}", design, models, Sensitivity(1.4))
    yield Family("AUC with rare changes, 8 readers", sim.make_design(8, 50, 50), models)


def _both_endpoints() -> Iterator[tuple[Endpoint, str, Models]]:
    yield AUC, "AUC", structures(2, (0.85, 0.8), (0.95, 0.9))
    yield SENSITIVITY, "Sensitivity", structures(1, (0.95, 0.9))


def clusters() -> Iterator[Family]:
    for (endpoint, name, bases), (readers, patients) in product(
        _both_endpoints(), ((5, 30), (10, 12))
    ):
        label = f"{name}, 60+60 regions of {patients} patients, {readers} readers"
        models = {key: sim.make_clustered(base, 0.5) for key, base in bases.items()}
        yield Family(label, sim.make_design(readers, 60, 60, patients=patients), models, endpoint)
    plain = sim.make_design(5, 60, 36)
    design = sim.Design(plain.reads, plain.truth, np.append(np.arange(60), 60 + np.arange(36) % 6))
    models = {
        key: sim.make_clustered(base, 0.8) for key, base in structures(2, (0.85, 0.8)).items()
    }
    yield Family("AUC, 36 lesions in 6 patients", design, models)


def unequal() -> Iterator[Family]:
    """Readers differ with the last modality, and hardly with the others."""
    for modalities in 2, 4:
        base, last = sim.preset("HL-1.5"), np.arange(modalities)[:, None] == modalities - 1
        own = {name: getattr(base, name)[[0] * modalities] for name in base._fields[4:]}
        own["modality_reader"] = np.where(last, 0.06, 0.001) * np.ones(2)
        models = {
            f"separation {at}": base._replace(separation=np.full(modalities, at), **own)
            for at in (0.75, 1.5)
        }
        design = sim.make_design(6, 100, 100, modalities=modalities)
        yield Family(f"One of {modalities} modalities erratic, 6 readers, 100+100", design, models)
    design = sim.make_design(5, 100, 100)
    yield Family("AUC 0.995 and 0.75, 100+100", design, structures(2, (0.995, 0.75)))
    design, models = sim.make_design(5, 2, 200), structures(1, (0.999, 0.75))
    yield Family("Sensitivity 0.999 and 0.75, 200 positives", design, models, SENSITIVITY)


def standalone() -> Iterator[Family]:
    for readers, (endpoint, name, bases) in product((5, 10), _both_endpoints()):
        design = design_with_algorithms(sim.make_design(readers, 50, 50), [1])
        models = {key: with_algorithms(base, [1]) for key, base in bases.items()}
        yield Family(f"{name}, an algorithm against {readers} readers", design, models, endpoint)
    design = design_with_algorithms(sim.make_design(2, 50, 50), [0, 1])
    for endpoint, name, bases in _both_endpoints():
        models = {key: with_algorithms(base, [0, 1]) for key, base in bases.items()}
        yield Family(f"{name}, two algorithms", design, models, endpoint)


def curves() -> Iterator[Family]:
    models = {"HH (0.8, 0.88)": roe_metz(HIGH, 0.03, (0.8, 0.88), 2)}
    for endpoint in PartialAuc(0.8, 1.0), SensitivityAtSpecificity(0.9):
        label = f"{endpoint.name[0].upper()}{endpoint.name[1:]}, 100+50"
        yield Family(label, sim.make_design(5, 100, 50), models, endpoint)


def validation() -> Iterator[Family]:
    """The settings of the validation page that are not above."""
    for group, name, model, design in validation_settings.settings():
        if not group.startswith(("Roe-Metz", "Aided")):
            yield Family(group.replace("Real studies", "VIPER and Van Dyke"), design, {name: model})


def real() -> Iterator[Family]:
    """Each aided study is resampled at its own size, and at two others."""
    if "BAYES_MRMC_DATA" not in os.environ:
        return
    for name, file, own in (
        ("aneurysms", "aneurysm_mra", (2, 63, 37)),
        ("fractures", "vertebral_fracture", (16, 9, 9)),
    ):
        table = pd.read_csv(public_file(f"{file}.csv"))
        table["modality"] = ~table["modality"].str.startswith("un")
        models = {name: validation_settings.resampled(table)}
        for size in own, (5, 50, 50), (12, 80, 80):
            label = "Aided, real, {} readers, {}+{}".format(*size)
            yield Family(label, sim.make_design(*size), models)


GROUPS = {
    each.__name__: each
    for each in (
        *(crossed, designs, margins, false_calls, rare_changes, clusters, unequal),
        *(standalone, curves, validation, real),
    )
}
