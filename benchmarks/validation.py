"""How often each interval of `analyze` misses the truth. It rewrites the results in the docs.

    BAYES_MRMC_DATA=FOLDER python benchmarks validation [--studies N] [--fits N]

It keeps checkpoints, so the same command resumes a run, and larger counts extend it.
The exit status is 1 if a posterior interval misses too often.
"""

import argparse
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from harness import hardware, write_results
from validation_intervals import Latent, Unsampled
from validation_page import Tried, faults, results_text
from validation_settings import Setting, settings

from bayes_mrmc.runtime import device_name, local_devices
from bayes_mrmc.simulation import Execution, Job, run_jobs


def try_settings(chosen: Sequence[Setting], studies: int, fits: int, folder: Path) -> list[Tried]:
    tried = [Tried(each.group, each.name, {}) for each in chosen]
    selection = zlib.crc32(repr([each.seed for each in chosen]).encode())
    for kind, count, batch in (
        (Unsampled, studies, None),
        (Latent, fits, 1 if device_name() == "cpu" else None),
    ):
        if count:
            jobs = [Job(kind(each.design), each.model, each.seed) for each in chosen]
            checkpoint = folder / f"{kind.__name__}-{selection:08x}.npz"
            runs = run_jobs(jobs, count, execution=Execution(checkpoint=checkpoint, batch=batch))
            for each, run in zip(tried, runs, strict=True):
                each.outcomes.update(run.tally)
    return tried


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--studies", type=int, default=20_000, help="a setting, for methods without a sampler")
    add("--fits", type=int, default=200, help="latent fits a setting")
    add("--only", help="a pattern for 'group: name'; prints the results and leaves the page")
    add("--folder", type=Path, default=Path("out/validation"), help="for the checkpoints")
    options = parser.parse_args(arguments)
    chosen = [s for s in settings() if re.search(options.only or "", f"{s.group}: {s.name}")]
    if not chosen or not (options.studies or options.fits):
        parser.error("these options leave nothing to try")
    options.folder.mkdir(parents=True, exist_ok=True)

    status, device = 0, local_devices()[0].device_kind
    for page, studies, fits in (
        ("validation.md", options.studies, 0),
        ("latent-validation.md", 0, options.fits),
    ):
        if not (studies or fits):
            continue
        tried = try_settings(chosen, studies, fits, options.folder)
        counts = f"--studies {studies} --fits {fits}"
        text = f"With `{counts}`, on {device} ({hardware()}).\n\n{results_text(tried)}"
        if options.only is None:
            write_results(page, text)
        else:
            print(text)
        status |= bool(faults(tried))
    return status


if __name__ == "__main__":
    sys.exit(main())
