"""Runs that span processes: two hosts on loopback, and a run that is stopped and resumed."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from bayes_mrmc.simulation import Execution
from tests.simulation.toy import run
from tests.support import ROOT

HOST = """
import sys
import numpy as np
from bayes_mrmc import InputError
from bayes_mrmc.simulation import Execution, join_hosts
from tests.simulation.toy import run

join_hosts(sys.argv[1], 2, int(sys.argv[2]))
execution = Execution(batch=8, checkpoint=sys.argv[3])
result = run(500, execution=execution)
assert len(result.devices) == 4
np.savez(sys.argv[3] + sys.argv[2], sums=result.tally["root"].sums, **result.per_study)
try:
    run(seed=int(sys.argv[2]))
except InputError as error:
    print(error)
"""
ENDLESS = """
import sys
from bayes_mrmc.simulation import Execution, join_hosts, run_studies
from tests.simulation.toy import toy

join_hosts(sys.argv[1], 2, int(sys.argv[2]))
try:
    run_studies(toy, {"mean": 0.0}, 2**32, execution=Execution(batch=8, checkpoint=sys.argv[3]))
except KeyboardInterrupt:
    print("Stopped")
"""
COMMAND = ["-m", "bayes_mrmc", "simulate", "HH-1.5", "--json", "--negatives=10", "--positives=10"]


@contextmanager
def started(*arguments):
    # A proxy would take the hosts' messages off this machine.
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    environment["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str("-c" in arguments)
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def outputs(*commands):
    with ExitStack() as stack:
        processes = [stack.enter_context(started(*command)) for command in commands]
        results = [process.communicate(timeout=600) for process in processes]
    assert not any(process.returncode for process in processes), results
    return [output for output, _ in results]


def saved(path):
    if not path.exists():
        return 0
    with np.load(path) as checkpoint:
        return int(checkpoint["done_0"])


def loopback_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_two_hosts_give_what_one_does_and_refuse_to_mix_runs(tmp_path):
    address, path = loopback_address(), tmp_path / "run"
    printed = outputs(*(["-c", HOST, address, host, path] for host in (0, 1)))
    expected = run(500)
    for host in (0, 1):
        assert "The hosts were given different runs" in printed[host]
        with np.load(f"{path}{host}.npz") as found:
            np.testing.assert_array_equal(found["value"], expected.per_study["value"])
            np.testing.assert_allclose(found["sums"], expected.tally["root"].sums, rtol=1e-10)

    # Their checkpoint goes on here, on fewer devices.
    resumed = run(execution=Execution(batch=8, checkpoint=path))
    np.testing.assert_allclose(resumed.tally["root"].sums, run().tally["root"].sums, rtol=1e-10)


def test_sigterm_on_one_host_saves_and_ends_both(tmp_path):
    address, path = loopback_address(), tmp_path / "run"
    with (
        started("-c", ENDLESS, address, 0, path) as first,
        started("-c", ENDLESS, address, 1, path) as second,
    ):
        while not (before := saved(path)) and first.poll() is None:
            time.sleep(0.1)
        second.terminate()
        for process in first, second:
            assert "Stopped" in process.communicate(timeout=120)[0]
    assert saved(path) > before


@pytest.mark.slow
def test_the_command_on_two_hosts_prints_the_figures_of_one():
    hosts = [*COMMAND, "--coordinator", loopback_address(), "--hosts", 2, "--host"]
    first, second, alone = map(json.loads, outputs([*hosts, 0], [*hosts, 1], COMMAND))
    assert first == second
    assert (first["devices"], alone["devices"]) == (4, 2)
    for name in ("difference", "miss_rate", "rejection_rate"):
        found, expected = (np.array([*each[name].values()], float) for each in (first, alone))
        np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.slow
def test_the_command_resumes_after_ctrl_c_and_after_a_kill(tmp_path):
    path = tmp_path / "run"
    command = [*COMMAND, "--studies", 1_500_000]
    done = [0]

    for stop, status in (
        (signal.SIGINT, 130),
        (signal.SIGTERM, 130),
        (signal.SIGKILL, -signal.SIGKILL),
    ):
        with started(*command, "--checkpoint", path) as process:
            while saved(path) <= done[-1] and process.poll() is None:
                time.sleep(0.1)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        done.append(saved(path))
    assert done[-1] < 1_500_000
    resumed, whole = map(json.loads, outputs([*command, "--checkpoint", path], command))
    assert resumed["contrasts"] == whole["contrasts"]
