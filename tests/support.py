"""Study files, reference values and statistical assertions that tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bayes_mrmc.cli.main import main

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "tests" / "reference"
SYNTHETIC = REFERENCE / "synthetic"
STUDIES_WITH_TRUTH = """
    crossed_continuous crossed_ratings split_plot unpaired_readers unpaired_cases missing_at_random
    three_modalities vandyke franken kundel cardio_ct viper_screening_low viper_screening_med
    viper_screening_high viper_challenge_med viper_challenge_high mitotic_classify nestmrmc_demo
""".split()  # noqa: SIM905
FALSE_ALARM = 1e-4
"""The chance that one statistical assertion fails although the code is right."""


def slow_but_for(quick, settings):
    """Parameters from a dict of named settings, of which `make test` runs only those in `quick`."""
    assert set(quick) <= set(settings)
    return [
        pytest.param(setting, id=name, marks=() if name in quick else pytest.mark.slow)
        for name, setting in settings.items()
    ]


def public_file(name):
    """A file of the public studies, which may not be shipped. Skips the test where it is absent."""
    folder = os.environ.get("BAYES_MRMC_DATA")
    if not folder:
        pytest.skip(f"needs the public file {name}: set BAYES_MRMC_DATA")
    return Path(folder) / name


def study_file(name):
    """The tidy table of a synthetic or public study."""
    synthetic = SYNTHETIC / f"{name}.csv"
    return synthetic if synthetic.exists() else public_file(f"{name}.csv")


def reference(name):
    """What the established tools give for a study."""
    synthetic = SYNTHETIC / f"{name}.json"
    path = synthetic if synthetic.exists() else REFERENCE / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8"))


def run_command(*arguments):
    command = [sys.executable, "-m", "bayes_mrmc", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_here(*arguments):
    """A command's exit status. It runs in this process, and so shares its compilations."""
    with pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    return ended.value.code


def assert_within_error(estimate, truth, standard_error):
    """Every entry lies within Monte Carlo error, with the false-alarm rate split among them."""
    z = np.abs((np.asarray(estimate) - truth) / standard_error)
    assert z.max() < stats.norm.isf(FALSE_ALARM / (2 * z.size)), f"z = {z.max():.1f}"


def assert_unbiased(estimates, truth):
    """Replicates lie along the first axis."""
    estimates = np.asarray(estimates, dtype=float)
    assert_within_error(estimates.mean(axis=0), truth, stats.sem(estimates, axis=0))


def assert_rate_at_most(events, limit):
    """Fails if the events are too many for a true rate of `limit`."""
    events = np.asarray(events)
    most = stats.binom.isf(FALSE_ALARM, events.size, limit)
    assert events.sum() <= most, f"rate {events.mean():.4f} exceeds {limit}"
