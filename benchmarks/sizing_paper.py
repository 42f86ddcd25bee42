"""The prior on a paper's split, from the public studies, and what sizing from a paper is worth.

Each public study is reduced to what a paper would print, and left out of the prior that sizes it.
Papers are also simulated from known populations, and studies from a paper's simulators.

BAYES_MRMC_DATA=FOLDER python benchmarks sizing_paper [public] [populations] [simulators]
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import public_file, write_table
from scipy import special, stats
from sizing_endpoints import AIDED, OTHER_AID, SENSITIVITY, WEAK_AID

from bayes_mrmc import (
    Auc,
    Paper,
    Sensitivity,
    Sizes,
    Sizing,
    Specificity,
    analyze,
    read_study,
    simulate,
    size,
)
from bayes_mrmc.decisions.sizing import pilot
from bayes_mrmc.decisions.sizing.confirm import calibrated
from bayes_mrmc.decisions.sizing.paper import candidates, from_paper, own_variance
from bayes_mrmc.decisions.sizing.power import SizingProblem, make_problem
from bayes_mrmc.decisions.sizing.search import Solution, solve
from bayes_mrmc.decisions.sizing.split import READER_DF, SplitPrior, split_of
from bayes_mrmc.decisions.sizing.variability import IS_READER, READER, Variability
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.study import Study
from bayes_mrmc.tasks.size.request import make_request

PAGE = "size-paper.md"
VIPER = "screening_low screening_med screening_high challenge_med challenge_high".split()  # noqa: SIM905
STUDIES = {
    "Van Dyke": (["vandyke"], 3),
    "Franken": (["franken"], 3),
    "Kundel": (["kundel"], 3),
    "Cardiac CT": (["cardio_ct"], 50),
    "Mitotic figures": (["mitotic_classify"], 1),
    "VIPER": ([f"viper_{each}" for each in VIPER], 101),
    "Aneurysms, aided": (["aneurysm_mra"], 1e-6),
    "Fractures, aided, sequential": (["vertebral_fracture"], None),
}
"""Each has its files, and the score from which a case is called positive. Comparisons that share
readers or cases form one study, which counts once and is left out whole."""
READERS, EFFECTS = 12, {True: 0.05, False: 0.08}
"""The planned study has these readers, and this effect on the AUC or on calls."""
SCALES = np.linspace(0.001, 0.6, 300)
EXAMPLE = {"readers": 24, "negatives": 195, "positives": 65, "reference": 0.795, "test": 0.852}
SMALL, MEDIUM, LARGE = (5, 30, 30), (10, 60, 60), (20, 100, 100)
PAPERS = 60


class Population(NamedTuple):
    name: str
    source: Any
    paper: tuple[int, int, int]
    """These are the readers, negatives and positives of each paper."""
    planned: dict[str, Any]
    """These are the options of `size`."""
    paper_effect: float | None = None
    """By default the papers' population has the planned effect."""


def planned(readers: int, effect: float | None = None, **more: Any) -> dict[str, Any]:
    return {"readers": readers, "effect": effect} | more


DEVELOPMENT = [
    *(
        Population(x, x, MEDIUM, planned(20, 0.05))
        for x in ("HH-1.5", "HL-1.5", "LH-1.5", "LL-1.5")
    ),
    Population("HL-0.75-unequal", "HL-0.75-unequal", LARGE, planned(8, 0.06)),
    Population("LL-2.5-unequal", "LL-2.5-unequal", SMALL, planned(12, 0.02)),
    Population("HL-2.5", "HL-2.5", SMALL, planned(12, 0.025)),
    Population("LH-0.75, margin 0.05", "LH-0.75", LARGE, planned(16, 0, margin=0.05), 0.1),
    Population("Aided reading", AIDED, MEDIUM, planned(20)),
    Population("Aided reading", AIDED, MEDIUM, planned(12, 0.04), 0.02),
    Population("A weaker aid, sensitivity", WEAK_AID, MEDIUM, planned(12, **SENSITIVITY)),
]
FRESH = [
    Population("LL-1.5-unequal", "LL-1.5-unequal", (4, 33, 67), planned(12, 0.05)),
    Population("HL-2.5-unequal", "HL-2.5-unequal", (2, 63, 37), planned(12, 0.025)),
    Population("A stronger aid", OTHER_AID, (16, 9, 9), planned(12)),
    Population("HH-0.75-unequal", "HH-0.75-unequal", (8, 50, 50), planned(14, 0.08)),
    Population("LH-1.5, margin 0.06", "LH-1.5", (7, 80, 40), planned(14, 0, margin=0.06)),
    Population("HL-1.5, sensitivity", "HL-1.5", (8, 50, 50), planned(14, 0.07, **SENSITIVITY)),
    Population("Aided reading, sensitivity", AIDED, MEDIUM, planned(12, 0.04, **SENSITIVITY), 0.06),
]
"""These were first run when the method was final. Three have the sizes of the smallest studies."""


class Comparison(NamedTuple):
    study: str
    data: Study
    full: Variability
    paper: Paper
    scatter_share: float
    """The readers' scatter is this share of the printed variance."""
    log_likelihood: np.ndarray
    """It is that of the readers' scatter, at each of the scales of their prior."""


def comparisons(calls: bool = True) -> Iterator[Comparison]:
    """Each modality is set against the control. Kundel's first has other cases, and is left out."""
    for name, (files, threshold) in STUDIES.items():
        for file in files:
            table = pd.read_csv(public_file(f"{file}.csv"))
            table = table.filter(["reader", "case", "modality", "score", "truth", "decision"])
            labels = sorted(table["modality"].unique(), reverse="aided" in name)[file == "kundel" :]
            labels.sort(key=lambda label: label != "Grayscale")
            for test in labels[1:]:
                two = table.assign(modality=table["modality"].map({labels[0]: "A", test: "B"}))
                study = read_study(two.dropna(subset="modality"))
                endpoints = Auc(), Sensitivity(threshold), Specificity(threshold)
                for endpoint in endpoints if calls else endpoints[:1]:
                    yield compared(name, study, endpoint)


def compared(name: str, study: Study, endpoint: Endpoint) -> Comparison:
    full = pilot.from_pilot(study, endpoint, SummaryPriors(), (1, 0))
    estimand, evidence = StudyStatistics(measure(study, endpoint), study).about((1, 0))
    classical = analyze(study, model="summary", endpoint=endpoint).contrasts[0].obuchowski_rockette
    counts = {key: study.counts()[key] for key in ("negatives", "positives")}
    readers = round(estimand.readers)
    paper = Paper(
        **counts,
        readers=readers,
        groups=round(2 * len(study.readers) * len(study.cases) / study.score.size),
        reference=round(full.reference_level, 3),
        test=round(full.reference_level + full.effect, 3),
        interval=np.round(classical.interval, 3),
        aided=name.endswith("sequential"),
    )
    sds = SCALES[:, None] * stats.t.isf((np.arange(200) + 0.5) / 400, READER_DF)
    of_case = full.typical[0] @ ~IS_READER / len(full.sampling.places)
    expected = sds**2 * of_case / estimand.readers + evidence.noise.sum()
    deviance = estimand.reader_df * (np.log(expected) + evidence.scatter / expected)
    share = min(evidence.scatter / classical.variance, 1)
    return Comparison(name, study, full, paper, share, special.logsumexp(-deviance / 2, axis=1))


def fit_prior(found: Sequence[Comparison]) -> SplitPrior:
    """The readers' scale is its posterior mean. Each ratio has a new study's t distribution."""
    studies = pd.Series([each.study for each in found])
    weight = 1 / studies.map(studies.value_counts()).to_numpy()
    posterior = special.softmax(weight @ [each.log_likelihood for each in found])
    ratios = []
    for each in found:
        (difference, total), is_auc = each.full.typical, each.full.endpoint.is_auc
        by_class = difference[:2] + difference[4:6]
        ratios.append(
            [
                difference[:2].sum() / difference[4:6].sum(),
                by_class[1] / by_class[0] if is_auc else 1,
                total[READER] / (total @ ~IS_READER) * len(each.full.sampling.places),
                total[:2].sum() / total[4:6].sum(),
                difference[4:6].sum()
                / len(each.full.sampling.places)
                / 2
                / own_variance(each.full.endpoint, each.paper.reference, each.paper.test),
            ]
        )
    weights = np.outer(weight, np.ones(5))
    weights[[each.paper.aided for each in found], -1] = 0
    count, centre = weights.sum(axis=0), np.average(np.log(ratios), 0, weights)
    scale = np.sqrt(
        np.average((np.log(ratios) - centre) ** 2, 0, weights) * (count + 1) / (count - 1)
    )
    pairs = zip(centre.round(2).tolist(), scale.round(2).tolist(), strict=True)
    return SplitPrior(round(float(posterior @ SCALES), 3), *pairs)


def needed(problem: SizingProblem, readers: int) -> Solution:
    given = Sizes(readers, None, None, None)
    request = make_request(problem, given, None, None, 0.8, None, (None,) * 3)
    return solve(calibrated(problem, request, progress=False).assurance, request)[0]


def uncalibrated(source: Variability, effect: float) -> SizingProblem:
    """An aid's calibration is left out for paper and pilot, so that only the components differ."""
    problem = make_problem(source, effect=effect)
    bare = replace(problem.variability, changes=None, changes_calls=False)
    return replace(problem, variability=bare)


def left_out(own: Comparison, everything: Sequence[Comparison]) -> dict[str, Any]:
    """Set what the paper gives, under a prior from the other studies, against the full data."""
    endpoint, effect = own.full.endpoint, EFFECTS[own.full.endpoint.is_auc]
    others = [x for x in everything if x.study != own.study]
    prior = fit_prior([x for x in others if x.full.endpoint.is_auc == endpoint.is_auc])
    found = from_paper(own.paper, endpoint.of_calls(), effect=effect, prior=prior)
    terms, full = (each.draws[:, 0] * found.paper_weights for each in (found, own.full))
    low, high = np.quantile(split_of(terms), [0.05, 0.95], axis=1)
    seen = candidates(own.paper, endpoint, 2**14, 1, prior)
    # A covariance that is estimated as zero gives a share of 1, so ties count half.
    gaps = np.sign(own.scatter_share - seen.scatter_share.round(12))
    # This half-Cauchy prior on the modality x reader SD has the median of the paper's prior.
    of_case = own.full.typical[0] @ ~IS_READER / len(found.sampling.places)
    scale = prior.reader * stats.t.isf(0.25, READER_DF) * (of_case / 2) ** 0.5
    alike = pilot.from_pilot(own.data, endpoint, SummaryPriors(modality_reader_scale=scale), (1, 0))
    problems = [uncalibrated(each, effect) for each in (found, own.full, alike)]
    paper, whole = (needed(each, READERS) for each in problems[:2])
    middle = np.median(split_of(full), axis=1)
    inside = (low <= split_of(full).T) & (high >= split_of(full).T)
    return {
        "study": own.study,
        "is_auc": endpoint.is_auc,
        **dict(zip(("reader", "common"), (low <= middle) & (middle <= high), strict=True)),
        **dict(zip(("reader_mass", "common_mass"), inside.mean(axis=0), strict=True)),
        "scatter": abs(np.average(gaps, weights=seen.weight)) <= 0.9,
        **{
            name: x.sizes.cases if x.reached else np.inf
            for name, x in [("paper", paper), ("full", whole)]
        },
        "assurance": problems[1].assurance(paper.sizes) if paper.reached else np.nan,
        "alike": problems[2].assurance(paper.sizes) if paper.reached else np.nan,
    }


def coverage_rows(rows: pd.DataFrame) -> Iterator[list[str]]:
    kinds = rows[rows["is_auc"]], rows[~rows["is_auc"]]
    for name, column in [
        ("The readers' share, as the full data estimate it", "reader"),
        ("The common part of the rest, likewise", "common"),
        ("The readers' scatter over the printed variance", "scatter"),
    ]:
        yield [name, *(f"{x[column].sum()} of {len(x)}" for x in kinds)]
    for name, column in ("readers' share", "reader_mass"), ("common part", "common_mass"):
        means = (x.groupby("study")[column].mean().mean() for x in kinds)
        yield [f"The full data's posterior of the {name}", *(f"{each:.0%}" for each in means)]


def sizing_rows(rows: pd.DataFrame) -> Iterator[list[str]]:
    for study, own in rows.groupby("study", sort=False):
        auc, calls = own[own["is_auc"]], own[~own["is_auc"]]
        cases = (f"{auc[column].median():,.0f}" for column in ("paper", "full"))
        means = (x[["assurance", "alike"]].mean() for x in (auc, calls))
        yield [study, *cases, *("{:.2f} / {:.2f}".format(*each) for each in means)]


def printed_papers(source: Any, studies: int, **options: Any) -> pd.DataFrame:
    """Each simulated study's two values, and the classical analysis of their difference."""
    found = simulate(source, studies, each_modality=True, per_study=True, **options).per_study()
    found = found[found["method"] == "obuchowski_rockette"]
    difference, reference, test = (
        x.set_index("study") for _, x in found.groupby("quantity", sort=False)
    )
    return difference.assign(reference=reference["estimate"], test=test["estimate"])


def simulator_rows(studies: int = 10_000) -> Iterator[list[str]]:
    for name, more in [
        ("AUC", {}),
        ("AUC, `aided = true`", {"aided": True}),
        ("Sensitivity", {"endpoint": "sensitivity"}),
        ("Specificity", {"endpoint": "specificity"}),
    ]:
        found = printed_papers(Paper(**EXAMPLE, standard_error=0.015, **more), studies)
        values = found["reference"].mean(), found["test"].mean(), found["estimate"].std()
        yield [name, *(f"{each:.4f}" for each in (*values, found["variance"].mean() ** 0.5))]


def papers_of(population: Population, count: int) -> tuple[Sizing, list[Paper]]:
    """What the population itself needs, and what its simulated studies would print."""
    truth = size(population.source, **population.planned, draws=1024, progress=False)
    own, endpoint = truth.scenario.variability.configured, truth.scenario.variability.endpoint
    model = own.simulator
    if population.paper_effect is not None:
        model = own.effects().at(population.paper_effect)
    counts = dict(zip(("readers", "negatives", "positives"), population.paper, strict=True))
    rows = printed_papers(model, count, endpoint=endpoint, **counts).itertuples()
    printed = partial(Paper, **counts, aided=isinstance(model, AidedReading))
    return truth, [
        printed(reference=x.reference, test=x.test, interval=(x.low, x.high)) for x in rows
    ]


def population_row(population: Population, count: int = PAPERS) -> list[str]:
    """The population is known, so the power that each of its papers buys is known too."""
    truth, papers = papers_of(population, count)
    known, readers = truth.scenario, population.planned["readers"]
    procedure = replace(known.procedure, endpoint=known.procedure.endpoint.of_calls())
    designs, inside = [], []
    for paper in papers:
        found = from_paper(paper, procedure.endpoint, 512, effect=known.effect)
        true, drawn = (
            split_of(x.draws[:, 0] * found.paper_weights) for x in (known.variability, found)
        )
        inside.append(abs((drawn < true[:, :1]).mean(axis=1) - 0.5) <= 0.45)
        answer = needed(make_problem(found, procedure, effect=known.effect), readers)
        designs += [answer.sizes] if answer.reached else []
    powers = np.array([known.assurance(each) for each in designs])
    cases = np.quantile([each.cases for each in designs], [0.5, 0.1, 0.9])
    return [
        population.name,
        f"{known.effect:.2g}" + (f" ({shown:g})" if (shown := population.paper_effect) else ""),
        "{} x {}+{}, {}".format(*population.paper, readers),
        "{:.0%} / {:.0%}".format(*true[:, 0]),
        "{:.0%} / {:.0%}".format(*np.mean(inside, axis=0)),
        f"{truth.sizes.cases:,}",
        "{:,.0f} ({:,.0f}-{:,.0f})".format(*cases),
        *(f"{x:.0%}" for x in (1 - len(designs) / count, powers.mean(), (powers < 0.7).mean())),
    ]


def public_studies() -> None:
    everything = [*comparisons()]
    for name, is_auc in ("OF_CURVES", True), ("OF_CALLS", False):
        print(name, "=", fit_prior([x for x in everything if x.full.endpoint.is_auc == is_auc]))
    rows = pd.DataFrame([left_out(each, everything) for each in everything])
    write_table(PAGE, ["Inside the 90% range", "AUC", "Calls"], [*coverage_rows(rows)])
    columns = (
        "Study",
        "Cases by the paper",
        "By the full data",
        "Assurance, AUC",
        "Assurance, calls",
    )
    write_table(PAGE, columns, [*sizing_rows(rows)])


if __name__ == "__main__":
    parts = sys.argv[1:] or ["public", "populations", "simulators"]
    if "public" in parts:
        public_studies()
    if "populations" in parts:
        columns = "Effect", "Paper, planned readers", "True split", "Inside", "Cases needed"
        powers = "Cases asked", "Out of reach", "Mean true power", "Under 70%"
        for title, group in ("Population", DEVELOPMENT), ("Fresh population", FRESH):
            write_table(PAGE, [title, *columns, *powers], [*map(population_row, group)])
    if "simulators" in parts:
        columns = "Simulator", "Reference", "Test", "SD of the difference", "Root mean variance"
        write_table(PAGE, columns, [*simulator_rows()])
