"""What the benchmarks share: the hardware line, tables and timed subprocesses."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def hardware() -> str:
    cores = os.cpu_count()
    return f"{cores} {platform.machine()} cores, {platform.system()}, JAX {version('jax')}"


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = columns, ["---"] * len(columns), *rows
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, so that a long run shows what it has."""
    print(markdown_table(columns, []), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def run_python(*arguments: object) -> Run:
    """A fresh interpreter with no compilation cache, so that start-up and compilation count."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Run(output, time.perf_counter() - start, usage.ru_maxrss / unit)


def public_file(name: str) -> Path:
    if "BAYES_MRMC_DATA" not in os.environ:
        raise SystemExit(f"Set BAYES_MRMC_DATA to the folder that holds {name}.")
    return Path(os.environ["BAYES_MRMC_DATA"]) / name
