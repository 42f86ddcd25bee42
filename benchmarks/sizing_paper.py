"""The prior on a paper's split, from the public studies, and what sizing from a paper is worth.

Each public study is reduced to what a paper would print, and left out of the prior that sizes it.
Papers are also simulated from known populations, and studies from a paper's simulators.

BAYES_MRMC_DATA=FOLDER python benchmarks sizing_paper [public] [populations] [simulators]
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from harness import public_file, write_table
from scipy import special, stats

from bayes_mrmc import Auc, Paper, Sensitivity, Sizes, Specificity, analyze, read_study, simulate
from bayes_mrmc.decisions.sizing import pilot
from bayes_mrmc.decisions.sizing.configured import from_simulator
from bayes_mrmc.decisions.sizing.paper import candidates, from_paper, own_variance
from bayes_mrmc.decisions.sizing.power import SizingProblem, make_problem
from bayes_mrmc.decisions.sizing.search import Solution, solve
from bayes_mrmc.decisions.sizing.split import READER_DF, SplitPrior, split_of
from bayes_mrmc.decisions.sizing.variability import IS_READER, READER, Variability
from bayes_mrmc.decisions.statistics import StudyStatistics
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.simulation import preset
from bayes_mrmc.simulation.aided import AidedReading
from bayes_mrmc.simulation.aided_moments import gain_moments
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
                by_class.sum()
                / len(each.full.sampling.places)
                / 2
                / own_variance(each.paper, each.full.endpoint),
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
    return solve(
        problem.assurance, make_request(problem, given, None, None, 0.8, None, (None,) * 3)
    )[0]


def left_out(own: Comparison, everything: Sequence[Comparison]) -> dict[str, Any]:
    """Set what the paper gives, under a prior from the other studies, against the full data."""
    endpoint = own.full.endpoint
    others = [x for x in everything if x.study != own.study]
    prior = fit_prior([x for x in others if x.full.endpoint.is_auc == endpoint.is_auc])
    found = from_paper(own.paper, endpoint.of_calls(), prior=prior)
    terms, full = (each.draws[:, 0] * found.paper_weights for each in (found, own.full))
    low, high = np.quantile(split_of(terms), [0.05, 0.95], axis=1)
    seen = candidates(own.paper, endpoint, 2**14, 1, prior)
    # A covariance that is estimated as zero gives a share of 1, so ties count half.
    gaps = np.sign(own.scatter_share - seen.scatter_share.round(12))
    # This half-Cauchy prior on the modality x reader SD has the median of the paper's prior.
    of_case = own.full.typical[0] @ ~IS_READER / len(found.sampling.places)
    scale = prior.reader * stats.t.isf(0.25, READER_DF) * (of_case / 2) ** 0.5
    alike = pilot.from_pilot(own.data, endpoint, SummaryPriors(modality_reader_scale=scale), (1, 0))
    problems = [make_problem(x, effect=EFFECTS[endpoint.is_auc]) for x in (found, own.full, alike)]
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


def population_rows(papers: int = 200) -> Iterator[list[str]]:
    """Papers come from populations that are known, so the power that each one buys is known too."""
    counts = {"readers": 10, "negatives": 60, "positives": 60}
    models = {each: preset(each) for each in ("HH-1.5", "HL-1.5", "LH-1.5", "LL-1.5")}
    for name, model in (models | {"Aided reading": AidedReading()}).items():
        aided = isinstance(model, AidedReading)
        known, effect = (
            from_simulator(preset("HH-1.5") if aided else model, Auc(), draws=1024),
            0.05,
        )
        if aided:
            effect, exact = gain_moments(model)
            draws = np.broadcast_to([exact, known.point[1]], known.draws.shape)
            known = replace(known, draws=draws, reference_level=float(model.auc()[0]))
        truth, powers, inside = make_problem(known, effect=effect), [], []
        for row in printed_papers(model, papers, **counts).itertuples():
            figures = {
                "reference": row.reference,
                "test": row.test,
                "interval": (row.low, row.high),
            }
            found = from_paper(Paper(**counts, **figures, aided=aided), Auc(), 1024)
            true, drawn = (split_of(x.draws[:, 0] * found.paper_weights) for x in (known, found))
            inside.append(abs((drawn < true[:, :1]).mean(axis=1) - 0.5) <= 0.45)
            answer = needed(make_problem(found, effect=effect), 20)
            powers += [truth.assurance(answer.sizes)] if answer.reached else []
        shares = *np.mean(inside, axis=0), 1 - len(powers) / papers, np.mean(powers)
        split = "{:.0%} / {:.0%}".format(*true[:, 0])
        yield [name, split, *(f"{x:.0%}" for x in (*shares, np.mean(np.array(powers) < 0.7)))]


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
        columns = "Population", "Readers' share / common part", "Share inside", "Common part inside"
        powers = "Out of reach", "Mean true power", "Under 70%"
        write_table(PAGE, [*columns, *powers], [*population_rows()])
    if "simulators" in parts:
        columns = "Simulator", "Reference", "Test", "SD of the difference", "Root mean variance"
        write_table(PAGE, columns, [*simulator_rows()])
