"""What undoing a run did, and what it left alone."""

from collections.abc import Callable


class Leftovers:
    def __init__(self, tell: Callable[[str], None] = lambda text: None) -> None:
        self.tell = tell
        # By what is left, the reason. These are, or may be, the run's own.
        self.of_the_run: dict[str, str] = {}
        # All that is left, whoever's it is.
        self.lines: dict[str, str] = {}

    def keep_own(self, what: str, why: str) -> None:
        self.of_the_run[what] = why
        self.keep_theirs(what, why)

    def keep_theirs(self, what: str, why: str) -> None:
        """Each is named once, however often the journal is undone."""
        if what not in self.lines:
            self.lines[what] = f"left {what}: {why}"
            self.tell(self.lines[what])

    def forget(self, what: str) -> None:
        """For what had to stay earlier, and has gone since."""
        if self.of_the_run.pop(what, None):
            del self.lines[what]
