"""Run a benchmark by name: `python benchmarks NAME [OPTIONS]`. Without a name, list them."""

import ast
import runpy
import sys
from pathlib import Path

SOURCES = {path: path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("[!_]*.py"))}
BENCHMARKS = {path.stem: path for path, text in SOURCES.items() if '== "__main__"' in text}

if sys.argv[1:] and sys.argv[1] in BENCHMARKS:
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    for name, path in BENCHMARKS.items():
        summary = (ast.get_docstring(ast.parse(SOURCES[path])) or "").partition("\n")[0]
        print(f"{name:24}{summary}")
    sys.exit(f"There is no benchmark {sys.argv[1]!r}." if sys.argv[1:] else 0)
