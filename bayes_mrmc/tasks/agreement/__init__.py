"""Agreement of quantitative scores: analyse a study, simulate many, or size one."""

from bayes_mrmc.tasks.agreement.front import agreement, load_agreement
from bayes_mrmc.tasks.agreement.result import Agreement
from bayes_mrmc.tasks.agreement.simulation import AgreementSimulation, simulate_agreement
from bayes_mrmc.tasks.agreement.sizing import AgreementSizing, size_agreement
from bayes_mrmc.tasks.agreement.sources import hand_over, open_quantitative, refuse_for_quantitative

__all__ = [
    "Agreement",
    "AgreementSimulation",
    "AgreementSizing",
    "agreement",
    "hand_over",
    "load_agreement",
    "open_quantitative",
    "refuse_for_quantitative",
    "simulate_agreement",
    "size_agreement",
]
