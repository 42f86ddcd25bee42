"""The summary model's error rates where they are hardest to hold: near a bound."""

import numpy as np
import pytest
from scipy import special

from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.simulation.endpoints import DeviceAuc, DeviceProportion
from bayes_mrmc.simulation.standalone import design_with_algorithms, with_algorithms
from tests.support import assert_rate_at_most

TRUTHS = 0.95, 0.90
STUDIES = 6000


def near_the_ceiling(structure, classes, truths=TRUTHS):
    model = sim.preset(f"{structure}-1.5")
    spread = np.sqrt(np.asarray(model.score_variance)[:, classes].sum(axis=1))
    return model._replace(separation=special.ndtri(truths) * spread)


@pytest.mark.parametrize(
    ("model", "design", "endpoint"),
    [
        (near_the_ceiling("HH", [0, 1]), sim.make_design(10, 50, 50), DeviceAuc()),
        (near_the_ceiling("HH", [1]), sim.make_design(20, 2, 50), DeviceProportion(True, 0.0)),
        pytest.param(
            with_algorithms(near_the_ceiling("LL", [0, 1]), [1]),
            design_with_algorithms(sim.make_design(10, 50, 50), [1]),
            DeviceAuc(),
            marks=pytest.mark.slow,
        ),
        pytest.param(
            sim.make_clustered(near_the_ceiling("HH", [1]), 0.5),
            sim.make_design(10, 60, 60, patients=12),
            DeviceProportion(True, 0.0),
            marks=pytest.mark.slow,
        ),
    ],
    ids=["AUC", "sensitivity", "standalone", "clustered"],
)
def test_a_device_at_the_margin_is_seldom_called_non_inferior(model, design, endpoint):
    targets = (1, 0), (0, None), (1, None)
    trial = Trial(design, targets, methods=("posterior",), endpoint=endpoint, margin=True)
    run = sim.run_studies(trial, Scenario(model, TRUTHS[1] - TRUTHS[0]), STUDIES, keep=True)
    verdicts = run.per_study["posterior"]
    assert_rate_at_most(verdicts.succeeds[:, 0], 0.03)
    for misses in verdicts.misses.T:
        assert_rate_at_most(misses, 0.055)


@pytest.mark.parametrize(
    ("model", "design", "endpoint"),
    [
        (near_the_ceiling("LH", [0, 1], (0.995, 0.75)), sim.make_design(5, 100, 100), DeviceAuc()),
        (
            near_the_ceiling("HH", [1], (0.999, 0.75)),
            sim.make_design(5, 2, 200),
            DeviceProportion(True, 0.0),
        ),
    ],
    ids=["AUC", "sensitivity"],
)
def test_a_perfect_modality_does_not_hide_the_reader_variance_of_the_other(model, design, endpoint):
    trial = Trial(design, methods=("posterior",), endpoint=endpoint)
    run = sim.run_studies(trial, Scenario(model), STUDIES, keep=True)
    assert_rate_at_most(run.per_study["posterior"].misses, 0.06)


@pytest.mark.slow
def test_one_erratic_modality_of_three_is_covered():
    base = sim.preset("HL-1.5")
    own = {name: getattr(base, name)[[0, 0, 0]] for name in base._fields if "modality" in name}
    own["modality_reader"] = np.outer([0.001, 0.001, 0.06], [1, 1])
    model = base._replace(separation=np.full(3, 1.5), **own)
    trial = Trial(sim.make_design(6, 100, 100, modalities=3), ((2, 0), (2, None)))
    run = sim.run_studies(trial, Scenario(model), STUDIES, keep=True)
    for misses in run.per_study["posterior"].misses.T:
        assert_rate_at_most(misses, 0.065)
