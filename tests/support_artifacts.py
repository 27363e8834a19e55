"""Archives, images and loopback servers for the tests of tools, images and charts."""

import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from gpu_conformance.target.image_layout import host_platform
from gpu_conformance.tools import program

OCI = "application/vnd.oci.image"
SETTINGS = {"Env": ["A=b=c"], "Entrypoint": ["/app"], "Cmd": ["-v"], "WorkingDir": "/work"}


def entry(name, content=b"", **attributes):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    for key, value in attributes.items():
        setattr(member, key, value)
    return member, content


def symlink(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=str(target))


def hardlink(name, target):
    return entry(name, type=tarfile.LNKTYPE, linkname=str(target))


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member, content in entries:
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def config(layers, architecture=None):
    return json.dumps(
        {
            "os": "linux",
            "architecture": architecture or host_platform().split("/")[1],
            "config": SETTINGS,
            "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
        }
    ).encode()


def docker_archive(*layers, architecture=None):
    names = [f"{index}/layer.tar" for index in range(len(layers))]
    manifest = [{"Config": "c.json", "RepoTags": ["app:1"], "Layers": names}]
    return tar(
        entry("manifest.json", json.dumps(manifest).encode()),
        entry("c.json", config(layers, architecture)),
        *map(entry, names, layers),
    )


def oci_archive(*layers, compression="gzip", compress=gzip.compress):
    """An index of two platforms. The other platform's image holds only the file `foreign`."""
    blobs = {}

    def stored(kind, data, **more):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        blobs["blobs/" + digest(data).replace(":", "/")] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data), **more}

    def image(layers, architecture):
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": stored("config.v1+json", config(layers, architecture)),
            "layers": [stored(f"layer.v1.tar+{compression}", compress(each)) for each in layers],
        }
        platform = {"os": "linux", "architecture": architecture}
        return stored("manifest.v1+json", manifest, platform=platform)

    def index(*manifests):
        return {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": manifests}

    both = index(
        image([tar(entry("foreign"))], "riscv64"), image(layers, host_platform().split("/")[1])
    )
    return tar(
        entry("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
        entry("index.json", json.dumps(index(stored("index.v1+json", both))).encode()),
        *map(entry, blobs, blobs.values()),
    )


def files(folder):
    """Each file's content and each link's target, by relative name."""
    return {
        str(path.relative_to(folder)): str(path.readlink())
        if path.is_symlink()
        else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, handler=QuietHandler):
    """Yields host:port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def registry():
    """Yields host:port."""
    argv = [program("crane"), "registry", "serve", "--address", "127.0.0.1:0"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as server:
        drain = threading.Thread(target=server.stderr.read)
        try:
            port = re.search(r"port (\d+)", server.stderr.readline())[1]
            drain.start()
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
            if drain.is_alive():
                drain.join()
