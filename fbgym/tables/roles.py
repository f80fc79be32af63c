"""The columns that users' tables hold, under the names that people give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace


def plain(name: str) -> str:
    """`userId`, `User ID` and `user_id` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


@dataclass(frozen=True)
class Role:
    """What a column is for, and what people call it."""

    name: str
    spellings: tuple[str, ...]  # the earliest that is found is taken
    required: bool = True
    given: object = None  # the column that the user named
    kinds: tuple[str, ...] = ()  # things of which a table must hold only one, or say which it means

    def called(self, name: object) -> "Role":
        return replace(self, given=name)

    def or_called(self, *names: object) -> "Role":
        """With more spellings, such as the column's name in another table."""
        more = (str(name) for name in names if name is not None)
        return replace(self, spellings=(*self.spellings, *more))

    def among(self, header: Sequence[str]) -> list[int]:
        if self.given is not None and str(self.given) in header:
            return [place for place, name in enumerate(header) if name == str(self.given)]
        names = [plain(name) for name in header]
        for spelling in map(plain, self.spellings if self.given is None else [str(self.given)]):
            if spelling in names:
                return [place for place, name in enumerate(names) if name == spelling]
        return []

    def rivals(self, header: Sequence[str], found: int) -> list[str]:
        """A column of each kind, if the one that was found is itself only guessed from its kind."""
        columns = {plain(name).removesuffix("id"): name for name in header}
        guessed = self.given is None and plain(header[found]).removesuffix("id") in self.kinds
        return [columns[kind] for kind in self.kinds if guessed and kind in columns]


def _ids(*things: str) -> tuple[str, ...]:
    """`movie_id` comes before `movie`, which beside it would be a title."""
    return tuple(spelling for thing in things for spelling in (f"{thing}_id", thing))


USER = Role("user", (*_ids("user", "customer", "visitor", "member", "reviewer"), "uid"))
_ITEM_KINDS = ("movie", "product", "article", "artist", "track", "song", "book", "video")
ITEM = Role(
    "item",
    (*_ids("item", *_ITEM_KINDS, "action", "arm"), "iid", "asin", "isbn", "sku"),
    kinds=_ITEM_KINDS,
)
CLICK = Role("click", ("click", "clicked", "is_click", "clicks", "reward", "label"))
RATING = Role(
    "rating",
    ("rating", "ratings", "book_rating", "stars", "overall", "score", "liked", *CLICK.spellings),
    required=False,
)
# Beside a timestamp, a column called "time" is more likely a duration. Beside a date, it may be
# the time of day.
TIME = Role(
    "time",
    ("timestamp", "datetime", "event_time", "time", "date", "ts"),
    required=False,
    kinds=("time", "date"),
)

# In a directed graph the source influences the target.
_ENDS = ("user", "user_id", "node", "id")
SOURCE = Role(
    "source",
    (
        *_ids("source", "from", "from_user", "friend", "followee", "trustee", "neighbor"),
        *("neighbour", "src", "u", *(end + mark for end in _ENDS for mark in "1a")),
    ),
)
TARGET = Role(
    "target",
    (
        *_ids("target", "to", "to_user", "follower", "truster", "trustor"),
        *("dst", "v", *(end + mark for end in _ENDS for mark in "2b"), *USER.spellings),
    ),
)
WEIGHT = Role("weight", ("weight", "strength", "trust"), required=False)

PROPENSITY = Role(
    "propensity",
    ("propensity", "propensity_score", "pscore", "action_prob", "probability", "prob"),
    required=False,
)
POSITION = Role("position", ("position", "slot"), required=False)
CANDIDATES = Role("candidates", ("candidates", "candidate_ids", "pool"), required=False)


def of_graph(source: object, target: object, weight: object, user: object) -> list[Role]:
    """An edge list's roles, from the names given. It may call a user as the main table does."""
    return [SOURCE.called(source), TARGET.called(target).or_called(user), WEIGHT.called(weight)]
