"""A scan as its opening sentences, one table, and JSON."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from capsim.analysis.money import money_digits
from capsim.errors import first_few
from capsim.experiment.scan.findings import STATUSES, Finding, Scan
from capsim.experiment.scan.sentences import change_text
from capsim.experiment.tuning.wording import duration_text
from capsim.report.table import NONE, Table
from capsim.text import one_line

RISK_NAMES = {
    "cannot_scale": "cannot scale",
    "at_maximum": "at its maximum",
    "flapping": "flaps",
    "held_by_memory": "held up by memory",
}
_LONGEST_CELL = 110
_EXAMPLE = "this is an example, of a made-up shop"


def money(amount: float | None, scan: Scan) -> str:
    digits = min(2, money_digits(one.cost_a_month for one in scan.services))
    return NONE if amount is None else f"{amount:,.{digits}f}"


def answer(scan: Scan) -> list[str]:
    saving, count = [one for one in scan.services if (one.saving or 0) > 0], len(scan.services)
    saved, cost = money(scan.saving_a_month, scan), money(sum(one.cost_a_month or 0 for one in saving), scan)
    judged = sum(one.saving is not None for one in scan.services)
    costly = [one for one in scan.with_status("advice") if (one.saving or 0) <= 0]
    if len(saving) == 1:
        first = f"Change {saving[0].label}: it could save {saved} a month, of the {cost} that it costs."
    elif saving:
        first = (
            f"{len(saving)} of {count} services could save {saved} a month, of the {cost} that they cost; "
            f"begin with {saving[0].label}."
        )
    elif costly:
        first = f"Change {costly[0].label}, though it saves nothing."
    elif judged:
        first = f"No saving was found in {_services(judged)}."
    else:
        first = "No service could be judged, so nothing is known of savings."
        first += "".join(f" {one.label}: {one.reason}" for one in scan.services[:1])
    sentences = [first]
    at_risk = [f"{one.label} ({RISK_NAMES[one.risks[0].kind]})" for one in scan.at_risk]
    # Only a replay that matched gives today's misses, so a service that has them is skipped for an SLO that it fails.
    unmet = [one for one in scan.with_status("skipped") if one.slo_miss_ratio_today is not None]
    if at_risk := [f"{one.label} (too many SLO misses)" for one in (*unmet, *costly) if not one.risks] + at_risk:
        sentences.append(f"At risk: {first_few(at_risk, 3)}.")
    unlike, skipped = (len(scan.with_status(status)) for status in STATUSES[2:])
    causes = {"whose replay did not match": unlike, "that had to be skipped": skipped}
    without = " and ".join(f"{_services(count)} {cause}" for cause, count in causes.items() if count)
    blind = sum(bool(one.advice and one.measured and not one.measured.histogram) for one in scan.services)
    certainty = {
        _EXAMPLE: scan.is_example,
        "savings are simulated, by a replay that matched the history": judged,
        f"latency was not checked for {_services(blind)} with no histogram": blind,
        f"there is no advice for {without}": without,
    }
    if words := "; ".join(part for part, holds in certainty.items() if holds):
        sentences.append(f"{words[0].upper()}{words[1:]}.")
    return list(map(one_line, sentences))


def method(scan: Scan) -> str:
    until = f"{datetime.fromtimestamp(scan.end, UTC):%Y-%m-%d %H:%M} UTC"
    return (
        f"Savings are simulated, on each service's own history within the {duration_text(scan.end - scan.start)} up to "
        f"{until}. Cost is {scan.cost_basis}. The bill falls only when nodes are removed."
    )


def scan_table(scan: Scan, most_rows: int | None = None) -> Table:
    rows = [
        [
            one_line(one.label),
            "at risk" if one.risks and one.status == "fine" else one.status,
            money(one.saving_a_month or None, scan),
            f"{one.saving * 100:.0f} %" if one.saving else NONE,
            one_line(in_brief(one)),
        ]
        for one in scan.services[:most_rows]
    ]
    rest = len(scan.services) - len(rows)
    more = [f"The page and --details have {rest:,} more service{'s' * (rest > 1)}."] * bool(rest)
    headers = ["Service", "Status", "Saving a month", "Of its cost", "Change, risk or cause"]
    return Table(
        "", headers, rows, [*more, *[method(scan)] * any(one.saving is not None for one in scan.services)], prose=(4,)
    )


def in_brief(finding: Finding) -> str:
    parts = list(dict.fromkeys(RISK_NAMES[risk.kind].upper() for risk in finding.risks))
    if finding.advice:
        parts.append(", ".join(map(change_text, finding.advice.changes)))
    elif finding.status != "fine":
        cause = re.split(r"\.(?: |$)|: |, as ", finding.reason)[0]
        parts.append(cause if len(cause) <= _LONGEST_CELL else f"{cause[:_LONGEST_CELL]}...")
    return "; ".join(parts)


def scan_data(scan: Scan) -> dict[str, Any]:
    """docs/reference/output.md lists the keys."""
    data = scan.model_dump(mode="json", exclude={"services": {"__all__": {"chart"}}})
    return {"backend": "sim", "sentences": [*answer(scan), method(scan)], "saving_a_month": scan.saving_a_month} | data


def scan_json(data: dict[str, Any]) -> bytes:
    return (json.dumps(data, indent=2, allow_nan=False) + "\n").encode()


def _services(count: int) -> str:
    return f"{count} service{'s' * (count != 1)}"
