"""What undoing a run did, and what it left alone."""

from collections.abc import Callable


class Leftovers:
    def __init__(self, tell: Callable[[str], None] = lambda text: None) -> None:
        self.tell = tell
        # By what is left, the reason. These are, or may be, the run's own.
        self.of_the_run: dict[str, str] = {}
        # By what is left, its line for the user. It includes other people's objects.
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
        """Drops an entry whose object has been removed after all."""
        if self.of_the_run.pop(what, None):
            del self.lines[what]
