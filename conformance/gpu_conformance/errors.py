"""The two kinds of trouble that are not the operator's fault. Neither ever becomes a `fail`."""


class InputError(Exception):
    """Something that the user gave or must install is wrong. Shown without a traceback."""


class HarnessError(Exception):
    """The harness or its cluster failed. Requirements that needed it are `inconclusive`."""


class TooLarge(InputError):
    """Input past a stated limit. It is refused unread, so nothing is known of its content."""


class Blocked(Exception):
    """The operator did not reach a state that the rest of the scenario needs."""


class MissingObject(Blocked):
    """The user's values name an object that nobody has made, so nothing can be judged."""
