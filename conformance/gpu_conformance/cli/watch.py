"""`watch`: a run of the one scenario that records what an administrator does."""

from gpu_conformance.cli.run import run


def watch(*arguments: str) -> int:
    return run("--backend=existing", "--watch", "--capture=no", "--quiet", *arguments)
