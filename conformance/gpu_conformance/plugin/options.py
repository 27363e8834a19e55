"""The command line's options."""

import argparse
import math
import re
import shlex
from pathlib import Path

import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.plugin import backends
from gpu_conformance.plugin.stash import COMMAND, SNAPSHOT
from gpu_conformance.target.prepared import TargetOptions
from gpu_conformance.tools import KUBERNETES_VERSIONS

# What decides a verdict, and so belongs in the command that repeats one.
_REPEATED = (
    "backend",
    "kubernetes-version",
    "helm-version",
    "target",
    "chart",
    "chart-version",
    "operator-image",
    "operator-mount",
    "real-agents",
    "image",
    "from-chart",
    "from-chart-version",
    "from-operator-image",
    "values",
    "set",
    "namespace",
    "apply",
    "topology",
    "defect",
    "timeout-scale",
    "with-bundled",
)


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpu-conformance", "GPU operator conformance")
    add = group.addoption

    def add_many(name: str, metavar: str, help: str) -> None:
        add(name, action="append", default=[], metavar=metavar, help=f"{help} (repeatable)")

    add("--backend", choices=list(backends.modules()), help="where the cluster comes from")
    add("--kubernetes-version", metavar="V", help=f"one of {', '.join(KUBERNETES_VERSIONS)}")
    add("--helm-version", choices=("3", "4"), help="default: 3")
    add("--target", metavar="NAME|FILE", help="reference (the default), nvidia, amd, or a file")
    add("--chart", metavar="REF", help="a folder, an archive, a repository or an OCI reference")
    add("--chart-version", metavar="V", help="the version of a chart in a repository")
    add("--operator-image", metavar="REF", help="a registry reference, an archive or a folder")
    add_many("--operator-mount", "SRC:DST", "lay a local file or folder over the image")
    add("--real-agents", action="store_true", help="run the node agents' images, not models")
    add_many("--image", "PATTERN=REF", "run the containers whose image matches, from REF")
    add("--from-chart", metavar="REF", help="the chart of an older release to upgrade from")
    add("--from-chart-version", metavar="V", help="the version of that chart in a repository")
    add("--from-operator-image", metavar="REF", help="the operator's image in that older release")
    add_many("--values", "FILE", "chart values, as in helm")
    add_many("--set", "KEY=VALUE", "a chart value, as in helm")
    add("--namespace", metavar="NAME", help="where to install; default: the target's")
    add_many("--apply", "FILE", "objects to make before the install")
    add("--topology", metavar="NAME|FILE", help="these nodes, in place of each scenario's own")
    add_many("--defect", "NAME", "plant a defect in the reference operator")
    add_many("--requirement", "ID", "play only the scenarios that serve this requirement")
    add_many("--suite", "NAME", "play only this suite")
    add("--with-bundled", action="store_true", help="play the bundled suites beside your own")
    add("--shard", metavar="I/N", type=_shard, help="play one of N parts, for `merge`")
    add("--level", choices=("MUST", "SHOULD"), type=str.upper, help="play only this level")
    add("--known-failures", metavar="FILE", help="failures that leave the exit status at 0")
    add("--timeout-scale", metavar="N", type=_scale, help="multiply holds and deadlines by N")
    add("--report-dir", metavar="DIR", help="default: a fresh folder under reports/")
    add("--keep-text", action="store_true", help="store free text as it is, secrets too")
    add("--pause-on-failure", action="store_true", help="print the kubeconfig there, and wait")
    add("--submitter", metavar="TEXT", default="", help="who runs this, for the report")
    add("--platform", metavar="TEXT", default="", help="what it runs on, for the report")
    for module in backends.modules().values():
        module.add_options(group)


def target_options(config: pytest.Config) -> TargetOptions:
    option = config.option
    return TargetOptions(
        target=option.target or "reference",
        chart=option.chart,
        chart_version=option.chart_version,
        operator_image=option.operator_image,
        operator_mounts=option.operator_mount,
        values=[Path(each).expanduser() for each in option.values],
        settings=option.set,
        defects=option.defect,
        from_chart=option.from_chart,
        from_chart_version=option.from_chart_version,
        from_operator_image=option.from_operator_image,
        real_agents=option.real_agents,
        images=option.image,
        helm_version=int(option.helm_version or 3),
        namespace=option.namespace,
        snapshot=config.stash.get(SNAPSHOT, None),
        applied=[Path(each).expanduser() for each in option.apply],
    )


def repeat_command(config: pytest.Config) -> str:
    words = ["gpu-conformance", *config.stash.get(COMMAND, ["run"])]
    for name in (*_REPEATED, *backends.chosen(config).REPEATED):
        given = config.getoption(f"--{name}")
        for value in given if isinstance(given, list) else filter(None, [given]):
            words.append(f"--{name}" if value is True else f"--{name}={value}")
    if config.args_source == config.ArgsSource.ARGS and COMMAND not in config.stash:
        given = (each for each in config.args if each != str(bundled("suites")))
        words += _own_suites(list(given) if config.option.with_bundled else config.args)
    return shlex.join(words)


def selection(config: pytest.Config) -> str:
    """The options that chose the scenarios, and what is held against the operator."""
    option = config.option
    words = [f"--{name}={each}" for name in ("requirement", "suite") for each in vars(option)[name]]
    words += [f"--level={option.level}"] * bool(option.level)
    words += [f"--known-failures={option.known_failures}"] * bool(option.known_failures)
    for flag, expression in (("-m", option.markexpr), ("-k", option.keyword)):
        words += [flag, expression] * bool(expression)
    words += ["--shard={}/{}".format(*option.shard)] if option.shard else []
    return shlex.join(words)


def _own_suites(arguments: list[str]) -> list[str]:
    """The paths that were given, unless `run` finds all of them by itself."""
    paths = list(dict.fromkeys(argument.partition("::")[0] for argument in arguments))
    are_bundled = all(Path(path).resolve().is_relative_to(bundled("suites")) for path in paths)
    return [] if are_bundled else paths


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,3})/(\d{1,3})", text, re.ASCII)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise argparse.ArgumentTypeError(f"expected a part such as 1/3, 2/3 or 3/3, found '{text}'")
    return int(found[1]), int(found[2])


def _scale(text: str) -> float:
    """Below 1, a hold would be shorter than the operator's reaction time, and prove nothing."""
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 1 <= scale <= 1000:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 1000, found '{text}'")
    return scale
