"""The columns that users' tables hold, under the names that people give them."""

from fbgym.datasets.table import Role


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
# Beside a timestamp, a column called "time" is more likely a duration.
TIME = Role("time", ("timestamp", "datetime", "event_time", "time", "date", "ts"), required=False)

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
    False,
)
POSITION = Role("position", ("position", "slot"), required=False)
CANDIDATES = Role("candidates", ("candidates", "candidate_ids", "pool"), required=False)


def of_graph(source: object, target: object, weight: object, user: object) -> list[Role]:
    """An edge list's roles, from the names given. It may call a user as the main table does."""
    return [SOURCE.called(source), TARGET.called(target).or_called(user), WEIGHT.called(weight)]
