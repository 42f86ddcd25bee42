"""Every command and every saved group takes the control as the reference."""

import json
from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bayes_mrmc
from bayes_mrmc import DifferencePrior, InputError, SamplerSettings, SummaryPriors, load_analysis
from bayes_mrmc.simulation.configuration import load_configuration
from tests.support import REFERENCE, run_here, study_file

LOOK = {"negatives": 100, "positives": 100, "draws": 500, "progress": False}
SIZE = {"readers": 12, "margin": 0.05, "draws": 256, "progress": False}
BORROWED = SummaryPriors(difference=DifferencePrior(0.03, 0.02))


def relabelled(*labels, name="crossed_ratings"):
    table = pd.read_csv(study_file(name))
    return table.assign(modality=table.modality.map(dict(zip("ABC", labels, strict=False))))


def summary(study, **options):
    return bayes_mrmc.analyze(study, model="summary", **options)


def saved_in_version_1(path, kind, labels):
    """The stored file as 0.1.0 would have written it for other labels, in natural order."""
    with xr.open_datatree(REFERENCE / "saved" / f"{kind}-1.nc", engine="h5netcdf") as stored:
        groups = {name: group.to_dataset().load() for name, group in stored.children.items()}
        attributes = dict(stored.attrs)
    tree = xr.DataTree.from_dict(
        {
            name: group.assign_coords(modality=labels) if "modality" in group.coords else group
            for name, group in groups.items()
        }
    )
    for old, new in zip("AB", labels, strict=True) if kind == "analysis" else ():
        attributes["findings"] = attributes["findings"].replace(f'"{old}"', f'"{new}"')
    tree.attrs = attributes
    tree.to_netcdf(path, engine="h5netcdf")
    return path


def test_worded_labels_give_the_decisions_of_plain_ones():
    plain, worded = relabelled("A", "B"), relabelled("unaided", "aided")
    expected, found = (summary(each, margin=0.05).contrasts[0] for each in (plain, worded))
    assert found.label == "aided - unaided"
    assert_allclose(found.posterior.interval, expected.posterior.interval, atol=1e-9)
    assert_allclose(found.ustat.interval, expected.ustat.interval)

    expected, found = (bayes_mrmc.interim(each, **LOOK) for each in (plain, worded))
    assert (found.test, found.decision) == ("aided", expected.decision)
    assert found.posterior_probability == pytest.approx(expected.posterior_probability)

    expected, found = (bayes_mrmc.size(each, **SIZE).to_dict() for each in (plain, worded))
    assert (found["test"], found["plug_in"]["cases"]) == ("aided", expected["plug_in"]["cases"])


@pytest.mark.parametrize(
    "decide",
    [
        lambda study: summary(study, margin=0.05),
        lambda study: summary(study, summary_priors=BORROWED),
        lambda study: summary(
            study, endpoint="sensitivity", positive_from=3, co_primary_margin=0.1
        ),
        lambda study: bayes_mrmc.size(study, **SIZE),
        lambda study: bayes_mrmc.interim(study, **LOOK),
    ],
)
def test_no_one_sided_decision_rests_on_the_alphabet(decide):
    with pytest.raises(InputError, match="Name the control with `reference`"):
        decide(relabelled("SFM", "FFDM"))


def test_a_margin_skips_the_one_pair_without_a_control():
    result = summary(relabelled("unaided", "AI 1", "AI 2", name="three_modalities"), margin=0.05)
    verdicts = {each.label: each.margin is not None for each in result.contrasts}
    assert verdicts == {"AI 1 - unaided": True, "AI 2 - unaided": True, "AI 2 - AI 1": False}
    assert "control in AI 2 - AI 1" in repr(result).replace("\n", " ")


def test_a_declared_order_survives_saving(tmp_path):
    table = relabelled("SFM", "FFDM")
    table["modality"] = pd.Categorical(table.modality, ["SFM", "FFDM"], ordered=True)
    summary(table, margin=0.05).save(tmp_path / "fit.nc")
    assert bayes_mrmc.size(tmp_path / "fit.nc", **SIZE).to_dict()["reference"] == "SFM"


def test_readers_are_the_reference_of_an_algorithm():
    table = relabelled("readers", "net").query("modality == 'readers' or reader == reader.min()")
    table.loc[table.modality == "net", "reader"] = 99 if table.reader.dtype == int else "net"
    assert summary(table, margin=0.05).contrasts[0].label == "net - readers"


def test_a_design_to_be_followed_has_its_control_as_modality_a(tmp_path):
    table = relabelled("unaided", "aided").query("modality == 'unaided' or reader != reader.min()")
    table.to_csv(tmp_path / "study.csv", index=False)
    tables = {"preset": "HH-1.5", "design": {"like": str(tmp_path / "study.csv")}}
    readers = load_configuration(tables).design().cells.sum(axis=1)
    assert readers[0] == readers[1] + 1


def test_thresholds_take_the_control_as_the_reference():
    table = relabelled("without AI", "with AI").query("reader == reader.min()")
    (contrast,) = bayes_mrmc.threshold(table, 1, progress=False).to_dict()["contrasts"]
    assert contrast["reference"] == "without AI"


def test_every_saved_group_has_the_named_direction(tmp_path):
    sampler = SamplerSettings(warmup=50, draws=25, most_draws=25)
    result = bayes_mrmc.analyze(
        relabelled("SFM", "FFDM"), reference="SFM", sampler=sampler, progress=False
    )
    result.save(tmp_path / "fit.nc")
    for tree in result.to_datatree(), load_analysis(tmp_path / "fit.nc").to_datatree():
        latent = tree["posterior"]
        assert latent.contrast.item() == tree["summary_posterior"].contrast.item() == "FFDM - SFM"
        aucs = latent.auc.sel(modality="FFDM") - latent.auc.sel(modality="SFM")
        assert_allclose(latent.difference.squeeze("contrast"), aucs)


def test_a_fit_of_version_1_keeps_its_direction_but_not_for_new_decisions(tmp_path):
    old = load_analysis(REFERENCE / "saved" / "analysis-1.nc")
    path = saved_in_version_1(tmp_path / "fit.nc", "analysis", ["aided", "unaided"])
    loaded = load_analysis(path)
    assert loaded.contrasts[0].label == "unaided - aided"
    assert loaded.contrasts[0].posterior == old.contrasts[0].posterior
    for group in "posterior", "summary_posterior":
        difference = loaded.to_datatree()[group].difference.sel(contrast="unaided - aided")
        assert_allclose(difference, old.to_datatree()[group].difference.squeeze("contrast"))
    assert bayes_mrmc.size(path, **SIZE).to_dict()["reference"] == "unaided"

    path = saved_in_version_1(tmp_path / "other.nc", "analysis", ["FFDM", "SFM"])
    with pytest.raises(InputError, match="`reference`"):
        bayes_mrmc.operating(path, progress=False)
    with pytest.raises(InputError, match="`reference`"):
        bayes_mrmc.simulate(path, margin=0.05, progress=False)


def test_an_agreement_of_version_1_keeps_its_direction(tmp_path):
    path = saved_in_version_1(tmp_path / "fit.nc", "agreement", ["aided", "unaided"])
    loaded = bayes_mrmc.load_agreement(path)
    loaded.save(tmp_path / "again.nc")
    for each in loaded, bayes_mrmc.load_agreement(tmp_path / "again.nc"):
        assert (each.comparisons[0].test, each.comparisons[0].reference) == ("unaided", "aided")


def test_an_agreement_saves_the_direction_that_it_shows():
    loaded = bayes_mrmc.load_agreement(REFERENCE / "saved" / "agreement-1.nc")
    turned = replace(loaded, question=replace(loaded.question, reference="B"))
    usual, named = (each.to_datatree()["posterior"].difference_mean for each in (loaded, turned))
    assert named.comparison[0].item().startswith("A - B")
    assert_allclose(named, -usual.to_numpy(), atol=1e-12)


def test_every_subgroup_column_is_analysed_and_saved(tmp_path, capsys):
    table = relabelled("A", "B")
    table["site"] = table.case.factorize()[0] % 2
    table["experience"] = table.reader.factorize()[0] % 2
    table.to_csv(path := tmp_path / "study.csv", index=False)
    options = "--subgroup", "site", "--subgroup", "experience", "--save", tmp_path / "fit.nc"
    assert run_here("analyze", path, "--model", "summary", "--json", *options) == 0
    groups = json.loads(capsys.readouterr().out)["subgroups"]["B - A"]
    alone = [summary(table, subgroup=name).to_dict() for name in ("site", "experience")]
    assert groups == [group for each in alone for group in each["subgroups"]["B - A"]]
    assert alone[0]["settings"]["subgroup"] == "site"
    printed = load_analysis(tmp_path / "fit.nc").to_text(details=True)
    assert "Subgroups by site" in printed
    assert "Subgroups by experience" in printed
