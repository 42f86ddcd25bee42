import json

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from bayes_mrmc import InputError, MappedSettings, analyze, read_study
from bayes_mrmc.cli.simulate import simulate as command
from bayes_mrmc.estimators.endpoints import Auc
from bayes_mrmc.estimators.ustat import u_statistics
from bayes_mrmc.simulation import PRESETS, make_design, make_ratings, preset, simulate_table
from bayes_mrmc.tasks.simulate import simulate
from examples import split_plot_efficiency
from tests.support import ROOT, assert_within_error

SIZES = {"readers": 3, "negatives": 9, "positives": 7}
CONFIGURATION = {"preset": "LL-1.5", "roe_metz": {"separation": [1.5, 2.0]}}


@pytest.fixture(scope="module")
def result():
    """So small a study that variance estimates are often negative."""
    return simulate(CONFIGURATION, 20_000, **SIZES, margin=0.1, per_study=True)


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def assert_exact(content):
    difference, error = content["difference"], content["monte_carlo_error"]["difference"]
    assert_within_error(difference["mean"], difference["truth"], error["mean"])
    for name in ("variance", "mean_estimated_variance"):
        assert_within_error(difference[name], difference["exact_variance"], error[name])


def test_estimates_have_the_exact_mean_and_variance(result):
    assert_exact(result.to_dict())


def test_rates_count_every_study_and_one_without_an_interval_misses(result):
    content, table = result.to_dict(), result.per_study()
    truth = content["difference"]["truth"]
    for method, rows in table.groupby("method"):
        assert len(rows) == 20_000
        expected = {
            "miss_rate": ~((rows.low <= truth) & (truth <= rows.high)),
            "rejection_rate": (rows.low > 0) | (rows.high < 0),
            "success_rate": rows.low > -0.1,
            "equivalence_rate": (rows.low > -0.1) & (rows.high < 0.1),
            "negative_variance_rate": rows.variance < 0,
            "no_interval_rate": rows.low.isna(),
        }
        for name, events in expected.items():
            assert content[name][method] == pytest.approx(events.mean(), abs=1e-12)
            assert content["monte_carlo_error"][name][method] == pytest.approx(events.sem())
    assert content["negative_variance_rate"]["ustat"] > 0.01
    assert content["miss_rate"]["latent"] is None
    assert "U-statistic: studies with a negative" in repr(result)
    assert result.to_frame().miss_rate.tolist() == list(content["miss_rate"].values())[:3]


def test_the_command_writes_a_study_that_gives_the_same_estimates(result, tmp_path):
    files = {name: tmp_path / name for name in ("a.toml", "one.csv", "all.csv", "page.html")}
    files["a.toml"].write_text('preset = "LL-1.5"\n[roe_metz]\nseparation = [1.5, 2]\n')
    output = run(
        *(
            files["a.toml"],
            "--studies",
            600,
            "--margin",
            0.1,
            "--json",
            "--report",
            files["page.html"],
        ),
        *(f"--{name}={size}" for name, size in SIZES.items()),
        *(
            "--write-study",
            files["one.csv"],
            "--study-number",
            417,
            "--per-study",
            files["all.csv"],
        ),
    )
    assert json.loads(output.stdout)["studies"] == 600
    assert "Obuchowski-Rockette" in files["page.html"].read_text(encoding="utf-8")
    rows = pd.read_csv(files["all.csv"])
    np.testing.assert_allclose(rows.high, result.per_study().high[: len(rows)])
    row = rows.query("study == 417 and method == 'ustat'").iloc[0]
    expected = u_statistics(read_study(files["one.csv"]), Auc()).result(1, 0)
    np.testing.assert_allclose([row.estimate, row.variance], expected[:2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "CONFIG"], "already uses that file"),
        (["--checkpoint", "CONFIG"], "already uses that file"),
        (["--study-number", 3], "needs --write-study"),
        (["--hosts", 2], "go together"),
        (["--coordinator", "127.0.0.1", "--hosts", 2, "--host", 0], "ADDRESS:PORT"),
        (["--studies", 0], "studies must be"),
        (["--groups", 6], "too few"),
        (["--margin", -0.1], "margin"),
        (["--level", 95], "level"),
        (["--reference", "C"], "not a modality"),
        (["--positive-from", 1], "applies only to"),
        (["--standalone", "C"], "none of the modalities"),
        (["--standalone=B", "--endpoint=accuracy", "--positive-from=1"], "its own threshold"),
        (["--endpoint=sensitivity", "--positive-from=Z=1"], "no modality here"),
        (["--endpoint=partial-auc", "--margin=0.3"], "must be under 0.2"),
        (["--endpoint=partial-auc", "--model=latent"], "does not apply to the partial"),
        (["--standalone=B", "--model=latent"], "does not apply to a standalone"),
        (["--prior=latent.skill_sd=2"], "need `model='latent'`"),
        (["--draws=500"], "need `model='latent'`"),
        (["--prior-weight=0.5"], "needs `prior_difference`"),
        (["--cases=20"], "for quantitative scores"),
        (["--endpoint", "sensitivity"], "`positive_from`"),
        (["--seed", -1], "seed"),
    ],
)
def test_bad_options_are_refused(arguments, message, tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('preset = "HH-1.5"')
    with pytest.raises(InputError, match=message):
        run(path, *(path if each == "CONFIG" else each for each in arguments))
    assert path.read_text() == 'preset = "HH-1.5"'


def test_options_that_need_truth_are_refused_for_quantitative_scores():
    with pytest.raises(InputError, match="standalone, margin: not for quantitative"):
        simulate("bounded", margin=0.1, standalone="B")


@pytest.mark.slow
def test_latent_fits_that_fail_their_gate_are_counted_and_kept(tmp_path):
    """The gate is set where about half of the fits fail it."""
    options = {"model": "latent", "per_study": True, "checkpoint": tmp_path / "run", **SIZES}
    options["sampler"] = MappedSettings(most_rhat=1.002)
    simulate(CONFIGURATION, 20, **options)
    result = simulate(CONFIGURATION, 32, **options)
    content, rows = result.to_dict(), result.per_study().query("method == 'latent'")
    failed, truth = rows.unconverged.astype(bool), content["difference"]["truth"]
    assert len(rows) == 32
    assert failed[rows.rhat > 1.002].all()
    assert 0 < failed.sum() < 32
    assert content["unconverged_rate"]["latent"] == pytest.approx(failed.mean())
    assert f"{failed.sum()} of 32 latent fits" in " ".join(repr(result).split())
    assert content["miss_rate"]["latent"] == pytest.approx(
        ((rows.low > truth) | (rows.high < truth)).mean()
    )
    assert content["rejection_rate"]["latent"] == pytest.approx(
        ((rows.low > 0) | (rows.high < 0)).mean()
    )
    own = result.per_study().query("method == 'ustat'").estimate
    assert np.corrcoef(rows.estimate, own)[0, 1] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"endpoint": "specificity", "positive_from": 3}])
def test_a_saved_fit_gives_studies_like_its_own(options, tmp_path):
    table = simulate_table(
        make_ratings(preset("HH-1.5"), [0, 0.6, 1.2, 1.8], 0.1), make_design(6, 80, 60)
    )
    table["modality"] = table["modality"].map({"A": "film", "B": "screen"})
    fit = analyze(table, **options, reference="screen", margin=0.05, progress=False)
    fit.save(tmp_path / "fit.nc")
    result = simulate(tmp_path / "fit.nc", 2000, each_modality=True)
    assert result.setup.endpoint == fit.endpoint
    assert result.quantities[0].label == "film - screen"
    assert any("margin of 0.05" in warning for warning in result.warnings)
    assert read_study(result.study()).counts() == fit.study.counts()
    for quantity, own in zip(
        result.quantities, [*fit.contrasts, *fit.modalities.values()], strict=True
    ):
        assert abs(quantity.truth - own.posterior.mean) < own.posterior.sd
        spread = quantity.methods["posterior"]["variance"].value ** 0.5
        assert 0.6 < spread / own.posterior.sd < 1.4


def test_exact_split_plot_efficiencies_are_the_published_ones():
    found = split_plot_efficiency.exact_efficiency()
    np.testing.assert_allclose(found, split_plot_efficiency.PUBLISHED, atol=0.006)


@pytest.mark.slow
def test_simulated_split_plot_efficiencies_are_the_exact_ones():
    simulated, error = split_plot_efficiency.simulated_efficiency(50_000)
    assert_within_error(simulated[1:], split_plot_efficiency.exact_efficiency()[1:], error[1:])


@pytest.mark.slow
def test_every_preset_has_its_exact_variance():
    for seed, name in enumerate(PRESETS):
        assert_exact(
            simulate(
                name, 20_000, readers=6, negatives=48, positives=48, groups=3, seed=seed
            ).to_dict()
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    sorted((ROOT / "examples" / "configurations").glob("*.toml")),
    ids=lambda path: path.stem,
)
def test_the_examples_estimate_their_truths(path):
    for row in simulate(path, 10_000, each_modality=True).to_frame().itertuples():
        if row.method != "posterior":
            assert_within_error(row.bias, 0, row.bias_error)
