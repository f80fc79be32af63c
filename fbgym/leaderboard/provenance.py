"""Which code ran, and on what, in words that name no folder, user or host."""

import datetime
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from fbgym.datasets.cache import content_key
from fbgym.execution.code import agent_code
from fbgym.leaderboard.submission import Code
from fbgym.registry import AgentSpec, agent_place, is_built_in

_LIBRARIES = ("fbgym", "gymnasium", "numba", "numpy", "scikit-learn", "scipy")


def code_of(agent: AgentSpec, url: str | None = None) -> Code:
    code = agent_code(agent)
    if isinstance(agent, str):
        module, class_name = agent_place(agent)
        is_file = agent.rpartition(":")[0].endswith(".py")
    else:
        module, class_name = sys.modules[agent.__module__], code.class_name
        agent, is_file = f"{module.__name__}:{class_name}", not module.__package__
    home, files = Path(str(module.__file__)), [str(path) for path in code.files]
    # A package that is installed inside some checkout is not tracked by it.
    tracked = _git(home.parent, "ls-files", "--full-name", "--error-unmatch", "-z", "--", home.name)
    commit = tracked and _git(home.parent, "rev-parse", "--verify", "HEAD")
    changes = _git(home.parent, "status", "--porcelain", "--ignored", "-uall", "--", *files)
    return Code(
        agent=f"{tracked or home.name}:{class_name}" if is_file else agent,
        url=url,
        commit=commit,
        clean=changes == "" if commit else None,
        package=None if is_file or commit else _package(agent, module.__name__),
        files=content_key([code.class_name.encode(), *sorted(code.files.values())])[:32],
        digest=code.digest[:32],
    )


def versions_of(agent: AgentSpec) -> dict[str, str]:
    own = {name: version for name, version in agent_code(agent).libraries.items() if version}
    ours = {name: metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **dict(sorted((own | ours).items()))}


def this_hardware() -> str:
    processor = platform.processor()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    parts = [processor, f"{psutil.cpu_count()} threads", platform.system(), platform.machine()]
    return ", ".join(" ".join(part.split()) for part in parts if part)


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


def _package(agent: str, module: str) -> str | None:
    top = module.partition(".")[0]
    names = ["fbgym"] if is_built_in(agent) else metadata.packages_distributions().get(top)
    return f"{names[0]}=={metadata.version(names[0])}" if names else None


def _git(folder: Path, *words: str) -> str | None:
    """What git prints; None outside a repository, or without git."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *words]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.decode().strip("\n\0")
