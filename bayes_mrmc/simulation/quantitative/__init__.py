"""Simulated studies of quantitative scores, which have no truth."""

from bayes_mrmc.simulation.quantitative.hierarchical import Hierarchical, make_hierarchical
from bayes_mrmc.simulation.quantitative.plan import Measurer, Plan, simulate_measurements
from bayes_mrmc.simulation.quantitative.random_effects import (
    Bounded,
    RandomEffects,
    make_bounded,
    make_random_effects,
)

__all__ = [
    "Bounded",
    "Hierarchical",
    "Measurer",
    "Plan",
    "RandomEffects",
    "make_bounded",
    "make_hierarchical",
    "make_random_effects",
    "simulate_measurements",
]
