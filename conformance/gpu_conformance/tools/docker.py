"""Running the user's Docker client."""

from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.tools.commands import CommandFailed, local_env, run

# For whatever moves an image about.
TRANSFER_SECONDS = 1800


def docker(
    *arguments: str | Path, input: str | None = None, timeout: float = 120, **env: str
) -> str:
    return run(["docker", *arguments], env=local_env(**env), input=input, timeout=timeout)


def engine_id() -> str:
    return docker("info", "--format={{.ID}}").strip()


def ensure_image(reference: str, option: str) -> str:
    """Pulls it unless Docker has it, and returns its digest. `option` names another image."""
    digest = "--format={{if .RepoDigests}}{{index .RepoDigests 0}}{{else}}{{.Id}}{{end}}"
    inspect = ("image", "inspect", digest, "--", reference)
    try:
        found = docker(*inspect)
    except CommandFailed:
        try:
            docker("pull", "--quiet", "--", reference, timeout=TRANSFER_SECONDS)
        except CommandFailed as failure:
            raise InputError(
                f"Docker has no image {reference}, and cannot pull it: {failure.output or failure}"
                f"\nCheck the name and the network, or name an image that Docker has with {option}."
            ) from None
        found = docker(*inspect)
    return found.strip().rpartition("@")[2]


def full_name(reference: str) -> str:
    """The name under which containerd keeps what a pod calls `reference`."""
    name, at, digest = reference.partition("@")
    host, slash, path = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = "docker.io", name
    if host == "docker.io" and "/" not in path:
        path = f"library/{path}"
    path, _, tag = path.partition(":")
    return f"{host}/{path}" + (f"@{digest}" if at else f":{tag or 'latest'}")


def name_on_node(node: str, image: str, names: list[str]) -> None:
    """Gives an image that a kind node has further names there."""
    if names:
        tag = ("ctr", "--namespace=k8s.io", "images", "tag", "--force")
        docker("exec", node, *tag, *map(full_name, [image, *names]))
