"""`run`: pytest with the plugin, apart from the settings of whatever project is around it."""

import glob
import os
import shlex

import pytest

from gpu_conformance.paths import bundled


def run(*arguments: str) -> int:
    suites = shlex.quote(glob.escape(str(bundled("suites"))))
    own = [
        *("-p", "gpu_conformance.plugin", "-p", "no:cacheprovider"),
        *("-c", os.devnull, "--rootdir=.", f"--override-ini=testpaths={suites}"),
        "--numprocesses=auto",
    ]
    return int(pytest.main([*own, *arguments]))
