"""The front function: read the source, check the request, solve, and confirm if asked."""

from collections.abc import Sequence
from typing import Literal

from bayes_mrmc.decisions.claims import Claim
from bayes_mrmc.decisions.procedure import Procedure
from bayes_mrmc.decisions.sizing import confirm as confirming
from bayes_mrmc.decisions.sizing.power import RULES, make_problem
from bayes_mrmc.decisions.sizing.sizes import Costs, Sizes
from bayes_mrmc.decisions.sizing.variability import DRAWS
from bayes_mrmc.errors import InputError, require_choice, require_count
from bayes_mrmc.estimators.endpoints import Endpoint
from bayes_mrmc.estimators.registry import PositiveFrom, make_endpoint
from bayes_mrmc.origin import recorded
from bayes_mrmc.runtime import device_name, require_seed
from bayes_mrmc.spelling import option
from bayes_mrmc.tasks.agreement.sizing import AgreementSizing, size_agreement
from bayes_mrmc.tasks.agreement.sources import hand_over
from bayes_mrmc.tasks.protocol.dispatch import following_protocol
from bayes_mrmc.tasks.protocol.reading import ProtocolSource
from bayes_mrmc.tasks.size.findings import find
from bayes_mrmc.tasks.size.request import checked_comparison, make_request
from bayes_mrmc.tasks.size.result import Sizing
from bayes_mrmc.tasks.size.sources import Choices, SizingSource, is_quantitative, open_source


@recorded
@following_protocol
def size(
    pilot: SizingSource,
    *,
    protocol: ProtocolSource | None = None,
    readers: int | None = None,
    cases: int | None = None,
    negatives: int | None = None,
    positives: int | None = None,
    positive_share: float | None = None,
    groups: int | None = None,
    unpaired: str | Sequence[str] = (),
    sequential: bool = False,
    effect: float | None = None,
    effect_sd: float | None = None,
    margin: float | None = None,
    equivalence: bool = False,
    goal: float | None = None,
    target: float = 0.8,
    level: float = 0.95,
    rule: Literal["classical", "posterior"] | None = None,
    fixed: Literal["readers", "cases"] | None = None,
    endpoint: str | Endpoint | None = None,
    positive_from: PositiveFrom | None = None,
    test: str | None = None,
    reference: str | None = None,
    standalone: str | Sequence[str] = (),
    model: Literal["summary", "latent"] | None = None,
    costs: Costs | None = None,
    max_readers: int | None = None,
    max_cases: int | None = None,
    max_reads: int | None = None,
    compare: Sequence[Sizes] = (),
    confirm: int | None = None,
    draws: int | None = None,
    precision: float | None = None,
    kind: str | None = None,
    cases_per_cluster: int | None = None,
    replicates: int | None = None,
    seed: int = 0,
    device: Literal["cpu", "cuda"] | None = None,
    progress: bool = True,
) -> Sizing | AgreementSizing:
    """Size a study of two modalities by assurance: power averaged over what is not known.

    Whichever of the readers and the cases is left out is solved for. With both, one design is
    assessed; with `costs` and no cases, the cheapest is found. Scores without truth are sized for
    the `precision` of their limits of agreement instead.

    Args:
        pilot: A study, a saved fit or `Analysis`, a simulator's configuration, or published
            figures (`Paper`, `UStatComponents`, `OrComponents`, or a TOML file of one).
        protocol: A TOML file that fixes the endpoints, their claims and their testing order.

    Design:
        readers: A total over groups and unpaired modalities, like all sizes. Leave it out to solve
            for readers.
        cases: The total of both classes. Leave it out to solve for cases.
        negatives, positives: In place of the total. Given one class, the other is solved for.
        positive_share: The share of positive cases. Default: the source's; with costs, the
            cheapest.
        groups: The groups of a split-plot design. Default: 1; with costs, the cheapest number.
        unpaired: Any of "readers", "cases", "negatives" and "positives".
        sequential: Each case is read without the aid and then at once with it, in one session.
            Default: a cross-over.
        compare: Designs to set beside the chosen one. Default: its usual variants.

    Claim:
        effect: The true test - reference. Default: the pilot's posterior of it.
        effect_sd: Makes the effect a normal prior with this SD.
        margin: The largest acceptable loss, such as 0.05. Without one the claim is superiority.
        equivalence: Claim that the difference is within the margin either way.
        goal: A performance goal, such as 0.8, that one modality is to beat. The effect is then its
            true value less the goal.
        test: The modality that the claim is about, where there are more than two.
        reference: The control, which it is compared with. Default: by the labels.
        standalone: The label of a reader or modality that is an algorithm. There may be several.
        target: The assurance, and the plug-in power, to be reached.
        level: The probability of the two-sided interval that decides the claim.
        rule: Whose interval decides: Obuchowski-Rockette's or the summary model's. By default it
            is the posterior for a goal, and otherwise the classical one.
        fixed: What the classical test takes as fixed. Default: readers and cases are both random.
        endpoint: As in `analyze`. Default: a saved fit's, or the AUC.
        positive_from: The score from which a case is called positive; or one by modality.

    Costs and limits:
        costs: The cost of each reader, negative, positive and read.
        max_readers: The most readers that a search tries. Default: 100.
        max_cases: The most cases that a search tries. Default: 10,000.
        max_reads: The most reads for one reader, over both modalities.

    Quantitative scores:
        precision: The wanted half-width of each limit's interval, in the scores' units.
        kind: The kind of difference. Default: the same reader in two modalities.
        cases_per_cluster, replicates: Default: the source's.

    Computation:
        model: Whose posterior of the components is used. Default: the summary model's.
        confirm: A number of whole studies to simulate and analyse, as a check.
        draws: The draws of the components and the effect. Default: 4,096. For quantitative scores,
            the studies fitted at each size.
        seed: The seed of all random draws, and of the reading plan's order but not of its key.
        device: Default: the best one present.
        progress: Draw a bar on standard error, in a terminal or notebook.
    """
    require_seed(seed)
    source, unnamed = open_source(pilot), endpoint is None and positive_from is None
    chosen = None if unnamed else make_endpoint(endpoint or "auc", positive_from=positive_from)
    if is_quantitative(source, chosen):
        return hand_over(size, locals(), size_agreement, source, fixed=("cases",))
    if (precision, kind, cases_per_cluster, replicates) != (None,) * 4:
        raise InputError(
            "A precision, a kind, cases per cluster and replicates are for quantitative scores. To "
            f"size a table with truth that way, read it with {option('truth_column', 'none')}."
        )

    draws = DRAWS if draws is None else draws
    require_count("draws", draws, 256, 2**16)
    claim, device = Claim(margin, equivalence, level, goal), device_name(device)
    # Near a bound the classical test passes a goal far too often, and so asks for too few cases.
    rule = rule or ("posterior" if goal is not None and fixed is None else "classical")
    require_choice("rule", rule, RULES)
    if not 0.5 <= level <= 0.9999:
        raise InputError(f"For sizing, the level must be from 0.5 to 0.9999; got {level}.")
    if fixed is not None and rule != "classical":
        raise InputError("The posterior always takes readers and cases as random.")
    if confirm is not None:
        require_count("The number of studies to simulate", confirm, 100, 10**9)
        if fixed is not None:
            raise InputError(
                f"Simulated studies draw new readers and cases, so {option('confirm')} does not go "
                f"with {option('fixed')}."
            )
    test, reference = (None if each is None else str(each) for each in (test, reference))
    alone = [standalone] if isinstance(standalone, str) else standalone
    choices = Choices(
        chosen, test, reference, alone, model, effect, draws, seed, device, progress, goal
    )
    start = choices.start(source)
    variability = start.variability
    # A configuration keeps its modalities. Otherwise the test is simulated as the second of two.
    pair = (
        variability.configured.pair if variability.configured else (1, 0 if goal is None else None)
    )
    procedure = Procedure(variability.endpoint, (pair,), claim, start.priors, fixed=fixed)
    problem = make_problem(variability, procedure, rule, effect, effect_sd, seed, device)
    apart = (unpaired,) if isinstance(unpaired, str) else tuple(unpaired)
    given = Sizes(readers, negatives, positives, groups, apart)
    most = max_readers, max_cases, max_reads
    request = make_request(problem, given, cases, positive_share, target, costs, most)
    if sequential and (request.base.unpaired or any(request.sampling.standalone)):
        raise InputError("In sequential reading, each reader reads each case in both modalities.")
    others = [checked_comparison(problem, each) for each in compare]
    problem = confirming.calibrated(problem, request, progress)
    findings, confirmation = find(problem, request, others), None
    if confirm is not None:
        confirmation = confirming.confirm(problem, findings.design.sizes, confirm, progress)
    return Sizing(start, problem, request, findings, confirmation, sequential)
