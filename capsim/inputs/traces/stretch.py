"""The stretch of a trace that is used, and whether too much of it would be made up."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import dates
from capsim.inputs.traces.numbers import parse_numbers
from capsim.inputs.traces.questions import Question, TraceReading
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.wording import counted, quote, spoken_duration
from capsim.inputs.traces.zones import chosen_zone, to_utc
from capsim.scenario.load import TraceOptions
from capsim.units import format_duration, parse_duration

SLACK = 0.001
"""Times are shown to the millisecond, so one that is typed back may be off by this much."""
_FEW_STEPS = 3


class Gap(NamedTuple):
    start: float
    end: float
    fault: str


def stretch_of(trace: Trace, reading: TraceReading) -> Trace:
    """The stretch that the options choose, unless it has a large gap."""
    first, last, options = trace.bins.start, trace.bins.end, reading.options
    start = first if options.start is None else _start(trace, options.start, reading)
    end = last if options.duration is None else start + options.duration
    # A log's first bin begins with its first request, but may be asked for by the minute that it is in.
    if not first - trace.step < start < last - SLACK or end <= first + SLACK:
        raise InputError(
            f"runs for {spoken_duration(last - first)} from {trace.when(first)} to {trace.when(last)}, and the time "
            f"range from {reading.flag('start', options.start or '0s')} is outside that. Choose a time in it."
        )
    if end > last + SLACK:
        reading.note(f"The trace ends {spoken_duration(last - start)} after the start, short of the duration.")
    part = trace.between(max(start, first), min(end, last))
    if gap := large_gap(part, options):
        before, after = round(gap.start - start, 3), round(part.bins.end - gap.end, 3)
        later = {"start": trace.when(gap.end)} | ({"duration": format_duration(after)} if options.duration else {})
        cuts = [({"duration": format_duration(before)}, "keep what comes before"), (later, "keep what comes after")]
        cuts = (cuts if before > after else cuts[::-1])[: 1 + (min(before, after) > _FEW_STEPS * trace.step)]
        raise Question(gap.fault, [*cuts, ({"gaps": "zero"}, "there was no traffic")])
    note_gaps(part, reading)
    return part


def large_gap(part: Trace, options: TraceOptions) -> Gap | None:
    """A silence that no line may be drawn across, and that the options do not account for."""
    is_log, bins, step = part.unit == "request", part.bins, part.step
    if options.gaps == "zero" or (options.gaps and not is_log and (options.start or options.duration)):
        return None
    silences = bins.stretches(bins.rates == 0) if is_log else part.gaps
    lengths, span = np.diff(silences)[:, 0], bins.end - bins.start
    far = max(60 * step, 3600 * is_log, 10 * (np.sort(lengths)[-3] if len(lengths) > 2 else 0))
    for ends, edge, side in ((silences[-1:], bins.end, "after"), (silences[:1], bins.start, "before")):
        if np.diff(ends).sum() > far and 0 < np.abs(ends - edge).min() <= _FEW_STEPS * step:
            fault = f"The time on {part.places.nearest(edge)} is {spoken_duration(np.ptp(ends))} {side} all the others."
            return Gap(float(ends[0, 0]), float(ends[0, 1]), f"{fault} Correct or remove it, or leave it out.")
    if is_log:  # a service may well be idle for an hour, or each night
        is_large = max(lengths[lengths > 3600].max(initial=0), lengths[lengths > 86400].sum()) > span / 2
    else:
        is_large = lengths.max(initial=0) > max(_FEW_STEPS * step, span / 5) or lengths.sum() > max(10 * step, span / 2)
    if not is_large or (options.gaps and not is_log):
        return None
    start, end = silences[lengths.argmax()].tolist()
    where = f"{spoken_duration(end - start)} from {part.when(start)}, up to {part.places.nearest(end)}"
    share = f"{lengths.sum() / span:.0%} of {spoken_duration(span)}"
    return Gap(start, end, f"Nothing was recorded for {share}. The longest gap is {where}.")


def note_gaps(part: Trace, reading: TraceReading) -> None:
    if len(part.gaps):
        start, end = max(part.gaps.tolist(), key=lambda gap: gap[1] - gap[0])
        reading.note(
            f"Bridged {counted(len(part.gaps), 'gap')}, {spoken_duration(part.missing)} in all "
            f"({100 * part.missing / part.duration:.3g} % of the trace). The longest is "
            f"{spoken_duration(end - start)}, from {part.when(start)}."
        )


def typed_time(text: str, reading: TraceReading) -> tuple[float, bool]:
    """Seconds since 1970 or NaN, and whether they are only what a wall clock showed."""
    time, (is_zoneless,) = dates.parse_times([text], [order] if (order := reading.options.date_order) else dates.ORDERS)
    if np.isnan(time[0]):
        return float(((number := parse_numbers([text]).values) * dates.epoch_scale(number))[0]), False
    return float(time[0]), bool(is_zoneless)


def _start(trace: Trace, text: str, reading: TraceReading) -> float:
    with suppress(ValueError):
        return trace.bins.start + parse_duration(text)
    time, is_zoneless = typed_time(text, reading)
    if is_zoneless and (zone := chosen_zone(reading)):
        time = float(to_utc(np.array([time]), zone)[0])
    elif is_zoneless and trace.is_calendar and not any("read as UTC" in note for note in reading.notes):
        reading.note("The start has no zone and was read as UTC.")
    if np.isnan(time) or time <= 86400 < trace.bins.start:  # the last is a time of day, with no date
        raise InputError(
            f"the start {quote(text)} is neither a time nor a duration from the beginning. "
            f"Write it like {reading.flag('start', trace.when(trace.peak_time))} or {reading.flag('start', '90m')}."
        )
    return time
