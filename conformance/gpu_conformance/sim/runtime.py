"""Runs one container once, in the mode that the target's rules give it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import OnDemand
from gpu_conformance.kube.kinds import SERVICE_ACCOUNT
from gpu_conformance.kube.objects import Obj, controller_of, name_of, namespace_of, uid_of
from gpu_conformance.node.container import Container, load_entry_point
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.sim.config import Mode, SimulatorConfig
from gpu_conformance.sim.logs import ContainerLog, agent_crash
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_inputs import PodInputs
from gpu_conformance.sim.process import Processes

log = logging.getLogger(__name__)

_TOKEN_SECONDS = 24 * 3600
# An agent may end by raising any other error on purpose, as a program exits with status 1.
_PROGRAMMING_ERRORS = (
    ArithmeticError, AssertionError, AttributeError, ImportError, LookupError, NameError,
    RecursionError, TypeError,
)  # fmt: skip


class Runtime:
    def __init__(self, api: Api, config: SimulatorConfig) -> None:
        self.processes = Processes(api, config)
        self._api = api
        self._config = config
        # A token is asked for in the middle of a request, so it must not wait for that to end.
        self._issuer = api.with_own_turns()

    def mode(self, pod: Obj, container: Obj) -> Mode:
        return self._config.programs.rule_for(pod, container).mode

    async def run(
        self,
        machine: Machine,
        pod: Obj,
        spec: Obj,
        inputs: PodInputs,
        ready: Callable[[], Awaitable[None]],
    ) -> int:
        """Returns the exit status."""
        rule = self._config.programs.rule_for(pod, spec)
        output = ContainerLog(self._config.folder, f"{name_of(pod)}/{spec['name']}")
        try:
            if rule.mode == "process":
                if self._config.real:
                    raise HarnessError(
                        f"the operator's pod {name_of(pod)} landed on the simulated node "
                        f"{machine.name}, where it cannot run. Name the chart values that place "
                        "it in the target file's `kind.pin`"
                    )
                token = await self._token(pod)
                return await self.processes.run(
                    rule, machine, pod, spec, inputs, token, output, ready
                )
            if rule.mode in ("idle", "unmapped"):
                return await _idle(pod, spec, ready)
        except (InjectedFailure, ApiError) as error:
            output.write(str(error))
            return 1

        entry_point, is_model = load_entry_point(rule.entry), rule.mode == "model"
        try:
            # A model stands for software whose own rights are not under test.
            api = self._api if is_model else self._acting_as(pod)
            container = _container(machine, pod, inputs.env[spec["name"]], api, ready)
            container = replace(container, argv=[*spec.get("command", ()), *spec.get("args", ())])
            await (entry_point(container, machine) if is_model else entry_point(container))
        except Exception as error:
            is_bug = not is_model and isinstance(error, _PROGRAMMING_ERRORS)
            output.write(agent_crash(error) if is_bug else f"{type(error).__name__}: {error}")
            log.info("%s of %s crashed", spec["name"], name_of(pod), exc_info=True)
            if (task := asyncio.current_task()) and task.cancelling():
                # It crashed while being stopped, which must not bring a restart.
                raise asyncio.CancelledError from error
            return 1
        return 0

    def _acting_as(self, pod: Obj) -> Api:
        """Most containers never call the API, and need no token."""
        server, ca_file = self._config.server, self._config.ca_file
        return self._api.through(OnDemand(server, ca_file, lambda: None, partial(self._token, pod)))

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
    machine: Machine, pod: Obj, env: dict[str, str], api: Api, ready: Callable[[], Awaitable[None]]
) -> Container:
    return Container(
        env=env,
        api=api,
        gpus=machine.gpus,
        host_files=machine.files,
        node=lambda: machine.node,
        pods=lambda: [p for p in machine.pods.values() if namespace_of(p) == namespace_of(pod)],
        changes=machine.changes,
        ready=ready,
    )
