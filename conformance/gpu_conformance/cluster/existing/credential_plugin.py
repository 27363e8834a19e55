"""Running a kubeconfig's credential plugin, which may ask its user to log in."""

import json
import os
import subprocess
import sys
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import Obj, dig

# Long enough to log in through a browser.
_LONGEST_SECONDS = 300
_OF_A_CLUSTER = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")


def credentials_from(plugin: Obj, cluster: Obj, beside: Path) -> Obj:
    """The `status` of its ExecCredential. What it writes to standard error is the user's to see."""
    name, mode = plugin["command"], plugin.get("interactiveMode", "IfAvailable")
    is_interactive = mode != "Never" and os.isatty(0)
    if mode == "Always" and not is_interactive:
        raise InputError(f"the plugin {name} needs a terminal, by its interactiveMode")
    spec: Obj = {"interactive": is_interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _described(cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    env = os.environ | {each["name"]: each["value"] for each in plugin.get("env") or ()}
    sys.stderr.flush()
    try:
        done = subprocess.run(
            [str(beside / name) if "/" in name else name, *(plugin.get("args") or ())],
            env=env | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            cwd=beside,
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_LONGEST_SECONDS,
            check=True,
        )
        return dict(json.loads(done.stdout)["status"])
    except subprocess.CalledProcessError as error:
        cause = f"it ended with status {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"it gave no answer in {_LONGEST_SECONDS} s"
    except OSError as error:
        cause = ". ".join(filter(None, [error.strerror, plugin.get("installHint")]))
    except (ValueError, LookupError, TypeError):
        cause = "it printed no ExecCredential"
    raise InputError(f"the plugin {name} failed: {cause}")


def _described(cluster: Obj) -> Obj:
    keys = (*_OF_A_CLUSTER, "certificate-authority-data")
    extensions = {each["name"]: each for each in cluster.get("extensions") or ()}
    config = dig(extensions, "client.authentication.k8s.io/exec", "extension")
    return {key: cluster[key] for key in keys if key in cluster} | {"config": config}
