"""Time and memory of every command, from the shell and from Python, start-up included.

    BAYES_MRMC_DATA=FOLDER python benchmarks performance

It rewrites the results in docs/performance.md. Run it on an idle machine.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Run, hardware, markdown_table, public_file, run_python, write_results

LONG = 7.0
"""A command of more seconds is timed once, and the others three times."""
SUMMARY = {"model": "summary"}
WRITE = """
from bayes_mrmc.simulation import make_design, preset, simulate_table
simulate_table(preset("HH-1.5"), make_design({0}, {1}, {1})).to_csv({2!r}, index=False)
"""
"""It runs apart, since a process's peak memory starts from its parent's."""


class Job(NamedTuple):
    label: str
    command: str
    source: object
    options: dict[str, object]
    report: Path | None = None

    def in_shell(self, cache: Path) -> Run:
        options = self.options | ({"report": self.report} if self.report else {})
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return run_python("-m", "bayes_mrmc", self.command, self.source, *flags, cache=cache)

    def in_python(self) -> Run:
        call = f"bayes_mrmc.{self.command}({str(self.source)!r}, **{self.options})"
        report = f"result.write_report({str(self.report)!r})" if self.report else ""
        return run_python("-c", f"import bayes_mrmc; print(result := {call}); {report}")


def jobs(folder: Path) -> Iterator[Job]:
    def simulated(readers: int, cases: int) -> Path:
        if not (path := folder / f"{readers}x{cases}.csv").exists():
            run_python("-c", WRITE.format(readers, cases // 2, str(path)))
        return path

    pilot = public_file("vandyke.csv")
    yield Job("Van Dyke, summary model", "analyze", pilot, SUMMARY)
    yield Job("The same, with a report", "analyze", pilot, SUMMARY, folder / "report.html")
    for size in (20, 2_000), (20, 25_000), (250, 2_000), (1_000, 100):
        yield Job("{:,} x {:,}, summary model".format(*size), "analyze", simulated(*size), SUMMARY)
    yield Job("Van Dyke, both models", "analyze", pilot, {})
    yield Job("12 x 400, both models", "analyze", simulated(12, 400), {})
    yield Job("Van Dyke", "interim", pilot, {"negatives": 100, "positives": 70})
    yield Job("20 x 2,000", "interim", simulated(20, 2_000), {"negatives": 1500, "positives": 1500})
    yield Job("Van Dyke", "size", pilot, {"effect": 0.05, "readers": 8})
    yield Job("20 x 2,000", "size", simulated(20, 2_000), {"effect": 0.05, "readers": 20})
    for cases in 200, 500_000:
        yield Job(f"2 algorithms x {cases:,}", "threshold", simulated(1, cases), {"cost_ratio": 4})
    yield Job("Van Dyke's readers", "threshold", pilot, {"cost_ratio": 4})
    yield Job("HH-1.5, 10,000 studies", "simulate", "HH-1.5", {})
    yield Job("HH-1.5, 500,000 studies", "simulate", "HH-1.5", {"studies": 500_000})
    yield Job("HH-1.5", "operating", "HH-1.5", {})
    yield Job("Mitotic counts", "agreement", public_file("mitotic_counts_roi.csv"), {})


def _middle(runs: Sequence[Run]) -> Run:
    return Run("", *map(median, zip(*(run[1:] for run in runs), strict=True)))


def results(folder: Path) -> str:
    units, found = [], []
    for number, job in enumerate(jobs(folder)):
        pairs = []
        while len(pairs) < 3 and not (pairs and pairs[0][0].seconds > LONG):
            units.append(run_python("-c", "import pandas, scipy.special").seconds)
            cache = folder / f"cache{number}-{len(pairs)}"
            pairs.append((job.in_shell(cache), job.in_shell(cache)))
        found.append((job, *map(_middle, zip(*pairs, strict=True)), job.in_python()))
        print(job.command, job.label, *(f"{run.seconds:.2f}" for run in found[-1][1:]), flush=True)
    unit = median(units)
    rows = [
        [
            f"`{job.command}`",
            job.label,
            *(f"{run.seconds / unit:.1f}" for run in runs),
            f"{runs[0].peak_megabytes:,.0f}",
        ]
        for job, *runs in found
    ]
    columns = ["Command", "Input", "First run", "Second run", "From Python", "Peak MB"]
    both = next(first for job, first, *_ in found if job.label == "Van Dyke, both models")
    return (
        f"F was {unit:.2f} s ({hardware()}).\n\n{markdown_table(columns, rows)}\n\n"
        f"Of both models, Van Dyke's primary result shows after {both.first_word / unit:.1f} F.\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_results("performance.md", results(Path(scratch)))
