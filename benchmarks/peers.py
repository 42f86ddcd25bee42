"""Whole analyses beside R's iMRMC and MRMCaov, start-up and reading the file included.

    BAYES_MRMC_DATA=FOLDER python benchmarks peers

It needs Rscript with both packages, and rewrites its table in docs/performance.md.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import public_file, run_python, write_table
from performance import WRITE

PATIENCE = 40
"""The seconds after which a peer is stopped."""
READ = """
    labels <- c(reader = "factor", case = "factor", modality = "factor")
    x <- read.csv(commandArgs(TRUE)[1], colClasses = labels)"""
PEERS = {
    "iMRMC": """
        keys <- list(readerID = "reader", caseID = "case", modalityID = "modality",
                     score = "score", truth = "truth")
        found <- iMRMC::doIMRMC(iMRMC::createIMRMCdf(x, keys, truePositiveFactor = "1"))
        cat(found$Ustat$AUCAminusAUCB[3])""",
    "MRMCaov": """
        library(MRMCaov)
        fit <- mrmc(empirical_auc(truth, score), modality, reader, case, data = x, cov = DeLong)
        cat(summary(fit)$test_diffs$Estimate)""",
}
"""Each prints the difference in AUC last. DeLong's is MRMCaov's fastest covariance."""


def peer_seconds(program: str, study: Path, difference: float) -> float | None:
    """The median of three runs, or one run where that is long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start = time.perf_counter()
        try:
            done = subprocess.run(
                ["Rscript", "-", study],
                input=READ + program,
                capture_output=True,
                text=True,
                timeout=PATIENCE,
                check=True,
            )
        except subprocess.TimeoutExpired:
            return None
        times.append(time.perf_counter() - start)
        if abs(abs(float(done.stdout.split()[-1])) - abs(difference)) > 1e-6:
            raise SystemExit(f"A peer found another difference in {study.name}.")
    return median(times)


def row(label: str, study: Path) -> list[str]:
    command = "-m", "bayes_mrmc", "analyze", study, "--model=summary", "--json"
    runs = [run_python(*command) for _ in range(3)]
    ours = median(run.seconds for run in runs)
    difference = json.loads(runs[0].output)["contrasts"][0]["ustat"]["estimate"]
    theirs = [peer_seconds(program, study, difference) for program in PEERS.values()]
    best = min(filter(None, theirs), default=None)
    lead = f"{best / ours:.1f}" if best else f"over {PATIENCE / ours:.0f}"
    return [label, *(f"{x:.2f}" if x else f"over {PATIENCE}" for x in (*theirs, ours)), lead]


if __name__ == "__main__":
    rows = [row("Van Dyke, 5 x 114", public_file("vandyke.csv"))]
    with tempfile.TemporaryDirectory() as scratch:
        for cases in 240, 2_000:
            run_python("-c", WRITE.format(20, cases // 2, path := f"{scratch}/{cases}.csv"))
            rows.append(row(f"20 x {cases:,}", Path(path)))
    write_table("performance.md", ["Study", *PEERS, "bayes-mrmc", "Times the faster peer"], rows)
