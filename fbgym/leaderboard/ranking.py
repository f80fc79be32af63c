"""Ranks on one board and over the core suite, by the rules of `fbgym.compare`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fbgym.experiments import aggregate
from fbgym.experiments.ranking import Standing, standings
from fbgym.leaderboard.boards import BOARDS, SEEDS, core_ids
from fbgym.leaderboard.entries import sample_of
from fbgym.leaderboard.folder import SubmissionFile


@dataclass(frozen=True)
class Rankings:
    """Entries go by labels: the name, and the author too where that tells namesakes apart."""

    files: Mapping[str, Mapping[str, SubmissionFile]]  # by label, then board

    @classmethod
    def of(cls, boards: Mapping[str, Sequence[SubmissionFile]]) -> "Rankings":
        keys = sorted({file.submission.entry.key for own in boards.values() for file in own})
        names, labels = Counter(name for name, _ in keys), dict[tuple[str, str], str]()
        for name, author in keys:
            label = name + f" ({author})" * (names[name] > 1)
            while label in labels.values() or (label != name and label in names):
                label += "′"  # somebody chose another entry's label as a name
            labels[name, author] = label
        files: dict[str, dict[str, SubmissionFile]] = {label: {} for label in labels.values()}
        for env_id in BOARDS:
            for file in boards.get(env_id, ()):
                files[labels[file.submission.entry.key]][env_id] = file
        return cls(files)

    @cached_property
    def boards(self) -> dict[str, list[Standing]]:
        return {env_id: self._standings(env_id) for env_id in BOARDS}

    @cached_property
    def overall(self) -> list[aggregate.Overall]:
        """Of the entries that are on every core board. The suite is fixed, and an entry's score
        depends on its own runs alone, so no submission can take another's rank away."""
        core = [{each.agent: each.sample for each in self.boards[env_id]} for env_id in core_ids()]
        everywhere = [label for label in self.files if all(label in own for own in core)]
        samples = {label: [own[label] for own in core] for label in everywhere}
        return aggregate.overall(
            {label: own for label, own in samples.items() if all(map(aggregate.has_anchors, own))}
        )

    def _standings(self, env_id: str) -> list[Standing]:
        files = {label: own[env_id] for label, own in self.files.items() if env_id in own}
        samples = {label: sample_of(file.submission, agent=label) for label, file in files.items()}
        return standings(samples, SEEDS)
