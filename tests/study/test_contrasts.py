"""Which modality is the reference."""

import pytest

from bayes_mrmc import InputError
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.labels import natural_key

CONTROL_THEN_TEST = """
    unaided|aided; UNAIDED|AIDED; Un-aided|Aided; unassisted|AI-assisted; non-assisted|assisted
    without|with; without AI|with AI; withoutAI|withAI; WITHOUT_CAD|WITH_CAD; withoutai|withai
    w/o AI|w/ AI; w/o|w/; woAI|wAI; no CAD|CAD; NoCADe|CADe; noai|ai; no|yes; none|CAD; FALSE|TRUE
    pre|post; Pretest|Posttest; pre-training|post-training; preAI|postAI; before|after
    before training|after training; AI-|AI+; AI(-)|AI(+); -CAD|+CAD; reader-AI|reader+AI
    reader|reader+AI; radiologist alone|radiologist + AI; readerOnly|readerWithAI; off|on
    AI_off|AI_on; CADOff|CADOn; AIoff|AIon; filter off|filter on; CT baseline|CT 6 months
    standard|abbreviated; standard dose|low dose; standard|non-standard; standard|standard + AI
    control|intervention; arm1_control|arm0_device; manual|automatic; conventional|advanced
    reference|candidate; AI without heatmap|AI with heatmap; DBT unaided|DBT aided; human|AI
    baseline|DBT
"""
UNCLEAR = """
    CT|MRI; non-contrast|contrast; without contrast|with contrast; pre-contrast|post-contrast
    normal dose|low dose; prediction|observation; preprocessed|raw; off-site|on-site; test|retest
    No. 1|Scanner B; notes|images; Thai|English; after hours|daytime; AI v1|AI v2; unaided|baseline
    automatic exposure control|fixed; non-standard|DBT; M1|M2; T2+DWI|T2+DWI+DCE; nodule|mass
"""


def listed(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def direction(labels, *options):
    return Direction(sorted(labels.split("|"), key=natural_key), *options)


def named(found, pair):
    return "|".join(found.labels[index] for index in pair[::-1])


@pytest.mark.parametrize("labels", [*listed(CONTROL_THEN_TEST), "A|B", "2|10", "0|1"])
def test_the_control_is_the_reference(labels):
    found = direction(labels)
    assert named(found, found.one_pair(None, "Sizing")) == labels


@pytest.mark.parametrize("labels", listed(UNCLEAR))
def test_a_one_sided_decision_asks_where_the_labels_do_not_say(labels):
    with pytest.raises(InputError, match=r"Sizing depends on .* --reference"):
        direction(labels).one_pair(None, "Sizing")
    reference, test = labels.split("|")
    for found, given in (direction(labels, reference), None), (direction(labels), test):
        assert named(found, found.one_pair(given, "Sizing")) == labels


def test_the_rules_apply_in_their_order():
    labels = "aided", "unaided"
    assert Direction(labels).pairs == ((0, 1),)
    assert Direction(labels, standalone=[1]).pairs == ((1, 0),)
    assert Direction(labels, declared=labels[::-1], standalone=[1]).pairs == ((0, 1),)
    assert Direction(labels, "aided", declared=labels[::-1]).pairs == ((1, 0),)


def test_three_modalities():
    assert direction("A|B|C").pairs == ((1, 0), (2, 0), (2, 1))
    assert direction("A|B|C", "B").pairs == ((0, 1), (2, 1))
    assert direction("A").pairs == ()
    found = direction("unaided|concurrent CAD|second-read CAD")
    assert found.pairs == ((0, 2), (1, 2), (1, 0))
    assert found.directed_pairs("A margin") == ((0, 2), (1, 2))
    assert found.one_pair("second-read CAD", "Sizing") == (1, 2)
    for unclear, test in (found, None), (found, "unaided"), (direction("A|B|C"), "C"):
        with pytest.raises(InputError, match="--test and --reference"):
            unclear.one_pair(test, "Sizing")
    with pytest.raises(InputError, match="'D' is not a modality"):
        direction("A|B", "D")
