"""`watch`: a run of the one scenario that records what an administrator does."""

from gpu_conformance.cli.help import is_asked, print_help
from gpu_conformance.cli.run import run


def watch(*arguments: str) -> int:
    if is_asked(arguments):
        return print_help(
            "watch --context NAME [options]",
            "Record a real upgrade or repartition, then judge it. It only reads.",
            "gpu-conformance watch --context prod --until-settled",
        )
    return run("--backend=existing", "--watch", "--capture=no", "--quiet", *arguments)
