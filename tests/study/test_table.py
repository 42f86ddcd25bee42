"""The long table: what is accepted, what is reported and what is refused."""

import contextvars

import numpy as np
import pandas as pd
import pytest

from bayes_mrmc import InputError, read_study
from bayes_mrmc.study import limits

HEADER = "reader,case,modality,score,truth"
ROWS = ["r1,c1,A,1.5,0", "r1,c2,A,2.25,1", "r2,c1,A,-3,0", "r2,c2,A,4,1"]


@pytest.fixture
def read(tmp_path):
    def read_lines(*lines, name="study.csv", **options):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read_study(tmp_path / name, **options)

    return read_lines


def test_a_tidy_table(read):
    study = read(HEADER, *ROWS[::-1])
    assert (study.readers, study.cases, study.modalities) == (("r1", "r2"), ("c1", "c2"), ("A",))
    assert study.score.tolist() == [1.5, 2.25, -3, 4]
    assert study.truth.tolist() == [False, True]
    assert study.notes == ()
    assert study.counts() == {
        "readers": 2,
        "cases": 2,
        "negatives": 1,
        "positives": 1,
        "readings": 4,
        "modalities": ["A"],
    }


def test_labels_are_text_in_natural_order(read):
    cases = ["1", "1.1", "1.2", "1.10", "2", "10", "a2", "B1", "b10", "NA", "null"]
    study = read(HEADER, *(f"r,{case},A,1,0" for case in sorted(cases, reverse=True)))
    assert list(study.cases) == cases


def test_numbers_in_a_dataframe_become_plain_labels():
    frame = pd.DataFrame(
        {"reader": [1.0, 2.0, 1.0], "case": [1, "1", 2.5], "score": [1, 2, 3], "truth": True}
    )
    study = read_study(frame)
    assert (study.readers, study.cases) == (("1", "2"), ("1", "2.5"))
    assert read_study(frame.set_index(["reader", "case"])).data_hash() == study.data_hash()


def test_a_dataframes_rows_are_named_by_its_index():
    frame = pd.DataFrame({"case": ["a", None], "score": [1, 2]}, index=[70, 80])
    with pytest.raises(InputError, match="row 80: the case is empty"):
        read_study(frame)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("r1,c1,A,9,0", r"rows 4 and 9: reader 'r1' scored case 'c1' more than once"),
        ("r3,c1,A,9,2", r"row 9: column 'truth' has a third truth code, '2'"),
        ("r3,c1,A,9,1", r"rows 4 and 9: case 'c1' has two truths"),
        ("r3,c1,A,9,", r"row 9: the truth is missing"),
        ("r3,c1,A,n/a?,0", r"row 9: the score 'n/a\?' is not a number"),
        ("r3,c1,A,1_0,0", r"row 9: the score '1_0' is not a number"),
        ("r3,c1,A,inf,0", r"row 9: the score is infinite"),
        ("r3,c1,A,1e999,0", r"row 9: the score is infinite"),
        ('r3,c1,A,"1,234",0', r"row 9: the score '1,234' has a comma"),
        ("r3,c1,A,1,1,0", r"row 9: more cells than the header"),
        ("R1,c3,A,9,0", r"rows 4 and 9: the reader labels 'r1' and 'R1' differ only in"),
        ("Total,,,9,", r"row 9: the truth is missing"),
        (",c1,A,9,0", r"row 9: the reader is empty"),
        ('r3,"c1,A,9,0', r"row 9: a quotation mark is never closed"),
    ],
)
def test_errors_name_the_rows_of_the_file(read, row, message):
    with pytest.raises(InputError, match=message):
        read("My study", "", HEADER, *ROWS[:2], "", *ROWS[2:], row)


def test_a_long_row_far_down_is_named(read):
    rows = [f"r,{case},A,1,0" for case in range(200)]
    with pytest.raises(InputError, match="row 202: more cells"):
        read(HEADER, *rows, "r,x,A,1,0,3,4")


def test_empty_scores_are_counted_and_what_goes_with_them_is_named(read):
    study = read(HEADER, *ROWS, "r3,c1,A,,0", "r3,c2,A,NA,1", "r1,c3,A, ,")
    assert study.data_hash() == read(HEADER, *ROWS).data_hash()
    assert study.notes == (
        "Rows with an empty score were left out: 3 of 7.",
        "Readers with no score at all were left out: 'r3'.",
        "Cases with no score at all were left out: 'c3'.",
    )


@pytest.mark.parametrize(
    ("separator", "scores", "decimal", "expected"),
    [
        (";", ["1,5", "2"], None, [1.5, 2]),
        (";", ["1,234", "0,567"], None, [1.234, 0.567]),
        (";", ["1,234", "2,500"], None, [1.234, 2.5]),
        (";", ["1.234,5", "2"], None, [1234.5, 2]),
        (";", ["1.25", "2"], None, [1.25, 2]),
        (";", ["1,234", "2"], None, "ambiguous"),
        (";", ["1.234", "987"], None, "ambiguous"),
        (";", ["1.234", "987"], "comma", [1234, 987]),
        (",", ['"1,234"', "2"], None, "ambiguous"),
        (",", ['"1,234"', "2"], "point", [1234, 2]),
        (",", ['"1,234"', "2"], "comma", [1.234, 2]),
        (",", ["1.234", "987"], None, [1.234, 987]),
        (",", ["1.5", "2"], "comma", "not a number"),
        (",", ["\N{MINUS SIGN}1", "1E-2"], None, [-1, 0.01]),
        (",", ["45%", "5 %"], None, [45, 5]),
        (",", ["45%", "0.5"], None, "not a number"),
    ],
)
def test_decimal_marks(read, separator, scores, decimal, expected):
    lines = [
        separator.join(row) for row in zip(["case", "a", "b"], ["score", *scores], strict=True)
    ]
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"row 2: .*{expected}"):
            read(*lines, decimal=decimal)
    else:
        assert read(*lines, decimal=decimal).score.tolist() == expected


def test_truth_codes(read):
    words = read("case,score,truth", "a,1,Normal", "b,2,abnormal")
    assert words.truth.tolist() == [False, True]
    assert words.notes == ("Truth: read 'abnormal' as positive, 'normal' as negative.",)
    coded = ("case,score,truth", "a,1,1", "b,2,2")
    with pytest.raises(InputError, match="--positive-truth"):
        read(*coded)
    with pytest.raises(InputError, match="coded '1', '2'"):
        read(*coded, positive_truth=3)
    assert read(*coded, positive_truth=2).truth.tolist() == [False, True]
    with pytest.raises(InputError, match="--positive-truth"):
        read("case,score,truth (1=normal)", "a,1,1", "b,2,0")
    assert read("case,score,truth", "a,1,1", "b,2,1").truth.all()


def test_two_candidates_for_truth_or_score_are_refused(read):
    with pytest.raises(InputError, match="'truth', 'Ground truth'"):
        read("case,score,truth,Ground truth", "a,1,0,1")
    with pytest.raises(InputError, match=r"could be the score: 'score \(column 2\)'"):
        read("case,score,score", "a,1,2")


@pytest.mark.parametrize(
    ("header", "role"),
    [
        ("Leser,case,modality,score,truth", "reader"),
        ("reader,case,Verfahren,score,truth", "modality"),
        ("reader,Fall,modality,score,truth", "case"),
    ],
)
def test_an_unknown_header_does_not_pass_for_an_absent_column(read, header, role):
    # Nothing is read twice here, so no duplicate would give the mistake away.
    rows = ["r1,c1,A,1,0", "r1,c2,B,2,1", "r2,c3,A,3,0", "r2,c4,B,4,1"]
    with pytest.raises(InputError, match=f"--{role}-column"):
        read(header, *rows)
    name = header.split(",")[HEADER.split(",").index(role)]
    named = read(header, *rows, **{f"{role}_column": name.upper()})
    assert named.data_hash() == read(HEADER, *rows).data_hash()


def test_an_unknown_truth_header_is_named_when_truth_is_needed(read):
    with pytest.raises(InputError, match=r"'Befund'.*--truth-column"):
        read("reader,case,modality,score,Befund", *ROWS).require_truth()


def test_scores_and_truth_alone(read):
    rows = ["0.9,1,F", "0.2,0,F", "0.2,1,M", "0.2,0,M"]
    study = read("score,truth,sex", *rows)
    assert (len(study.readers), len(study.modalities), len(study.cases)) == (1, 1, 4)
    assert study.to_frame().equals(read("score,truth,sex", *rows[::-1]).to_frame())
    assert study.to_frame()[["score", "truth", "sex"]].to_numpy().tolist() == [
        [0.2, 0, "F"],
        [0.2, 0, "M"],
        [0.2, 1, "M"],
        [0.9, 1, "F"],
    ]


def test_clusters_replicates_and_extras(read):
    header = "reader,case,score,cluster,replicate,recall"
    rows = ["r,c2,1,p1,2,1", "r,c2,2,p1,1,0", "r,c1,3,p2,1,"]
    study = read(header, *rows)
    assert study.truth is None
    assert [study.clusters[index] for index in study.cluster] == ["p2", "p1"]
    assert (study.score.tolist(), study.replicate.tolist()) == ([3, 2, 1], [0, 0, 1])
    assert study.extras.to_dict("list") == {"recall": ["", "0", "1"]}
    assert read(header, *rows, cluster_column=None, modality_column=None).cluster is None
    with pytest.raises(InputError, match="rows 4 and 5: case 'c1' is in two clusters"):
        read(header, *rows, "r,c1,3,p1,2,")


def test_patients_with_several_cases_are_clusters(read):
    study = read("Patient ID,lesion,score", "p1,a,1", "p1,b,2", "p2,c,3")
    assert study.cluster.tolist() == [0, 0, 1]
    assert "Column 'Patient ID' was taken as the cluster." in study.notes


def test_low_scores_mean_disease(read):
    study = read(HEADER, *ROWS, low_is_positive=True)
    assert study.negated
    assert study.score.tolist() == [-1.5, -2.25, 3, -4]
    assert "negated" in study.notes[0]


def test_rows_are_picked(read):
    rows = [f"{row},{arm}" for row in ROWS for arm in ("x", "y")]
    study = read(f"{HEADER},part", *rows, where={"part": "y", "reader": ["r1", "r2"]})
    assert study.data_hash() == read(HEADER, *ROWS).data_hash()
    assert study.notes[0].startswith("Kept the 4 of 8 rows")
    with pytest.raises(InputError, match="never holds 'z'"):
        read(f"{HEADER},part", *rows, where={"part": "z"})
    with pytest.raises(InputError, match="row 10: 'Y' differs"):
        read(f"{HEADER},part", *rows, "r3,c1,A,1,0,Y", where={"part": "y"})


@pytest.mark.parametrize(
    "options",
    [{"low_is_positive": True}, {"positive_truth": 1}, {"sheet": "a"}, {"cluster_column": "x"}],
)
def test_an_option_that_cannot_apply_is_refused(read, options):
    with pytest.raises(InputError):
        read("case,score", "a,1", **options)
    with pytest.raises(InputError):
        read_study(read(HEADER, *ROWS), **options)


def test_a_subset_equals_reading_those_rows(read):
    header, rows = f"{HEADER},cluster,note", [f"{row},p{row[4]},n{row[1]}" for row in ROWS]
    study = read(header, *rows)
    subset = study.subset(study.truth[study.case])
    assert subset.to_frame().equals(read(header, rows[1], rows[3]).to_frame())
    assert (subset.cases, subset.clusters) == (("c2",), ("p2",))
    with pytest.raises(InputError, match="no readings"):
        study.subset(np.zeros(4, bool))


def test_the_hash_follows_every_part_of_the_data(read):
    changes = [("r1", "r0"), ("c1", "c0"), ("A", "B"), ("2.25", "2.26"), (",0", ",1"), ("", "")]
    hashes = {
        read(HEADER, *(row.replace(*change) for row in ROWS)).data_hash() for change in changes
    }
    assert len(hashes) == len(changes)
    one, other = (read(f"{HEADER},recall", f"{ROWS[0]},{recall}") for recall in "01")
    assert one.data_hash() == other.data_hash()
    assert one.data_hash("recall") != other.data_hash("recall")


@pytest.mark.parametrize(("readers", "modalities"), [(1, 21), (1001, 2)])
def test_too_many_readers_or_modalities(readers, modalities):
    index = pd.MultiIndex.from_product(
        [range(readers), range(modalities)], names=["reader", "modality"]
    )
    with pytest.raises(InputError, match="the limit is"):
        read_study(pd.DataFrame({"case": 1, "score": 1.0}, index))


@pytest.mark.parametrize("what", ["bytes", "cells", "rows", "cases"])
def test_other_limits(read, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    with pytest.raises(InputError, match=f"{what}; the limit is 1"):
        read(HEADER, *ROWS)


def test_readings_above_the_header_are_not_taken_for_a_title(read):
    with pytest.raises(InputError, match=r"row 1 looks like a reading.*header \(row 5\)"):
        read(*sorted([HEADER, *ROWS]))
    assert len(read("Reader,Smith,Modality,CT", "Cases,2", "case,score", "a,1", "b,2").score) == 2


@pytest.mark.parametrize("slip", ["A.", "\N{FULLWIDTH LATIN CAPITAL LETTER A}", "a"])
def test_a_mistyped_label_is_not_a_new_one(read, slip):
    with pytest.raises(InputError, match="rows 2 and 6: the modality labels"):
        read(HEADER, *ROWS, f"r3,c1,{slip},1,0")


def test_a_total_is_not_a_case(read):
    with pytest.raises(InputError, match="row 4: a total"):
        read("case,Ann,Bo", "a,1,2", "b,3,4", "Total,4,6", wide="Ann,Bo")


def test_a_wildcard_leaves_other_roles_alone(read):
    study = read("No,Ann,Bo,truth", "7,1,2,0", "8,3,4,1", wide="*", case_column="No")
    assert (study.readers, study.cases) == (("Ann", "Bo"), ("7", "8"))


def test_spaces_as_separators(read):
    lines = [line.replace(",", "   ") for line in (HEADER, *ROWS)]
    assert read(*lines).data_hash() == read(HEADER, *ROWS).data_hash()


def test_a_dataframe_may_hold_lists_in_other_columns():
    frame = pd.DataFrame({"case": [1, 2], "score": [1, 2], "box": [[1, 2], None]})
    assert read_study(frame).extras["box"].tolist() == ["[1, 2]", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("label", ["é", "°", "Müller", "a\N{EN DASH}b"])
def test_encodings(tmp_path, encoding, label):
    text = "reader;case;score\r\n" + "".join(f"{label};{case};1,5\r\n" for case in range(50))
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_study(tmp_path / "a.csv").readers == (label,)


def test_python_is_told_of_arguments_and_not_of_flags(read):
    with pytest.raises(InputError, match="give `truth_column='none'`"):
        contextvars.Context().run(read, "case,score,truth", "a,1,1", "b,2,2", "c,3,3")


MANY = [f"{case},{case / 7},{case % 2},{case % 3}" for case in range(1, 200)]


@pytest.mark.parametrize("label", ["07", " 07", '"07"', "7.0"])
def test_a_misspelled_number_far_down_is_not_parsed_away(read, label):
    with pytest.raises(InputError, match="rows 8 and 201: the case labels '7' and"):
        read("case,score,truth,site", *MANY, f"{label},1,1,0")


@pytest.mark.parametrize("label", ["+7", "-0", "1e3", "1.10", "True", "9" * 30])
def test_numbers_far_down_keep_their_spelling(read, label):
    study = read("case,score,truth,site", *MANY, f"{label},1,1,{label}")
    assert label in study.cases
    assert set(study.extras["site"]) == {"0", "1", "2", label}


def test_scores_are_the_nearest_floats_under_a_header_of_several_lines(read):
    header = 'case,score,truth,"site\n(town)"'
    assert read(header, *MANY).score.tolist() == [case / 7 for case in range(1, 200)]
    assert "left out: 1 of 200" in read(header, *MANY, "200,NA,1,0").notes[0]
    with pytest.raises(InputError, match="row 201: the score 'True' is not a number"):
        read(header, *MANY, "200,True,1,0")
