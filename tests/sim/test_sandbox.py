import asyncio
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import support_sandbox
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.sim.sandbox import Mount, check_sandbox, shared_processes, support
from gpu_conformance.tools import program
from support_artifacts import files, serving
from support_sandbox import bash_in, make_rootfs, run_bash

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

SPAWN_AND_WAIT = "(while :; do :; done) & echo up; wait"
NOBODY = 65534


@pytest.fixture(scope="module")
def rootfs(tmp_path_factory):
    check_sandbox()
    root = make_rootfs(tmp_path_factory.mktemp("an image"))
    before = files(root), sorted(root.rglob("*"))
    yield root
    assert (files(root), sorted(root.rglob("*"))) == before


@pytest.fixture
def api(tmp_path):
    """A port, and a script that prints the last line of a long answer from it."""
    (tmp_path / "answer").write_text("x\n" * 50_000 + "hello")
    with serving(tmp_path) as host:
        connect = f"exec 3<>/dev/tcp/{host.replace(':', '/')}"
        script = rf"{connect}; printf 'GET /answer HTTP/1.0\r\n\r\n' >&3; mapfile -u3 a"
        yield int(host.partition(":")[2]), script + "; echo ${a[-1]}"


def test_the_program_gets_its_settings_and_gives_its_status(rootfs, monkeypatch):
    monkeypatch.setenv("MINE", "host")
    script = 'echo "$A $HOSTNAME $PWD ${MINE-unset} $$"; echo err >&2; exit 7'
    result = run_bash(rootfs, script, env={"PATH": "/opt/bin", "A": "a b"}, workdir="/new/dir")
    assert result == (7, "a b pod /new/dir unset 2\nerr\n")


def test_only_the_image_is_seen_and_only_tmp_is_writable(rootfs):
    names = sorted({path.name for path in rootfs.iterdir()} | {"dev", "proc", "tmp"})
    script = "echo *; for f in /a /etc/a /etc/motd /tmp/a; do : 2>&- >$f && echo $f; done"
    assert run_bash(rootfs, script) == (0, f"{' '.join(names)}\n/tmp/a\n")


def test_mounts_cover_old_and_new_paths_also_below_links_and_each_other(rootfs, tmp_path):
    for folder in ("assets", "out"):
        (tmp_path / folder).mkdir()
    (tmp_path / "assets/a").write_text("asset")
    (tmp_path / "file").write_text("file")
    places = ["/etc/motd", "/opt/bin/new", "/var/run/secrets/token", "/srv/a/inner", "/tmp/f"]
    mounts = [Mount(tmp_path / "file", place) for place in places]
    mounts += [Mount(tmp_path / "assets", "/srv/a"), Mount(tmp_path / "out", "/out", True)]
    script = (
        f"for f in {' '.join(places)} /run/secrets/token /srv/a/a /srv/a/b; do "
        "[ -e $f ] && echo $(<$f); : 2>&- >$f && echo wrote $f; done; echo -n result >/out/r"
    )
    assert run_bash(rootfs, script, mounts=mounts) == (0, "file\n" * 6 + "asset\n")
    assert files(tmp_path) == {"assets/a": b"asset", "file": b"file", "out/r": b"result"}


@pytest.mark.parametrize(
    ("source", "destination", "reason"),
    [
        ("absent", "/a", "does not exist"),
        (".", "a", "absolute path"),
        (".", "/etc/motd", "is a file"),
        (".", "/etc/motd/a", "a file stands in the way"),
    ],
)
def test_an_impossible_mount_is_explained(rootfs, tmp_path, source, destination, reason):
    with pytest.raises(InputError, match=reason):
        run_bash(rootfs, ":", mounts=[Mount(tmp_path / source, destination)])


def test_a_failed_set_up_is_not_taken_for_a_crash_of_the_program(rootfs, tmp_path):
    with pytest.raises(HarnessError, match="did not start"):
        run_bash(rootfs, ":", mounts=[Mount(tmp_path, "/proc/sys/absent")])


def test_a_writable_root_takes_new_files_and_the_image_stays_as_it_is(rootfs):
    script = "for f in /a /etc/a /etc/motd /opt/a /run/a; do : 2>&- >$f && echo $f; done"
    assert run_bash(rootfs, script, writable=True) == (0, "/a\n/etc/a\n/run/a\n")


def test_proc_takes_an_entry_that_the_kernel_lacks(rootfs, tmp_path):
    (tmp_path / "file").write_text("ours")
    mounts = [Mount(tmp_path / "file", "/proc/absent"), Mount(tmp_path / "file", "/proc/devices")]
    script = "echo $(</proc/absent) $(</proc/devices) $(</proc/self/comm)"
    assert run_bash(rootfs, script, mounts=mounts) == (0, "ours ours bash\n")


# Of a sandbox's capabilities, its way to the real kernel's controls, and its devices.
REACH = """
    while read -r name value; do [[ $name == CapEff: && $value != 0000000000000000 ]] && exit 1
    done </proc/self/status
    [[ -w /proc/sysrq-trigger || -w /proc/sys/kernel/panic || -e /sys/power ]] && exit 2
    [[ -e /dev/mem || -e /dev/kmsg || -e /proc/1/root/sys/power ]] && exit 3
    exit 0
"""


@pytest.mark.parametrize("is_shared", [False, True])
def test_neither_the_program_nor_a_further_command_reaches_this_machine(rootfs, is_shared):
    async def statuses():
        async with shared_processes() as shared:
            namespaces = shared if is_shared else ()
            async with bash_in(rootfs, REACH, sys.__stderr__, namespaces=namespaces) as first:
                own = await first.process.wait()
            script = "echo >/tmp/mark; while :; do :; done"
            async with bash_in(rootfs, script, sys.__stderr__, namespaces=namespaces) as second:
                sees_mark = await second.execute(
                    ["bash", "-c", "until [ -e /tmp/mark ]; do :; done"]
                )
                commands = (["bash", "-c", REACH], ["bash", "-c", "exit 5"], ["absent"])
                return own, sees_mark, *[await second.execute(each) for each in commands]

    assert asyncio.run(statuses()) == (0, 0, 0, 5, 127)


def test_sandboxes_that_share_processes_can_signal_each_other(rootfs):
    waits = "trap 'exit 9' USR1; echo -n waiter >/proc/self/comm; while :; do :; done"
    signals = (
        "while :; do for p in /proc/[0-9]*; do [[ $(<$p/comm) == waiter ]] && break 2; done; done"
    )

    async def status():
        async with (
            shared_processes() as shared,
            bash_in(rootfs, waits, sys.__stderr__, namespaces=shared) as waiter,
            bash_in(rootfs, signals + "; kill -USR1 ${p##*/}", sys.__stderr__, namespaces=shared),
        ):
            return await asyncio.wait_for(waiter.process.wait(), 60)

    assert asyncio.run(status()) == 9


def test_the_api_port_is_the_only_one_that_reaches_the_host(rootfs, api):
    port, script = api
    assert run_bash(rootfs, script, api_port=port) == (0, "hello\n")
    with socket.create_server(("127.0.0.1", 0)) as other:
        _, output = run_bash(rootfs, script, api_port=other.getsockname()[1])
    assert "Connection refused" in output


def test_leaving_kills_everything_inside(rootfs):
    async def enter_and_leave(read, write):
        async with bash_in(rootfs, SPAWN_AND_WAIT, write) as sandbox:
            process = sandbox.process
            assert await asyncio.to_thread(read.readline) == b"up\n"
            inside = psutil.Process(process.pid).children(recursive=True)
        return process, inside

    ends = os.pipe()
    with os.fdopen(ends[0], "rb") as read, os.fdopen(ends[1], "wb") as write:
        process, inside = asyncio.run(enter_and_leave(read, write))
    assert (len(inside), process.returncode) == (3, 137)
    assert not any(each.is_running() for each in inside)


def test_the_sandbox_dies_with_a_parent_that_is_killed(rootfs):
    argv = [sys.executable, support_sandbox.__file__, rootfs, SPAWN_AND_WAIT, "6443"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"up\n"
        parent.kill()
        # The pipe ends only when no process is left that could write to it.
        assert select.select([parent.stdout], [], [], 30)[0]
        assert parent.stdout.read() == b""


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without root")
def test_a_user_who_is_not_root_gets_the_same_sandbox(api):
    port, script = api
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        shutil.copytree(program("bwrap").parent.parent, home / "tools")
        env = {"GPU_CONFORMANCE_BIN": f"{home}/tools/bin", "PYTHONPATH": os.pathsep.join(sys.path)}
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": env, "cwd": home}
        for python in (sys.executable, "/usr/bin/python3"):
            with suppress(OSError, subprocess.CalledProcessError):
                subprocess.check_call([python, "-c", "import support_sandbox"], **as_nobody)
                break
        else:
            pytest.skip("only root can read this Python or this checkout")
        argv = [python, "-m", "support_sandbox", make_rootfs(home / "root"), f"{script} $UID"]
        assert subprocess.check_output([*argv, str(port)], **as_nobody) == b"hello 65534\n"


@pytest.mark.parametrize(
    ("setting", "value", "remedy"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, "-w kernel.apparmor_.*_userns=0\n"),
        ("kernel/unprivileged_userns_clone", 0, "-w kernel.unprivileged_userns_clone=1\n"),
        ("user/max_user_namespaces", 0, "-w user.max_user_namespaces=15000\n"),
        ("user/max_user_namespaces", 100, "seccomp=unconfined"),
    ],
)
def test_a_refusal_comes_with_its_remedy(tmp_path, monkeypatch, setting, value, remedy):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("GPU_CONFORMANCE_BIN", str(tmp_path))
    monkeypatch.setattr(support, "_SYSCTL", tmp_path)
    with pytest.raises(InputError, match=f"(?s)Permission denied.*{remedy}"):
        check_sandbox()
