"""The paper's empirical claims, in its order."""

from functools import partial

from fbgym.reproduction import margins
from fbgym.reproduction.evidence import N_BINS
from fbgym.reproduction.plan import AGENTS, ALS, COLIN, FACTORUCB, GOBLIN, NO_GRAPH, PTS
from fbgym.reproduction.verdicts import Claim

CLAIMS = (
    Claim(
        "1a",
        "FactorUCB has the least regret of the seven.",
        partial(margins.beat, ["simulator"], [FACTORUCB], AGENTS),
    ),
    Claim(
        "1a",
        "FactorUCB's regret is sublinear.",
        partial(margins.growth, margins.SUBLINEAR, "simulator", [FACTORUCB]),
    ),
    Claim(
        "1a",
        "PTS converges more slowly than ALS ε-greedy and FactorUCB.",
        partial(margins.beat, ["simulator"], [ALS, FACTORUCB], [PTS]),
    ),
    Claim(
        "1a",
        "GOB.Lin and CoLin have linear regret.",
        partial(margins.growth, margins.LINEAR, "simulator", [GOBLIN, COLIN]),
    ),
    Claim(
        "1a",
        "FactorUCB converges faster with W than without.",
        partial(margins.beat, ["simulator"], [FACTORUCB], [NO_GRAPH]),
    ),
    Claim(
        "1b",
        "Hiding the top components costs more regret than hiding the bottom ones.",
        margins.top_is_harder,
    ),
    Claim(
        "1b",
        "FactorUCB beats GOB.Lin, even with a wrong dimension.",
        partial(margins.beat, ["top", "bottom"], margins.EVERY_DIMENSION, [GOBLIN]),
    ),
    Claim(
        "1b",
        "With a wrong dimension, regret is still sublinear.",
        partial(
            margins.growth,
            margins.SUBLINEAR,
            "top",
            [label for label in margins.EVERY_DIMENSION if label != FACTORUCB],
        ),
    ),
    Claim(
        "1c", "Tuned and theoretical exploration weights do comparably well.", margins.comparable
    ),
    Claim(
        "2a",
        "On Yahoo, FactorUCB beats GOB.Lin, CoLin and CLUB.",
        partial(margins.beat, ["yahoo"], [FACTORUCB], margins.CONTEXTUAL),
    ),
    Claim(
        "2a",
        "Early on, it is ahead of PTS and of FactorUCB without W.",
        partial(margins.beat, ["yahoo"], [FACTORUCB], [PTS, NO_GRAPH], end=margins.EARLY),
    ),
    Claim("2a", "Those two catch up later.", margins.catch_up),
    Claim(
        "2a",
        "ALS ε-greedy improves more slowly than FactorUCB, with or without W.",
        partial(margins.beat, ["yahoo"], [FACTORUCB, NO_GRAPH], [ALS]),
    ),
    Claim(
        "2b",
        "On Last.fm, FactorUCB is the best of the seven.",
        partial(margins.beat, ["lastfm"], [FACTORUCB], AGENTS),
    ),
    Claim("2b", "PTS is the worst.", partial(margins.beat, ["lastfm"], AGENTS, [PTS])),
    Claim(
        "2b",
        "GOB.Lin and CoLin beat PTS.",
        partial(margins.beat, ["lastfm"], [GOBLIN, COLIN], [PTS]),
    ),
    Claim(
        "2b",
        "Early on, FactorUCB does better with W than without.",
        partial(margins.beat, ["lastfm"], [FACTORUCB], [NO_GRAPH], end=margins.EARLY),
    ),
    Claim(
        "2c",
        "On Yahoo, FactorUCB, PTS and ALS ε-greedy gain most from a warm start.",
        margins.factors_gain_most,
    ),
    Claim(
        "2c",
        "FactorUCB is the best from both starts.",
        partial(margins.beat, ["yahoo-cold", "yahoo-warm"], [FACTORUCB], AGENTS),
    ),
    Claim(
        "2d",
        "On Last.fm, FactorUCB, GOB.Lin and CoLin gain from a warm start.",
        margins.graphs_gain,
    ),
    Claim(
        "2d",
        "FactorUCB is the best from a cold start.",
        partial(margins.beat, ["lastfm-cold"], [FACTORUCB], AGENTS),
    ),
    Claim(
        "2d",
        "FactorUCB without W is the best from a warm start.",
        partial(margins.beat, ["lastfm-warm"], [NO_GRAPH], AGENTS),
    ),
    Claim(
        "3a",
        "On Yahoo, FactorUCB has the best precision on the less popular items.",
        partial(margins.best_in_bin, "yahoo", "precision", N_BINS),
    ),
    Claim(
        "3c",
        "On Last.fm, FactorUCB has the best recall on popular items.",
        partial(margins.best_in_bin, "lastfm", "recall", 1),
    ),
    Claim(
        "3d",
        "In the first 3% of rounds, features and W together improve more users than either alone.",
        margins.improves_most,
    ),
    Claim(
        "3d",
        "FactorUCB improves more users from a warm start than from a cold one.",
        margins.warm_improves_more,
    ),
)
