import signal
import subprocess
import sys
import time

import pytest

from gpu_conformance.cluster.run_queue import RunQueue, Thread


@pytest.mark.parametrize(
    ("earlier", "later", "held_up"),
    [
        (Thread("S", 1, 5), Thread("S", 1, 5), 0),
        (Thread("R", 1, 5), Thread("R", 3, 5), 0),
        (Thread("R", 1, 5), Thread("S", 1.5, 6.5), 1.5),
        (Thread("R", 1, 5), Thread("R", 1, 5), 2),
        (Thread("R", 1, 5), Thread("S", 1.1, 15), 2),
        (Thread("S", 1, 5), Thread("T", 1, 5), 2),
    ],
    ids=["asleep", "running", "waited", "still waiting", "a long wait has ended", "stopped"],
)
def test_how_much_of_two_seconds_a_thread_was_kept_from_running(earlier, later, held_up):
    assert later.held_up(earlier, 2) == held_up


def test_a_stopped_process_has_no_share_and_one_that_is_gone_takes_none():
    queue = RunQueue()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        process.send_signal(signal.SIGSTOP)
        deadline = time.monotonic() + 10
        while (share := queue.share([process.pid])) and time.monotonic() < deadline:
            time.sleep(0.01)
        process.kill()
    assert share == 0
    assert queue.share([process.pid]) == 1
