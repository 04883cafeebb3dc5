"""Wilson's editing."""

from montecarlo.rules.judging import Judged
from montecarlo.rules.parameters import K, Rounds


class Wilson(Judged):
    """Each round judges every point by the k nearest others, and drops all losers at once."""

    name = "wilson"

    k: K = 1
    m: Rounds = 1
