"""Reaching a cluster as kubectl would. The `kubernetes` package reads the files."""

import asyncio
import base64
import ipaddress
import os
import ssl
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from gpu_conformance.cluster.existing.credential_plugin import credentials_from
from gpu_conformance.errors import InputError
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.connection import Access, Connection
from gpu_conformance.kube.objects import seconds_of

_RENEW_EARLY_SECONDS = 10


def connect(context: str | None, in_cluster: bool, kubeconfig: str | None = None) -> Connection:
    if bool(context) == in_cluster:
        raise InputError("give --context NAME or --in-cluster: the current context is never used")
    if context:
        files = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        credentials = _Credentials(lambda: _log_in(files, context))
        return _Renewing(credentials.login.server, None, lambda: None, credentials)
    try:
        connection = Connection.in_cluster()
        connection.token(), connection.tls()
    except (KeyError, OSError) as error:
        raise InputError(f"--in-cluster works in a pod with an account; missing: {error}") from None
    return connection


@dataclass(frozen=True)
class _Login:
    server: str
    access: Access
    expiry: float


class _Credentials:
    def __init__(self, log_in: Callable[[], _Login]) -> None:
        self.login = log_in()
        self._log_in = log_in
        self._renewing = threading.Lock()

    def renew(self, stale: _Login) -> None:
        """Renews the login once, however many requests found it stale."""
        with self._renewing:
            if self.login is stale:
                fresh = self._log_in()
                if fresh.server != stale.server:
                    raise InputError(f"the context now names another server, {fresh.server}")
                self.login = fresh


@dataclass(frozen=True)
class _Renewing(Connection):
    credentials: _Credentials

    async def access(self, rejected: Access | None = None) -> Access:
        login = self.credentials.login
        if rejected is login.access or time.time() > login.expiry:
            try:
                await asyncio.to_thread(self.credentials.renew, login)
            except InputError as error:
                raise ApiError(0, f"cannot renew the credentials: {error}") from error
        return self.credentials.login.access


def _log_in(files: str, context: str) -> _Login:
    # Importing it takes a second.
    from kubernetes.config import kube_config

    paths = (Path(each).expanduser() for each in files.split(os.pathsep) if each)
    present = [str(path) for path in paths if path.is_file() and path.stat().st_size]
    if not present:
        raise InputError(f"there is no kubeconfig at {files}")
    try:
        merger = kube_config.KubeConfigMerger(os.pathsep.join(present))
        known = [each["name"] for each in merger.config.value["contexts"]]
        if context not in known:
            raise InputError(f"no context '{context}' in {files}; there is: {', '.join(known)}")
        names = merger.config["contexts"].get_with_name(context)["context"]
        cluster = merger.config["clusters"].get_with_name(names["cluster"])["cluster"]
        user, expiry = {}, float("inf")
        if names.safe_get("user"):
            node = merger.config["users"].get_with_name(names["user"])["user"]
            user = node.value
            if user.get("exec"):
                expiry = _run_plugin(node, cluster)
        # Keys pass through files, which are gone again once TLS has them.
        with tempfile.TemporaryDirectory() as folder:
            found = SimpleNamespace(api_key={})
            kube_config.KubeConfigLoader(
                merger.config,
                context,
                config_base_path=None,
                # As kubectl does, since a provider may revoke the refresh token that it replaces.
                config_persister=merger.save_changes,
                temp_file_path=folder,
            ).load_and_set(found)
            return _Login(found.host, Access(_headers(found, user), _options(found)), expiry)
    except InputError:
        raise
    except Exception as error:
        # The loader raises whatever a malformed file happens to cause.
        raise InputError(
            f"cannot use the context '{context}' of {files}: {_brief(error)}"
        ) from None


def _brief(error: Exception) -> str:
    """The error without its quotation from the file, which may hold a secret."""
    if mark := getattr(error, "problem_mark", None):
        return f"{mark.name}:{mark.line + 1}: {getattr(error, 'problem', '')}"
    return str(error).partition("{")[0].strip() or type(error).__name__


def _run_plugin(user: Any, cluster: Any) -> float:
    """Swaps the plugin for its answer. The loader would log a failure, and go on anonymously."""
    plugin = user.value.pop("exec")
    status = credentials_from(plugin, cluster.value, Path(user.path).absolute().parent)
    if not (status.get("token") or status.get("clientKeyData")):
        raise InputError(f"the plugin {plugin['command']} gave neither a token nor a key")
    if status.get("token"):
        user.value["token"] = status["token"]
    for field, key in (("clientCertificateData", "certificate"), ("clientKeyData", "key")):
        if status.get(field):
            user.value[f"client-{key}-data"] = base64.b64encode(status[field].encode())
    if not status.get("expirationTimestamp"):
        return float("inf")
    # A plugin may hand out its cached token to the very end; that must not run it in a loop.
    return max(seconds_of(status["expirationTimestamp"]) - _RENEW_EARLY_SECONDS, time.time() + 1)


def _headers(found: Any, user: dict[str, Any]) -> dict[str, str]:
    token = next(iter(found.api_key.values()), None)
    headers = {"Authorization": token.strip()} if token else {}
    # To ignore these would be to act with more rights than the user meant.
    groups = user.get("as-groups") or []
    if len(groups) > 1 or user.get("as-user-extra"):
        raise InputError("impersonating several groups, or extra fields, is not supported")
    others = {"User": user.get("as"), "Uid": user.get("as-uid"), "Group": "".join(groups)}
    return headers | {f"Impersonate-{key}": value for key, value in others.items() if value}


def _options(found: Any) -> dict[str, Any]:
    tls = ssl.create_default_context(cafile=getattr(found, "ssl_ca_cert", None))
    # Many clusters' authorities lack extensions that Python 3.13 began to insist on.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not getattr(found, "verify_ssl", True):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if getattr(found, "cert_file", None):
        tls.load_cert_chain(found.cert_file, found.key_file)
    proxy = getattr(found, "proxy", None) or proxy_for(found.host)
    if proxy and (scheme := urlsplit(proxy).scheme) not in ("http", "https"):
        raise InputError(f"a {scheme} proxy is not supported: use an HTTP one, or a tunnel")
    return {"ssl": tls, "proxy": proxy, "server_hostname": getattr(found, "tls_server_name", None)}


def proxy_for(server: str) -> str | None:
    """The environment's, by kubectl's rules: never for loopback, and NO_PROXY may hold ranges."""
    url, proxies = urlsplit(server), urllib.request.getproxies_environment()
    host = url.hostname or ""
    for each in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(each.strip(), strict=False):
                return None
    proxy = proxies.get(url.scheme)
    if not proxy or host == "localhost" or urllib.request.proxy_bypass(url.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
