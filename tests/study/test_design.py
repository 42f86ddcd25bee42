"""The detected design, and the picture of it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bayes_mrmc import read_study
from bayes_mrmc.report.documents.study import provenance_section, study_section
from bayes_mrmc.report.plots.design import plot_design
from bayes_mrmc.study.design import detect_design
from tests.support import study_file


@pytest.mark.parametrize(
    ("name", "kind", "groups", "words"),
    [
        ("crossed_ratings", "fully crossed", 1, "every reader scored every case"),
        ("quantitative_replicates", "fully crossed", 1, "Repeated readings: 400"),
        ("missing_at_random", "missing reads", 1, "144 of 960"),
        ("split_plot", "split-plot", 3, "3 groups of 3 readers scored their own cases"),
        ("unpaired_readers", "unpaired readers", 1, "share no readers"),
        ("unpaired_cases", "unpaired cases", 1, "share no cases"),
        ("kundel", "unpaired cases", 1, "some modalities share no cases"),
        ("viper_screening_low", "split-plot", 4, "overlapping"),
        ("viper_screening_med", "split-plot", 4, "their own cases. Missing: 25 of 4,350"),
        ("viper_challenge_high", "split-plot", 4, "a few in common"),
        ("cardio_ct", "split-plot", 3, "Missing"),
        ("mitotic_classify", "fully crossed", 1, "38 clusters"),
        ("htt_pilot", "irregular", 1, "64 clusters"),
    ],
)
def test_known_designs(name, kind, groups, words):
    design = detect_design(read_study(study_file(name)))
    assert (design.kind, max(design.reader_group) + 1) == (kind, groups)
    assert words in design.sentence


def test_groups_are_those_that_were_planned():
    study = read_study(study_file("split_plot"))
    found = np.array(detect_design(study).reader_group)[study.reader]
    assert len(set(zip(found, study.extras["group"], strict=True))) == 3


def test_a_sparse_design_stays_sparse():
    case = np.arange(20_000)
    study = read_study(pd.DataFrame({"reader": case % 2000, "case": case, "score": 1.0}))
    tracemalloc.start()
    design = detect_design(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert design.kind == "irregular"
    assert peak < 2000 * 20_000 / 10  # a tenth of a byte per reader and case


def test_the_picture_shows_each_reading_and_keeps_labels_as_text():
    table = pd.read_csv(study_file("split_plot"))
    table["modality"] = table["modality"].astype(str) + r"$\unknown{$"
    table["reader"] = table["reader"].astype(str) + r"$\unknown{$"
    figure = Figure()
    axes = plot_design(read_study(table), figure.add_subplot())
    figure.draw_without_rendering()
    filled = (np.asarray(axes.images[0].get_array()) < 1).any(axis=2)
    assert filled.sum() == len(table)
    assert filled[:3, :20].all()  # the first group's readers and negatives form a block


def test_sections():
    study = read_study(study_file("unpaired_cases"))
    text, table, _ = study_section(study).blocks
    assert text.startswith("5 readers, 2 modalities, 140 cases (80 negative, 60 positive)")
    assert table.rows[0][1:] == ["5", "40", "30", "350"]
    facts = dict(provenance_section(study, seed=0).blocks[0].rows)
    assert (facts["Seed"], facts["Data (SHA-256)"]) == ("0", study.data_hash())
