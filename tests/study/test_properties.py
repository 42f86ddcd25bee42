"""Seeded properties: however a study is saved it reads the same, and damage is never a crash."""

import contextlib
import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_mrmc import InputError, read_study
from bayes_mrmc.study.labels import folded_label, natural_key
from bayes_mrmc.tasks.convert import convert
from tests.study.test_formats import IOWA, TIDY

HEADER = ["reader", "case", "modality", "score", "truth"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
labels = st.sampled_from(["NA", "1.1", "1.10", "001", "1", "=1+1", "'=x", "-2", "@a"]) | st.text(
    "abc019 ,;\"'=+-.#éüß", min_size=1, max_size=5
).map(str.strip).filter(bool)


@st.composite
def tables(draw):
    def distinct(most):
        unlike = st.lists(labels, min_size=1, max_size=most, unique_by=folded_label)
        return draw(unlike)

    readers, cases, modalities = distinct(3), distinct(4), distinct(2)
    truth = {case: draw(st.integers(0, 1)) for case in cases}
    cells = [(r, c, m) for r in readers for c in cases for m in modalities]
    scores = st.integers(-400, 400).map(lambda n: n / 4 + 1 / 16) | st.floats(-0.9, 0.9)
    read = draw(st.lists(st.sampled_from(cells), min_size=1, unique=True))
    return [(r, c, m, draw(scores), truth[c]) for r, c, m in read]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(
    rows=tables(),
    order=st.permutations(range(5)),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Reader study, 2nd round"], []], [["Reader", "all"], [""] * 5]]),
    spell=st.sampled_from([str, str.upper, " {} ".format]),
)
def test_a_file_holds_the_rows_that_were_saved(
    folder, rows, order, separator, encoding, line_end, title, spell
):
    rows = [row for row in rows if not any(label.startswith("'") for label in row[:3])] or [
        ("r", "c", "m", 1.0, 0)
    ]
    mark = "," if separator == ";" else "."
    saved = [(r, c, m, repr(score).replace(".", mark), t) for r, c, m, score, t in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end)
    writer.writerows(title)
    writer.writerows([row[i] for i in order] for row in [[*map(spell, HEADER)], *saved])
    writer.writerows([[], [""] * 5])
    (folder / "saved.csv").write_bytes(text.getvalue().encode(encoding))
    study = read_study(folder / "saved.csv")
    assert sorted(study.to_frame().itertuples(index=False, name=None)) == sorted(rows)
    assert study.data_hash() == read_study(pd.DataFrame(rows[::-1], columns=HEADER)).data_hash()


@settings(seeded, max_examples=50)
@given(rows=tables(), name=st.sampled_from(["out.csv", "out.imrmc"]))
def test_converted_files_read_back(folder, rows, name):
    frame = pd.DataFrame(rows, columns=HEADER)
    if name.endswith("imrmc"):
        frame = frame.replace({",": "(", '"': ")", "^-1$": "m"}, regex=True)
    (folder / name).unlink(missing_ok=True)
    convert(frame, folder / name)
    assert read_study(folder / name).to_frame().equals(read_study(frame).to_frame())


@settings(seeded, max_examples=300)
@given(
    sample=st.sampled_from(
        [
            ("a.csv", TIDY.to_csv(index=False)),
            ("a.lrc", IOWA),
            ("a.imrmc", "NR: 1\nBEGIN DATA:\n-1,1,0,0\n-1,2,0,1\nr,1,A,1\nr,2,A,2\n"),
        ]
    ),
    start=st.integers(0, 120),
    length=st.sampled_from([0, 1, 5, 40, 1000]),
    junk=st.binary(max_size=3) | st.text(',;"\n\r\t *#-1e.', max_size=4).map(str.encode),
)
def test_a_damaged_file_is_read_or_refused(folder, sample, start, length, junk):
    name, content = sample[0], sample[1].encode()
    (folder / name).write_bytes(content[:start] + junk + content[start + length :])
    with contextlib.suppress(InputError):
        study = read_study(folder / name)
        assert len(study.score) == len(study.case) > 0


@seeded
@given(st.lists(st.integers(0, 10**30), unique=True), st.sampled_from(["", "r", "1."]))
def test_natural_order_is_numeric_order(numbers, prefix):
    ordered = sorted((f"{prefix}{number}" for number in numbers), key=natural_key)
    assert ordered == [f"{prefix}{number}" for number in sorted(numbers)]
