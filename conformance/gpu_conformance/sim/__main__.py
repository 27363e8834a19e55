"""The simulator's process. It reads its configuration from stdin, and ends when stdin closes."""

import asyncio
import logging
import sys

import uvloop

from gpu_conformance.errors import HarnessError
from gpu_conformance.node.launch import plant
from gpu_conformance.sim.config import SimulatorConfig
from gpu_conformance.sim.simulator import Simulator
from gpu_conformance.tools.memory import collect_garbage_rarely


async def serve(config: SimulatorConfig) -> None:
    running = asyncio.create_task(Simulator(config).run())
    asyncio.get_running_loop().add_reader(sys.stdin, running.cancel)
    await asyncio.wait([running])
    asyncio.get_running_loop().remove_reader(sys.stdin)
    if not running.cancelled():
        running.result()


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    config = SimulatorConfig.model_validate_json(sys.stdin.readline())
    sys.path[:0] = map(str, config.programs.python_path)
    collect_garbage_rarely()
    plant(config.programs.plant)
    try:
        uvloop.run(serve(config))
    except ExceptionGroup as failures:
        cause: BaseException = failures
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        # The last line of this log goes into a verdict, so a known cause gets no traceback.
        if type(cause) is HarnessError:
            sys.exit(str(cause))
        raise


main()
