"""Downloads one pinned package, shows the progress, and checks the hash."""

import asyncio
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rattler import Channel, Client
from rattler.package_streaming import download_to_writer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from gpu_conformance.errors import InputError
from gpu_conformance.tools.pins import Package

STALL_SECONDS = 120.0
_POLL_SECONDS = 0.1


class _Sink:
    """What rattler writes to. It keeps a disk error, which rattler would turn into text."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.hash = hashlib.sha256()
        self.size = 0
        self.error: OSError | None = None
        self.abandoned = False

    def write(self, chunk: bytes) -> int:
        try:
            self._file.write(chunk)
        except OSError as error:
            self.error = error
            raise
        self.hash.update(chunk)
        self.size += len(chunk)
        return len(chunk)


def download(package: Package, destination: Path) -> None:
    channel = os.environ.get("GPU_CONFORMANCE_CHANNEL") or Channel("conda-forge").base_url
    url = f"{channel.rstrip('/')}/{package.subdir}/{package.file}"
    # In a thread, because the caller may be inside an event loop of its own.
    with destination.open("wb") as file, _progress(package) as show, ThreadPoolExecutor(1) as pool:
        sink = _Sink(file)
        try:
            pool.submit(asyncio.run, _transfer(url, sink, show)).result()
        except Exception as error:
            if sink.error:
                raise sink.error from None
            raise InputError(
                _without_passwords(
                    f"Cannot download {url} (got {sink.size} of {package.size} bytes): {error}. "
                    "Check the network and HTTPS_PROXY, and run again. Without a network, name a "
                    "mirror in GPU_CONFORMANCE_CHANNEL, a filled cache in GPU_CONFORMANCE_CACHE "
                    "or a folder of programs in GPU_CONFORMANCE_BIN."
                )
            ) from None
        finally:
            sink.abandoned = True  # On Ctrl-C, the pool must not wait for the whole file.
    if sink.hash.hexdigest() != package.sha256:
        raise InputError(
            f"{_without_passwords(url)} has sha256 {sink.hash.hexdigest()} ({sink.size} bytes), "
            f"but the pin is {package.sha256} ({package.size} bytes). Nothing was kept. Run "
            "again; if it repeats, a proxy or mirror is changing the file."
        )


async def _transfer(url: str, sink: _Sink, show: Callable[[int], None]) -> None:
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(download_to_writer(Client(), url, sink))
    seen, seen_at = 0, loop.time()
    while not task.done():
        await asyncio.wait([task], timeout=_POLL_SECONDS)
        show(sink.size)
        if sink.abandoned:
            return
        if sink.size > seen:
            seen, seen_at = sink.size, loop.time()
        elif loop.time() - seen_at > STALL_SECONDS:
            raise TimeoutError(f"no data for {STALL_SECONDS:g} s")
    task.result()


@contextmanager
def _progress(package: Package) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        size = f"{package.size / 2**20:.2f} MiB"
        print(f"Downloading {package.name} ({size})", file=sys.stderr, flush=True)
        yield lambda done: None
        return
    columns = ("{task.description}", BarColumn(), DownloadColumn(True), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(package.name, total=package.size)
        yield lambda done: bar.update(task, completed=done)


def _without_passwords(text: str) -> str:
    return re.sub(r"://[^/@\s]+@", "://", text)
