"""The IP addresses of simulated nodes and pods. Nothing listens on them."""

from ipaddress import IPv4Network
from itertools import cycle, islice

from gpu_conformance.errors import HarnessError


class AddressPool:
    """A released address is given out again only after all the others."""

    def __init__(self, cidr: str) -> None:
        self._network = IPv4Network(cidr)
        self._offsets = cycle(range(1, self._network.num_addresses - 1))
        self._given: dict[str, int] = {}
        self._taken: set[int] = set()

    def address_of(self, owner: str) -> str:
        if owner not in self._given:
            one_round = islice(self._offsets, self._network.num_addresses)
            free = next((each for each in one_round if each not in self._taken), None)
            if free is None:
                raise HarnessError(f"all addresses of {self._network} are in use")
            self._given[owner] = free
            self._taken.add(free)
        return str(self._network[self._given[owner]])

    def release(self, owner: str) -> None:
        self._taken.discard(self._given.pop(owner, 0))


class Network:
    """198.18.0.0/15 is reserved for tests, so it is less likely than 10.0.0.0/8 to be in use."""

    def __init__(self) -> None:
        self.nodes = AddressPool("198.18.0.0/16")
        self.pods = AddressPool("198.19.0.0/16")
