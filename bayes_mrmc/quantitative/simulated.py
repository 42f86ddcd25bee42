"""Quick fits of simulated studies, for coverage and sizing."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float

from bayes_mrmc.quantitative.fit import SETTINGS, fit_quantitative
from bayes_mrmc.quantitative.pairs import Comparison, make_panel
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.study import read_study

LIGHT = replace(
    SETTINGS, chains=2, warmup=150, draws=200, most_draws=400, most_rhat=1.05, least_ess=100
)
QUANTITIES = ("mean_difference", "lower_limit", "upper_limit")


def fit_lightly(table: pd.DataFrame, seed: int, device: str | None = None) -> QuantitativeFit:
    """As `agreement` fits a user's table, choice of scale included, but with shorter chains."""
    panel = make_panel(read_study(table, missing_code="none"))
    return fit_quantitative(panel, settings=LIGHT, seed=seed, device=device, progress=False)


def posterior_intervals(
    fit: QuantitativeFit, comparison: Comparison, level: float
) -> Float[np.ndarray, "quantity 2"]:
    """In the order of `QUANTITIES`."""
    differences = fit.differences(comparison)
    draws = differences.moments()[0], *differences.limits()
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1).T


def unconverged_warnings(failed: int, fits: int) -> list[str]:
    text = (
        f"{failed:,} of {fits:,} fits missed R-hat {LIGHT.most_rhat} or an effective sample size "
        f"of {LIGHT.least_ess:g}, or diverged. They are counted like the rest."
    )
    return [text] * bool(failed)
