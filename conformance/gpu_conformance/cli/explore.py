"""`explore`: a plain install, the search with its shrinking, and a run of the findings' tests."""

import argparse
import math
import os
import secrets
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.cli.arguments import Parser
from gpu_conformance.cli.run import OwningListener, play, run_pytest
from gpu_conformance.explore.coordinator import Coordinator
from gpu_conformance.explore.corpus import read_corpus
from gpu_conformance.explore.messages import Orders, Suspect
from gpu_conformance.explore.steps import as_suite, name_for
from gpu_conformance.plugin.run import COORDINATOR_INPUT
from gpu_conformance.report import folder, terminal
from gpu_conformance.report.exploration import Suspicion
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import counted, one_line
from gpu_conformance.report.writers import write_reports

_INSTALL, _WORKER = (Path(__file__).with_name(f"explore_{n}.py") for n in ("scenario", "worker"))
_QUIETLY = ("-qq", "--no-summary")
_LEAST_SHRINK_MINUTES, _MOST_MINUTES = 5, 24 * 60
_NOT_TAKEN = {
    "file_or_dir": "a suite",
    "requirement": "--requirement",
    "suite": "--suite",
    "level": "--level",
    "keyword": "-k",
    "markexpr": "-m",
    "nodes": "--nodes",
    "shard": "--shard",
    "pause_on_failure": "--pause-on-failure",
}


class _Guard(OwningListener):
    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if config.option.backend == "existing":
            raise pytest.UsageError("explore breaks its cluster on purpose: not --backend existing")
        given = vars(config.option) | {"file_or_dir": config.option.file_or_dir[1:]}
        if unfit := [words for name, words in _NOT_TAKEN.items() if given[name]]:
            raise pytest.UsageError(f"explore makes its own scenarios: leave out {unfit[0]}")


class _Switchboard:
    """A plugin by which workers reach the coordinator: by its name, or over a channel."""

    __name__ = COORDINATOR_INPUT

    def __init__(self, coordinator: Coordinator) -> None:
        self.answer = coordinator.answer

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.workerinput[COORDINATOR_INPUT] = node.gateway.newchannel()
        channel.setcallback(lambda text: channel.send(self.answer(text)))


def explore(*arguments: str) -> int:
    own, for_run = _parser().parse_known_args(arguments)
    report_dir = (own.report_dir or folder.fresh("explore-")).expanduser().absolute()
    for_run.append(f"--report-dir={report_dir}")
    corpus = own.corpus and own.corpus.expanduser()
    orders = Orders(
        seed=secrets.randbelow(10**6) if own.seed is None else own.seed,
        search_seconds=60 * own.minutes,
        shrink_seconds=60 * (own.shrink_minutes or max(own.minutes, _LEAST_SHRINK_MINUTES)),
        corpus=read_corpus(corpus) if corpus else [],
    )
    # pytest captures the original while a test runs in this process.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as output:
        coordinator = Coordinator(orders, corpus, lambda line: print(one_line(line), file=output))
        print("trying a plain install", flush=True)
        status = play([*for_run, *_QUIETLY, "-n0", str(_INSTALL)], first := _Guard())
        with first.ownership:
            if not (outcome := first.outcome):
                return status
            if not _has_installed(outcome):
                return _announce(outcome)
            print(f"exploring for {own.minutes:g} min with --seed {orders.seed}", flush=True)
            run_pytest([*for_run, "-qq", "--tb=short", str(_WORKER)], _Switchboard(coordinator))
            suspicions = [_write_test(each, report_dir) for each in coordinator.findings()]
            explored = coordinator.exploration().model_copy(update={"suspicions": suspicions})
            # Also now, so that the search is on record if the tests are interrupted.
            outcome = _report(report_dir, explored)
    if suspicions:
        with _play_tests(suspicions, for_run, report_dir):
            outcome = _report(report_dir, explored)
    return _announce(outcome)


def _has_installed(outcome: Outcome) -> bool:
    """Whatever it broke, the search will find again."""
    return any(r.id == "RULE-006" and r.verdict in ("pass", "fail") for r in outcome.results)


def _write_test(suspect: Suspect, report_dir: Path) -> Suspicion:
    name = name_for(suspect.rule, suspect.steps)
    test = Path("findings", f"test_{name}.py")
    (report_dir / test).parent.mkdir(exist_ok=True)
    text = as_suite(suspect.rule, catalogue()[suspect.rule].claim, suspect.steps)
    # One that is there has the same steps, or has been edited since.
    with suppress(FileExistsError), (report_dir / test).open("x", encoding="utf-8") as file:
        file.write(text)
    return Suspicion(
        rule=suspect.rule,
        message=suspect.broken[suspect.rule],
        steps=list(map(str, suspect.steps)),
        is_shrunk=suspect.state == "shrunk",
        found_after=suspect.found_after,
        test=test.as_posix(),
        scenario=f"{name}.test_finding",
    )


def _play_tests(suspicions: Sequence[Suspicion], for_run: list[str], report_dir: Path) -> ExitStack:
    """On this host, which alone has the files. Returns the lock on the report folder."""
    print(f"playing {counted(len(suspicions), 'test')} of findings", flush=True)
    workers = f"-n{min(len(suspicions), (os.cpu_count() or 1) + 1)}"
    files = [str(report_dir / each.test) for each in suspicions]
    play([*for_run, *_QUIETLY, workers, *files], listener := OwningListener())
    return listener.ownership


def _report(report_dir: Path, explored: object) -> Outcome:
    evidence = folder.evidence_in(report_dir)
    RunFacts.read(evidence).model_copy(update={"exploration": explored}).write(evidence)
    write_reports(outcome := Outcome.of(evidence), report_dir)
    return outcome


def _announce(outcome: Outcome) -> int:
    print("", *terminal.summary(outcome, outcome.evidence.parent), sep="\n")
    return outcome.exit_status()


def _parser() -> Parser:
    parser = Parser(
        "explore",
        "Search for sequences of events that break a rule, and write each as a short test.",
        example="gpu-conformance explore --minutes 2 --defect stale-daemonset",
    )
    add = parser.add_argument
    add("--minutes", metavar="M", type=_minutes, default=10, help="of search; default: 10")
    add("--seed", metavar="N", type=int, help="repeats a search; default: a new one")
    add("--shrink-minutes", metavar="M", type=_minutes, help="default: --minutes, and at least 5")
    add("--corpus", metavar="DIR", type=Path, help="keeps sequences for later searches")
    add("--report-dir", metavar="DIR", type=Path, help="default: a fresh folder under reports/")
    return parser


def _minutes(text: str) -> float:
    minutes = math.nan
    with suppress(ValueError):
        minutes = float(text)
    if not 0 < minutes <= _MOST_MINUTES:
        raise argparse.ArgumentTypeError(f"expected more than 0, up to {_MOST_MINUTES}: '{text}'")
    return minutes
