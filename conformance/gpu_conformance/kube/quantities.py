"""Amounts of resources. They need the official client, which the images for kind do not have."""


def whole_quantity(quantity: str) -> int:
    """The API server writes 2000 as `2k`."""
    if quantity.isdigit():
        return int(quantity)
    # Importing the client takes half a second, which most runs can spare.
    from kubernetes.utils import parse_quantity

    return int(parse_quantity(quantity))
