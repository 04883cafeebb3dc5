"""Hart's condensing: keep only the points that the ones kept so far might misclassify."""

from montecarlo import neighbours
from montecarlo.rules.editing import Edited, pick
from montecarlo.rules.multiedit import Multiedit
from montecarlo.rules.rule import Rule
from theory import Array


class Condense(Multiedit):
    """Hart's condensing, after m rounds of multiedit."""

    name = "condense"
    settled = Rule.settled  # it has no formula

    def finished(self, x: Array, edited: Edited) -> Edited:
        kept = neighbours.store.condense(pick(x, edited.survivors), edited.labels, self.metric)
        return Edited(edited.survivors[kept], edited.labels[kept])
