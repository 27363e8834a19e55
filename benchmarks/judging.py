"""How long stored evidence takes to read and judge."""

import gc
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from gpu_conformance.checks.verdicts import judge_evidence
from gpu_conformance.report.folder import evidence_in

# So that a short history is timed for as long as a long one, and meets the same noise.
_SECONDS = 10


@dataclass(frozen=True)
class Judged:
    events: int
    size: int
    gaps: int
    seconds: float


def time_judging(report: Path) -> Judged:
    evidence, events, size, gaps = evidence_in(report), 0, 0, 0
    for history in evidence.glob("*.jsonl"):
        with history.open("rb") as lines:
            for line in lines:
                events += 1
                size += len(line)
                gaps += b',"type":"gap",' in line[:80]
    times: list[float] = []
    while sum(times) < _SECONDS:
        times.append(_once(evidence))
    return Judged(events, size, gaps, fmean(times))


def _once(evidence: Path) -> float:
    gc.collect()
    began = time.process_time()
    judge_evidence(evidence)
    return time.process_time() - began
