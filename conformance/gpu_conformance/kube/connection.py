"""Where an API server is, and who we are to it."""

import json
import os
import ssl
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"
# A pod's program that runs outside a container cannot be given the usual path.
ACCOUNT_DIR_VARIABLE = "KUBERNETES_SERVICE_ACCOUNT_DIR"


@dataclass(frozen=True)
class Access:
    """What one request needs: its headers, and further arguments for aiohttp."""

    headers: Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Connection:
    server: str
    ca_file: Path | None
    # Asked for at each request, because tokens expire.
    token: Callable[[], str | None]

    @classmethod
    def in_cluster(cls) -> "Connection":
        account = Path(os.environ.get(ACCOUNT_DIR_VARIABLE, ACCOUNT_DIR))
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        host = f"[{host}]" if ":" in host else host
        return cls(f"https://{host}:{port}", account / "ca.crt", (account / "token").read_text)

    async def access(self, rejected: Access | None = None) -> Access:
        """`rejected` is what the server has just turned down."""
        token = self.token()
        return Access({"Authorization": f"Bearer {token.strip()}"} if token else {})

    def tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file)

    def write_kubeconfig(self, path: Path) -> Path:
        """For helm, kubectl and the like. It names no namespace, so they fall back on `default`."""
        cluster = {"server": self.server, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "conformance", "cluster": cluster}],
            "users": [{"name": "conformance", "user": {"token": self.token()}}],
            "contexts": [
                {
                    "name": "conformance",
                    "context": {"cluster": "conformance", "user": "conformance"},
                }
            ],
            "current-context": "conformance",
        }
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path


@dataclass(frozen=True)
class OnDemand(Connection):
    """Its token is issued when the first request is made."""

    issue: Callable[[], Awaitable[str]]
    _issued: list[str] = field(default_factory=list, repr=False)

    async def access(self, rejected: Access | None = None) -> Access:
        if not self._issued:
            self._issued.append(await self.issue())
        return Access({"Authorization": f"Bearer {self._issued[0]}"})
