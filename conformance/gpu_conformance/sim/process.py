"""A container that really runs: a local program, or the operator's image in a sandbox."""

import asyncio
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import ACCOUNT_DIR, ACCOUNT_DIR_VARIABLE, Connection
from gpu_conformance.kube.objects import Obj, controller_of, dig, name_of, namespace_of, uid_of
from gpu_conformance.node.launch import PLANT_VARIABLE
from gpu_conformance.node.tasks import run_until
from gpu_conformance.sim.api_proxy import ApiFaults, proxied
from gpu_conformance.sim.config import ImageRoot, Rule, SimulatorConfig
from gpu_conformance.sim.egress import Egress, InnerSocket
from gpu_conformance.sim.logs import ContainerLog
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_inputs import PodInputs, expand, is_account_volume
from gpu_conformance.sim.sandbox import Mount, sandboxed
from gpu_conformance.tools.children import dies_with_parent

Started = AbstractAsyncContextManager[asyncio.subprocess.Process]


class Processes:
    def __init__(self, api: Api, config: SimulatorConfig) -> None:
        self.faults, self.egress = ApiFaults(api), Egress(api)
        self._api = api
        self._config = config

    async def run(
        self,
        rule: Rule,
        machine: Machine,
        pod: Obj,
        spec: Obj,
        inputs: PodInputs,
        token: str,
        log: ContainerLog,
        ready: Callable[[], Awaitable[None]],
    ) -> int:
        """It counts as ready once started: its probes' ports are out of reach."""
        config = self._config

        def kill() -> None:
            with suppress(ProcessLookupError):
                process.kill()

        def expose(inner_socket: InnerSocket) -> None:
            self.egress.sandboxes[inner_socket] = pod, spec
            stack.callback(self.egress.sandboxes.pop, inner_socket)

        async with AsyncExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(dir=config.folder, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            address, ca_file = config.server, config.ca_file
            # The chart's hooks run the operator's image too, and are not under test.
            if self.faults.is_wanted and controller_of(pod).get("kind") == "ReplicaSet":
                ca_file = folder / "proxy.crt"
                proxy = proxied(self.faults, self._api, ca_file, kill)
                address = await stack.enter_async_context(proxy)
            server = urlsplit(address)
            env = {
                "HOSTNAME": name_of(pod),
                "KUBERNETES_SERVICE_HOST": server.hostname or "",
                "KUBERNETES_SERVICE_PORT": str(server.port),
                **inputs.env[spec["name"]],
            }
            account = {
                "token": token,
                "namespace": namespace_of(pod),
                "ca.crt": ca_file.read_text(),
            }
            _write_files(folder / "account", {k: text.encode() for k, text in account.items()})
            output = await stack.enter_async_context(_logging_to(log))
            root = config.programs.older_image if rule.older else config.programs.image
            if image := None if rule.command else root:
                mounts = [*_volumes(folder, machine, pod, spec, inputs)]
                mounts.append(Mount(folder / "account", ACCOUNT_DIR))
                started = _in_image(image, spec, env, mounts, server.port or 443, output, expose)
            else:
                Connection(address, ca_file, lambda: token).write_kubeconfig(folder / "kubeconfig")
                started = _local(config, rule, spec, env, folder, output)
            process = await stack.enter_async_context(started)
            return await _supervise(process, machine, pod, ready)


async def _supervise(
    process: asyncio.subprocess.Process,
    machine: Machine,
    pod: Obj,
    ready: Callable[[], Awaitable[None]],
) -> int:
    async def exit_() -> None:
        await process.wait()

    async def be_ready() -> None:
        await ready()
        await asyncio.Future()

    try:
        await run_until(be_ready(), exit_())
    except asyncio.CancelledError:
        # SIGTERM only for a deletion with a grace period, not for a forced one or a power cut.
        current = machine.pods.get(uid_of(pod))
        grace = dig(current, "metadata", "deletionGracePeriodSeconds", default=0)
        if machine.up and grace:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), grace)
        raise
    code = await process.wait()
    return code if code >= 0 else 128 - code


def _in_image(
    image: ImageRoot,
    spec: Obj,
    env: dict[str, str],
    mounts: list[Mount],
    port: int,
    output: IO[bytes],
    on_network: Callable[[InnerSocket], None],
) -> Started:
    default_arguments = [] if spec.get("command") else image.cmd
    argv = [*(spec.get("command") or image.entrypoint), *(spec.get("args") or default_arguments)]
    return sandboxed(
        image.rootfs,
        [expand(word, env) for word in argv],
        env={"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        | image.env
        | env,
        mounts=[*(Mount(source, path) for path, source in image.mounts.items()), *mounts],
        workdir=spec.get("workingDir") or image.workdir,
        hostname=env["HOSTNAME"][:63],
        api_port=port,
        output=output,
        on_network=on_network,
    )


@asynccontextmanager
async def _local(
    config: SimulatorConfig,
    rule: Rule,
    spec: Obj,
    env: dict[str, str],
    folder: Path,
    output: IO[bytes],
) -> AsyncIterator[asyncio.subprocess.Process]:
    local = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(folder),
        # It talks to the API server alone, and parsing the public authorities slows every start.
        "SSL_CERT_FILE": os.devnull,
        "KUBECONFIG": str(folder / "kubeconfig"),
        ACCOUNT_DIR_VARIABLE: str(folder / "account"),
        "PYTHONPATH": os.pathsep.join(map(str, config.programs.python_path)),
        PLANT_VARIABLE: " ".join(config.programs.plant),
    }
    process = await asyncio.create_subprocess_exec(
        *rule.command,
        *(expand(word, env) for word in spec.get("args") or ()),
        env=local | env,
        cwd=folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=dies_with_parent,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _volumes(
    folder: Path, machine: Machine, pod: Obj, spec: Obj, inputs: PodInputs
) -> Iterator[Mount]:
    """Host paths are the simulated machine's, never this one's."""
    volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes") or ()}
    for mount in spec.get("volumeMounts") or ():
        name = mount["name"]
        if is_account_volume(name):
            continue
        source = folder / "volumes" / name
        _write_files(source, inputs.files[name])
        if dig(volumes[name], "hostPath", "path") in ("/etc/os-release", "/usr/lib/os-release"):
            source /= "os-release"
            source.write_text(
                f'ID={machine.state.os_id}\nVERSION_ID="{machine.state.os_version}"\n'
            )
        elif part := mount.get("subPath"):
            source /= part
            if not source.exists():
                source.mkdir(parents=True)
        yield Mount(source, mount["mountPath"], writable=not mount.get("readOnly"))


def _write_files(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


@asynccontextmanager
async def _logging_to(log: ContainerLog) -> AsyncIterator[IO[bytes]]:
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)
    unfinished = b""

    def pump() -> None:
        nonlocal unfinished
        with suppress(BlockingIOError):
            lines, _, rest = (unfinished + os.read(read_end, 1 << 16)).rpartition(b"\n")
            unfinished = rest[: 1 << 16]
            log.write(lines.decode(errors="replace"))

    asyncio.get_running_loop().add_reader(read_end, pump)
    try:
        with os.fdopen(write_end, "wb") as output:
            yield output
    finally:
        asyncio.get_running_loop().remove_reader(read_end)
        pump()
        log.write(unfinished.decode(errors="replace"))
        os.close(read_end)
