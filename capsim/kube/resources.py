"""Resource lists in whole numbers, so that a fit is exact: bytes of memory and storage, thousandths of all else."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, GetPydanticSchema

from capsim.settings import Quantity
from capsim.units import millicores

CPU, MEMORY, GPU, PODS = "cpu", "memory", "nvidia.com/gpu", "pods"
WHOLE = 1000
MEBIBYTE = 1 << 20
MOST_CORES = 1024
"""Of one container whose requests are simulated."""
_LARGEST = 1 << 53
"""Exact as a float, and a hundred times as much still fits the scores' 64 bits."""

Resources = Mapping[str, int]


def is_in_bytes(resource: str) -> bool:
    return resource in (MEMORY, "storage", "ephemeral-storage") or resource.startswith("hugepages-")


def in_whole_numbers(quantities: Mapping[str, float]) -> dict[str, int]:
    return {name: math.ceil(q) if is_in_bytes(name) else millicores(q) for name, q in quantities.items()}


def total(lists: Iterable[Resources]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for resources in lists:
        for name, amount in resources.items():
            sums[name] = sums.get(name, 0) + amount
    return sums


def as_quantities(resources: Resources) -> dict[str, str]:
    """In Kubernetes notation, sorted by name."""
    return {name: _quantity(name, amount) for name, amount in sorted(resources.items())}


def plain_amount(resource: str, amount: int) -> str:
    """For people: whole MiB, or a decimal."""
    return str(amount // MEBIBYTE) if is_in_bytes(resource) else f"{(Decimal(amount) / WHOLE).normalize():f}"


def _quantity(resource: str, amount: int) -> str:
    if not is_in_bytes(resource):
        return f"{amount}m" if amount % WHOLE else str(amount // WHOLE)
    for power, prefix in zip(range(5, 0, -1), "PTGMK", strict=True):
        if amount and amount % 1024**power == 0:
            return f"{amount // 1024**power}{prefix}i"
    return str(amount)


def _not_too_large(quantities: dict[str, float]) -> dict[str, float]:
    for name, quantity in quantities.items():
        if quantity * (1 if is_in_bytes(name) else WHOLE) > _LARGEST:
            raise ValueError(f"{quantity:g} of {name} is more than can be simulated; check its unit")
    return quantities


Quantities = Annotated[dict[str, Quantity], AfterValidator(_not_too_large)]
ResourceList = Annotated[
    dict[str, int], GetPydanticSchema(lambda _, schema_of: schema_of(Quantities)), AfterValidator(in_whole_numbers)
]
"""Quantities in a manifest, whole numbers once parsed."""
