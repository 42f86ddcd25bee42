"""The simulator of search: its true values, and the engine's analyses against `analyze`."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayes_mrmc import InputError, Interim, analyze, operating, read_study, simulate, size
from bayes_mrmc import simulation as sim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.trial import Scenario, Trial
from bayes_mrmc.estimators.dense import Frame
from bayes_mrmc.estimators.registry import make_endpoint
from bayes_mrmc.simulation.configuration import load_configuration
from tests.detection.tables import LESIONS, MARKS
from tests.simulation.conftest import _quick_compilation  # noqa: F401
from tests.support import ROOT, assert_rate_at_most, assert_unbiased, assert_within_error

SEARCH = ROOT / "examples" / "configurations" / "search.toml"
COUNTS = ["lesion-sensitivity", "location-corrected-sensitivity", "false-marks"]
ENDPOINTS = [make_endpoint(each) for each in ("wafroc", "localised-auc")]
ENDPOINTS += [make_endpoint(each, positive_from={None: 2, "B": 1}) for each in COUNTS]


def unusual(cutpoints):
    """Every effect is large, so that a true value that left one out would be far off."""
    variances = dict.fromkeys(("case", "reader_case", "modality_case"), (0.3, 0.6))
    base = sim.make_roe_metz(
        [0.8, 1.9], reader=0.5, modality_reader=0.2, modality_reader_case=0.2, **variances
    )
    counts = (0.3, 0.2, 0.5), (0.3, 0.1, 0.1, 0.5)
    return sim.make_search(base, *counts, 0.8, [0.6, 0.9], (0.5, 0.3), cutpoints)


@pytest.mark.slow
def test_true_values_are_the_means_over_simulated_readers():
    design = sim.make_design(1, 3, 3)
    endpoints = [*ENDPOINTS, make_endpoint("auc"), make_endpoint("accuracy", positive_from=2)]
    frames = [Frame(design, each.strata) for each in endpoints]

    @jax.jit
    def both(model):
        def estimates(key):
            drawn = model.draw(key, design), model.draw_marks(key, design)
            pairs = zip(endpoints, frames, strict=True)
            return [x.measure_dense(drawn[x.of_marks], at, True).estimate[:, 0] for x, at in pairs]

        truths = [x.true_values(model, at) for x, at in zip(endpoints, frames, strict=True)]
        return jax.vmap(estimates)(jax.random.split(jax.random.key(0), 30_000)), truths

    for cutpoints in [[0.0], [0.6]], [0.0, 0.9, 2.0]:
        with jax.enable_x64(True):
            estimates, truths = map(np.array, both(unusual(cutpoints)))
        assert_unbiased(estimates.swapaxes(0, 1), truths)


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=lambda each: each.name)
def test_the_engine_analyses_a_study_as_analyze_does(endpoint):
    reads = sim.make_design(4, 14, 12, groups=2).reads.copy()
    reads[0, 0, [0, 15]] = False
    model, design = unusual([0.0, 0.9, 2.0]), sim.Design(reads, np.arange(26) >= 14)
    trial = Trial(design, Procedure(endpoint))
    with jax.enable_x64(True):
        verdicts = jax.jit(trial)(sim.study_key(0), Scenario(model, truth=np.zeros(1)))
    study = read_study(sim.simulate_table(model, design), unlisted="unread")
    (found,) = analyze(study, endpoint=endpoint, model="summary").contrasts
    assert verdicts.keys() == found.answers.keys()
    for method, own in found.answers.items():
        wanted = (own.mean, own.sd**2) if method == "posterior" else (own.estimate, own.variance)
        assert_allclose(np.ravel(verdicts[method][:2]), wanted, rtol=1e-5)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"search": {}, "ratings": {"cutpoints": 1}}, "cannot be combined with ratings"),
        ({"search": {"lesions": [0.5, 0.4]}}, "add up to 1"),
        ({"search": {"look_alikes": 1}}, "2 to 20 chances"),
        ({"search": {"cutpoints": [2, 1]}}, "ascending"),
        ({"search": {"found": [0.5, 0.6, 0.7]}}, "found must be"),
        ({"search": {"search_shares": [0.6, 0.6]}}, "1 at most"),
    ],
)
def test_bad_configurations_are_refused(tables, words):
    with pytest.raises(InputError, match=words):
        load_configuration({"preset": "HH-1.5", **tables})


def test_only_a_search_makes_marks():
    fit = analyze(read_study(MARKS, truth_file=LESIONS))
    for source, endpoint in ("HH-1.5", "wafroc"), (fit, None):
        with pytest.raises(InputError, match=r"only a configuration with \[search\]"):
            simulate(source, 10, endpoint=endpoint)
    with pytest.raises(InputError, match="standalone algorithm needs Roe-Metz"):
        simulate(SEARCH, 10, standalone="B")


@pytest.mark.slow
@pytest.mark.parametrize("endpoint", ["wafroc", "false-marks"])
def test_a_rule_with_an_interim_look_holds_its_error(endpoint):
    found = operating(SEARCH, 2000, endpoint=endpoint, margin=0.05, effects=0, interim=Interim())
    null, gain = sorted(found.plans[0].outcomes, key=lambda each: -abs(each.effect))
    assert_rate_at_most(np.arange(2000) < null.success.value * 2000, 0.035)
    assert gain.success.value > 3 * null.success.value


@pytest.mark.slow
def test_sizing_a_search_gives_the_simulated_power():
    found = size(SEARCH, readers=8, effect=0.08, confirm=4000).confirmation
    assert_within_error(found.simulated, found.computed, 1.2 * found.error)
