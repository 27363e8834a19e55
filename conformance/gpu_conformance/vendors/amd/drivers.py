"""Reading a node's driver off its NodeModulesConfig: the spec asks, and the status has loaded."""

from gpu_conformance.fleet.model import Driver
from gpu_conformance.kube.objects import Obj, annotations_of, dig
from gpu_conformance.vendors.amd import keys


def drivers_on(record: Obj | None) -> list[Driver]:
    if record is None:
        return []
    asked, loaded = _entries(record, "spec"), _entries(record, "status")
    failures = annotations_of(record).get(keys.FAILED_LOADS, "0")
    return [
        Driver(
            image,
            "loading" if not loaded else "ready" if (name, image) in asked else "ending",
            f"{name} {image} {entry.get('lastTransitionTime')} {entry.get('bootId')}",
            record,
            failures=int(failures) if failures.isdigit() else 0,
            config=name,
            tolerations=asked.get((name, image), {}).get("tolerations"),
            version_is_last=True,
        )
        for (name, image), entry in (loaded or asked).items()
    ]


def _entries(record: Obj, part: str) -> dict[tuple[str, str], Obj]:
    """By config and image. KMM may load other modules too."""
    return {
        (each["name"], each["config"]["containerImage"]): each
        for each in dig(record, part, "modules", default=())
        if dig(each, "config", "modprobe", "moduleName") == "amdgpu"
    }
