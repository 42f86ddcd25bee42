"""The order of modalities that the data declare."""

import pandas as pd

from bayes_mrmc.study import read_study
from bayes_mrmc.study.algorithms import set_apart

ORDER = ("old", "new", "newer")


def table(ordered=True):
    axes = {"modality": sorted(ORDER), "reader": ["Ann", "net"], "case": range(4)}
    rows = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    modality = pd.Categorical(rows.modality, ["unused", *ORDER], ordered)
    return rows.assign(modality=modality, score=rows.case, truth=rows.case // 2)


def test_only_an_ordered_categorical_declares_an_order():
    study = read_study(table())
    assert (study.modalities, study.modality_order) == (("new", "newer", "old"), ORDER)
    assert read_study(table(ordered=False)).modality_order == ()


def test_the_order_is_kept():
    study = read_study(table())
    assert read_study(study.to_frame()).modality_order == ORDER
    assert study.subset(study.modality != 0).modality_order == ("old", "newer")
    assert set_apart(study, "net").modality_order == (*ORDER, "net")
