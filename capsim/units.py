"""Durations and Kubernetes quantities, to and from text."""

import math
import re
from decimal import Decimal

_SECONDS = {
    "us": Decimal("1e-6"),
    "µs": Decimal("1e-6"),
    "ms": Decimal("1e-3"),
    "s": Decimal(1),
    "m": Decimal(60),
    "min": Decimal(60),
    "h": Decimal(3600),
    "d": Decimal(86400),
    "w": Decimal(604800),
}
_DURATION_PART = re.compile(r"(\d+\.?\d*|\.\d+) ?(us|µs|ms|min|s|m|h|d|w) ?")
_DURATION = re.compile(f"(?:{_DURATION_PART.pattern})+")

_SCALES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)([KMGTPE]i|[numkMGTPE]?)")
_LONGEST_TEXT = 64


def parse_duration(value: object) -> float:
    """Seconds. Only zero may go without a unit, since `50` could as well mean milliseconds.

    >>> parse_duration("1m30s"), parse_duration("50ms"), parse_duration(0)
    (90.0, 0.05, 0.0)
    """
    text = str(value).strip() if isinstance(value, str | int | float) else ""
    if text in ("0", "0.0"):
        return 0.0
    if len(text) > _LONGEST_TEXT or not _DURATION.fullmatch(text):
        raise ValueError(f"{_quote(value)} is not a duration; write a positive number and a unit: 50ms, 10s, 2m or 1h")
    return float(sum(Decimal(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text)))


def format_duration(seconds: float) -> str:
    """Short text that `parse_duration` reads back exactly.

    >>> [format_duration(seconds) for seconds in (0.0041, 90, 180, 86400)]
    ['4.1ms', '90s', '3m', '1d']
    """
    exact = Decimal(repr(float(seconds)))
    whole = (unit for unit in "dhm" if seconds and seconds % float(_SECONDS[unit]) == 0)
    unit = next(whole, "ms" if 0 < seconds < 1 else "s")
    return f"{(exact / _SECONDS[unit]).normalize():f}{unit}"


def parse_quantity(value: object) -> float:
    """A Kubernetes quantity as a number.

    >>> [parse_quantity(text) for text in ("250m", "1.5", "2e-1", "1Ki", 3)]
    [0.25, 1.5, 0.2, 1024.0, 3.0]
    """
    if isinstance(value, float) and math.isfinite(value):
        return value
    text = str(value).strip() if isinstance(value, str | int) else ""
    match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
    if not match:
        raise ValueError(f"{_quote(value)} is not a Kubernetes quantity; write it like 250m, 2 or 16Gi")
    return float(Decimal(match[1]) * _SCALES[match[2]])


def format_bytes(amount: float) -> str:
    """A Kubernetes quantity that `parse_quantity` reads back exactly.

    >>> [format_bytes(amount) for amount in (780 * 2**20, 2**31, 5e8, 1500, 0.4)]
    ['780Mi', '2Gi', '500M', '1500', '0.4']
    """
    whole = (unit for unit in ("Gi", "G", "Mi", "M", "Ki") if amount and amount % float(_SCALES[unit]) == 0)
    unit = next(whole, "")
    return f"{(Decimal(repr(float(amount))) / _SCALES[unit]).normalize():f}{unit}"


def millicores(cores: float) -> int:
    """Whole millicores, rounded up as Kubernetes does.

    >>> millicores(0.07), millicores(0.669000001)
    (70, 670)
    """
    return math.ceil(round(cores * 1000, 7))


def _quote(value: object) -> str:
    return repr(value)[:_LONGEST_TEXT] if isinstance(value, str | int | float | None) else f"a {type(value).__name__}"


def format_cpu(cores: float) -> str:
    return f"{round(cores * 1000, 1):.10g}m"
