"""A protocol's keys, its hash, and what is refused."""

import copy
import tomllib

import pytest

import bayes_mrmc
from bayes_mrmc import DifferencePrior, InputError, Interim, SummaryPriors, read_protocol
from bayes_mrmc.tasks.protocol import keys

TEXT = """
title = "A study"
positive_from = 3
prior.summary.reader_scale = 0.1
interim = 0.5
stop_futility = 0.1

[[endpoints]]
endpoint = "specificity"
margin = 0.05
level = 0.9
step = 2

[[endpoints]]
prior_difference = [0.02, 0.01]
step = 1
"""
TABLE = tomllib.loads(TEXT)


def test_endpoints_inherit_what_applies_to_them_and_are_put_in_order():
    auc, specificity = read_protocol(TABLE).endpoints
    assert (auc.name, auc.endpoint, auc.cutoff) == ("AUC", bayes_mrmc.Auc(), 0.975)
    assert (specificity.endpoint, specificity.cutoff) == (bayes_mrmc.Specificity(3), 0.95)
    assert auc.options["summary_priors"] == SummaryPriors(0.1, None, DifferencePrior(0.02, 0.01))
    assert specificity.options["summary_priors"] == SummaryPriors(0.1)
    assert auc.options["interim"] == Interim(0.5, 0.99, 0.1)


def test_every_declared_option_is_a_key():
    declared = {name for each in ("analyze", "interim") for name in keys.of_command(each)}
    assert declared - keys.of_study().keys() == {"protocol", "device", "draws"}
    assert {"goal", "lower_is_better", "weight_column", "truth_file"} <= keys.of_endpoint().keys()


def test_the_hash_covers_values_and_not_layout(tmp_path):
    (path := tmp_path / "plan.toml").write_bytes(
        f"# A comment\n{TEXT}".replace("= 3", "=   3.0").replace("\n", "\r\n").encode()
    )
    table = copy.deepcopy(dict(reversed(TABLE.items())))
    found = read_protocol(table)
    assert read_protocol(path).sha256 == found.sha256
    table["endpoints"][0]["margin"] = 0.051
    assert read_protocol(table).sha256 != found.sha256 == read_protocol(TABLE).sha256
    # A hash that was registered must never change. This is `sha256sum` of the canonical JSON.
    assert read_protocol({"endpoints": [{"step": 1}]}).sha256.startswith("d3dc2b5e43a70dbe")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = 'x'", "1 to 20 endpoints"),
        ("[endpoints]\nmargin = 0.1", "headed \\[\\[endpoints"),
        ("endpoints = ['auc']", "must be a table"),
        ("[[endpoints]\n", "not valid TOML"),
        ("[[endpoints]]\nmargn = 0.1", "Endpoint 1: Unknown key 'margn'. Did you mean margin"),
        ("[[endpoints]]\nmargin = '5%'", "margin must be a number"),
        ("[[endpoints]]\nmargin = true", "margin must be a number"),
        ("[[endpoints]]\nmargin = 5", "margin must be under 1"),
        ("[[endpoints]]\neffect = nan", "effect must be a number"),
        ("[[endpoints]]\nendpoint = 'roc'", "must be one of auc"),
        ("[[endpoints]]\npositive_from = 3", "applies only to"),
        ("positive_from = 3\n[[endpoints]]", "applies to none"),
        ("[[endpoints]]\nreaders = 12", "goes above the first"),
        ("step = 1\n[[endpoints]]", "goes under"),
        ("device = 'cpu'\n[[endpoints]]", "option of one run"),
        ("[[endpoints]]\n[[endpoints]]", "Two endpoints are called 'AUC'"),
        ("[[endpoints]]\nstep = 1\n[[endpoints]]\nname = 'x'", "every endpoint a step"),
        ("[[endpoints]]\nstep = 0", "step must be"),
        ("cutoff = 0.025\n[[endpoints]]", "between 0.5 and 1"),
        ("cutoff = 0.99\nlevel = 0.95\n[[endpoints]]", "means a level of 0.98"),
        ("stop_success = 0.9\n[[endpoints]]", "need interim"),
        ("prior.summary.scale = 1\n[[endpoints]]", "no prior setting"),
        ("model = 'latent'\n[[endpoints]]", "one of summary, both"),
        ("[[endpoints]]\nco_primary_margin = 0.1", "same step"),
        ("prior_difference = [0.05, 0.01]\n[[endpoints]]\ngoal = 0.8", "no difference to borrow"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    (path := tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match=f"plan.toml.*{message}"):
        read_protocol(path)
