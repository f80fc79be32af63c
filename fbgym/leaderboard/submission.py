"""The file that a submitter hands in. Its published schema is made from these classes."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, Field, JsonValue

from fbgym.arrays import Floats
from fbgym.envs.fingerprint import Fingerprint
from fbgym.experiments.summary import N_PERIODS
from fbgym.leaderboard.documents import Document, Part

CURVE_POINTS = 16


def _printable(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("it must be one line of printable text, with no space at either end")
    return text


def _not_a_local_path(spec: str) -> str:
    if is_local_path(spec) or ".." in re.split(r"[/\\]", spec):
        raise ValueError("a file is named from the root of its repository")
    return spec


def is_local_path(text: str) -> bool:
    return re.match(r"[/\\~]|[A-Za-z]:[/\\]|file:", text) is not None


Name = Annotated[str, Field(min_length=1, max_length=80), AfterValidator(_printable)]
Text = Annotated[str, Field(min_length=1, max_length=300), AfterValidator(_printable)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{16,64}$")]
Count = Annotated[int, Field(ge=0, le=10**12)]
Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Date = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
Link = Annotated[Text, Field(pattern=r"^https://[A-Za-z0-9.:-]+(/[A-Za-z0-9./_~%#?&=+@:-]*)?$")]


class Code(Part):
    """Which code ran. With neither a commit nor a package, it is unpublished."""

    agent: Annotated[Text, AfterValidator(_not_a_local_path)] = Field(
        description="A registered name, package.module:Class or path/in/repository.py:Class."
    )
    url: Link | None = Field(description="Where others can get the code.")
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")] | None
    clean: bool | None = Field(description="Whether the agent's files were as in the commit.")
    package: Text | None = Field(description="NAME==VERSION of the package that held the agent.")
    files: Digest = Field(description="Of the agent's files alone.")
    digest: Digest = Field(description="Of the files and the versions of the libraries they use.")


class Tuning(Part):
    """What was spent on choosing the settings."""

    runs: Count
    source: Literal["shipped", "searched", "declared"] = Field(
        description="From the record that ships with fbgym, from the search that `fbgym submit "
        "--tuned` made, or on the submitter's word."
    )
    seed: Count | None = None
    env_kwargs: dict[Text, JsonValue] = Field(default={}, description="Where not the board's.")
    defaults: Text | None = Field(
        default=None, description="The effort behind the agent's defaults, which `runs` leaves out."
    )


class Entry(Part):
    """All that is known of a submission before it is run."""

    name: Name
    author: Name
    code: Code
    params: dict[Text, JsonValue]
    tuning: Tuning

    @property
    def key(self) -> tuple[str, str]:
        """One name and author are one entry, on every board."""
        return self.name, self.author


class Environment(Part):
    id: Text
    kwargs: dict[Text, JsonValue]
    steps: Count = Field(description="Of seed 0.")
    n_items: Count
    data: Digest | None = Field(description="Of the data set; null for a simulator.")
    integers: Digest = Field(description="The fingerprint of seed 0: a hash of its integers.")
    floats: Annotated[list[Number], Field(max_length=16)] = Field(
        description="And sketches of its floats, which are compared within a tolerance."
    )

    def plays_as(self, other: "Environment") -> bool:
        mine, theirs = (Fingerprint(each.integers, tuple(each.floats)) for each in (self, other))
        exact = {"id", "steps", "n_items", "data"}
        same = self.model_dump(include=exact) == other.model_dump(include=exact)
        return same and mine.matches(theirs)


class Sums(Part):
    """The totals over scored rounds from which a score follows."""

    rounds: Count
    accepted: Count
    reward: Number
    weighted_reward: Number
    weight: Number
    baseline: Number
    regret: Number | None

    def row(self) -> Floats:
        """As a row of `fbgym.envs.metrics.Totals`."""
        return np.array(list(self.model_dump().values()), dtype=np.float64)


class Result(Part):
    seed: Count
    score: Number
    steps: Count
    seconds: Annotated[float, Field(ge=1e-6, le=1e9)]
    actions: Digest = Field(description="Of every action taken.")
    sums: Sums
    curve: list[Number | None] = Field(
        min_length=CURVE_POINTS,
        max_length=CURVE_POINTS,
        description="The score so far at even shares of the scored rounds; null before it has one.",
    )
    blocks: list[Annotated[list[Number | None], Field(min_length=7, max_length=7)]] = Field(
        default=[],
        max_length=100,
        description="The sums, in their order, for each fixed group of a table's users or each "
        "period of a replay. Intervals follow from them. Format 1 has none.",
    )

    def block_totals(self) -> Floats:
        return np.array(self.blocks, dtype=np.float64).reshape(-1, len(Sums.model_fields))


class Submission(Document):
    """One agent's scores on one leaderboard."""

    kind: ClassVar[str] = "submission"
    newest_format: ClassVar[int] = 2

    format: Literal[1, 2]
    date: Date
    entry: Entry
    description: Text | None = Field(default=None, description="Of the agent, in one line.")
    settings: dict[Text, JsonValue] | None = Field(
        default=None, description="All that took effect, defaults included. Format 1 has none."
    )
    environment: Environment
    metric: Text
    versions: dict[Text, Text]
    hardware: Text
    results: Annotated[list[Result], Field(max_length=100)]
    stretches: Annotated[
        list[Annotated[list[Number], Field(min_length=6, max_length=6)]],
        Field(max_length=N_PERIODS),
    ] = Field(
        default=[],
        description="Format 1's stand-in for `blocks` on a real log: the running sums but regret, "
        "added over seeds, at the end of each period.",
    )

    @property
    def scores(self) -> Floats:
        """In the order of the seeds."""
        return np.array([each.score for each in sorted(self.results, key=lambda each: each.seed)])


def schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Submission.model_json_schema()


def place_of(env_id: str, entry: Entry, folder: Path) -> Path:
    return folder / "submissions" / env_id / f"{slug_of(entry)}.json"


def slug_of(entry: Entry) -> str:
    """Any name makes a safe file name, and no two entries share one."""
    words = re.findall(r"[a-z0-9]+", entry.name.lower())
    tag = hashlib.sha256("\n".join(entry.key).encode()).hexdigest()[:8]
    return "-".join([*words[:6], tag])
