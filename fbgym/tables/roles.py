"""The columns that users' tables hold, under the names that people give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


@lru_cache(maxsize=100_000)
def plain(name: str) -> str:
    """`userId`, `User ID`, `user_id` and RecBole's `user_id:token` are one name."""
    return re.sub(r"[\W_]", "", _RECBOLE_TYPE.sub("", name).casefold()) or name


@dataclass(frozen=True)
class Role:
    """What a column is for, and what people call it."""

    name: str
    spellings: tuple[str, ...]  # the earliest that is found is taken
    required: bool = True
    given: object = None  # the name or position that the user gave; False for no column
    kinds: tuple[str, ...] = ()  # things of which a table must hold only one, or say which it means

    def called(self, name: object) -> "Role":
        if name is False and not self.required:
            return replace(self, spellings=())
        return replace(self, given=name)

    def or_called(self, *names: object) -> "Role":
        """With more spellings, such as the column's name in another table."""
        more = (str(name) for name in names if name is not None and not str(name).isdecimal())
        return replace(self, spellings=(*self.spellings, *more))

    @property
    def position(self) -> int | None:
        return int(str(self.given)) if str(self.given).isdecimal() else None

    def among(self, header: Sequence[str]) -> list[int]:
        """Where the role's column is. A number is a position, unless a column has that name."""
        if self.given is not None and str(self.given) in header:
            return [place for place, name in enumerate(header) if name == str(self.given)]
        if self.position is not None:
            return [self.position] if self.position < len(header) else []
        names = [plain(name) for name in header]
        for spelling in map(plain, self.spellings if self.given is None else [str(self.given)]):
            if spelling in names:
                return [place for place, name in enumerate(names) if name == spelling]
        return []

    def named_in(self, row: Sequence[str]) -> list[int]:
        """As `among`, for a row that may be data, where a number names nothing."""
        if self.position is None:
            return self.among(row)
        sure = self.position < len(row) and self.called(None).is_surely(row[self.position])
        return [self.position] * sure

    def is_surely(self, name: str) -> bool:
        """`user` and `member_id` are surely users. `member` may be a flag, or a cell of data."""
        spelled = plain(name) in map(plain, self.spellings)
        if self.name == "time":  # which may be a duration
            return self.given is not None or (spelled and plain(name) != "time")
        with_id = spelled and plain(name).endswith("id")
        return self.given is not None or with_id or plain(name) in (self.name, *_ID_SYSTEMS)

    def rivals(self, header: Sequence[str], found: int) -> list[str]:
        """The other columns that the role could as well mean as the one that was found."""
        if self.given is not None:
            return []
        thing = plain(header[found]).removesuffix("id")
        others = [name for name in header if plain(name).removesuffix("id") != thing]
        if thing in ("action", "arm"):  # a bandit's item, or else what a user did to an item
            ids = (n for n in others if _ID.search(n) or plain(n) in _PAGES or self.among([n]))
            return [name for name in ids if not (USER.among([name]) or is_context(name))]
        for kinds in self.kinds, _MORE_KINDS:
            if thing in kinds:
                spelled = (name for name in others if self.among([name]))
                return [name for name in spelled if plain(name).removesuffix("id") in kinds]
        if self.name == "user" and not self.is_surely(header[found]):
            return [name for name in others if self.is_surely(name)]
        return []


def _ids(*things: str) -> tuple[str, ...]:
    """`movie_id` comes before `movie`, which beside it would be a title."""
    return tuple(spelling for thing in things for spelling in (f"{thing}_id", thing))


_ID = re.compile(r"(^|[\W_])(?i:id|sku|code)\b|[a-z]I[dD]\b")
_ID_SYSTEMS = ("asin", "isbn", "sku", "parentasin")
_PAGES = ("url", "page", "title", "headline", "creative", "campaign", "target", "object")
_CONTEXT = re.compile(
    r"^(id|user.*|age|context.*)$|^row|^log|session|request|event|impression|visit|trace|experiment"
    r"|segment|country|region|device|browser|platform|gender"
)

USER = Role(
    "user",
    (*_ids("user", "customer", "visitor", "member", "reviewer"), "uid", "username", "profile_id"),
)
_ITEM_KINDS = ("movie", "product", "article", "artist", "track", "song", "book", "video")
# Without "id", these are as often a text or a setting.
_MORE_KINDS = (
    *("ad", "content", "business", "news", "post", "offer", "game", "app", "recipe", "anime"),
    *("joke", "film", "listing", "venue", "banner"),
)
ITEM = Role(
    "item",
    (
        *_ids("item", *_ITEM_KINDS, "action", "arm"),
        *("iid", *_ID_SYSTEMS, *(f"{kind}_id" for kind in _MORE_KINDS), "ad"),
    ),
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
    (
        *("timestamp", "datetime", "event_time", "time", "date", "ts", "event_timestamp"),
        *("occurred_at", "logged_at", "shown_at", "created_at", "unix_time", "unix_review_time"),
    ),
    required=False,
    kinds=("time", "date"),
)

# In a directed graph the source influences the target.
_ENDS = ("user", "user_id", "node", "id")
SOURCE = Role(
    "source",
    (
        *_ids("source", "from", "from_user", "from_node", "friend", "followee", "trustee"),
        *("neighbor_id", "neighbor", "neighbour", "src", "u"),
        *(end + mark for end in _ENDS for mark in "1a"),
    ),
)
TARGET = Role(
    "target",
    (
        *_ids("target", "to", "to_user", "to_node", "follower", "truster", "trustor"),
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


def of_interactions(arguments: Mapping[str, Any]) -> list[Role]:
    return _as_called(arguments, USER, ITEM, RATING)


def of_graph(arguments: Mapping[str, Any]) -> list[Role]:
    """An edge list may call a user as the main table does."""
    return _as_called(arguments, SOURCE, TARGET.or_called(arguments.get("user_column")), WEIGHT)


def of_log(arguments: Mapping[str, Any]) -> list[Role]:
    """If two columns are given for the time, the second holds the time of day."""
    user = replace(USER, required=arguments.get("graph") is not None)
    roles = _as_called(arguments, ITEM, CLICK, user, CANDIDATES, PROPENSITY, POSITION)
    given = arguments.get("time_column")
    parts = given.split(",") if isinstance(given, str) else given
    if isinstance(parts, list | tuple) and len(parts) == 2:
        return [*roles, TIME.called(parts[0]), Role("time_of_day", (), given=str(parts[1]).strip())]
    return [*roles, TIME.called(given)]


def _as_called(arguments: Mapping[str, Any], *roles: Role) -> list[Role]:
    return [role.called(arguments.get(f"{role.name}_column")) for role in roles]


def is_context(name: str) -> bool:
    """Whether a column says who came or in which session, and so cannot be the item."""
    return bool(_CONTEXT.search(plain(name)) or TIME.among([name]))
