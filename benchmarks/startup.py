"""What a new process costs before any work is done, and what a second worker saves."""

import subprocess
import sys

import fbgym
from benchmarks.common import version_of

version = version_of("startup")

HORIZON = 20_000

# What is timed, and what runs before the clock starts.
PROGRAMS = {
    "import": ("import fbgym", "import gymnasium"),
    "help": (
        "with contextlib.redirect_stdout(io.StringIO()):\n"
        "    try: runpy.run_module('fbgym', run_name='__main__')\n"
        "    except SystemExit as end: assert not end.code",
        "import contextlib, io, runpy, sys; sys.argv = ['fbgym', '--help']",
    ),
    "first run": (
        "import fbgym; fbgym.evaluate('linucb', 'SyntheticFactor-v0', 1, {}, {'horizon': 10})",
        "",
    ),
}


def run_python(*lines: str) -> str:
    """What a new interpreter prints."""
    return subprocess.check_output([sys.executable, "-c", "\n".join(lines)], text=True)


class Start:
    param_names = ("program",)
    params = (list(PROGRAMS),)
    repeat = 5
    warmup_time = 1e-6
    unit = "bytes"

    def timeraw_start(self, program: str) -> tuple[str, str]:
        return PROGRAMS[program]

    def track_resident_memory(self, program: str) -> int:
        """At its end: a child's peak, as the system counts it, starts at its parent's size."""
        timed, before = PROGRAMS[program]
        report = "import psutil; print(psutil.Process().memory_info().rss)"
        run_python(before, timed)  # compiles
        return int(run_python(before, timed, report))


class Workers:
    """Ten runs through `fbgym.evaluate`, in wall time. It needs two idle cores."""

    param_names = ("workers",)
    params = ([1, 2],)
    number = 1
    repeat = 3
    warmup_time = 1e-6

    def time_evaluate(self, workers: int) -> None:
        fbgym.evaluate("colin", "SyntheticFactor-v0", 10, {}, {"horizon": HORIZON}, workers=workers)
