"""Where the bundled suites, fixtures and operator are, and where downloads are cached."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def bundled(*parts: str) -> Path:
    """A path under `suites`, `fixtures` or `operator`: in the checkout, else in the wheel."""
    checkout = _PACKAGE.parent.parent
    in_checkout = (checkout / "pyproject.toml").is_file() and (checkout / "suites").is_dir()
    return (checkout if in_checkout else _PACKAGE / "data").joinpath(*parts)


def cache_dir() -> Path:
    chosen = os.environ.get("GPU_CONFORMANCE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("gpu-conformance")
