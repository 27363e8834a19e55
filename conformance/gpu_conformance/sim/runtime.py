"""Runs one container once, in the mode that the target's rules give it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import OnDemand
from gpu_conformance.kube.kinds import SERVICE_ACCOUNT
from gpu_conformance.kube.objects import Obj, controller_of, name_of, namespace_of, uid_of
from gpu_conformance.node.container import Container, load_entry_point
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.sim.api_proxy import proxied
from gpu_conformance.sim.config import Rule, SimulatorConfig
from gpu_conformance.sim.config_maps import ConfigMapChanges
from gpu_conformance.sim.logs import ContainerLog, agent_crash
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_context import PodContext, Readiness
from gpu_conformance.sim.process import Processes, probes_to_run

log = logging.getLogger(__name__)

_TOKEN_SECONDS = 24 * 3600
# An agent may end by raising any other error on purpose, as a program exits with status 1.
_PROGRAMMING_ERRORS = (
    ArithmeticError, AssertionError, AttributeError, ImportError, LookupError, NameError,
    RecursionError, TypeError,
)  # fmt: skip


class Runtime:
    def __init__(self, api: Api, config: SimulatorConfig) -> None:
        self.config = config
        self.processes, self.config_maps = Processes(api, config), ConfigMapChanges()
        self._api = api
        # A token is asked for in the middle of a request, so it must not wait for that to end.
        self._issuer = api.with_own_turns()

    def container_id(self, machine: Machine, pod: Obj, spec: Obj) -> str:
        """It shows in the evidence how the container runs, and which of its probes do."""
        rule = self.config.programs.rule_for(pod, spec, machine.runs_images)
        return "#".join([f"{rule.mode}://{uid_of(pod)}-{spec['name']}", *probes_to_run(rule, spec)])

    async def run(self, context: PodContext, spec: Obj, readiness: Readiness) -> int:
        """Returns the exit status."""
        machine, pod = context.machine, context.pod
        rule = self.config.programs.rule_for(pod, spec, machine.runs_images)
        output = ContainerLog(self.config.folder, f"{name_of(pod)}/{spec['name']}")
        if rule.mode == "process" and self.config.real:
            raise HarnessError(
                f"the operator's pod {name_of(pod)} landed on the simulated node "
                f"{machine.name}, where it cannot run. Name the chart values that place "
                "it in the target file's `kind.pin`"
            )
        if rule.mode in ("coroutine", "model"):
            return await self._run_entry_point(rule, context, spec, readiness, output)
        try:
            if rule.mode in ("idle", "unmapped"):
                return await _idle(pod, spec, readiness.gain)
            token = await self._token(pod)
            return await self.processes.run(rule, context, spec, token, output, readiness)
        except* (InjectedFailure, ApiError, InputError) as errors:
            # An InputError is a mount that no container runtime could make either.
            output.write("\n".join(map(str, errors.exceptions)))
        return 1

    async def _run_entry_point(
        self, rule: Rule, context: PodContext, spec: Obj, readiness: Readiness, output: ContainerLog
    ) -> int:
        entry_point, is_model = load_entry_point(rule.entry), rule.mode == "model"
        try:
            async with AsyncExitStack() as stack:
                # A model stands for software whose own rights are not under test.
                api = self._api if is_model else await self._acting_as(context.pod, stack)
                container = _container(context, spec, api, readiness.gain)
                await entry_point(container, *[context.machine] * is_model)
        except Exception as error:
            is_bug = not is_model and isinstance(error, _PROGRAMMING_ERRORS)
            output.write(agent_crash(error) if is_bug else f"{type(error).__name__}: {error}")
            log.info("%s of %s crashed", spec["name"], name_of(context.pod), exc_info=True)
            if (task := asyncio.current_task()) and task.cancelling():
                # It crashed while being stopped, which must not bring a restart.
                raise asyncio.CancelledError from error
            return 1
        return 0

    async def _acting_as(self, pod: Obj, stack: AsyncExitStack) -> Api:
        """Most containers never call the API, and need no token."""
        server, ca_file, faults = self.config.server, self.config.ca_file, self.processes.faults
        if not faults.concern(pod):
            return self._api.through(
                OnDemand(server, ca_file, lambda: None, partial(self._token, pod))
            )
        ca_file = self.config.folder / f"{uid_of(pod)}.crt"
        server = await stack.enter_async_context(
            proxied(faults, pod, self._api, ca_file, lambda: None)
        )
        api = Api(OnDemand(server, ca_file, lambda: None, partial(self._token, pod)))
        stack.push_async_callback(api.close)
        return api

    async def _token(self, pod: Obj) -> str:
        account = SERVICE_ACCOUNT.path(namespace_of(pod), pod["spec"]["serviceAccountName"])
        bound = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid_of(pod)}
        request = {"spec": {"boundObjectRef": bound, "expirationSeconds": _TOKEN_SECONDS}}
        answer = await self._issuer.request("POST", f"{account}/token", request)
        return str(answer["status"]["token"])


async def _idle(pod: Obj, spec: Obj, ready: Callable[[], Awaitable[None]]) -> int:
    if spec in pod["spec"]["containers"]:
        runs_on = controller_of(pod).get("kind") != "Job"
    else:
        runs_on = spec.get("restartPolicy") == "Always"
    if runs_on:
        await ready()
        await asyncio.Future()
    return 0


def _container(
    context: PodContext, spec: Obj, api: Api, ready: Callable[[], Awaitable[None]]
) -> Container:
    machine, namespace = context.machine, namespace_of(context.pod)
    return Container(
        env=context.inputs.env[spec["name"]],
        api=api,
        gpus=machine.gpus,
        host_files=machine.files,
        node=lambda: machine.node,
        pods=lambda: [pod for pod in machine.pods.values() if namespace_of(pod) == namespace],
        changes=machine.changes,
        ready=ready,
        argv=[*spec.get("command", ()), *spec.get("args", ())],
        mounted=partial(context.inputs.mounted, spec),
    )
