"""Several endpoints in one planned study: the chance that all succeed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from jaxtyping import Float

from bayes_mrmc.decisions.sequence import chance_of_all
from bayes_mrmc.decisions.sizing.power import SizingProblem
from bayes_mrmc.decisions.sizing.sizes import Count, Sizes
from bayes_mrmc.estimators.cells import measure
from bayes_mrmc.estimators.correlation import Contributions, contributions, error_correlation
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.simulation import make_design, simulate_table
from bayes_mrmc.study import Study, read_study

_STUDIES = 24
_LARGEST = 12, 100, 100
"""So many readers, negatives and positives at most are simulated to find a correlation."""
_LEAST_EIGENVALUE = 0.005

type Correlation = Float[np.ndarray, "endpoint endpoint"]


@dataclass(frozen=True, eq=False)
class JointProblem:
    """A search takes it in place of one endpoint's problem."""

    problems: tuple[SizingProblem, ...]
    correlation: Correlation
    """It is that of the estimates' errors, each counted towards its claim."""

    def assurance(self, sizes: Sizes) -> Count:
        chances = np.array([each.assurance(sizes) for each in self.problems])
        return chance_of_all(chances, self.correlation)

    def thinned(self, draws: int) -> Self:
        return replace(self, problems=tuple(each.thinned(draws) for each in self.problems))


def errors_in(study: Study, endpoint: Endpoint, labels: Sequence[str]) -> Contributions:
    """What each reader and case adds to the error of one modality, or of two ones' difference.

    An error counts as positive where it favours the claim.
    """
    test, *others = map(study.modalities.index, labels)
    reference = others[0] if others else None
    found = contributions(measure(study, endpoint), test, reference, len(study.readers))
    sign = -1 if endpoint.lower_is_better else 1
    return found._replace(reader=sign * found.reader, case=sign * found.case)


def simulated_errors(problem: SizingProblem, sizes: Sizes) -> list[Contributions]:
    """The same in a few studies of a configuration, in which readers and cases weigh as planned."""
    own = problem.variability.configured
    assert own is not None
    counts = np.array([sizes.readers, sizes.negatives, sizes.positives])
    counts = np.maximum(counts / max((counts / _LARGEST).max(), 1), 3).astype(int).tolist()
    design = make_design(*counts, modalities=own.simulator.modalities)
    tables = (simulate_table(own.simulator, design, problem.seed, i) for i in range(_STUDIES))
    studies = (read_study(each, missing_code="none") for each in tables)
    labels = [design.labels[each] for each in own.pair if each is not None]
    return [errors_in(each, own.measure(design), labels) for each in studies]


def correlation_of(
    errors: Sequence[Sequence[Contributions]], groups: Sequence[object]
) -> Correlation:
    """Each endpoint has its errors in some studies. Endpoints of one group share those studies."""
    matrix = np.eye(len(errors))
    for a, b in combinations(range(len(errors)), 2):
        if groups[a] == groups[b] and errors[a] and errors[b]:
            matrix[a, b] = matrix[b, a] = np.mean([*map(error_correlation, errors[a], errors[b])])
    values, vectors = np.linalg.eigh(matrix)
    if values.min() > _LEAST_EIGENVALUE:
        return matrix
    matrix = vectors * values.clip(_LEAST_EIGENVALUE) @ vectors.T
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
