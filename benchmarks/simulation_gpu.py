"""Check every GPU path against the CPU, time it, and write the table of docs/gpu.md.

    python benchmarks simulation_gpu [--only WORD ...] [--profile FOLDER] [--rehearse]

The page is saved after each figure. What is not reached in seven minutes is left blank. The exit
status is 1 if anything disagreed, failed or was not reached.
"""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import jax
import numpy as np
from gpu_programs import LATENT, MODEL, ONE_FIT, Program, programs
from harness import DOCS, hardware, markdown_table, write_table
from scipy import stats

from bayes_mrmc import InputError, SamplerSettings
from bayes_mrmc.models.latent import fit_latent
from bayes_mrmc.runtime import local_devices, usable_cores
from bayes_mrmc.simulation import Execution, Run, make_design, run_studies, simulate_table
from bayes_mrmc.simulation.scores import MOST_STUDIES

SECONDS_TO_CHECK, SECONDS_IN_ALL, SECONDS_TO_TIME = 330, 420, 2
COMPARED_READINGS = 2**24

type Timer = Callable[[], str]


def compare(found: Run, expected: Run) -> str:
    """The devices round scores differently, which now and then reverses one comparison."""
    columns = (jax.tree.leaves(run.per_study) for run in (found, expected))
    first, second = (np.column_stack(each).astype(float) for each in columns)
    sd = np.ma.masked_invalid(second).std(axis=0).filled(0)
    same = np.isclose(first, second, rtol=1e-9, atol=0.01 * sd + 1e-12, equal_nan=True)
    with np.errstate(invalid="ignore"):
        drift = np.ma.masked_invalid(first - second).mean(axis=0).filled(0)
    share, gap = 1 - same.all(axis=1).mean(), max(abs(drift) / (sd + 1e-9)) * found.studies**0.5
    said = f"{share:.2%} of {found.studies:,} studies differ, means by {gap:.3f} errors"
    assert share <= 0.02 and gap <= 0.25, said  # noqa: PT018
    return said


def compare_fits(means: np.ndarray, errors: np.ndarray) -> str:
    """Rounding sends chains apart, so two devices' means agree only within their errors."""
    z = np.ravel((means[0] - means[1]) / np.hypot(*errors))
    said = f"means differ by {np.sqrt(np.mean(z**2)):.2f} errors, root mean square"
    # The variance of z is allowed 1.5, since an effective sample size is itself a rough estimate.
    assert np.sum(z**2) < 1.5 * stats.chi2.isf(1e-4, z.size), said
    return said


def check_program(name: str, program: Program, device: str) -> tuple[str, Timer]:
    """Return how it agrees with the CPU, and a way to time it that compiles nothing more."""
    rehearsal, is_latent = device == "cpu", name == LATENT
    design = getattr(program.study, "trial", program.study).design
    card = Execution(device, progress=False, batch=2 if rehearsal else None, fused=program.fused)
    cpu = Execution("cpu", progress=False, batch=card.batch or (1 if is_latent else None))
    run = partial(run_studies, program.study, program.parameters)
    compared = 4 if rehearsal else 64 if is_latent else COMPARED_READINGS // design.readings
    # Latent fits and the interpreter compile slowly, and so one program is checked and timed.
    keep = is_latent or (rehearsal and program.fused)
    warm = compared if rehearsal else 2**13 if is_latent else 2**16
    found = run(warm if keep else compared, keep=True, execution=card)
    expected = run(compared, keep=True, execution=cpu)
    assert found.path == ("fused" if program.fused else "portable"), " ".join(found.notes)
    if is_latent:
        fits = [each.per_study["latent"] for each in (found, expected)]
        errors = [np.sqrt(each.variance / each.ess)[:compared] for each in fits]
        said = compare_fits([each.estimate[:compared] for each in fits], errors)
        said += f"; median ESS {np.median(fits[0].ess):.0f}"
    else:
        said = compare(found, expected)
    first = found if keep else run(warm, execution=card)

    def timer() -> str:
        again = run(warm, keep=keep, execution=card)
        sums = ([each.sums for each in jax.tree.leaves(x.tally)] for x in (first, again))
        assert all(map(np.array_equal, *sums)), "a seed does not repeat"
        if not keep:
            studies = min(int(SECONDS_TO_TIME * again.studies_per_second), MOST_STUDIES)
            again = run(max(studies, warm), execution=card)
        return f"{again.studies_per_second / (1 if rehearsal else len(again.devices)):,.0f}"

    return said, timer


def check_one_fit(device: str) -> tuple[str, Timer]:
    tiny = device == "cpu"
    table = simulate_table(MODEL, make_design(2, 9, 9) if tiny else make_design(5, 50, 50))
    settings = SamplerSettings(warmup=50, draws=50, most_draws=50) if tiny else None
    fit = partial(fit_latent, table, settings=settings, progress=False)
    fits = fit(device=device), fit(device="cpu")
    gains = [np.diff(each.draws.auc).ravel() for each in fits]
    errors = [
        x.std() / each.diagnostics.worst_ess**0.5 for x, each in zip(gains, fits, strict=True)
    ]

    def timer() -> str:
        start, again = time.perf_counter(), fit(device=device)
        assert np.array_equal(again.draws.auc, fits[0].draws.auc), "a seed does not repeat"
        return f"{1 / (time.perf_counter() - start):,.2f}"

    return compare_fits([x.mean() for x in gains], errors), timer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names hold these")
    parser.add_argument("--profile", help="write traces for XProf or Perfetto to this folder")
    parser.add_argument(
        "--rehearse", action="store_true", help="on the CPU, at tiny sizes, and writing no page"
    )
    options, start = parser.parse_args(), time.monotonic()
    device, chosen = "cpu" if options.rehearse else "cuda", programs(options.rehearse)
    try:
        machine = f"{local_devices(device)[0].device_kind}; {hardware()}"
    except InputError as error:
        raise SystemExit(f"{error} This script can be tried without one: add --rehearse.") from None
    checks = {name: partial(check_program, name, each) for name, each in chosen.items()}
    checks[ONE_FIT] = check_one_fit
    aims = {name: f"{each.aim:,.0f}" for name, each in chosen.items() if each.aim}
    rows = {name: [name, "", "", aims.get(name, "")] for name in checks}
    rows = {name: row for name, row in rows.items() if any(each in name for each in options.only)}
    columns = ["On a card", "Against the CPU", f"A second, on: {machine}", "Aim"]
    timers: dict[str, Timer] = {}
    scratch, whole = tempfile.TemporaryDirectory(), not options.rehearse and options.only == [""]
    page = "gpu.md" if whole else shutil.copy(DOCS / "gpu.md", scratch.name)

    def record(name: str, column: int, figure: Callable[[], str]) -> None:
        try:
            rows[name][column] = figure()
        except Exception as error:  # One failure must not cost the other figures.
            cause = str(error).partition("\n")[0][:300].replace("|", "/")
            rows[name][column] = f"FAILED, {type(error).__name__}: {cause}"
        print(f"{time.monotonic() - start:3.0f} s  {name}: {rows[name][column]}", flush=True)
        write_table(page, columns, rows.values(), quiet=True)

    def finish(name: str, future: object) -> str:
        said, timers[name] = future.result()
        return said

    def left(seconds: float) -> float:
        return 1e6 if options.rehearse else start + seconds - time.monotonic()

    # Nearly all the time is compiling, so checks run side by side. The interpreter cannot.
    pool = ThreadPoolExecutor(1 if options.rehearse else min(usable_cores(), 6))
    futures = {pool.submit(checks[name], device): name for name in rows}
    with contextlib.suppress(TimeoutError):
        for future in as_completed(futures, left(SECONDS_TO_CHECK)):
            record(futures[future], 1, partial(finish, futures[future], future))
    pool.shutdown(wait=False, cancel_futures=True)
    for name in (name for name in rows if name in timers and left(SECONDS_IN_ALL) > 0):
        with jax.profiler.trace(options.profile) if options.profile else contextlib.nullcontext():
            record(name, 2, timers[name])
    print(markdown_table(columns, rows.values()), flush=True)
    if not all(future.done() for future in futures):
        os._exit(1)  # Python would wait for the threads that are still compiling.
    sys.exit(int(not rows or any(not row[2] or "FAILED" in row[2] for row in rows.values())))


if __name__ == "__main__":
    main()
