"""Whether studies of the recommended size reach the precision as often as sizing says.

    python benchmarks agreement_sizing

The check fits new studies of that size, with other random numbers than sizing used.
"""

import numpy as np
from harness import hardware, write_table

from bayes_mrmc import simulate, size

PRESET, READERS, PRECISION, STUDIES = "random-effects", 8, 0.75, 200

if __name__ == "__main__":
    sizing = size(PRESET, readers=READERS, precision=PRECISION)
    cases = sizing.plan.cases
    check = simulate(PRESET, STUDIES, readers=READERS, cases=cases, model="quantitative", seed=1)
    widths = np.diff(check.fits.intervals[:, 0, 1:]).max(axis=(1, 2)) / 2
    share = np.mean(widths <= PRECISION)
    print(f"{hardware()}; {PRESET}, {READERS} readers, limits to within ±{PRECISION}")
    reached = f"{share:.2f} ± {(share * (1 - share) / STUDIES) ** 0.5:.2f}"
    write_table(
        "agreement-accuracy.md",
        ["Cases", "Assurance", "Share that reached it"],
        [[cases, f"{sizing.assurance.value:.2f}", reached]],
    )
    print(sizing)
    print(check)
