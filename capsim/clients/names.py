"""What the API server takes as a name."""

import re

DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
OBJECT_NAME = rf"(?=[^/]{{1,253}}(?:/|$)){DNS_LABEL}(?:\.{DNS_LABEL})*"


def check_namespace(name: str) -> str:
    if not re.fullmatch(DNS_LABEL, name):
        raise ValueError(f"'{name:.70}' is no namespace; use up to 63 lower-case letters, digits and hyphens")
    return name


def check_object_name(name: str) -> str:
    if not re.fullmatch(OBJECT_NAME, name):
        raise ValueError(f"'{name:.70}' is no Kubernetes name; use lower-case letters, digits, hyphens and dots")
    return name
