"""The front function: check the request against the study, then run each method that applies."""

from dataclasses import fields, replace

from bayes_mrmc.errors import InputError
from bayes_mrmc.estimators.cells import Measurements
from bayes_mrmc.estimators.matched import default_endpoint
from bayes_mrmc.estimators.registry import make_endpoint, usual_endpoint
from bayes_mrmc.models import latent as latent_model
from bayes_mrmc.models.summary import SummaryPriors
from bayes_mrmc.origin import recorded
from bayes_mrmc.runtime import device_name, host_device_name
from bayes_mrmc.spelling import option
from bayes_mrmc.study import Study, read_study
from bayes_mrmc.study.algorithms import with_algorithms_apart
from bayes_mrmc.study.columns import find_column
from bayes_mrmc.study.contrasts import Direction
from bayes_mrmc.study.direction import refuse_reversed_scores
from bayes_mrmc.tasks.analyze.cautions import cautions
from bayes_mrmc.tasks.analyze.estimates import Analyser
from bayes_mrmc.tasks.analyze.findings import Settings
from bayes_mrmc.tasks.analyze.further_fits import with_latent, with_prior_sensitivity
from bayes_mrmc.tasks.analyze.missing import with_missing_reads
from bayes_mrmc.tasks.analyze.request import AnalysisRequest, RecordedOptions
from bayes_mrmc.tasks.analyze.result import Analysis
from bayes_mrmc.tasks.analyze.subgroups import with_subgroups
from bayes_mrmc.tasks.protocol.dispatch import following_protocol
from bayes_mrmc.tasks.result import in_report, pick, taking


@recorded
@following_protocol
@taking(AnalysisRequest)
def analyze(request: AnalysisRequest) -> Analysis:
    endpoint = make_endpoint(request.endpoint, positive_from=request.positive_from)
    study = read_study(request.study)
    if endpoint.measures_accuracy:
        refuse_reversed_scores(study)
    study = with_algorithms_apart(study, request.standalone)
    settings, priors = _settings(request, study), request.summary_priors or SummaryPriors()
    if request.endpoint is None:
        matched = None if study.marks else default_endpoint(study, settings.reference)
        endpoint = matched or usual_endpoint(bool(study.marks))
    direction = Direction.of(study, settings.reference)
    pairs = [pair for pair in direction.pairs if endpoint.is_fair(study, pair)]
    procedure = settings.procedure(endpoint, pairs, len(study.modalities), priors)
    for claim, value in (
        ("A margin", request.margin),
        ("A co-primary claim", request.co_primary_margin),
        ("A prior on the difference", priors.difference),
    ):
        if value is not None and not direction.directed_pairs(claim):
            raise InputError(f"{claim} needs two modalities, and this study has one.")

    statistics = procedure.measure(study)
    no_latent = _why_no_latent(request, study, statistics.measurements)
    analyser, latent = Analyser(study, statistics, procedure, settings), None
    findings = with_missing_reads(with_subgroups(analyser.findings(), analyser), analyser)
    said = (*cautions(study, analyser.measured, findings), *findings.warnings)
    findings = replace(findings, warnings=said)

    def sample(latent_priors: latent_model.LatentPriors | None) -> "latent_model.LatentFit":
        options = pick(request, "reference", "seed", "device", "progress")
        return latent_model.fit_latent(
            study, priors=latent_priors, settings=request.sampler, **options
        )

    if request.model != "summary" and not no_latent:
        if request.progress and analyser.summary is not None:
            in_report("documents.analyze.document:show_preview")(findings)
        latent = sample(request.latent_priors)
        settings = replace(settings, device=device_name(request.device))
        findings = with_latent(replace(findings, settings=settings), latent)
    if request.prior_sensitivity:
        findings = with_prior_sensitivity(findings, analyser, latent, sample)
    if no_latent:
        findings = replace(findings, warnings=(*findings.warnings, no_latent))
    return Analysis(study, endpoint, findings, analyser.summary, latent)


def _settings(request: AnalysisRequest, study: Study) -> Settings:
    """The options to be recorded, with the defaults that depend on the study filled in."""
    names = [request.subgroup] if isinstance(request.subgroup, str) else request.subgroup or ()
    columns = [find_column(n, [*study.extras], option("subgroup"), "other column") for n in names]
    return replace(
        Settings(**pick(request, *(each.name for each in fields(RecordedOptions)))),
        reference=None if request.reference is None else str(request.reference),
        covariance=request.covariance or ("delong" if study.clusters else "jackknife"),
        device=host_device_name(request.device),
        subgroup_columns=tuple(dict.fromkeys(columns)),
        subgroup=next(iter(columns), None),
    )


def _why_no_latent(request: AnalysisRequest, study: Study, measured: Measurements) -> str | None:
    """Why the latent model is wanted and does not apply. To insist on it is then an error."""
    if request.model == "summary":
        reason = None
    elif not measured.endpoint.is_auc:
        reason = f"The latent model does not apply to the {measured.endpoint.name}."
    elif len(study.readers) > 1 and not measured.cells.sampled.all():
        reason = (
            "The latent model does not apply: it draws every reader from one population, and this "
            "study has a standalone reader or algorithm."
        )
    else:
        reason = latent_model.latent_refusal(study)
    if reason and request.model == "latent":
        raise InputError(reason)
    if (request.latent_priors or request.sampler) and (reason or request.model == "summary"):
        unused = "Latent priors and sampler settings have no effect here."
        raise InputError(f"{unused} {reason}" if reason else unused)
    return reason
