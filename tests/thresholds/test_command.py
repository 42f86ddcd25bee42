import json
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from bayes_mrmc import InputError, threshold
from tests.support import run_command
from tests.thresholds.tables import binormal_table


@pytest.fixture
def path(tmp_path):
    binormal_table().round(6).to_csv(tmp_path / "scores.csv", index=False)
    return tmp_path / "scores.csv"


def test_json_has_the_promised_keys_and_equals_the_functions(path):
    options = "--cost-ratio", "2:8", "--prevalence", 0.1, "--current", "1=-0.5", "--seed", 3
    run = run_command("threshold", path, *options, "--json")
    printed = json.loads(run.stdout, parse_constant=pytest.fail)
    assert printed == threshold(path, (2, 8), 0.1, current=-0.5, seed=3).to_dict()
    block = printed["modalities"]["1"]
    assert block["interval"][0] < block["threshold"] < block["interval"][1]
    for name in "risk", "sensitivity", "specificity":
        assert block[name]["interval"][0] < block[name]["mean"] < block[name]["interval"][1]


def test_an_algorithm_needs_none_of_the_slow_imports():
    program = (
        "import sys, bayes_mrmc, pandas as pd\n"
        "table = pd.DataFrame({'score': range(40), 'truth': [0, 1] * 20})\n"
        "repr(bayes_mrmc.threshold(table.assign(cluster=table.score // 2), '2..8', 'beta(2, 9)'))\n"
        "print(*{'jax', 'numpyro', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


def test_bad_input_exits_2_without_a_traceback(path):
    run = run_command("threshold", path, "--cost-ratio", -1)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr == "Error: The cost ratio must be a positive number; got -1.0.\n"


def test_plots_show_the_results_figures_and_keep_labels_as_text():
    label = r"_$\bad{$"
    result = threshold(binormal_table().assign(modality=label), 4, 0.2)
    found = result.modalities[label]
    axes = {}
    for kind in "risk", "optimum", "roc", "cost", "decision":
        axes[kind] = result.plot(kind, axes=Figure().add_subplot())
        axes[kind].figure.draw_without_rendering()
    assert axes["risk"].lines[0].get_ydata().min() == pytest.approx(found.risk.mean)
    assert axes["optimum"].get_xscale() == "log"
    assert axes["roc"].get_legend().get_texts()[0].get_text() == label

    def at(kind, x):
        line = axes[kind].lines[0]
        return line.get_ydata()[abs(line.get_xdata() - x).argmin()]

    assert at("cost", 0.5) == pytest.approx(found.risk.mean / 1.6)
    benefit = 0.2 * found.sensitivity.mean - 0.8 * (1 - found.specificity.mean) / 4
    assert at("decision", 0.2) == pytest.approx(benefit, abs=0.001)
    with pytest.raises(InputError, match="kind"):
        result.plot("pie")
