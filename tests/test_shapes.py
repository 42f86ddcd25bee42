"""The dtypes and named axes in the package's annotations hold when its front functions run.

The checks are installed as the package is imported, so they need a process of their own: this file,
run as a program. They cover arguments, results and the fields of dataclasses. They leave out the
fields of named tuples, to which JAX adds axes when it maps them.
"""

import subprocess
import sys
from pathlib import Path
from typing import TypeAliasType, get_args

import jaxtyping
import numpy as np
import pandas as pd
import pytest
from beartype import beartype

ROOT = Path(__file__).parents[1]
STUDIES = ROOT / "tests" / "reference" / "synthetic"
CONFIGURATIONS = ROOT / "examples" / "configurations"
SIZES = {"readers": 4, "negatives": 20, "positives": 20}


@pytest.mark.parametrize("calls", ["usual", pytest.param("further", marks=pytest.mark.slow)])
def test_front_functions_keep_to_the_annotated_shapes(calls):
    command = [sys.executable, "-m", "tests.test_shapes", calls]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr[-5000:]


def names_axes(hint):
    if isinstance(hint, TypeAliasType):
        return names_axes(hint.__value__)
    is_array = isinstance(hint, type) and issubclass(hint, jaxtyping.AbstractArray)
    return is_array or any(map(names_axes, get_args(hint)))


def check_arrays(function):
    """Enforce only the annotations that name axes. The others are left to the type checker."""
    hints = function.__annotations__
    function.__annotations__ = {name: hint for name, hint in hints.items() if names_axes(hint)}
    return beartype(function)


def wrong_shapes_are_refused():
    from bayes_mrmc.decisions.operating.rule import mean_of
    from bayes_mrmc.estimators.ranks import wins

    with pytest.raises(jaxtyping.TypeCheckError):
        mean_of(np.ones((2, 3)))
    # This function names its axes through an alias.
    with pytest.raises(jaxtyping.TypeCheckError):
        wins(np.ones((2, 3)), np.ones(3))


def usual(bm):
    ratings, split_plot = STUDIES / "crossed_ratings.csv", STUDIES / "split_plot.csv"
    sampler = bm.SamplerSettings(chains=2, warmup=50, draws=50, most_draws=50)

    yield (both := bm.analyze(ratings, model="both", margin=0.05, sampler=sampler))
    gaps = pd.read_csv(ratings).iloc[5:].eval("site = reader > 'r3'")
    yield bm.analyze(gaps, model="summary", subgroup="site")
    yield bm.analyze(STUDIES / "three_modalities.csv", model="summary")
    yield bm.analyze(split_plot, model="summary", endpoint="sensitivity", positive_from=0.5)
    yield bm.analyze(STUDIES / "unpaired_readers.csv", model="summary", endpoint=bm.PartialAuc(0.8))
    yield bm.simulate(CONFIGURATIONS / "ratings.toml", 20, **SIZES)
    yield bm.operating("HH-1.5", 20, effects=0.05, interim=bm.Interim(), **SIZES)
    yield bm.interim(ratings, negatives=200, positives=200, reference="A", draws=500)
    yield bm.size(ratings, readers=10, effect=0.06, rule="posterior", reference="A", draws=256)
    yield bm.threshold(ratings, (2, 8), 0.1, min_sensitivity=0.7, fit=both.latent)
    yield bm.agreement(STUDIES / "quantitative_replicates.csv", tolerance=10, sampler=sampler)


def further(bm):
    yield (clustered := bm.simulate(CONFIGURATIONS / "clustered.toml", 20))
    yield bm.analyze(clustered.study(0), model="summary", prior_sensitivity=True, reference="A")
    yield bm.simulate(CONFIGURATIONS / "aided.toml", 20, endpoint=bm.Sensitivity(0.5), **SIZES)
    yield (searched := bm.simulate(CONFIGURATIONS / "search.toml", 20, **SIZES))
    yield bm.analyze(searched.study(0).iloc[:-1], endpoint="lesion-sensitivity", reference="A")
    yield bm.size("HH-1.5", readers=10, effect=0.06, draws=256)
    paper = bm.Paper(**SIZES, reference=0.8, test=0.85, standard_error=0.03, aided=True)
    yield bm.size(paper, readers=10, draws=256, sequential=True)
    yield bm.simulate(paper, 20)
    yield bm.simulate("bounded", 20)
    sampler = bm.MappedSettings(warmup=50, draws=25)
    yield bm.simulate("HH-1.5", 2, model="latent", sampler=sampler, **SIZES)


if __name__ == "__main__":
    jaxtyping.install_import_hook("bayes_mrmc", "__main__.check_arrays")
    import bayes_mrmc

    wrong_shapes_are_refused()
    for result in globals()[sys.argv[1]](bayes_mrmc):
        assert result.to_json()
        assert result.to_text(details=True)
