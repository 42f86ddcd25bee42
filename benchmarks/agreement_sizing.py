"""Whether studies of the recommended size reach the precision as often as sizing says.

    python benchmarks agreement_sizing [STUDIES]

The check fits new studies of that size, with other random numbers than sizing used.
"""

import sys
import time

import numpy as np
from harness import hardware, print_table

from bayes_mrmc import simulate, size

PRESET, READERS, PRECISION = "random-effects", 8, 0.75

if __name__ == "__main__":
    studies, start = int(sys.argv[1]) if sys.argv[1:] else 40, time.perf_counter()
    sizing = size(PRESET, readers=READERS, precision=PRECISION)
    seconds, cases = time.perf_counter() - start, sizing.plan.cases
    check = simulate(PRESET, studies, readers=READERS, cases=cases, model="quantitative", seed=1)
    widths = np.diff(check.fits.intervals[:, 0, 1:]).max(axis=(1, 2)) / 2
    share = np.mean(widths <= PRECISION)
    print(f"{hardware()}; {PRESET}, {READERS} readers, limits to within ±{PRECISION}")
    print_table(
        ["Cases", "Assurance", f"Reached in {studies} new studies", "Seconds of sizing"],
        [
            [
                cases,
                f"{sizing.assurance.value:.2f}",
                f"{share:.2f} ± {(share * (1 - share) / studies) ** 0.5:.2f}",
                f"{seconds:.0f}",
            ]
        ],
    )
    print(sizing)
    print(check)
