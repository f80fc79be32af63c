"""The Open Bandit Dataset's uniformly random logs."""

from dataclasses import replace

from fbgym import checks
from fbgym.datasets.locate import Dataset, locate
from fbgym.files import PathLike
from fbgym.tables.groups import N_GROUPS
from fbgym.tables.log import ClickLog

_ROWS = {"all": 1_374_327, "men": 452_949, "women": 864_585}
_USER_FEATURES = [f"user_feature_{number}" for number in range(4)]


def _files(campaign: str) -> tuple[str, str]:
    return f"random/{campaign}/{campaign}.csv", f"random/{campaign}/item_context.csv"


OPEN_BANDIT = Dataset(
    title="Open Bandit Dataset",
    credit="Saito, Aihara, Matsutani and Narita, from ZOZOTOWN; cite their paper",
    folder="open_bandit_dataset",
    files=tuple(name for campaign in _ROWS for name in _files(campaign)),
    url="https://research.zozo.com/data_release/open_bandit_dataset.zip",
    sha256="e8ec18196582a5937381a1776382ca940689b90a18d2dcd1fb635be6df614d78",
)


def load_open_bandit(
    data_dir: PathLike | None = None,
    campaign: str = "all",
    position: int | None = None,
    n_groups: int = N_GROUPS,
) -> ClickLog:
    from fbgym.tables.own_log import load_log

    visits, items = _files(checks.one_of("campaign", campaign, _ROWS))
    folder = locate(replace(OPEN_BANDIT, files=(visits, items)), data_dir)
    log = load_log(
        folder / visits,
        item_features=folder / items,
        user_feature_columns=_USER_FEATURES,
        n_groups=n_groups,
        position=position,
        allow_bias=True,  # its makers vouch for the propensities, so a departure is only noted
    )
    # One position holds a third of the rows.
    if log.n_events >= _ROWS[campaign] / (1 if position is None else 4):
        return log
    note = (
        f"This is a sample: {log.n_events:,} of the campaign's {_ROWS[campaign]:,} rows. "
        f"The whole set is at {OPEN_BANDIT.url}"
    )
    return replace(log, notes=(*log.notes, note))
