"""`bayes-mrmc simulate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from bayes_mrmc.cli.declared import command, option
from bayes_mrmc.cli.output import Output
from bayes_mrmc.cli.simulation_options import GROUPS, Config, Hosts, open_config
from bayes_mrmc.errors import InputError, require_count


@command("simulate/front.py", **GROUPS)
def simulate(
    config: Config,
    priors: dict[str, Any],
    hosts: Hosts,
    output: Output,
    per_study: Annotated[
        Path | None, option("Output", "Write every study's estimates and intervals as CSV.")
    ] = None,
    write_study: Annotated[
        Path | None, option("Output", "Write one study's readings as CSV, for `analyze`.")
    ] = None,
    study_number: Annotated[
        int | None, option("Output", "The study to write, from 0. Default: the first.")
    ] = None,
    **options: Any,
) -> None:
    """Simulate many studies: bias, coverage, type I error and power of each method.

    Presets for scores without truth: wen-gallas, wen-gallas-beta, random-effects and bounded.
    """
    from bayes_mrmc.simulation.scores import MOST_STUDIES
    from bayes_mrmc.study.text import write_csv
    from bayes_mrmc.tasks.simulate import simulate

    checkpoint = options.get("checkpoint")
    source = open_config(config, output, checkpoint, per_study=per_study, study=write_study)
    if study_number is not None:
        require_count("--study-number", study_number, 0, MOST_STUDIES - 1)
        if write_study is None:
            raise InputError("--study-number needs --write-study.")
    run = partial(simulate, source, per_study=per_study is not None, **priors, **options)
    if write_study is not None and write_study.exists() and hosts == Hosts():
        # Only the same study may replace it, and a run of one shows that before the long run.
        write_csv(run(studies=1, checkpoint=None).study(study_number or 0), write_study)
    with hosts.running(checkpoint):
        result = run()
    if write_study is not None and hosts.writes:
        write_csv(result.study(study_number or 0), write_study)
    if per_study is not None and hosts.writes:
        write_csv(result.per_study(), per_study)
    output.present(result, hosts.writes)
