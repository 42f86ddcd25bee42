"""Effective draws of the AUC difference per second, beside the plain NUTS fit of the same model.

    BAYES_MRMC_DATA=FOLDER python benchmarks latent_speed

Each fit runs in a fresh interpreter. The clocks run from the readings to the draws, compilation
included, and the effective sample sizes are NumPyro's. The plain fit's priors are narrower than the
defaults, so the fit is made with both.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import hardware, public_file, run_python, write_table

BASELINE = Path(__file__).parent / "baselines" / "plain_latent_fit.py"
STUDIES = {"Van Dyke": "vandyke.csv", "VIPER screening, medium": "viper_screening_med.csv"}
PLAIN_PRIORS = {
    "skill_mean": 0.7,
    "skill_sd": 1.0,
    "modality_reader_scale": 0.15,
    "variety_modality_sd": 0,
    "noise_modality_sd": 0,
    "cut_scale_sd": 0,
    "cut_centre_sd": 0,
}
FITS = {
    "baseline": [BASELINE],
    "`fit_latent`, the same priors": [__file__, "--fit", json.dumps(PLAIN_PRIORS)],
    "`fit_latent`": [__file__, "--fit", "{}"],
}
COLUMNS = (
    "Study",
    "Fit",
    "Difference (SD)",
    "Effective draws",
    "Seconds, with compiling",
    "A second",
    "Ratio",
)


def time_one_fit(priors: str, path: str) -> None:
    from numpyro.diagnostics import effective_sample_size

    from bayes_mrmc.models.latent import LatentPriors, fit_latent
    from bayes_mrmc.study import read_study

    study = read_study(path)
    start = time.perf_counter()
    fit = fit_latent(study, priors=LatentPriors(**json.loads(priors)), device="cpu", progress=False)
    seconds = time.perf_counter() - start
    if not fit.diagnostics.converged:
        raise SystemExit(fit.diagnostics.verdict)
    draws = fit.difference(1, 0).reshape(fit.diagnostics.chains, -1)
    ess = float(effective_sample_size(draws))
    print(json.dumps({"mean": draws.mean(), "sd": draws.std(), "ess": ess, "seconds": seconds}))


def rows() -> Iterator[list[str]]:
    for name, file in STUDIES.items():
        rates = []
        for label, command in FITS.items():
            fit = json.loads(run_python(*command, public_file(file)).output)
            rates.append(fit["ess"] / fit["seconds"])
            yield [
                name if label == "baseline" else "",
                label,
                f"{fit['mean']:.4f} ({fit['sd']:.4f})",
                f"{fit['ess']:,.0f}",
                f"{fit['seconds']:.1f}",
                f"{rates[-1]:.0f}",
                f"{rates[-1] / rates[0]:.1f}",
            ]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        time_one_fit(*sys.argv[2:])
    else:
        print(hardware(), end="\n\n")
        write_table("latent-speed.md", COLUMNS, rows())
