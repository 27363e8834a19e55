"""A container that really runs: a local program, or an image in a sandbox."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import ACCOUNT_DIR, ACCOUNT_DIR_VARIABLE, Connection
from gpu_conformance.kube.objects import Obj, dig, name_of, namespace_of, uid_of
from gpu_conformance.node.launch import PLANT_VARIABLE
from gpu_conformance.node.tasks import run_until, running
from gpu_conformance.sim import local_program
from gpu_conformance.sim.api_proxy import ApiFaults, proxied
from gpu_conformance.sim.config import ImageRoot, Rule, SimulatorConfig
from gpu_conformance.sim.egress import Egress
from gpu_conformance.sim.local_program import LocalProgram
from gpu_conformance.sim.logs import ContainerLog
from gpu_conformance.sim.pod_context import PodContext, Readiness
from gpu_conformance.sim.pod_inputs import expand
from gpu_conformance.sim.probes import PROBES, Prober
from gpu_conformance.sim.sandbox import DEFAULT_PATH, Launch, Mount, Sandbox, sandboxed
from gpu_conformance.sim.sandbox.root import is_new_in_proc


def probes_to_run(rule: Rule, spec: Obj) -> list[str]:
    def can_run(probe: Obj) -> bool:
        if "exec" in probe and rule.command:
            return local_program.can_execute(probe["exec"].get("command", ()))
        return "grpc" not in probe

    is_real = rule.mode in ("process", "image")
    return [name for name in PROBES if is_real and name in spec and can_run(spec[name])]


class Processes:
    def __init__(self, api: Api, config: SimulatorConfig) -> None:
        self.faults, self.egress = ApiFaults(api), Egress(api, config.folder)
        self._api = api
        self._config = config

    async def run(
        self,
        rule: Rule,
        context: PodContext,
        spec: Obj,
        token: str,
        log: ContainerLog,
        readiness: Readiness,
    ) -> int:
        config, pod = self._config, context.pod

        def kill() -> None:
            with suppress(ProcessLookupError):
                program.process.kill()

        async with AsyncExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(dir=config.folder, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            address, ca_file = config.server, config.ca_file
            if self.faults.concern(pod):
                ca_file = folder / "proxy.crt"
                proxy = proxied(self.faults, pod, self._api, ca_file, kill)
                address = await stack.enter_async_context(proxy)
            server = urlsplit(address)
            env = {
                "HOSTNAME": name_of(pod),
                "KUBERNETES_SERVICE_HOST": server.hostname or "",
                "KUBERNETES_SERVICE_PORT": str(server.port),
                **context.inputs.env[spec["name"]],
                **rule.env,
            }
            account = {
                "token": token,
                "namespace": namespace_of(pod),
                "ca.crt": ca_file.read_text(),
            }
            (folder / "account").mkdir()
            for name, text in account.items():
                (folder / "account" / name).write_text(text)
            output = await stack.enter_async_context(log.pipe())
            own = config.programs.older_image if rule.older else config.programs.image
            program: Sandbox | LocalProgram
            if image := None if rule.command else rule.root or own:
                launch = _launch(image, context, spec, env, folder / "account", server.port or 443)
                program = await self._in_sandbox(stack, rule, context, spec, launch, output)
            else:
                Connection(address, ca_file, lambda: token).write_kubeconfig(folder / "kubeconfig")
                argv = [*rule.command, *(expand(word, env) for word in spec.get("args") or ())]
                started = local_program.started(argv, self._local_env(folder) | env, folder, output)
                program = await stack.enter_async_context(started)
                # A hook's command is meant for the image's files, and could harm this machine's.
                spec = spec | {"lifecycle": {}}
            prober = Prober(program, spec, log)
            probing = prober.run(probes_to_run(rule, spec), readiness.gain, readiness.lose)
            stop = partial(_stop, program, prober, context)
            try:
                await run_until(probing, _exit_of(program))
                await stop(pod["spec"].get("terminationGracePeriodSeconds", 0))
            except asyncio.CancelledError:
                # No grace for a forced deletion or a power cut.
                current = context.machine.pods.get(uid_of(pod))
                await stop(dig(current, "metadata", "deletionGracePeriodSeconds", default=0))
                raise
        code = await program.process.wait()
        return code if code >= 0 else 128 - code

    async def _in_sandbox(
        self,
        stack: AsyncExitStack,
        rule: Rule,
        context: PodContext,
        spec: Obj,
        launch: Launch,
        output: IO[bytes],
    ) -> Sandbox:
        driver = context.machine.driver if rule.mode == "image" else None
        if driver:
            mounts, env = driver.injection(launch.env)
            mounts, env = [*mounts, *launch.mounts], {**launch.env, **env}
            launch = replace(launch, mounts=mounts, env=env, unload=driver.unload)
        if namespaces := await context.namespaces():
            # They need the kernel's own /proc, to see each other.
            mounts = [each for each in launch.mounts if not is_new_in_proc(each)]
            launch = replace(launch, mounts=mounts, namespaces=namespaces)
        sandbox = await stack.enter_async_context(sandboxed(launch, output))
        stack.enter_context(self.egress.exposing(sandbox.connect, context.pod, spec))
        if driver:
            on_host: Callable[[str], str | None] = partial(context.volumes.host_path, spec)
            await stack.enter_async_context(running(driver.serve(sandbox.driver_socket, on_host)))
        return sandbox

    def _local_env(self, folder: Path) -> dict[str, str]:
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(folder),
            # It talks only to the API server, and parsing the public authorities slows each start.
            "SSL_CERT_FILE": os.devnull,
            "KUBECONFIG": str(folder / "kubeconfig"),
            ACCOUNT_DIR_VARIABLE: str(folder / "account"),
            "PYTHONPATH": os.pathsep.join(map(str, self._config.programs.python_path)),
            PLANT_VARIABLE: " ".join(self._config.programs.plant),
        }


async def _exit_of(program: Sandbox | LocalProgram) -> None:
    await program.process.wait()


async def _stop(
    program: Sandbox | LocalProgram, prober: Prober, context: PodContext, grace: float
) -> None:
    """Whatever still runs afterwards is killed."""
    machine = context.machine

    async def gracefully() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                await prober.hook("preStop")
                program.terminate()
                await program.process.wait()

    def is_cut_short() -> bool:
        return not machine.up or uid_of(context.pod) not in machine.pods

    if grace and program.process.returncode is None and not is_cut_short():
        await run_until(gracefully(), machine.changes.until(is_cut_short))


def _launch(
    image: ImageRoot, context: PodContext, spec: Obj, env: dict[str, str], account: Path, port: int
) -> Launch:
    default_arguments = [] if spec.get("command") else image.cmd
    argv = [*(spec.get("command") or image.entrypoint), *(spec.get("args") or default_arguments)]
    laid_over = (Mount(source, path) for path, source in image.mounts.items())
    return Launch(
        image.rootfs,
        [expand(word, env) for word in argv],
        env={"PATH": DEFAULT_PATH} | image.env | env,
        mounts=[*laid_over, *context.volumes.mounts(spec), Mount(account, ACCOUNT_DIR)],
        workdir=spec.get("workingDir") or image.workdir,
        hostname=env["HOSTNAME"][:63],
        api_port=port,
        writable=not dig(spec, "securityContext", "readOnlyRootFilesystem"),
    )
