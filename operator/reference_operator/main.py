"""The operator's process: it follows the cluster, and makes a pass after any change."""

import asyncio
import logging
import os
import sys
import time

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.watch import Mirror
from reference_operator import clean_up, names, reconcile
from reference_operator.view import View

log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.02
_REST_PER_WORK = 3
_RETRY_SECONDS = 1.0


async def run() -> None:
    view = View(Api(Connection.in_cluster()), os.environ["OPERATOR_NAMESPACE"])
    async with asyncio.TaskGroup() as tasks:
        for mirror in view.mirrors:
            tasks.create_task(mirror.run())
        for mirror in view.mirrors:
            while not mirror.listed.is_set() and not _lacks_driver_crd(mirror):
                await asyncio.sleep(0.02)
        log.info("watching from namespace %s", view.namespace)
        while True:
            await view.changed.wait()
            view.changed.clear()
            await _one_pass(view)


def _lacks_driver_crd(mirror: Mirror) -> bool:
    """It may come only with a later release, and the policy can be served without it."""
    return mirror.kind == names.DRIVER and " 404 " in mirror.trouble


async def _one_pass(view: View) -> None:
    began = time.process_time()
    try:
        await reconcile.reconcile(view)
    except ApiError as error:
        log.warning("%s", error)
        asyncio.get_running_loop().call_later(_RETRY_SECONDS, view.changed.set)
    # In a large cluster changes never stop coming; resting lets the watches keep up.
    await asyncio.sleep(_BATCH_SECONDS + _REST_PER_WORK * (time.process_time() - began))


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    is_hook = "clean-up" in sys.argv[1:]
    asyncio.run(clean_up.run("--crds" in sys.argv) if is_hook else run())
