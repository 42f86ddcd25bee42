"""The validation page's command at a small size, and the truths on which it rests."""

import re

import jax
import numpy as np
import pandas as pd
import pytest
import validation
from scipy import stats
from validation_intervals import Outcome, reader_aucs
from validation_page import CLASSICAL, LIMIT, Tried, faults, pooled
from validation_settings import resampled, settings

from bayes_mrmc.estimators.ranks import wins
from bayes_mrmc.simulation import (
    Tally,
    make_design,
    preset,
    simulate_scores,
    study_key,
)
from bayes_mrmc.simulation.tally import sums_of
from tests.support import FALSE_ALARM, assert_unbiased, assert_within_error, study_file

THREE = [each for each in settings() if each.group == "Roe-Metz, 3 readers"]
STUDIES, FITS = 1024, 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoints")


@pytest.fixture(scope="module")
def tried(folder):
    return validation.try_settings(THREE, STUDIES, FITS, folder)


@pytest.mark.slow
def test_posterior_intervals_cover_over_the_twelve_structures_with_three_readers(tried):
    keys = [key for key in tried[0].outcomes if key[0] not in CLASSICAL]
    assert len(keys) == 2 * 4 + 2 + 1 + 6 + 14
    for key in keys:
        figure = pooled(tried, key)
        assert figure.miss <= stats.binom.isf(FALSE_ALARM, figure.studies, LIMIT) / figure.studies
    for each in tried:
        for kind in "difference", "modality":
            most = stats.binom.isf(FALSE_ALARM, STUDIES, LIMIT) / STUDIES
            assert pooled([each], ("Summary", kind)).miss <= most, each.name


@pytest.mark.slow
def test_the_reader_sds_cover_near_the_ceiling(folder):
    hard = [s for s in settings() if (s.group, s.name) == ("Roe-Metz, 10 readers", "HH-2.5")]
    found = validation.try_settings(hard, STUDIES, 0, folder)
    for name in "reader SD", "modality x reader SD":
        most = stats.binom.isf(FALSE_ALARM, STUDIES, LIMIT) / STUDIES
        assert pooled(found, ("Summary", name)).miss <= most


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["difference", "modality"])
def test_latent_intervals_are_centred_and_as_wide_as_the_summary_models(tried, kind):
    """So few fits can show only a gross miss rate, but they measure centres and widths well.

    The summary model's width, whose coverage is tested on thousands of studies, is the yardstick.
    """
    yardstick = pooled(tried, ("Summary", kind)).width
    outcomes = [each.outcomes["Latent", kind] for each in tried]

    def mean_and_margin(field):
        means, errors = np.transpose([getattr(each, field).mean for each in outcomes])
        z = stats.t.isf(FALSE_ALARM, len(tried) * (FITS - 1))
        return means.mean(), z * np.linalg.norm(errors) / len(tried)

    width, margin = mean_and_margin("width")
    assert width + margin > yardstick
    # The priors draw an AUC towards one half, here by under a tenth of the width.
    gap, margin = mean_and_margin("gap")
    assert abs(gap) - margin < 0.1 * yardstick


@pytest.mark.slow
def test_coverage_is_not_bought_with_width(tried):
    classical = pooled(tried, ("Obuchowski-Rockette", "difference")).width
    for method in "Summary", "Latent":
        assert pooled(tried, (method, "difference")).width < 1.1 * classical


@pytest.mark.slow
def test_the_command_resumes_and_rewrites_only_the_results(tried, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "settings", lambda: THREE)
    monkeypatch.setattr("harness.DOCS", tmp_path)
    pages = {"Summary": tmp_path / "validation.md", "Latent": tmp_path / "latent-validation.md"}
    for page in pages.values():
        page.write_text("# Title\n\n## Results\nstale", encoding="utf-8")
    options = {"studies": STUDIES, "fits": FITS, "folder": folder}
    validation.main([f"--{name}={value}" for name, value in options.items()])
    for method, page in pages.items():
        text, figure = page.read_text(encoding="utf-8"), pooled(tried, (method, "difference"))
        assert text.startswith("# Title\n\n## Results\n")
        assert "stale" not in text
        assert re.search(rf"\| Roe-Metz, 3 readers \|.* {re.escape(str(figure))} \|", text)


def test_a_posterior_that_misses_too_often_is_a_fault_and_a_classical_interval_is_not():
    def setting(name, rate):
        misses = (np.arange(2000) < 2000 * rate)[:, None] * 1.0
        tally = Tally(sums_of(misses, np.ones(2000, bool))[:, 0])
        methods = "Latent", "U-statistic"
        return Tried("g", name, {(each, "difference"): Outcome(*[tally] * 3) for each in methods})

    assert faults([setting("fine", 0.05), setting("unclear", 0.07)]) == []
    (fault,) = faults([setting("fine", 0.05), setting("bad", 0.09)])
    assert fault.startswith("g: bad: Latent, difference, **9.0 ± 0.6")


def test_a_readers_true_auc_is_that_of_very_many_cases():
    model, design, key = preset("LH-1.5-unequal"), make_design(3, 20_000, 20_000), study_key(0)
    negative, positive = np.asarray(jax.jit(simulate_scores)(key, model, design))
    for at, truth in np.ndenumerate(jax.jit(reader_aucs)(key, model, design)):
        won = np.array(wins(negative[at], positive[at])) / 20_000
        assert_within_error(won[1].mean(), truth, np.linalg.norm(stats.sem(won, axis=1)))


@pytest.mark.parametrize("distinct", [False, True])
def test_resampled_studies_are_unbiased_for_the_whole_study(distinct):
    table = pd.read_csv(study_file("split_plot"))
    table["case_group"] = table.groupby("case").reader.transform("min")
    model = resampled(table, distinct)
    groups = len(model.negative)
    design = make_design(2 * groups, 5 * groups, 4 * groups, groups)
    draw = jax.jit(jax.vmap(lambda key: simulate_scores(key, model, design)))
    negative, positive = map(np.asarray, draw(jax.random.split(study_key(0), 4000)))
    aucs = np.nanmean(np.heaviside(positive[..., None] - negative[..., None, :], 0.5), (2, 3, 4))
    assert_unbiased(aucs, np.asarray(model.auc()))
    # A reader who is drawn twice gives the same scores twice.
    twice = np.nansum(abs(negative[:, :, 0] - negative[:, :, 1]), axis=(1, 2)) == 0
    assert twice.any() != distinct
