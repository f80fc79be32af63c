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
Guests = Annotated[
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
    agents: Guests = None,
    quick: Quick = False,
    untuned: Untuned = False,
    out: options.Out = Path("results"),
    workers: options.Workers = None,
    time_limit: options.TimeLimit = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Redo the FactorUCB paper's experiments, and judge its claims."""
    from fbgym.cli.settings import parse_agents
    from fbgym.cli.terminal import exit_if_failed, progress, show
    from fbgym.execution.executor import Executor
    from fbgym.reproduction.panels import chosen_figures, experiments_of
    from fbgym.reproduction.plan import make_plan
    from fbgym.reproduction.report import check_folder, judge_claims, limits, tally, write_report
    from fbgym.reproduction.results import carry_out

    chosen = chosen_figures(figures)
    check_folder(out)
    guests = parse_agents(agents) if agents else []
    plan = make_plan(experiments_of(chosen), guests, quick=quick, tuned=not untuned)
    out.mkdir(parents=True, exist_ok=True)
    with (
        Executor(workers, out / "runs", time_limit, scheduler) as executor,
        progress(plan.n_runs) as advance,
    ):
        results = carry_out(plan, executor, advance)
    report = write_report(results, chosen, out)
    show(*limits(results), *filter(None, [tally(judge_claims(results, chosen))]), f"Wrote {report}")
    exit_if_failed([failure for failures in results.failures.values() for failure in failures])
