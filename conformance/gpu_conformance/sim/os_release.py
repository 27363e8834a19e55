"""The PRETTY_NAME in a system's /etc/os-release, which a kubelet reports as `osImage`."""

import re

_NAMES = {
    "almalinux": "AlmaLinux {version}",
    "amzn": "Amazon Linux {version}",
    "azurelinux": "Microsoft Azure Linux {version}",
    "bottlerocket": "Bottlerocket OS {version}",
    "centos": "CentOS Stream {major}",
    "cos": "Container-Optimized OS from Google",
    "debian": "Debian GNU/Linux {major}",
    "fedora": "Fedora Linux {version}",
    "flatcar": "Flatcar Container Linux by Kinvolk {version} (Oklo)",
    "ol": "Oracle Linux Server {version}",
    "rhcos": "Red Hat Enterprise Linux CoreOS {version}",
    "rhel": "Red Hat Enterprise Linux {version}",
    "rocky": "Rocky Linux {version}",
    "sles": "SUSE Linux Enterprise Server {version}",
    "talos": "Talos ({version})",
}
_CODE_NAMES = {
    "debian": {"11": "bullseye", "12": "bookworm", "13": "trixie"},
    "rhel": {"8": "Ootpa", "9": "Plow", "10": "Coughlan"},
    "rocky": {"8": "Green Obsidian", "9": "Blue Onyx", "10": "Red Quartz"},
}


def pretty_name(os_id: str, version: str) -> str:
    major, _, minor = version.partition(".")
    if os_id == "ubuntu" and minor == "04" and major.endswith(tuple("02468")):
        return f"Ubuntu {version}.2 LTS"
    if os_id == "sles" and major in ("12", "15") and minor:
        version = f"{major} SP{minor}"
    if os_id not in _NAMES:
        return f"{os_id.capitalize() or 'Linux'} {version}".strip()
    name = _NAMES[os_id].format(version=version, major=major).strip()
    code_name = _CODE_NAMES.get(os_id, {}).get(major)
    return f"{name} ({code_name})" if code_name else name


def system_of(pretty: str) -> tuple[str, str]:
    """The id and the version in such a name, as near as it shows them."""
    starts = {re.split(r" ?[({]", name)[0]: os_id for os_id, name in _NAMES.items()}
    known = max(filter(pretty.startswith, starts), key=len, default=None)
    version = re.search(r"\d+(\.\d+)?", pretty.replace(" SP", "."))
    first_word = re.sub(r"\W.*", "", pretty).lower()
    return starts[known] if known else first_word, version[0] if version else ""
