"""The front functions: analyse a quantitative study, or reopen a saved analysis."""

import json
from collections.abc import Sequence
from typing import Literal

from bayes_mrmc.errors import InputError, require_choice
from bayes_mrmc.models.netcdf import load_tree
from bayes_mrmc.models.sampler_settings import SamplerSettings
from bayes_mrmc.output import PathLike
from bayes_mrmc.quantitative import findings, storage
from bayes_mrmc.quantitative.cautions import about_algorithms, cautions
from bayes_mrmc.quantitative.findings import AgreementQuestion
from bayes_mrmc.quantitative.fit import SETTINGS, SPREADS, fit_quantitative, quantitative_refusal
from bayes_mrmc.quantitative.pairs import Pairs, Panel, make_panel
from bayes_mrmc.quantitative.posterior import QuantitativeFit
from bayes_mrmc.quantitative.priors import QuantitativePriors
from bayes_mrmc.runtime import device_name, require_seed
from bayes_mrmc.study import StudySource, read_study
from bayes_mrmc.tasks.agreement.result import Agreement


def agreement(
    study: StudySource,
    *,
    reference: str | None = None,
    algorithm: str | Sequence[str] | None = None,
    tolerance: float | None = None,
    margin: float | None = None,
    at: Sequence[float] = (),
    spread: Literal["auto", "constant"] = "auto",
    level: float = 0.95,
    priors: QuantitativePriors | None = None,
    sampler: SamplerSettings = SETTINGS,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Agreement:
    """Limits that hold 95% of the differences between two scores, for new readers and new cases.

    Args:
        study: A path, table or `Study` of quantitative scores. Its clusters and replicates count.
        reference: The modality that the others are compared with. Default: all pairs.
        level: The probability of each interval.

    Claims:
        algorithm: A reader or modality that is an algorithm, or several, to set against readers.
        tolerance: The largest acceptable difference, in the scores' units. It adds the probability
            that both limits lie within it.
        margin: By what share the algorithm's disagreement with readers may exceed theirs with each
            other, such as 0.1. Default: 0.

    Model:
        at: Levels at which to give the limits. Default: three, where the limits follow the level.
        spread: "auto" lets the limits follow the level if the differences do; "constant" does not.
        priors, sampler: The settings of the random-effects model.

    Computation:
        seed: Of all random draws.
        device: Default: the CPU, on which a seed fixes the draws.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    require_choice("spread", spread, SPREADS)
    require_seed(seed)
    question = AgreementQuestion(reference, level, tolerance, margin or 0.0, tuple(map(float, at)))
    name = device_name(device or "cpu")
    panel = make_panel(read_study(study), algorithm)
    if margin is not None and not panel.algorithms:
        raise InputError("A margin applies to an algorithm against readers; name it (--algorithm).")
    findings.require_within_scores(question.at, panel)
    causes = [Pairs(panel, each).shortfall() for each in panel.comparisons(reference)]
    if all(causes):
        raise InputError(f"This study has no readings to compare. {causes[0]}")
    fit = None
    if not quantitative_refusal(panel):
        fit = fit_quantitative(
            panel,
            spread=spread,
            priors=priors,
            settings=sampler,
            seed=seed,
            device=device,
            progress=progress,
        )
    return _answer(panel, fit, question, name)


def load_agreement(path: PathLike) -> Agreement:
    """Reopen what `Agreement.save` wrote."""
    tree = load_tree(path, storage.KIND, storage.FORMAT_VERSION)
    try:
        fit, asked = storage.from_tree(tree), json.loads(tree.attrs["question"])
        question = AgreementQuestion(**asked | {"at": tuple(asked["at"])})
        device = json.loads(tree.attrs["device"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole saved fit: {error}.") from error
    return _answer(fit.panel, fit, question, device)


def _answer(
    panel: Panel, fit: QuantitativeFit | None, question: AgreementQuestion, device: str
) -> Agreement:
    comparisons = tuple(
        findings.find(panel, fit, each, question) for each in panel.comparisons(question.reference)
    )
    algorithms = () if fit is None else findings.against_readers(fit, question)
    warnings = (
        *panel.study.notes,
        *cautions(panel, fit, comparisons),
        *about_algorithms(panel, algorithms, question.margin),
    )
    return Agreement(panel, fit, question, comparisons, algorithms, device, warnings)
