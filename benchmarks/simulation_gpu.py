"""Check a GPU against the CPU study by study, then time it with all three analyses on.

    python benchmarks simulation_gpu [--profile FOLDER]

Both ways of counting successes are timed. The exit status is 1 if the devices disagree. The table
of operations needs no GPU, and is written first.
"""

import argparse
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import jax
import numpy as np
from harness import hardware, print_table, write_table

from bayes_mrmc import Auc, InputError
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.counting import Form, by_matrices, by_words, measure_auc
from bayes_mrmc.models.summary.reader_variance import NODES
from bayes_mrmc.runtime import local_devices
from bayes_mrmc.simulation import Execution, Run, make_design, preset, run_studies

SCENARIO = Scenario(preset("HH-1.5"))
TARGETS = {(5, 50): 20e6, (10, 100): 4e6}
SECONDS = 3


def operations(readers: int, cases: int) -> dict[str, int]:
    """Arithmetic instructions per study, counted on paper; one in float64 counts as two."""
    pairs, readings = cases**2, 2 * readers * 2 * cases
    return {
        # Threefry's 20 rounds and key schedule, a uniform, the inverse error function, the mixing.
        "Draws": 2 * (readers + 1) * (2 * cases + 2) * (77 + 4 + 30 + 4),
        # A comparison and three sums for each modality, and the products between modalities.
        "Counting": 2 * readers * pairs * 4 + readers * pairs * 2 + 3 * pairs,
        "Covariances": 2 * readings * 8,
        # Two t quantiles, each a series of 41 cosines.
        "t quantiles": 2 * 2 * 41 * 30,
        # Three logarithms, two exponentials and four normal probabilities at each node.
        "Posterior": NODES * 9 * 30,
    }


def write_operations(limit: float) -> None:
    counts = [operations(*size) for size in TARGETS]
    totals = [sum(each.values()) for each in counts]
    table = [[step, *(f"{round(each[step], -3):,}" for each in counts)] for step in counts[0]]
    table.append(["In all", *(f"{round(total, -3):,}" for total in totals)])
    table.append(["Ceiling, studies a second", *(f"{limit / x / 1e6:.0f} million" for x in totals)])
    aims = zip(TARGETS.values(), totals, strict=True)
    table.append(["Aim", *(f"{aim / 1e6:.0f} million ({aim * x / limit:.0%})" for aim, x in aims)])
    sizes = [f"{readers} readers, {cases} + {cases}" for readers, cases in TARGETS]
    write_table("simulation-speed.md", ["Operations a study", *sizes], table)


def disagreement(found: Run, expected: Run) -> tuple[float, float]:
    """The share of studies with another verdict, and the largest gap between means in errors.

    The devices round scores differently, which now and then reverses one comparison.
    """
    changed = [
        (verdict.misses != expected.per_study[method].misses).mean()
        for method, verdict in found.per_study.items()
    ]
    gaps = [
        abs(tally.mean.value - getattr(found.tally[method], name).mean.value) / tally.mean.error
        for method, tallies in expected.tally.items()
        for name, tally in (("estimate", tallies.estimate), ("variance", tallies.variance))
    ]
    return max(changed), float(np.max(gaps))


@dataclass(frozen=True)
class CountedAuc(Auc):
    """The AUC, with its successes counted in a chosen form."""

    form: Form

    def measure_dense(self, scores: object, frame: object, tied: bool) -> object:
        return measure_auc(scores, frame, tied, self.form)


def rows(options: argparse.Namespace, failures: list[str]) -> Iterator[list[object]]:
    cpu, card = (Execution(device, progress=False) for device in ("cpu", options.device))
    for (readers, cases), target in TARGETS.items():
        design = make_design(readers, cases, cases)
        expected = run_studies(Trial(design), SCENARIO, options.checked, keep=True, execution=cpu)
        count = sum(operations(readers, cases).values())
        for form in (by_matrices, by_words):
            trial = Trial(design, measured_by=CountedAuc(form))
            found = run_studies(trial, SCENARIO, options.checked, keep=True, execution=card)
            changed, gap = disagreement(found, expected)
            name = f"{readers} x {cases}+{cases}"
            if not (changed <= 1e-3 and gap <= 0.05):
                failures.append(f"{name} {form.__name__}")
            warm = run_studies(trial, SCENARIO, 4 * options.checked, execution=card)
            studies = min(int(SECONDS * warm.studies_per_second), 2**32)
            profile = (
                jax.profiler.trace(options.profile) if options.profile else contextlib.nullcontext()
            )
            with profile:
                run = run_studies(trial, SCENARIO, studies, execution=card)
            speed = run.studies_per_second / len(run.devices)
            figures = (
                f"{speed:,.0f}",
                f"{target:,.0f}",
                f"{count:,}",
                f"{speed * count / options.limit:.1%}",
            )
            yield [name, form.__name__, f"{changed:.1e}", f"{gap:.3f}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu tries this script without a GPU")
    parser.add_argument("--checked", type=int, default=2**16, help="studies to compare")
    parser.add_argument("--profile", help="write a trace for XProf or Perfetto to this folder")
    parser.add_argument(
        "--limit",
        type=float,
        default=132 * 128 * 1.98e9,
        help="instructions a second; default: 132 multiprocessors x 128 lanes x 1.98 GHz",
    )
    options, failures = parser.parse_args(), []
    write_operations(options.limit)
    try:
        print(f"{local_devices(options.device)[0].device_kind}; {hardware()}\n")
    except InputError as error:
        raise SystemExit(str(error)) from None
    columns = ["Size", "Counting", "Verdicts changed", "Gap in errors", "Studies a second a device"]
    print_table([*columns, "Target", "Operations", "Of the limit"], rows(options, failures))
    if failures:
        raise SystemExit(f"The devices disagree: {', '.join(failures)}")


if __name__ == "__main__":
    main()
