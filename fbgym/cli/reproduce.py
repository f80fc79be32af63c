"""`fbgym reproduce`"""

from pathlib import Path
from typing import Annotated

import typer

from fbgym.cli import options

Figures = Annotated[
    list[str] | None,
    typer.Option(
        "--figure",
        metavar="NAME",
        help="One of 1a to 1c, 2a to 2d, 3a to 3d, or ranking. Repeat for more. By default, all.",
    ),
]
ExtraAgents = Annotated[
    list[str] | None,
    typer.Option(
        "--agent",
        metavar="AGENT",
        help="An agent to add to the paper's seven, written as for `fbgym compare`. "
        "Repeat for more.",
    ),
]
Quick = Annotated[
    bool, typer.Option("--quick", help="Short runs on three seeds, which decide no claim.")
]
Untuned = Annotated[
    bool, typer.Option("--untuned", help="Use the agents' defaults, not the tuned settings.")
]


def reproduce(
    figures: Figures = None,
    agents: ExtraAgents = None,
    quick: Quick = False,
    untuned: Untuned = False,
    out: options.Out = Path("results"),
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Redo the FactorUCB paper's experiments, and judge its claims."""
    from fbgym.cli.settings import parse_agents
    from fbgym.cli.terminal import exit_if_failed, show
    from fbgym.execution.executor import Executor
    from fbgym.experiments.progress import progress
    from fbgym.reproduction.evidence import carry_out
    from fbgym.reproduction.panels import chosen_figures, experiments_of
    from fbgym.reproduction.plan import make_plan
    from fbgym.reproduction.report import check_folder, judge_claims, limits, tally, write_report

    chosen = chosen_figures(figures)
    check_folder(out)
    extra_agents = parse_agents(agents) if agents else []
    plan = make_plan(experiments_of(chosen), extra_agents, quick=quick, tuned=not untuned)
    out.mkdir(parents=True, exist_ok=True)
    with (
        Executor(workers, out / "runs", time_limit, scheduler) as executor,
        progress(plan.n_runs) as advance,
    ):
        evidence = carry_out(plan, executor, advance)
    report = write_report(evidence, chosen, out)
    show(
        *limits(evidence), *filter(None, [tally(judge_claims(evidence, chosen))]), f"Wrote {report}"
    )
    exit_if_failed([failure for failures in evidence.failures.values() for failure in failures])
