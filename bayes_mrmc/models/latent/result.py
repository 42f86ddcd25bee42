"""A fitted latent model, which converts to an ArviZ DataTree and back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models import netcdf
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.draws import DrawSummary, summarise
from bayes_mrmc.models.latent import components
from bayes_mrmc.models.latent.categories import Categories, categorise
from bayes_mrmc.models.latent.check import PredictiveCheck, predictive_check
from bayes_mrmc.models.latent.curves import DrawSeries, LatentDraws
from bayes_mrmc.models.latent.log_priors import log_priors
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.power_scaling import prior_sensitivity
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.study.contrasts import Pair
from bayes_mrmc.study.study import Study

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

type Modality = int | str
"""A modality's label, or its index in `study.modalities`."""

AXES = {
    name: (get_args(kind) or [kind])[0].dim_str.split()[1:]
    for name, kind in LatentDraws.__annotations__.items()
}
"""The axes of one draw of each field, as its annotation names them."""
DERIVED_AXES = {
    "auc_components": ["modality", "component"],
    "difference": ["contrast"],
    "tied_difference": ["contrast"],
    "difference_components": ["contrast", "component"],
    "empirical_auc": ["curve"],
}


@dataclass(frozen=True, eq=False, repr=False)
class LatentFit:
    """The result of `fit_latent`. Read `diagnostics.converged` before all else."""

    study: Study
    priors: LatentPriors
    settings: SamplerSettings
    seed: int
    draws: LatentDraws
    acceptance: DrawSeries
    diverged: Bool[np.ndarray, " draw"]
    diagnostics: Diagnostics
    pairs: tuple[Pair, ...]
    """The (test, reference) modalities of the differences that are reported and saved."""
    energy: DrawSeries | None = None
    """The Hamiltonian at each draw. Fits that were saved by version 0.1.0 lack it."""
    _checks: dict[float, PredictiveCheck] = field(default_factory=dict, init=False)
    _covariances: dict[tuple[int, int, bool], np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def categories(self) -> Categories:
        """Cut k of a curve lies between the scores `highest[k]` and `lowest[k + 1]`."""
        return categorise(self.study)

    def auc(self, modality: Modality, tied: bool = False) -> DrawSeries:
        """The reader population's AUC: smooth, or for scores as tied as the study's."""
        return (self.draws.tied_auc if tied else self.draws.auc)[:, self._index(modality)]

    def difference(self, test: Modality, reference: Modality, tied: bool = False) -> DrawSeries:
        return self.auc(test, tied) - self.auc(reference, tied)

    def summarise(self, draws: DrawSeries, level: float = 0.95, than: float = 0.0) -> DrawSummary:
        """Mean, SD, interval, P(> `than`), effective sample size and R-hat of any quantity."""
        return summarise(draws, self.diagnostics.chains, level, than)

    def latent_components(self) -> dict[str, Float[np.ndarray, "draw *truth"]]:
        """Variances: the readers' of probit AUC, the rest as shares in each truth class.

        Terms that the design cannot tell apart are summed, under their names joined by " + ".
        One reader has no reader terms.
        """
        return components.latent_components(self.study, self.draws)

    def auc_components(
        self, test: Modality, reference: Modality | None = None
    ) -> Float[np.ndarray, "draw 7"]:
        """The components N, D, ND, R, NR, DR, RND of one smooth AUC, or of a difference.

        Over N0, N1, N0 N1, NR, N0 NR, N1 NR and N0 N1 NR they add up to the variance of the
        empirical estimate in a crossed study of independent cases.
        """
        return self._components(test, reference, central=False)

    def auc_component_intervals(
        self, test: Modality, reference: Modality | None = None, level: float = 0.95
    ) -> Float[np.ndarray, "7 2"]:
        """Equal-tailed intervals of `auc_components`, extended where those would fall short."""
        require_probability("level", level)
        values, central = (self._components(test, reference, each) for each in (False, True))
        tails = components.corrected_tails(values, central, level)
        return np.array(list(map(np.quantile, values.T, tails.T)))

    def roe_metz(self, draw: int | slice | np.ndarray) -> RoeMetz:
        """A draw as the simulator's parameters. Several draws give each field a leading axis."""
        return components.as_roe_metz(self.draws, draw)

    def predictive_check(self, level: float = 0.95) -> PredictiveCheck:
        """Each reader's observed AUC and ROC points beside those that the model predicts."""
        if level not in self._checks:
            self._checks[level] = predictive_check(
                self.study, self.categories, self.draws, level, self.seed
            )
        return self._checks[level]

    def to_datatree(self) -> "DataTree":
        """The fit as ArviZ takes it. The group `observed_data` holds the study's readings."""
        from xarray import Dataset, DataTree

        study, names, pairs = self.study, self.study.modalities, self.pairs
        check, curves = self.predictive_check(), self.categories.both_classes
        labels = {
            "curve": [f"{study.readers[r]} in {names[m]}" for m, r in np.argwhere(curves)],
            "modality": names,
            "reader": study.readers,
            "contrast": [f"{names[test]} - {names[reference]}" for test, reference in pairs],
            "truth": ("negative", "positive"),
            "term": components.SHARES,
            "cluster_term": components.SHARES[:2],
            "component": COMPONENTS,
        }

        def group(draws: Mapping, chains: int = self.diagnostics.chains) -> "Dataset":
            """A log prior has the name of its parameter, but a single value in each draw."""
            axes = AXES | DERIVED_AXES
            found = {
                k: (axes[k] if x.ndim > 1 else (), x) for k, x in draws.items() if x is not None
            }
            return netcdf.draws_dataset(found, chains, labels)

        posterior = self.draws._asdict()
        del posterior["log_likelihood"]
        posterior["auc_components"] = np.stack([self.auc_components(m) for m in names], axis=1)
        prior = self.priors.draw(len(self.diverged), len(names), len(study.readers), self.seed)
        if pairs:
            test, reference = np.transpose(pairs)
            for draws, prefix in (prior, ""), (posterior, ""), (posterior, "tied_"):
                auc = draws[f"{prefix}auc"]
                draws[f"{prefix}difference"] = auc[:, test] - auc[:, reference]
            of_pairs = [self.auc_components(*pair) for pair in pairs]
            posterior["difference_components"] = np.stack(of_pairs, axis=1)
        run = {
            "acceptance_rate": self.acceptance,
            "diverging": self.diverged,
            "energy": self.energy,
        }
        observed = {
            "empirical_auc": ("curve", check.auc.observed[curves]),
            "curve": labels["curve"],
        }
        around_cuts = {
            "score_below": (AXES["cutpoint"], self.categories.highest[..., :-1]),
            "score_above": (AXES["cutpoint"], self.categories.lowest[..., 1:]),
        }
        groups = {
            "posterior": group(posterior),
            "prior": group(prior),
            "posterior_predictive": group({"empirical_auc": check.replicated_auc[:, curves]}, 1),
            "sample_stats": group(run),
            "log_prior": group(log_priors(self.draws, self.priors, self.categories)),
            "log_likelihood": group({"total": self.draws.log_likelihood}),
            "observed_data": netcdf.study_dataset(study).merge(observed),
            "constant_data": Dataset(around_cuts, {k: list(labels[k]) for k in AXES["spread"]}),
        }
        tree = DataTree.from_dict(groups)
        tree.attrs = {"seed": self.seed} | netcdf.json_attributes(
            priors=self.priors, settings=self.settings, diagnostics=self.diagnostics
        )
        return tree

    def _components(
        self, test: Modality, reference: Modality | None, central: bool
    ) -> Float[np.ndarray, "draw 7"]:
        def covariances(first: Modality, second: Modality) -> np.ndarray:
            key = self._index(first), self._index(second), central
            if key not in self._covariances:
                draws = components.central_draw(self.draws) if central else self.draws
                self._covariances[key] = components.auc_covariances(draws, *key[:2])
            return self._covariances[key]

        if reference is None:
            return covariances(test, test).copy()
        own = covariances(test, test) + covariances(reference, reference)
        return own - 2 * covariances(test, reference)

    def _index(self, modality: Modality) -> int:
        labels = self.study.modalities
        if modality not in (labels if isinstance(modality, str) else range(len(labels))):
            raise InputError(f"{modality!r} is not among the modalities {list(labels)}.")
        return labels.index(modality) if isinstance(modality, str) else modality

    def __repr__(self) -> str:
        return f"LatentFit of {self.study!r}\n{self.diagnostics.verdict}"


def power_scaling(fit: LatentFit, quantities: Mapping[str, DrawSeries]) -> dict[str, float]:
    """How far each posterior moves when the priors are raised to a power near 1. It refits nothing.

    This is `arviz.psense` for any draws of the fit, such as `{"B - A": fit.difference("B", "A")}`.
    """
    total = np.sum(list(log_priors(fit.draws, fit.priors, fit.categories).values()), axis=0)
    return prior_sensitivity(total.reshape(fit.diagnostics.chains, -1), quantities)


def from_tree(tree: "DataTree", study: Study, pairs: tuple[Pair, ...]) -> LatentFit:
    """The inverse of `to_datatree`. A lost part raises KeyError, TypeError or ValueError."""
    posterior = netcdf.read_draws(tree["posterior"], AXES)
    posterior["log_likelihood"] = netcdf.read_draws(tree["log_likelihood"])["total"]
    statistics = netcdf.read_draws(tree["sample_stats"])
    return LatentFit(
        study=study,
        priors=LatentPriors(**json.loads(tree.attrs["priors"])),
        settings=SamplerSettings(**json.loads(tree.attrs["settings"])),
        seed=int(tree.attrs["seed"]),
        draws=LatentDraws(**{name: draws for name, draws in posterior.items() if name in AXES}),
        acceptance=statistics["acceptance_rate"],
        diverged=statistics["diverging"],
        diagnostics=Diagnostics(**json.loads(tree.attrs["diagnostics"])),
        pairs=pairs,
        energy=statistics.get("energy"),
    )
