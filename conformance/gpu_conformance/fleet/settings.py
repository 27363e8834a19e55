"""What a scenario may ask of an installation, in no vendor's words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from gpu_conformance.fleet.model import DEVICE_PLUGIN, DRIVER, UpgradePolicy
from gpu_conformance.kube.objects import Obj


@dataclass(frozen=True)
class Settings:
    """None leaves the user's value, or else the chart's default."""

    driver_version: str | None = None
    # Driver resources, not the policy, own the driver.
    driver_pools: bool | None = None
    disabled: Sequence[str] = ()
    # On top of the toleration of the vendor's GPU taint.
    tolerations: Sequence[Obj] | None = None
    pod_labels: Mapping[str, str] | None = None
    upgrades: UpgradePolicy | None = None
    mig_strategy: Literal["single", "mixed"] | None = None

    # The rest are provisional.
    enabled: Sequence[str] = ()
    # Every operand and sidecar that is off by default.
    extras: bool | None = None
    auto_upgrade: bool | None = None
    precompiled: bool | None = None
    # With `driver_pools`, the chart makes a driver resource for all nodes.
    default_driver: bool = False
    # The name of a ConfigMap of package repositories.
    repositories: str | None = None
    # The name of the device plugin's ConfigMap, whose entry `default` serves unlabelled nodes.
    # Empty for none, whatever the user's values say.
    sharing: str | None = None
    service_monitor: bool | None = None
    vm_workloads: bool | None = None
    # The chart's own tolerations, whatever the user's values say.
    default_tolerations: bool = False
    # The list of tolerations is empty, so that the operator's own default applies.
    no_tolerations: bool = False
    # Operands' pods are replaced only when someone deletes them.
    manual_rollout: bool = False
    # By operand, its environment.
    operand_env: Mapping[str, Mapping[str, str]] | None = None
    # Operands that get some harmless new setting, for which their pods are replaced.
    changed: Sequence[str] = ()
    # With `upgrades`: they leave pods that have no owner, as the scenarios' workloads have none.
    spare_ownerless: bool = False
    # With `upgrades`: they reboot each node, where the API has that.
    reboots: bool = False
    # Where the operator's own pod runs.
    operator_on: Mapping[str, str] | None = None
    # The nodes' `/etc` cannot be written to.
    read_only_hosts: bool = False
    # Uninstalling takes the CRDs away.
    remove_crds: bool = False

    @property
    def is_about_the_driver(self) -> bool:
        given = (self.driver_version, self.upgrades, self.precompiled, self.repositories)
        return any(each is not None for each in given) or self.auto_upgrade is True

    def operands(self) -> set[str]:
        """Those without which these settings mean nothing."""
        own = {DRIVER: self.is_about_the_driver or self.driver_pools, DEVICE_PLUGIN: self.sharing}
        return {*filter(own.get, own), *self.changed, *(self.operand_env or ())}


def settings_from(given: Obj) -> Settings:
    """From a verb's keywords, or from a stored action, where the upgrade policy is a mapping."""
    if isinstance(given.get("upgrades"), dict):
        given = given | {"upgrades": UpgradePolicy(**given["upgrades"])}
    return Settings(**given)
