import threading

import jax
import numpy as np
import pytest
from scipy import stats

from bayes_mrmc import InputError
from bayes_mrmc.runtime import computing
from bayes_mrmc.simulation import (
    Execution,
    checkpoint,
    kernel,
    run_studies,
    run_sweep,
    study_key,
)
from bayes_mrmc.simulation.kernel import Job, Worker
from tests.simulation.toy import SMALL, run, toy
from tests.support import assert_within_error


def assert_same(first, second, **tolerance):
    for name, tally in first.tally.items():
        np.testing.assert_allclose(tally.sums, second.tally[name].sums, **tolerance)
        np.testing.assert_array_equal(first.per_study[name], second.per_study[name])


def use_threads(monkeypatch, count):
    monkeypatch.setattr(kernel.Kernel, "threads", property(lambda _: count, lambda *_: None), False)


def test_study_i_is_the_function_at_its_key_whatever_the_batch():
    result = run(seed=5)
    assert len(result.devices) == jax.device_count()
    with jax.enable_x64(True):
        for number in (0, 8, 517, 1000):
            expected = jax.jit(toy)(study_key(5, number), {"mean": 1e6})
            np.testing.assert_array_equal(result.per_study["value"][number], expected["value"])
    assert result.per_study["positive"].dtype == bool
    assert_same(result, run(seed=5, execution=Execution()), rtol=1e-6)


def test_the_figures_are_the_same_to_the_last_digit_on_any_number_of_threads(monkeypatch):
    expected, threads, advance = run(), set(), Worker.advance

    def watched(self, *arguments):
        threads.add(threading.get_ident())
        return advance(self, *arguments)

    monkeypatch.setattr(Worker, "advance", watched)
    use_threads(monkeypatch, 3)
    assert_same(run(), expected, rtol=0)
    assert len(threads) > 1


def test_a_function_that_calls_python_runs_in_small_batches_on_one_thread():
    def study(key, mean):
        return jax.pure_callback(np.negative, jax.ShapeDtypeStruct((), "float32"), mean)

    with computing("cpu") as device:
        kernel = Worker(Job(study, np.float32(1)), 10_000, device, None).kernel
    assert (kernel.batch, kernel.threads) == (16, 1)


def test_compiler_options_that_are_unknown_are_done_without(monkeypatch):
    monkeypatch.setattr(kernel, "_FOR_CPU", {"xla_cpu_no_such_option": 1})
    assert run_studies(lambda key, mean: mean, 2.0, 8, execution=SMALL).tally.mean.value == 2


def test_tallies_equal_those_of_the_kept_studies_even_far_from_zero():
    result = run()
    for name, tally in result.tally.items():
        values = result.per_study[name].astype(float)
        np.testing.assert_array_equal(tally.count, np.isfinite(values).sum(axis=0))
        np.testing.assert_allclose(tally.mean.value, np.nanmean(values, axis=0), rtol=1e-13)
        np.testing.assert_allclose(tally.variance.value, np.nanvar(values, 0, ddof=1), rtol=1e-9)
        np.testing.assert_allclose(tally.mean.error, stats.sem(values, nan_policy="omit"), 1e-9)
    fourth = stats.moment(result.per_study["value"][:, 1], 4)
    assert result.tally["value"][1].sums[4] / 1001 == pytest.approx(fourth, rel=1e-8)


def test_the_error_of_a_variance_is_the_normal_one():
    variance = run(200_000, execution=Execution()).tally["value"].variance
    assert_within_error(variance.value, 1, variance.error)
    np.testing.assert_allclose(variance.error, np.sqrt(2 / 200_000), rtol=0.03)


def test_a_sweep_is_traced_once_and_parameters_may_differ_by_study():
    traces = []

    def counted(key, mean):
        traces.append(key)
        return mean + 0 * jax.random.bits(key)

    runs = run_sweep(counted, [1.0, 2.0, 3.0], 50, execution=SMALL)
    runs.append(run_studies(counted, 4.0, 900, seed=1, execution=SMALL))
    assert [each.tally.mean.value for each in runs] == [1, 2, 3, 4]
    assert len(traces) == 1
    cycled = run_studies(counted, np.arange(3.0), 20, cycle=True, keep=True, execution=SMALL)
    np.testing.assert_array_equal(cycled.per_study, np.arange(20) % 3)


def test_an_interrupted_sweep_resumes_to_the_very_same_result(tmp_path, monkeypatch):
    settings = [{"mean": 0.0}, {"mean": 2.0}]
    expected = run_sweep(toy, settings, 100, keep=True, execution=SMALL)
    firsts, advance = [], Worker.advance

    def interrupted(self, *arguments):
        firsts.append(arguments[1])
        if len(firsts) == 20:
            raise KeyboardInterrupt
        return advance(self, *arguments)

    monkeypatch.setattr(Worker, "advance", interrupted)
    use_threads(monkeypatch, 1)
    monkeypatch.setattr(kernel, "_SECONDS_PER_CALL", 1e-9)
    execution = Execution(batch=8, checkpoint=tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        run_sweep(toy, settings, 100, keep=True, execution=execution)
    resumed = run_sweep(toy, settings, 100, keep=True, execution=execution)
    assert firsts[20] == firsts[19] > 0
    for first, second in zip(expected, resumed, strict=True):
        assert_same(first, second, rtol=0)


def test_a_checkpoint_extends_to_more_studies_and_refuses_any_other_run(tmp_path):
    path = tmp_path / "run"
    execution = Execution(batch=8, checkpoint=path)
    run(101, execution=execution)
    assert_same(run(execution=execution), run(), rtol=1e-6)
    before = path.read_bytes()
    others = {
        "already holds": lambda: run(500, execution=execution),
        "different run": lambda: run(seed=1, execution=execution),
        "different run.": lambda: run(mean=0.0, execution=execution),
        "different": lambda: run_studies(
            lambda key, setting: toy(key, {"mean": setting["mean"] + 1}),
            {"mean": 1e6},
            1001,
            keep=True,
            execution=execution,
        ),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            other()
    assert path.read_bytes() == before


def test_another_computations_checkpoint_is_shown_and_never_extended(tmp_path, monkeypatch):
    path = tmp_path / "run"

    def asking(**request):
        return Execution(batch=8, checkpoint=path, request=request)

    run(50, execution=asking(mean=1))
    first = run(101, execution=asking(mean=1.0, newer_option=None))
    assert (first.studies, first.notes) == (101, ())
    before = path.read_bytes()
    monkeypatch.setattr(checkpoint, "COMPUTATION", checkpoint.COMPUTATION + 1)
    for mean in 1e6, 0.0:
        shown = run(mean=mean, execution=asking(mean=1))
        assert_same(shown, first, rtol=0)
        assert "101 studies" in shown.notes[0]
    with pytest.raises(InputError, match="differs in mean, seed"):
        run(seed=1, execution=asking(mean=2))
    # Without a request, nothing says that it is the same function.
    with pytest.raises(InputError, match="different run"):
        run(execution=Execution(batch=8, checkpoint=path))
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"reader,case\n1,2\n"])
def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path, content):
    path = tmp_path / "study.csv"
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a readable checkpoint"):
        run(execution=Execution(batch=8, checkpoint=path))
    assert path.read_bytes() == content


@pytest.mark.parametrize(("studies", "message"), [(0, "from 1"), (2**33, "from 1"), (2**31, "GiB")])
def test_limits_are_refused_at_once(studies, message):
    with pytest.raises(InputError, match=message):
        run(studies)
