from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc.quantitative.fit import SETTINGS
from bayes_mrmc.simulation.quantitative import Plan, make_random_effects, simulate_measurements
from bayes_mrmc.tasks.agreement.analysis import agreement
from tests.support import study_file

TWO_CHAINS = replace(SETTINGS, chains=2, least_ess=200, most_rhat=1.03)
LIGHT = replace(TWO_CHAINS, warmup=150, draws=200, most_draws=400, most_rhat=1.05, least_ess=100)


@pytest.fixture(scope="session")
def replicated():
    """Normal scores with a constant spread, in two replicates."""
    return agreement(study_file("quantitative_replicates"), tolerance=15)


@pytest.fixture(scope="session")
def densities():
    """Clustered log-normal scores of eight readers, and of an algorithm that errs by a known SD."""
    sd_reader, noise, bias, error = 0.15, 0.35, 0.1, 0.2
    table = with_algorithm(sd_reader, noise, bias, 1.0, error)
    table["score"] = np.exp(2 + table["score"])
    result = agreement(table, algorithm="$net$", margin=0.1, sampler=TWO_CHAINS)
    return result, {"reader": np.hypot(sd_reader, noise), "bias": bias, "error": error}


@pytest.fixture(scope="session")
def flattened():
    """Noisy readers, and a smooth algorithm that keeps only 0.3 of each case's departure."""
    table = with_algorithm(0.15, 0.8, 0.0, 0.3, 0.1)
    return agreement(table, algorithm="$net$", sampler=TWO_CHAINS)


def with_algorithm(sd_reader, noise, bias, slope, error):
    """The cases' variance is 0.85. One design serves both fits, so the sampler compiles once."""
    generator = np.random.default_rng(0)
    slide = np.arange(120) // 4
    level = 0.7 * generator.normal(size=30)[slide] + 0.6 * generator.normal(size=120)
    z = level + sd_reader * generator.normal(size=(8, 1)) + noise * generator.normal(size=(8, 120))
    z = np.vstack([z, slope * level + bias + error * generator.normal(size=120)])
    reader, case = np.indices(z.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "reader": np.array([*"abcdefgh", "$net$"])[reader],
            "case": case,
            "modality": "<slide>",
            "score": z.ravel(),
            "cluster": slide[case],
        }
    )


@pytest.fixture(scope="session")
def clustered_table():
    return simulate_measurements(make_random_effects(), Plan(6, 24, 2, 3, 2))
