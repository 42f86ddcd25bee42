"""Quantitative studies simulated and analysed per second: the engine beside batched NumPy.

    python benchmarks agreement_speed [cpu|cuda|one-core]

Both draw Wen and Gallas' default model and find the mean difference and the variance of one
difference of each kind. NumPy runs on one core, at the best of three batch sizes.
On CUDA, every quantitative preset must first give the CPU's results, study by study. On the CPU,
the command writes the table of the manual.
"""

import os
import sys
import time

if sys.argv[1:] == ["one-core"]:
    os.environ["JAX_NUM_CPU_DEVICES"] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(os.cpu_count()))

import numpy as np
from harness import hardware, print_table, run_python, write_table
from jaxtyping import Float

from bayes_mrmc.quantitative.trial import AgreementTrial
from bayes_mrmc.runtime import device_name
from bayes_mrmc.simulation import Execution, run_studies
from bayes_mrmc.simulation.quantitative import Plan, make_hierarchical
from bayes_mrmc.simulation.quantitative.configuration import QUANTITATIVE_PRESETS

SIZES = ((5, 100), (10, 200))
SECONDS = 1.5


def numpy_scores(
    generator: np.random.Generator, batch: int, readers: int, cases: int
) -> Float[np.ndarray, "study modality reader case"]:
    def term(modalities: int) -> np.ndarray:
        precision = generator.standard_gamma(10, (batch, modalities, readers, 1), dtype="f4")
        noise = generator.standard_normal((batch, modalities, readers, cases), dtype="f4")
        case = generator.standard_normal((batch, modalities, 1, cases), dtype="f4")
        return case + noise / np.sqrt(precision)

    return term(1) + term(2)


def numpy_components(scores: Float[np.ndarray, "study reader case"]) -> tuple[np.ndarray, ...]:
    _, readers, cases = scores.shape
    by_case = scores.mean(axis=1)
    left = scores - by_case[:, None]
    by_reader = left.mean(axis=2)
    reader = cases * np.einsum("sr,sr->s", by_reader, by_reader)
    error = (np.einsum("src,src->s", left, left) - reader) / ((readers - 1) * (cases - 1))
    return (
        (reader / (readers - 1) - error) / cases,
        by_case.var(axis=1, ddof=1) - error / readers,
        error,
    )


def numpy_analysis(scores: Float[np.ndarray, "study modality reader case"]) -> np.ndarray:
    difference = scores[:, 1] - scores[:, 0]
    a, b, gap = (numpy_components(each) for each in (scores[:, 0], scores[:, 1], difference))
    first, second = a[0] + a[2], b[0] + b[2]
    mean = difference.mean(axis=(1, 2))
    return np.array([mean, sum(gap), 2 * first, 2 * second, first + second + gap[1]])


def numpy_rate(readers: int, cases: int, batch: int) -> tuple[float, float]:
    """Studies per second, and the mean estimated variance between readers and modalities."""
    generator, results, start = np.random.default_rng(0), [], time.perf_counter()
    while (seconds := time.perf_counter() - start) < SECONDS / 3:
        results.append(numpy_analysis(numpy_scores(generator, batch, readers, cases)))
    return len(results) * batch / seconds, float(np.mean(results, axis=(0, 2))[-1])


def compare(readers: int, cases: int, device: str) -> list[str]:
    plain, plain_variance = max(numpy_rate(readers, cases, batch) for batch in (25, 100, 400))
    trial, parameters = AgreementTrial(Plan(readers, cases)), (make_hierarchical(), 0.0)
    execution = Execution(device=device, progress=False)
    run = run_studies(trial, parameters, 2**16, execution=execution)
    run = run_studies(trial, parameters, int(SECONDS * run.studies_per_second), execution=execution)
    variance = run.tally.variance_of_one_difference.mean.value[3]
    return [
        f"{readers} x {cases}",
        f"{plain:,.0f}",
        f"{run.studies_per_second:,.0f}",
        f"{run.studies_per_second / plain:.1f}",
        f"{plain_variance:.3f}, {variance:.3f}",
    ]


def require_as_on_cpu(device: str) -> None:
    """A rounded score may tip the other way in another device's arithmetic, so 1% may differ."""
    for name, (make, plan) in QUANTITATIVE_PRESETS.items():
        runs = (
            run_studies(AgreementTrial(plan), (make(), 0.0), 1024, keep=True, execution=execution)
            for execution in (Execution("cpu"), Execution(device))
        )
        share = np.isclose(*(run.per_study.limits for run in runs), rtol=1e-3).mean()
        if share < 0.99:
            raise SystemExit(f"{name}: only {share:.1%} of the limits are those of the CPU.")
        print(f"{name}: {share:.1%} of the limits are those of the CPU.")


def main(device: str) -> None:
    print(hardware(), device)
    if device != "cpu":
        require_as_on_cpu(device)
    rows = [compare(*size, device) for size in SIZES]
    columns = ["Readers x cases", "NumPy", "Engine", "Ratio"]
    print_table([*columns, "Variance by each (true: 2.444)"], rows)
    if device == "cpu":
        ratios = run_python(__file__, "one-core").output.split()
        rows = [[*row[:-1], ratio] for row, ratio in zip(rows, ratios, strict=True)]
        write_table("agreement-accuracy.md", [*columns, "Ratio on one core"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["one-core"]:
        print(*(compare(*size, "cpu")[3] for size in SIZES))
    else:
        main(device_name(sys.argv[1] if sys.argv[1:] else None))
