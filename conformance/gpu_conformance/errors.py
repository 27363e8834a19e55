"""The two kinds of trouble that are not the operator's fault. Neither ever becomes a `fail`."""


class InputError(Exception):
    """Something that the user gave or must install is wrong. Shown without a traceback."""


class HarnessError(Exception):
    """The harness or its cluster failed. Requirements that needed it are `inconclusive`."""
