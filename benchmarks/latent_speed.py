"""Effective draws of the AUC difference per second, beside the plain NUTS fit of the same model.

    BAYES_MRMC_DATA=FOLDER python benchmarks latent_speed [vandyke] [viper_screening_med]

Each fit runs in a fresh interpreter. The clocks run from the readings to the draws, compilation
included, and the effective sample sizes are NumPyro's. The plain fit's priors are narrower than the
defaults, so the fit is made with both.
"""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import hardware, print_table, public_file, run_python

BASELINE = Path(__file__).parent / "baselines" / "plain_latent_fit.py"
STUDIES = ("vandyke", "viper_screening_med")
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
    "plain NUTS": [BASELINE],
    "fit_latent, the same priors": [__file__, "--fit", json.dumps(PLAIN_PRIORS)],
    "fit_latent": [__file__, "--fit", "{}"],
}
COLUMNS = ("Study", "Fit", "Difference (SD)", "ESS", "Seconds", "ESS a second", "Ratio", "Peak MB")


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


def rows(studies: Sequence[str]) -> Iterator[list[str]]:
    for name in studies:
        path, rates = public_file(f"{name}.csv"), []
        for label, command in FITS.items():
            run = run_python(*command, path)
            fit = json.loads(run.output)
            rates.append(fit["ess"] / fit["seconds"])
            yield [
                name,
                label,
                f"{fit['mean']:.4f} ({fit['sd']:.4f})",
                f"{fit['ess']:,.0f}",
                f"{fit['seconds']:.1f}",
                f"{rates[-1]:.0f}",
                f"{rates[-1] / rates[0]:.1f}",
                f"{run.peak_megabytes:.0f}",
            ]


def main(studies: Sequence[str]) -> None:
    print(hardware(), end="\n\n")
    print_table(COLUMNS, rows(studies))
    if "vandyke" in studies:
        run = run_python("-m", "bayes_mrmc", "analyze", public_file("vandyke.csv"))
        print(f"The whole default command on vandyke: {run.seconds:.1f} s.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        time_one_fit(*sys.argv[2:])
    else:
        main(sys.argv[1:] or STUDIES)
