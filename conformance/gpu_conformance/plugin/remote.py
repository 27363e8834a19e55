"""Workers on other hosts. They share no folder with the controller, so evidence goes by wire."""

import glob
import json
import os
import re
import shlex
import signal
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest
from execnet import XSpec

from gpu_conformance.plugin.run import CHANNEL_INPUT, Run
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.redaction.digests import digest
from gpu_conformance.report.facts import harness_version

_SUBJECT_INPUT = "gpu_conformance_subject"
_SUFFIXES = (".jsonl", ".log")
_CHUNK_BYTES = 1 << 20
_XDISTS_OWN_FOLDER = "pyexecnetcache"
# execnet's socket server ignores the thread model that xdist asks for. By chance a worker would
# then start outside the main thread, where no signal can interrupt it.
_KEEP_TO_MAIN_THREAD = """
import threading
from execnet.gateway_base import get_execmodel
channel.gateway._executetask_complete = threading.Event()
channel.gateway._execpool.execmodel = get_execmodel("main_thread_only")
"""


def is_remote(spec: Any) -> bool:
    return bool(not spec.popen or spec.via)


def subject_of(run: Run) -> dict[str, str]:
    """What a report is about, and so must be the same on every host."""
    # Making the backend pulls the image.
    _, target = run.backend, run.target
    facts = {
        "harness version": harness_version(),
        "target file": target.file.model_dump(mode="json"),
        "chart": target.chart and target.chart.digest,
        "values": target.values,
        "operator image": target.image and target.image.digest,
    }
    return {
        name: digest(json.dumps(fact, sort_keys=True), run.salt) for name, fact in facts.items()
    }


class EvidenceReceiver:
    """The controller's side."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._drafts: set[Path] = set()
        option = run.config.option
        specs = [XSpec(re.sub(r"^\d+\*", "", each)) for each in getattr(option, "tx", [])]
        if any(map(is_remote, specs)) and option.maxworkerrestart is None:
            # xdist would wait without end for a lost host to answer again.
            option.maxworkerrestart = "0"

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.socket:
            gateway.remote_exec(_KEEP_TO_MAIN_THREAD).waitclose()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        """xdist would copy code to a folder of its own there, and refuse paths outside that."""
        if not any(map(is_remote, specs)):
            return
        if config.option.backend == "existing":
            raise pytest.UsageError("--backend existing plays from one host: leave out --tx")
        config.pluginmanager.getplugin("dsession").nodemanager.roots = []
        for spec in specs:
            if is_remote(spec) and spec.chdir in (None, _XDISTS_OWN_FOLDER):
                spec.chdir = str(config.invocation_params.dir)
        invocation = config.invocation_params
        arguments = without_bare_paths(invocation.args, config.option.file_or_dir)
        config.invocation_params = type(invocation)(
            args=arguments, plugins=invocation.plugins, dir=invocation.dir
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if is_remote(node.gateway.spec):
            channel = node.workerinput[CHANNEL_INPUT] = node.gateway.newchannel()
            with as_usage_error():
                node.workerinput[_SUBJECT_INPUT] = subject_of(self._run)
            channel.setcallback(lambda part: self._receive(node.gateway.id, *part))

    def _receive(self, worker: str, name: str, offset: int, chunk: bytes) -> None:
        """In a thread of execnet's. An empty chunk ends a file."""
        planned = self._run.plan.scenarios if self._run.plan else []
        if not any(name == each.path(Path(), end).name for each in planned for end in _SUFFIXES):
            return self._run.losses.add(f"{worker} sent {name!r}, which is no evidence file")
        draft = self._run.evidence / f"{name}.from-{worker}"
        self._drafts.add(draft)
        try:
            with draft.open("ab" if offset else "wb") as file:
                is_whole = file.tell() == offset
                file.write(chunk)
            if not is_whole:
                draft.unlink()
            elif not chunk:
                draft.replace(self._run.evidence / name)
        except OSError as error:
            self._run.losses.add(f"cannot write to {self._run.evidence}: {error.strerror}")
        return None

    def pytest_sessionfinish(self) -> None:
        """A file that never arrived in full is no evidence."""
        for draft in self._drafts:
            draft.unlink(missing_ok=True)


class EvidenceSender:
    """A remote worker's side. A file arrives before the test report that names it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._subject = run.worker_input[_SUBJECT_INPUT]
        self._channel = run.worker_input[CHANNEL_INPUT]
        self._channel.setcallback(lambda _: os.kill(os.getpid(), signal.SIGINT))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        own = subject_of(self._run)
        if differing := [name for name in own if own[name] != self._subject.get(name)]:
            text = f"this worker's {' and '.join(differing)} is not the controller's"
            pytest.fail(text, pytrace=False)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._send_all()

    def pytest_sessionfinish(self) -> None:
        self._send_all()

    def _send_all(self) -> None:
        for path in sorted(self._run.evidence.iterdir()):
            with path.open("rb") as file:
                while True:
                    offset, chunk = file.tell(), file.read(_CHUNK_BYTES)
                    self._channel.send((path.name, offset, chunk))
                    if not chunk:
                        break
            path.unlink()


def without_bare_paths(arguments: Sequence[object], suites: Sequence[str]) -> list[str]:
    """The same command, in which each path is joined to an option."""
    if single := next((each for each in suites if "::" in each), None):
        raise pytest.UsageError(f"with remote workers, choose by -k or --requirement: {single}")
    words: list[str] = []
    for word in map(str, arguments):
        if word in suites:
            continue
        if words and words[-1].startswith("-") and _is_path(word):
            words[-1] += "=" * words[-1].startswith("--") + word
        else:
            words.append(word)
    # pytest reads `testpaths` only when it starts in its root.
    given = [f"--override-ini=testpaths={shlex.join(map(glob.escape, suites))}", "--rootdir=."]
    return words + (given if suites else [])


def _is_path(word: str) -> bool:
    """By the same test that xdist applies to arguments."""
    try:
        return Path(word.partition("::")[0]).exists()
    except OSError:
        return False
