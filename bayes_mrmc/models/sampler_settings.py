"""How long the sampler runs, and what counts as converged. Counts are per chain."""

from dataclasses import dataclass

from bayes_mrmc.errors import InputError, require_positive, require_probability

CHUNK = 25
"""A single fit returns to Python after this many iterations, for progress and interrupts."""
LEAST_WARMUP, LEAST_DRAWS = 50, 25


@dataclass(frozen=True)
class SamplerSettings:
    """The settings of one fit, which goes on until it converges. Counts are multiples of 25."""

    chains: int = 4
    warmup: int = 200
    draws: int = 500
    most_draws: int = 8000
    """The draws are doubled up to this cap while a check fails."""
    most_rhat: float = 1.01
    least_ess: float = 400.0
    acceptance: float = 0.9
    """The step size is tuned to this acceptance rate."""
    trajectory: float = 5.0
    """The mean length of a trajectory, in units of the tuned scales."""

    def __post_init__(self) -> None:
        _check(self, CHUNK)
        _require_count("most_draws", self.most_draws, self.draws, CHUNK)


@dataclass(frozen=True)
class MappedSettings:
    """The settings of many fits at once, which have a fixed length and a lighter gate."""

    chains: int = 2
    warmup: int = 100
    draws: int = 300
    trajectory: float = 3.5
    most_steps: float = 100.0
    """The cap on the mean number of leapfrog steps in a trajectory."""
    acceptance: float = 0.75
    most_rhat: float = 1.05
    least_ess: float = 100.0

    def __post_init__(self) -> None:
        _check(self)
        require_positive("most_steps", self.most_steps)


def _check(settings: SamplerSettings | MappedSettings, multiple: int = 1) -> None:
    _require_count("chains", settings.chains, 2)
    _require_count("warmup", settings.warmup, LEAST_WARMUP, multiple)
    _require_count("draws", settings.draws, LEAST_DRAWS, multiple)
    if not settings.most_rhat > 1:
        raise InputError(f"most_rhat must exceed 1; got {settings.most_rhat}.")
    require_positive("least_ess", settings.least_ess)
    require_positive("trajectory", settings.trajectory)
    require_probability("acceptance", settings.acceptance)


def _require_count(name: str, count: int, least: int, multiple: int = 1) -> None:
    if not (isinstance(count, int) and count >= least and count % multiple == 0):
        kind = "a whole number" if multiple == 1 else f"a multiple of {multiple}"
        raise InputError(f"{name} must be {kind}, {least} or more; got {count}.")
