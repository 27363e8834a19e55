import base64
import http.client
import json

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.target.image_layers import unpack
from gpu_conformance.target.images import resolve_image
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import local_env, run
from support_artifacts import QuietHandler, entry, files, oci_archive, registry, serving, tar


@pytest.fixture
def push(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CONFORMANCE_BIN", str(program("crane").parent))
    monkeypatch.setenv("GPU_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (tmp_path / "config.json").write_text("{}")

    def push_app(ref, content):
        (tmp_path / "oci.tar").write_bytes(oci_archive(tar(entry("app", content))))
        unpack(tmp_path / "oci.tar", tmp_path / "oci")
        pushed = run([program("crane"), "push", tmp_path / "oci", ref], env=local_env())
        return pushed.strip().partition("@")[2]

    return push_app


def test_a_tag_is_followed_and_a_cached_digest_needs_no_registry(push):
    with registry() as host:
        first = push(f"{host}/app:1", b"one")
        assert resolve_image(f"{host}/app:1").digest == first
        push(f"{host}/app:1", b"two")
        assert files(resolve_image(f"{host}/app:1").rootfs) == {"app": b"two"}
        with pytest.raises(InputError, match=r"Cannot pull the image .*app:2: .*MANIFEST_UNKNOWN"):
            resolve_image(f"{host}/app:2")
    image = resolve_image(f"{host}/app:1@{first}")
    assert (files(image.rootfs), image.entrypoint) == ({"app": b"one"}, ("/app",))


def test_a_private_registry_gets_the_users_docker_credentials(push, tmp_path):
    login = base64.b64encode(b"me:made-up").decode()

    class Guard(QuietHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {login}":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="test"')
                self.end_headers()
                return
            behind = http.client.HTTPConnection(host)
            behind.request(self.command, self.path)
            with behind.getresponse() as answer:
                self.send_response(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())
            behind.close()

        do_HEAD = do_GET

    with registry() as host, serving(tmp_path, Guard) as guarded:
        push(f"{host}/app:1", b"private")
        with pytest.raises(InputError, match="docker login"):
            resolve_image(f"{guarded}/app:1")
        (tmp_path / "config.json").write_text(json.dumps({"auths": {guarded: {"auth": login}}}))
        assert files(resolve_image(f"{guarded}/app:1").rootfs) == {"app": b"private"}
