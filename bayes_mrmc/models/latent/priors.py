"""The latent model's priors."""

import math
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayes_mrmc.errors import InputError, require_positive, require_probability

SIGNED = ("skill_mean", "spread_mean", "log_gap_mean")
FACTOR_SDS = ("variety_modality_sd", "noise_modality_sd", "cut_scale_sd")
MAY_BE_ZERO = (*FACTOR_SDS, "skill_correlation", "cut_centre_sd")
READER_SCALES = ("reader_scale", "modality_reader_scale", "spread_reader_scale")
WIDENED = (*READER_SCALES, "skill_sd", "spread_sd", "spread_modality_sd")
DIFFUSE_FACTOR = 3.0


@dataclass(frozen=True)
class LatentPriors:
    """Skill and the reader SDs are on the probit scale of AUC; the rest in SDs of the negatives."""

    skill_mean: float = 1.0
    skill_sd: float = 1.5
    skill_correlation: float = 0.0
    """This is the correlation between modalities. Near 1, the prior expects them to be alike."""
    reader_scale: float = 0.3
    modality_reader_scale: float = 0.3
    """At half this, intervals for differences miss up to 10% of the time with three readers."""
    variety_modality_sd: float = 0.5
    spread_mean: float = 0.2
    spread_sd: float = 0.5
    spread_modality_sd: float = 0.15
    spread_reader_scale: float = 0.2
    share_concentration: float = 1.5
    least_residual_share: float = 0.005
    """Modalities that are scored alike would drive the residual to zero, where no sampler works."""
    noise_modality_sd: float = 0.5
    middle_cut_sd: float = 2.0
    cut_centre_sd: float = 2.0
    log_gap_mean: float = -0.7
    log_gap_sd: float = 1.0
    cut_scale_sd: float = 1.0
    cluster_concentration: float = 1.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise InputError(f"The prior setting {name} must be a number; got {value!r}.")
            if name not in SIGNED and (value or name not in MAY_BE_ZERO):
                require_positive(f"The prior setting {name}", value)
            elif not math.isfinite(value):
                raise InputError(f"The prior setting {name} must be finite; got {value}.")
        require_probability("The prior setting least_residual_share", self.least_residual_share)
        if (value := self.skill_correlation) >= 1:
            raise InputError(f"The prior setting skill_correlation must be below 1; got {value}.")

    def sceptical(self, difference_sd: float = 0.03, auc: float = 0.8) -> Self:
        """These priors, but with a difference of AUCs near `auc` about Normal(0, `difference_sd`).

        Priors that are already more sceptical stay as they are.
        """
        require_positive("difference_sd", difference_sd)
        require_probability("auc", auc)
        on_probit_scale = difference_sd / NormalDist().pdf(NormalDist().inv_cdf(auc))
        correlation = 1 - (on_probit_scale / self.skill_sd) ** 2 / 2
        return replace(self, skill_correlation=max(correlation, self.skill_correlation))

    def diffuse(self) -> Self:
        """These priors, three times as wide for skill, readers and spread, and flat for shares."""
        wider = {name: DIFFUSE_FACTOR * getattr(self, name) for name in WIDENED}
        concentration = min(self.share_concentration, 1.0)
        return replace(self, **wider, skill_correlation=0.0, share_concentration=concentration)

    def draw(self, count: int, modalities: int, readers: int, seed: int) -> dict[str, np.ndarray]:
        """Draws of the population's parameters, named and shaped as in `LatentDraws`.

        The NumPyro model gives the same law, but takes seconds to compile.
        """
        generator, each = np.random.default_rng(seed), (count, modalities)

        def exchangeable(mean: float, shared_sd: float, own_sd: float) -> np.ndarray:
            return generator.normal(generator.normal(mean, shared_sd, (count, 1)), own_sd, each)

        def factors(log_sd: float, *shape: int) -> np.ndarray:
            logs = generator.normal(0, log_sd, (*each, *shape))
            return np.exp(logs - logs.mean(axis=1, keepdims=True))

        parts = np.sqrt([self.skill_correlation, 1 - self.skill_correlation])
        skill = exchangeable(self.skill_mean, *self.skill_sd * parts)
        log_spread = exchangeable(self.spread_mean, self.spread_sd, self.spread_modality_sd)
        scales = [getattr(self, name) for name in READER_SCALES]
        sds = abs(generator.normal(0, scales, (count, 3))) * (readers > 1)
        variety, floor = factors(self.variety_modality_sd), self.least_residual_share
        shares = generator.dirichlet(np.full(4, self.share_concentration), (count, 2))
        return {
            "auc": ndtr(skill / np.sqrt(1 + sds[:, :1] ** 2 + (sds[:, 1:2] * variety) ** 2)),
            "skill": skill,
            "sd_reader": sds[:, 0],
            "sd_modality_reader": sds[:, 1],
            "sd_log_spread": sds[:, 2],
            "variety": variety,
            "modality_spread": np.exp(log_spread),
            "noise": factors(self.noise_modality_sd, 2),
            "shares": (1 - floor) * shares + floor * np.eye(4)[-1],
        }

    def describe(self) -> dict[str, str]:
        """The prior of each parameter. A normal is given by its mean and SD."""
        cluster = f"{self.cluster_concentration:g}"
        apart = self.skill_sd * math.sqrt(2 * (1 - self.skill_correlation))
        return {
            "skill of a modality (probit AUC)": f"Normal({self.skill_mean:g}, {self.skill_sd:g})",
            "difference of two modalities' skill": f"Normal(0, {apart:.3g})",
            "reader SD": f"HalfNormal({self.reader_scale:g})",
            "modality x reader SD": f"HalfNormal({self.modality_reader_scale:g})",
            "modality's effect on that SD's log": f"Normal(0, {self.variety_modality_sd:g})",
            "log spread of positives": f"Normal({self.spread_mean:g}, {self.spread_sd:g})",
            "modality's effect on log spread": f"Normal(0, {self.spread_modality_sd:g})",
            "reader SD of log spread": f"HalfNormal({self.spread_reader_scale:g})",
            "shares of case variance in a class": (
                f"Dirichlet({self.share_concentration:g}), "
                f"residual at least {self.least_residual_share:g}"
            ),
            "modality's effect on log reader noise": f"Normal(0, {self.noise_modality_sd:g})",
            "middle cutpoint": f"Normal(half the separation + shift, {self.middle_cut_sd:g})",
            "log gap between cutpoints": f"Normal({self.log_gap_mean:g}, {self.log_gap_sd:g})",
            "log of a common factor on those two": f"Normal(0, {self.cut_scale_sd:g})",
            "a modality's shift of middle cutpoints": f"Normal(0, {self.cut_centre_sd:g})",
            "cluster shares, if clustered": f"Beta({cluster}, {cluster})",
            "correlation of a cluster's classes": "Uniform(-1, 1)",
        }

    def __str__(self) -> str:
        return "\n".join(f"{name}: {prior}" for name, prior in self.describe().items())
