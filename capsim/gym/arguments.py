"""Checks of the arguments that environments and wrappers are made with."""

from numbers import Integral, Real

from capsim.errors import InputError


def count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least 1.")
    return int(value)


def share(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} is {value!r}. Give a number from 0 to 1.")
    return float(value)


def no_options(options: object) -> None:
    """Ignoring them would let a sweep over `reset(options=...)` measure one setting many times."""
    if options:
        raise InputError(f"reset takes no options, and got {options!r:.60}. Give settings to gymnasium.make.")
