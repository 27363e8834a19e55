"""The only use of pytest-kind: `python -m ... create|delete NAME KIND [NODE_IMAGE]`.

It is a program of its own, run in the cluster's folder, because pytest-kind writes into the
working directory, and leaves kind's output and environment to whoever called it.
"""

import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster


def main(verb: str, name: str, kind: str, image: str | None = None) -> None:
    cluster = KindCluster(name, Path("kind-kubeconfig").absolute(), image, kind_path=Path(kind))
    try:
        if verb == "create":
            cluster.create("kind.json")
        else:
            cluster.delete()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
