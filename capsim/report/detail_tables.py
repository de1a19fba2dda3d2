"""The tables that follow a verdict's own: the other services, every pair of modes, and each mode's rivals."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from capsim.analysis.comparable import ArmRuns, in_worst_window
from capsim.analysis.money import money_digits
from capsim.analysis.rivals import Contest, CpuHpa
from capsim.analysis.sentences import why_no_winner
from capsim.analysis.verdict import Verdict
from capsim.records.record import ORIGIN, Family
from capsim.report.table import NONE, Line, Table, spread
from capsim.text import one_line

_OF_A_SERVICE = {
    "replica_seconds": ("Replica-seconds", ",.0f"),
    "peak_replicas": ("Peak", ",.1f"),
    "p95_ms": ("p95 (ms)", ",.1f"),
    "error_ratio": ("Errors", ".2%"),
    "misses_caused": ("Misses caused", ",.0f"),
}
_OF_A_NEIGHBOUR = {
    "slo_miss_ratio": ("SLO misses", ".2%"),
    "replica_seconds": ("Replica-seconds", ",.0f"),
    "unscheduled_seconds": ("With no node", ",.0f"),
    "evictions": ("Evictions", ",.1f"),
}
_BEST = "* "
_FAMILIES: dict[Family, str] = {
    "cpu": "CPU",
    "rate": "rate",
    "in_flight": "in flight",
    "backlog": "backlog",
    "own": "own autoscaler",
}


def called_tables(verdict: Verdict) -> Iterator[Table]:
    title = "The called services as their callers saw them"
    return _service_tables(verdict, lambda arm: arm.called, title, "Service and mode", _OF_A_SERVICE)


def neighbour_tables(verdict: Verdict) -> Iterator[Table]:
    title = "The neighbours, each by its own SLO"
    return _service_tables(verdict, lambda arm: arm.neighbours, title, "Neighbour and mode", _OF_A_NEIGHBOUR)


def _service_tables(
    verdict: Verdict,
    names: Callable[[ArmRuns], Iterable[str]],
    title: str,
    corner: str,
    columns: Mapping[str, tuple[str, str]],
) -> Iterator[Table]:
    means = {arm.label: {name: arm.service_means[name] for name in names(arm)} for arm in verdict.arms}
    rows: list[Line] = []
    for name in dict.fromkeys(name for own in means.values() for name in own):
        rows.append([one_line(name).strip(), *[""] * len(columns)])
        for label, own in means.items():
            if name in own:
                cells = (_cell(own[name][key], style) for key, (_, style) in columns.items())
                rows.append([f"  {one_line(label)}", *cells])
    if rows:
        mean = ", mean of the seeds" * any(len(arm.seeds) > 1 for arm in verdict.arms)
        headers = [corner, *(header for header, _ in columns.values())]
        yield Table(f"{title}, {ORIGIN[verdict.backend]}{mean}", headers, rows, [])


def _cell(value: float | None, style: str) -> str:
    return NONE if value is None else format(value, style).removesuffix(".0")


def pair_tables(verdict: Verdict) -> Iterator[Table]:
    """None for two modes, whose difference is in the verdict's own table."""
    if len(verdict.pairs) < 2:
        return
    digits = money_digits(arm.mean("cost_a_month") for arm in verdict.arms)
    rows = [
        [
            one_line(f"{pair.arm.label} vs {pair.other.label}"),
            spread(pair.misses, "+z.2f", 100),
            spread(pair.cost_a_month, f"+z,.{digits}f"),
            one_line(pair.winner or f"none: {why_no_winner(pair)}"),
        ]
        for pair in verdict.pairs
    ]
    title = f"Every pair, {ORIGIN[verdict.backend]}: the first less the second{_reach(verdict)}"
    yield Table(title, ["Pair", "Misses (points)", "Cost a month", "Winner"], rows, [], prose=(0, 3))


def rival_tables(verdict: Verdict) -> Iterator[Table]:
    if not verdict.contests:
        return
    hpas = {arm.name: hpa for arm, hpa in verdict.cpu_hpas}
    rows = [line for arm, contest in verdict.contests for line in _rivals(arm, contest, hpas.get(arm.name))]
    flags = [_to_run(arm, contest) for arm, contest in verdict.contests]
    title = (
        "The best rival of each family, simulated: its misses at the mode's cost, and the mode's saving at the same "
        f"misses{in_worst_window(verdict.slo)}{_reach(verdict)}. {_BEST}marks the best of all"
    )
    yield Table(
        title, ["Mode and family", "Setting nearest in cost", "Misses (%)", "Saving (%)"], rows, flags, prose=(1,)
    )


def _to_run(arm: ArmRuns, contest: Contest) -> str:
    """The rival behind the saving, since that number leads."""
    best = contest.best
    which, flags = ("behind the saving", best.saving_flags) if best.at_misses else ("at the cost", best.flags)
    return one_line(f"To run the best rival {which} of {arm.name}: --mode reactive {flags}".rstrip())


def _rivals(arm: ArmRuns, contest: Contest, hpa: CpuHpa | None) -> Iterator[Line]:
    yield [one_line(arm.label), "", "", ""]
    for rival in contest.families:
        misses = f"{rival.at_cost.misses.mean * 100:.2f}" if rival.at_cost else NONE
        saving = rival.saving if arm.valid else None
        yield [
            f"  {_FAMILIES[rival.family]}",
            one_line(rival.description),
            _BEST * bool(rival.at_cost and rival.family == contest.best.family) + misses,
            _BEST * bool(saving and saving == contest.best.saving) + spread(saving, "+z.1f", 100),
        ]
    if hpa:
        yield ["  CPU, own behavior", hpa.nearest.description, f"{hpa.at_cost.misses.mean * 100:.2f}", NONE]


def _reach(verdict: Verdict) -> str:
    return ", ± half the 95 % interval" * any(len(arm.seeds) > 1 for arm in verdict.arms)
