"""Compile every GPU program for an H100 without having one, and count what it launches and moves.

    make gpu-compile [ONLY="WORD ..."]

The make target installs the CUDA compiler in an environment of its own, and runs this there. With
words, it compiles the programs whose names hold any of them, and rewrites only their rows. The exit
status is 1 if a program calls cuSOLVER or the host, or exceeds its limits.
"""

import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

if find_spec("jax_cuda13_plugin") is None:
    sys.exit("This needs the CUDA compiler. Run `make gpu-compile`, which installs it apart.")
CUDA = Path(find_spec("nvidia.cu13").submodule_search_locations[0])
DUMPS = tempfile.TemporaryDirectory()
os.environ |= {
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "PATH": f"{CUDA / 'bin'}:{os.environ['PATH']}",
    "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={CUDA} --xla_dump_to={DUMPS.name} "
    "--xla_dump_emitter_re=ptx",
    "MOSAIC_GPU_DUMP_TO": DUMPS.name,
}

import jax
import numpy as np
from gpu_programs import LATENT, MODEL, ONE_FIT, Program, programs
from harness import DOCS, markdown_table, write_table
from jax.experimental import topologies

from bayes_mrmc import runtime
from bayes_mrmc.models import sampler
from bayes_mrmc.models.latent import fit_latent
from bayes_mrmc.quantitative.fit import fit_quantitative
from bayes_mrmc.quantitative.mapped import simulate_panels
from bayes_mrmc.quantitative.trial import AgreementTrial
from bayes_mrmc.simulation import make_design, simulate_table
from bayes_mrmc.simulation.kernel import Job, Kernel
from bayes_mrmc.simulation.paths import CHECKED, BothPaths
from bayes_mrmc.simulation.quantitative import Plan, make_hierarchical

BANDWIDTH = 3e12
MOST_BYTES = {"Fused, 5 x 50+50": 15_000, "Portable, 5 x 50+50": 110_000}
MOST_KERNELS = {LATENT: 25, ONE_FIT: 25}
COLUMNS = "Compiled for an H100", "Kernels", "Registers", "Spilled bytes", "Bytes a study"

ARRAY = re.compile(r"(pred|[suf]\d+)\[([\d,]*)\]")
INSTRUCTION = re.compile(r"%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(.*)")
LAUNCHED = "fusion", "custom-call", "sort", "copy"
CLIFF = re.compile(
    r'custom_call_target="([^"]*(?:solver|callback|cholesky|triangular)[^"]*)"', re.I
)


class Stopped(Exception):
    pass


class Work(NamedTuple):
    kernels: int
    moved: int
    """The bytes of all kernels' inputs and outputs, even of inputs that are read only in part."""


def size(shapes: str) -> int:
    return sum(
        (1 if kind == "pred" else int(kind[1:]) // 8)
        * math.prod(map(int, filter(None, sizes.split(","))))
        for kind, sizes in ARRAY.findall(shapes)
    )


def loops(text: str) -> list[tuple[bool, Work]]:
    """For each loop, whether it is outermost, and the work of one pass.

    An inner loop is counted as often as it runs if the compiler knows that, and else not at all.
    """
    bodies = dict(re.findall(r"^(ENTRY|%\S+) .*?\{\n(.*?)^\}", text, re.M | re.S))

    def work(name: str) -> Work:
        found = INSTRUCTION.findall(bodies[name])
        shapes, total = {each[0]: each[1] for each in found}, np.zeros(2, int)
        for _, shape, kind, inputs, rest in found:
            if kind in LAUNCHED:
                read = sum(size(shapes[each]) for each in re.findall(r"%([\w.\-]+)", inputs))
                total += 1, size(shape) + read
            elif kind == "while" and (times := re.search(r'trip_count":{"n":"(\d+)', rest)):
                total += int(times[1]) * np.array(work(re.search(r"body=(%[\w.\-]+)", rest)[1]))
        return Work(*total.tolist())

    names = re.findall(r"body=(%[\w.\-]+)", text)
    return [(f"body={name}," in bodies["ENTRY"], work(name)) for name in names]


def leapfrog(text: str) -> Work:
    """It is the largest loop whose length depends on the chain."""
    varying = "\n".join(line for line in text.splitlines() if "trip_count" not in line)
    return max(work for outermost, work in loops(varying) if not outermost)


def registers_and_spills(fused: bool) -> tuple[int, int]:
    """Take the most registers of any kernel, or the fused kernel's, and all spills."""
    said = ""
    for path in Path(DUMPS.name).glob("*.ptx"):
        command = "ptxas", "--verbose", "--gpu-name=sm_90a", "--output-file", f"{path}.cubin", path
        if not fused or not path.name.startswith("module"):
            said += subprocess.run(command, capture_output=True, text=True, check=True).stderr
    found = (re.findall(rf"(\d+) {each}", said) for each in ("registers", "bytes spill stores"))
    return max(map(int, next(found))), sum(map(int, next(found)))


def on_engine(program: Program, card: jax.Device, most: int = 2**16) -> tuple[Any, int]:
    study = replace(program.study, fused=True) if program.fused else program.study
    leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, program.parameters))
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    with jax.enable_x64(True):
        kernel = Kernel(Job(study, (structure, shapes)), (card,), most, True)
        return kernel.program, kernel.batch


def one_fit(fit: Callable[[], object], card: jax.Device) -> tuple[Any, int]:
    """Stop a fit at its first call of the sampler, and compile that call as a GPU makes it."""
    with patch.object(sampler, "_in_threads", side_effect=Stopped) as call, suppress(Stopped):
        fit()
    target, *inputs = call.call_args.args
    there = jax.sharding.SingleDeviceSharding(card)
    shapes = jax.eval_shape(lambda: inputs)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there), shapes)
    return sampler._mapped.lower(target, *shapes).compile(), 1


def rows(words: list[str], faults: list[str]) -> Iterator[list[object]]:
    target = Path(__file__).with_name("h100.txtpb").read_text("utf-8")
    topology = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1")
    # The described card cannot be asked for its memory, nor be made the default device.
    jax.Device.memory_stats, runtime.for_cpu = lambda _: {"bytes_limit": 60e9}, lambda: False
    check = Program(BothPaths(make_design(5, 50, 50)), MODEL)
    agreement = Program(AgreementTrial(Plan()), (make_hierarchical(), 0.0))
    panels = simulate_panels([make_hierarchical()], Plan(), 0)
    compilers: dict[str, Callable[[jax.Device], tuple[Any, int]]] = {
        **{name: partial(on_engine, each) for name, each in programs().items()},
        "The check of the fused kernel": partial(on_engine, check, most=CHECKED["gpu"]),
        "Portable, agreement, 5 x 100": partial(on_engine, agreement),
        ONE_FIT: partial(
            one_fit, lambda: fit_latent(simulate_table(MODEL, make_design(5, 50, 50)))
        ),
        "One agreement fit, 5 x 100": partial(one_fit, lambda: fit_quantitative(next(panels))),
    }
    for name in (name for name in compilers if any(each in name for each in words or [""])):
        for path in Path(DUMPS.name).glob("*.*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        compiled, batch = compilers[name](topology.devices[0])
        text, fused, sampled = compiled.as_text(), name.startswith("Fused"), " fit" in name
        work = leapfrog(text) if sampled else max(work for outer, work in loops(text) if outer)
        moved, (registers, spills) = work.moved / batch, registers_and_spills(fused)
        faults += [f"{name} calls {each}." for each in set(CLIFF.findall(text))]
        if moved > MOST_BYTES.get(name, math.inf):
            faults.append(f"{name} moves over {MOST_BYTES[name]:,} bytes a study.")
        if work.kernels > MOST_KERNELS.get(name, math.inf):
            faults.append(f"{name} launches over {MOST_KERNELS[name]} kernels a leapfrog step.")
        if fused and spills:
            faults.append(f"{name} spills registers.")
        ceiling = "" if sampled else f"{float(f'{BANDWIDTH / moved / 1e6:.2g}'):g} million"
        name += ": a leapfrog step" if sampled else ""
        yield [name, work.kernels, registers, spills, f"{round(moved, -2):,.0f}", ceiling]


def main() -> None:
    columns, faults = [*COLUMNS, "Ceiling from memory, studies a second"], []
    page = (DOCS / "gpu.md").read_text("utf-8").partition(f"| {COLUMNS[0]} |")[2]
    held = (line[2:-2].split(" | ") for line in page.partition("\n\n")[0].splitlines()[2:])
    table = {row[0]: row for row in held}
    print(f"JAX {jax.__version__}\n{markdown_table(columns, [])}")
    for row in rows(sys.argv[1:], faults):
        table[row[0]] = row
        print(markdown_table(row, []).partition("\n")[0], flush=True)
        in_order = sorted(table.values(), key=lambda row: (" fit" in row[0], row[0][0]))
        write_table("gpu.md", columns, in_order, quiet=True)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
