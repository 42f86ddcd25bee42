"""A simulator and an endpoint of the user's own."""

import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pytest
import typer
from scipy import special

from bayes_mrmc import analyze, estimators, load_analysis, simulate
from bayes_mrmc.cli import endpoint_options
from bayes_mrmc.estimators import registry
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.simulation import Scores, make_design, preset, simulate_table

SIZES = {"readers": 3, "negatives": 12, "positives": 9}


def simulator(dtype):
    class Independent(NamedTuple):
        # So far from zero, float16 has only four values to a standard deviation.
        mean: float = 300.0
        modalities = 2
        tied = False

        def draw(self, key, design):
            noise = jax.random.normal(key, design.reads.shape, "float64")
            scores = (self.mean + design.truth + noise).astype(dtype)
            return Scores(scores[..., ~design.truth], scores[..., design.truth])

        def auc(self):
            return np.full(2, special.ndtr(0.5**0.5))

    return Independent()


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_simulator_of_any_float_type_is_analysed_as_analyze_would(dtype):
    result = simulate(simulator(dtype), 4, per_study=True, **SIZES)
    for study in range(4):
        (contrast,) = analyze(result.study(study), model="summary").to_dict()["contrasts"]
        for name in ("estimate", "variance"):
            found = getattr(result.run.per_study["ustat"], name)[study, 0]
            assert found == pytest.approx(contrast["ustat"][name], abs=1e-13)


@dataclass(frozen=True)
class AboveCut(Endpoint):
    """The share of positives that outscore a cut.

    Args:
        cut: The score that a positive must pass.
    """

    cut: float = 0.0
    name = "share above the cut"

    def measure(self, values):
        negative, positive = values
        above = positive > self.cut
        return above.mean(), (0 * negative, above - above.mean())


def test_one_line_of_the_registry_gives_an_endpoint_its_option_and_saves_it(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.ENDPOINTS, "above", "test_extending:AboveCut")
    monkeypatch.setattr(estimators, "__path__", [*estimators.__path__, str(Path(__file__).parent)])
    # The options are made on import, so a fresh copy of their module is run.
    application = typer.Typer()
    application.command()(runpy.run_path(endpoint_options.__file__)["endpoint_of_study"])
    chosen = application(["--endpoint", "above", "--cut", "0.5"], standalone_mode=False)
    assert (chosen.name, chosen.cut) == (AboveCut.name, 0.5)

    table = simulate_table(preset("HH-1.5"), make_design(**SIZES))
    result = analyze(table, endpoint=chosen, model="summary")
    expected = (table.query("truth == 1 and modality == 'A'").score > 0.5).mean()
    assert result.to_dict()["modalities"]["A"]["posterior"]["mean"] == pytest.approx(expected)
    result.save(tmp_path / "fit.nc")
    assert load_analysis(tmp_path / "fit.nc").endpoint == chosen
