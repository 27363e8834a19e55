"""What the simulator asks of a vendor's stand-in for its GPU driver, which real agents talk to."""

import socket
from collections.abc import Callable, Mapping
from typing import Protocol

from gpu_conformance.sim.sandbox import Mount


class DriverStandIn(Protocol):
    """It is made from the `Machine`, anew for each boot."""

    def lay_out(self) -> None:
        """Brings the host's /sys, /proc and /dev in line with its GPUs and its driver."""

    def injection(self, env: Mapping[str, str]) -> tuple[list[Mount], dict[str, str]]:
        """The files and variables that the kernel and the container runtime add to a container."""

    async def serve(self, listener: socket.socket, on_host: Callable[[str], str | None]) -> None:
        """Answers one container's calls. `on_host` gives the host path behind one of its mounts."""

    def unload(self) -> int:
        """0, or the number of the error."""
