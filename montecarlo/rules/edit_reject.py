"""Editing with a reject class."""

from typing import Annotated

from montecarlo.rules.judging import Judged
from montecarlo.rules.parameters import RATIO, K, Quorum
from theory import Array, Problem
from theory.rejecting import check_quorum, edit_reject_decisions


class EditReject(Judged):
    """Editing by the (k, k′) rule, which moves the points it rejects to a reject class.

    The judges are the rest of the sample, or with a ratio a separate reference set. `rejected` has
    the rows of the reject class, and a query nearest to one of them is rejected.
    """

    name = "edit-reject"
    rejects = True

    k: K = 1
    quorum: Quorum = None
    ratio: Annotated[float | None, RATIO] = None

    def check(self, n: int, classes: int) -> None:
        check_quorum(self.k, self.vote.quorum)
        super().check(n, classes)

    def settled(self, eta: Array, problem: Problem) -> Array:
        return edit_reject_decisions(eta, self.k, self.vote.quorum)
