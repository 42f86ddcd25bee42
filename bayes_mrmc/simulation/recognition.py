"""Whose run a checkpoint holds, and whether this computation may go on with it.

Format 1 did not record what was asked. Its run is recognised by simulating its first studies
again, and comparing the outputs that no release has changed.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from bayes_mrmc.errors import InputError
from bayes_mrmc.output import PathLike
from bayes_mrmc.simulation.checkpoint import Identity, Progress
from bayes_mrmc.simulation.kernel import Kernel
from bayes_mrmc.simulation.tally import merge, sums_of

_UNCHANGED = re.compile("obuchowski_rockette|mean_difference|missed|rejected")
_ROUNDING = 0.1
"""Another device's rounding moves a mean by less than this share of its Monte Carlo error."""
_CHANCE = 6
"""The mean of some of the studies lies within this many standard errors of the mean of all."""
_OTHER_POSTERIOR = 0.1
"""Two models' probabilities differ by less on average; two null studies' differ by a third."""


def recognise(
    path: PathLike,
    saved: Identity,
    held: Sequence[Progress],
    identity: Identity,
    kernels: Sequence[Kernel],
    repeat: Callable[[int], Progress],
) -> str | None:
    """Return None if the run can go on, or else a warning to show with the figures that it holds.

    Another run is refused. `repeat` simulates the first studies of a job again.
    """

    def refusal(reason: str) -> InputError:
        return InputError(
            f"{path} is the checkpoint of a different run: {reason}. It is left as it is. Repeat "
            "the command that made it, or give a new file name."
        )

    if saved.request and identity.request and saved.request != identity.request:
        unlike = {name for name, _ in saved.request.items() ^ identity.request.items()}
        raise refusal(f"it differs in {', '.join(sorted(unlike)).replace('_', ' ')}")
    if saved.trace == identity.trace and saved.software in (None, identity.software):
        return None
    if identity.request is None or (saved.request is None and saved.software is not None):
        raise refusal("the function, parameters, seed, software or kind of device differ")
    shapes = [(state.sums.shape[-1], len(state.rows) == state.done) for state in held]
    if not all(state.done for state in held):
        raise InputError(
            f"{path} was saved by another computation before it had figures to show, and cannot "
            "be extended. Give a new file name."
        )
    if shapes != [(kernel.width, kernel.keep) for kernel in kernels]:
        raise refusal("it holds other results than those asked for")

    warning = (
        f"These are the figures of the {min(state.done for state in held):,} studies in {path}, "
        f"as they were saved by {saved.software or 'bayes-mrmc 0.1.0'}. They may differ from those "
        f"of {identity.software}, so the checkpoint is not extended. Give a new file name to "
        "simulate afresh."
    )
    if saved.request is not None:
        return warning
    unconfirmed = {"priors"}
    for index, (state, kernel) in enumerate(zip(held, kernels, strict=True)):
        again = repeat(index)
        unchanged = np.array([bool(_UNCHANGED.search(name)) for name in kernel.columns])
        if unchanged.any():
            agrees = _means_agree(state, again)[unchanged].all()
        else:
            # `operating` kept only posterior probabilities, the final one first.
            gaps = abs(state.rows[: again.done, 0] - again.rows[: again.done, 0])
            agrees = np.nanmean(gaps) < _OTHER_POSTERIOR
            unconfirmed |= {"exact configuration", "effects", "rule"}
        if not agrees:
            raise refusal(
                "its studies are not those of this configuration, design, seed and options"
            )
        if again.done < state.done and not kernel.keep:
            unconfirmed |= {"exact configuration", "seed"}
    return (
        f"{warning} The file does not record its command. Simulating its first studies again gave "
        f"matching results, but that cannot confirm its {', '.join(sorted(unconfirmed))}."
    )


def _means_agree(held: Progress, again: Progress) -> np.ndarray:
    """The means must be equal if the same studies are compared, and else within chance."""
    whole, part = merge(held.sums), merge(again.sums)
    if len(held.rows):
        whole = sums_of(held.rows[: again.done], np.ones(again.done, bool))
    many, few = np.maximum(whole[0], 1), np.maximum(part[0], 1)
    sd = np.sqrt(np.maximum(whole[2] / many, part[2] / few))
    room = sd * (_CHANCE * np.sqrt(abs(1 / few - 1 / many)) + _ROUNDING / np.sqrt(many))
    return np.isclose(part[1], whole[1], atol=room + 1e-12, rtol=1e-9)
