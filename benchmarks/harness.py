"""What the benchmarks share: the hardware line, tables and timed subprocesses."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parents[1] / "docs"


class Run(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float
    first_word: float
    """The seconds until anything came on standard error."""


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


def run_python(*arguments: object, cache: Path | None = None) -> Run:
    """A fresh interpreter, so that start-up counts. Only `cache` can spare it compilation."""
    command = [sys.executable, *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["JAX_ENABLE_COMPILATION_CACHE"] = str(cache is not None)
    environment["XDG_CACHE_HOME"] = str(cache or os.environ.get("XDG_CACHE_HOME", ""))
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env=environment) as child,
    ):
        errors = child.stderr.read(1)
        first_word = time.perf_counter() - start
        errors += child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise SystemExit(f"Failed: {' '.join(command)}\n{errors.decode()}")
        output.seek(0)
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Run(output.read(), seconds, usage.ru_maxrss / unit, first_word)


def write_results(page: str, text: str) -> None:
    """Replace everything under a page's heading "Results"."""
    path, heading = DOCS / page, "## Results\n"
    introduction = path.read_text(encoding="utf-8").partition(heading)[0]
    path.write_text(f"{introduction}{heading}\n{text}", encoding="utf-8")
    print(text)


def write_table(
    page: str, columns: Sequence[str], rows: Iterable[Sequence[object]], quiet: bool = False
) -> None:
    """Replace the table of a page that has the same first column."""
    path, table = DOCS / page, markdown_table(columns, rows)
    old = re.compile(rf"^\| {re.escape(columns[0])} \|.*(\n\|.*)*", re.M)
    text, found = old.subn(lambda _: table, path.read_text(encoding="utf-8"), count=1)
    if not quiet:
        print(table)
    if not found:
        raise SystemExit(f"{page} has no table that starts with {columns[0]!r}.")
    path.write_text(text, encoding="utf-8")


def public_file(name: str) -> Path:
    if "BAYES_MRMC_DATA" not in os.environ:
        raise SystemExit(f"Set BAYES_MRMC_DATA to the folder that holds {name}.")
    return Path(os.environ["BAYES_MRMC_DATA"]) / name
