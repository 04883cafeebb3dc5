"""A long integral says how far it has come, and how much longer it should take."""

import logging
import time

log = logging.getLogger(__name__)
QUIET = 5  # seconds before it first speaks; each later wait is twice the last


class Progress:
    def __init__(self) -> None:
        self._started, self._due = time.monotonic(), float(QUIET)

    def report(self, share: float) -> None:
        """Note that about this share of the work is done."""
        if (spent := time.monotonic() - self._started) > self._due and 0 < share < 1:
            self._due = 2 * spent
            left = spent * (1 - share) / share
            log.info("An integral is %.0f%% done, with about %.0f s to go.", 100 * share, left)
