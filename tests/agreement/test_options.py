"""Refused options, other units, and copied modalities, through `agreement`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bayes_mrmc.errors import InputError
from bayes_mrmc.simulation.quantitative import Plan, make_random_effects, simulate_measurements
from bayes_mrmc.simulation.quantitative.random_effects import Copied
from bayes_mrmc.tasks.agreement.analysis import agreement, load_agreement
from tests.agreement.conftest import LIGHT
from tests.support import study_file

TABLE = study_file("quantitative_replicates")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"margin": 0.1}, "applies to an algorithm"),
        ({"algorithm": "nobody"}, "neither a reader nor a modality"),
        ({"algorithm": "B"}, "different scores"),
        ({"tolerance": -1}, "positive"),
        ({"at": [1e6]}, "scores run from"),
        ({"reference": "C"}, "not a modality"),
        ({"spread": "log"}, "one of"),
        ({"units": "log"}, "one of scores, ratio, percent"),
        ({"units": "ratio", "tolerance": 0.2}, "a factor above 1"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        agreement(TABLE, **options)


@pytest.mark.parametrize(("lowest", "words"), [(0, "allows zeros"), (-20.5, "zero or more")])
def test_scores_that_have_no_ratio_are_refused(lowest, words):
    table = pd.read_csv(TABLE)
    with pytest.raises(InputError, match=words):
        agreement(table.assign(score=table["score"] - table["score"].min() + lowest), units="ratio")


def test_ratios_reach_the_tolerance_the_gain_the_words_and_the_plot(tmp_path):
    result = agreement(TABLE, units="ratio", tolerance=1.3, sampler=LIGHT)
    low, high = result.fit.differences(result.panel.supported[0]).limits()
    chance = result.comparisons[0].posterior.probability_within_tolerance
    assert chance == np.mean((low >= 1 / 1.3) & (high <= 1.3))
    (gain,) = result.to_dict()["gains"]
    logs = pd.read_csv(TABLE).assign(score=lambda x: np.log(x["score"]))
    variances = logs.groupby(["modality", "replicate", "case"])["score"].var()
    low, high = gain["disagreement_ratio"]["interval"]
    assert low < np.sqrt(variances["B"].mean() / variances["A"].mean()) < high
    said = " ".join(result.document().conclusion)
    assert all(x in said for x in ("95% of ratios", "a factor of 1.3", "as much in B as in A"))
    assert result.plot_bland_altman(axes=Figure().subplots()).get_ylabel() == "B / A"
    result.save(tmp_path / "fit.nc")
    assert load_agreement(tmp_path / "fit.nc").to_dict() == result.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.95, 1])
def test_copies_leave_the_variance_components_of_their_source_as_they_are(share, tmp_path):
    table = simulate_measurements(Copied(make_random_effects(), share), Plan(5, 60))
    result, alone = agreement(table), agreement(table.query("modality == 'A'"))
    assert result.fit.diagnostics.converged
    assert "repeat the reader's own score" in " ".join(result.warnings)
    ours, theirs = (x.fit.draws.reader_variance(x.panel.human)[:, 0] for x in (result, alone))
    assert np.median(ours) == pytest.approx(np.median(theirs), abs=theirs.std() / 2)
    result.save(tmp_path / "fit.nc")
    assert load_agreement(tmp_path / "fit.nc").to_dict() == result.to_dict()
