"""A fitted latent model, which converts to an ArviZ DataTree and back."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool, Float

from bayes_mrmc.errors import InputError, require_probability
from bayes_mrmc.estimators.ustat import COMPONENTS
from bayes_mrmc.models.diagnostics import Diagnostics
from bayes_mrmc.models.draws import DrawSummary, summarise
from bayes_mrmc.models.latent.categories import Categories, categorise
from bayes_mrmc.models.latent.check import PredictiveCheck, predictive_check
from bayes_mrmc.models.latent.components import (
    SHARES,
    as_roe_metz,
    auc_covariances,
    central_draw,
    corrected_tails,
)
from bayes_mrmc.models.latent.curves import DrawSeries, LatentDraws
from bayes_mrmc.models.latent.log_priors import log_priors
from bayes_mrmc.models.latent.priors import LatentPriors
from bayes_mrmc.models.netcdf import draws_dataset, json_attributes, read_draws, study_dataset
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.simulation.roe_metz import RoeMetz
from bayes_mrmc.study.contrasts import Pair
from bayes_mrmc.study.study import Study

if TYPE_CHECKING:
    from xarray import DataTree

type Modality = int | str
"""A modality's label, or its index in `study.modalities`."""

CURVE = ("modality", "reader")
DIMENSIONS = {
    "auc": ("modality",),
    "tied_auc": ("modality",),
    "reader_auc": CURVE,
    "reader_tied_auc": CURVE,
    "skill": ("modality",),
    "sd_reader": (),
    "sd_modality_reader": (),
    "variety": ("modality",),
    "shares": ("truth", "term"),
    "noise": ("modality", "truth"),
    "modality_spread": ("modality",),
    "separation": CURVE,
    "spread": CURVE,
    "cutpoint": (*CURVE, "cut"),
    "cut_scale": (),
    "cut_centre": ("modality",),
    "sd_log_spread": (),
    "cluster_shares": ("cluster_term",),
    "cluster_correlation": (),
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
        draws, study = self.draws, self.study
        readers = {"reader": draws.sd_reader**2, "modality_reader": draws.sd_modality_reader**2}
        terms = readers | dict(zip(SHARES, np.moveaxis(draws.shares, -1, 0), strict=True))

        def levels(*codes: np.ndarray) -> int:
            return np.unique(np.stack(codes), axis=1).shape[1]

        factors = {
            "reader": [study.reader],
            "modality_reader": [study.modality, study.reader],
            "case": [study.case],
            "modality_case": [study.modality, study.case],
            "reader_case": [study.reader, study.case],
            "residual": [study.modality, study.reader, study.case],
        }
        # Two terms are confounded if they divide the readings into the same groups.
        merged: list[list[str]] = []
        for name in SHARES if len(study.readers) == 1 else terms:
            for group in merged:
                own, other = factors[name], factors[group[0]]
                comparable = (name in readers) == (group[0] in readers)
                if comparable and levels(*own) == levels(*other) == levels(*own, *other):
                    group.append(name)
                    break
            else:
                merged.append([name])
        return {" + ".join(g): np.sum([terms[name] for name in g], axis=0) for g in merged}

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
        tails = corrected_tails(values, central, level)
        return np.array(list(map(np.quantile, values.T, tails.T)))

    def roe_metz(self, draw: int | slice | np.ndarray) -> RoeMetz:
        """A draw as the simulator's parameters. Several draws give each field a leading axis."""
        return as_roe_metz(self.draws, draw)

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

        study, chains = self.study, self.diagnostics.chains
        names, pairs = study.modalities, self.pairs
        posterior = {
            name: (DIMENSIONS[name], draws)
            for name, draws in self.draws._asdict().items()
            if draws is not None and name in DIMENSIONS
        }
        components = np.stack([self.auc_components(name) for name in names], axis=1)
        posterior["auc_components"] = ("modality", "component"), components
        sampled = self.priors.draw(len(self.diverged), len(names), len(study.readers), self.seed)
        prior = {name: (DIMENSIONS[name], draws) for name, draws in sampled.items()}
        if pairs:
            tests, references = np.transpose(pairs)
            prior["difference"] = (
                ("contrast",),
                sampled["auc"][:, tests] - sampled["auc"][:, references],
            )
            for name, tied in ("difference", False), ("tied_difference", True):
                differences = [self.difference(*pair, tied) for pair in pairs]
                posterior[name] = ("contrast",), np.stack(differences, axis=1)
            components = np.stack([self.auc_components(*pair) for pair in pairs], axis=1)
            posterior["difference_components"] = ("contrast", "component"), components
        check, curves = self.predictive_check(), self.categories.both_classes
        predictive = {"empirical_auc": (("curve",), check.replicated_auc[:, curves])}
        labels = {
            "curve": [f"{study.readers[r]} in {names[m]}" for m, r in np.argwhere(curves)],
            "modality": names,
            "reader": study.readers,
            "contrast": [f"{names[test]} - {names[reference]}" for test, reference in pairs],
            "truth": ("negative", "positive"),
            "term": SHARES,
            "cluster_term": SHARES[:2],
            "component": COMPONENTS,
        }
        statistics = {"acceptance_rate": ((), self.acceptance), "diverging": ((), self.diverged)}
        if self.energy is not None:
            statistics["energy"] = (), self.energy
        observed = Dataset(
            {"empirical_auc": ("curve", check.auc.observed[curves])}, {"curve": labels["curve"]}
        )
        around_cuts = {
            "score_below": ((*CURVE, "cut"), self.categories.highest[..., :-1]),
            "score_above": ((*CURVE, "cut"), self.categories.lowest[..., 1:]),
        }
        densities = log_priors(self.draws, self.priors, self.categories)
        log_prior = {name: ((), x) for name, x in densities.items()}
        log_likelihood = {"total": ((), self.draws.log_likelihood)}
        groups = {
            "posterior": draws_dataset(posterior, chains, labels),
            "prior": draws_dataset(prior, chains, labels),
            "posterior_predictive": draws_dataset(predictive, 1, labels),
            "sample_stats": draws_dataset(statistics, chains, labels),
            "log_prior": draws_dataset(log_prior, chains, labels),
            "log_likelihood": draws_dataset(log_likelihood, chains, labels),
            "observed_data": study_dataset(study).merge(observed),
            "constant_data": Dataset(around_cuts, {name: list(labels[name]) for name in CURVE}),
        }
        tree = DataTree.from_dict(groups)
        records = json_attributes(
            priors=self.priors, settings=self.settings, diagnostics=self.diagnostics
        )
        tree.attrs = {"seed": self.seed, **records}
        return tree

    def _components(
        self, test: Modality, reference: Modality | None, central: bool
    ) -> Float[np.ndarray, "draw 7"]:
        def covariances(first: Modality, second: Modality) -> np.ndarray:
            key = self._index(first), self._index(second), central
            if key not in self._covariances:
                draws = central_draw(self.draws) if central else self.draws
                self._covariances[key] = auc_covariances(draws, *key[:2])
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


def from_tree(tree: "DataTree", study: Study, pairs: tuple[Pair, ...]) -> LatentFit:
    """The inverse of `to_datatree`. A lost part raises KeyError, TypeError or ValueError."""
    posterior = read_draws(tree["posterior"], DIMENSIONS)
    stored = {name: draws for name, draws in posterior.items() if name in DIMENSIONS}
    statistics = read_draws(tree["sample_stats"])
    return LatentFit(
        study=study,
        priors=LatentPriors(**json.loads(tree.attrs["priors"])),
        settings=SamplerSettings(**json.loads(tree.attrs["settings"])),
        seed=int(tree.attrs["seed"]),
        draws=LatentDraws(**stored, log_likelihood=read_draws(tree["log_likelihood"])["total"]),
        acceptance=statistics["acceptance_rate"],
        diverged=statistics["diverging"],
        diagnostics=Diagnostics(**json.loads(tree.attrs["diagnostics"])),
        pairs=pairs,
        energy=statistics.get("energy"),
    )
