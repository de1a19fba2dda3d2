"""Arrival times from a load curve: a request starts when the integral of the rate reaches its mark."""

import math

from capsim.scenario.curve import Floats


def place(gaps: Floats, mark: float, segment: int, times: Floats, rates: Floats, totals: Floats) -> tuple[float, int]:
    """Overwrite `gaps`, the distances between the marks after `mark`, with arrival times; infinite past the curve.

    `totals` is the integral up to each of the curve's points. Returns the `mark` and `segment` to go on from.
    """
    done = 0
    while done < len(gaps) and segment < len(times) - 1:
        rest, count, last_mark = gaps[done:], 0, totals[segment + 1]
        while count < len(rest) and mark + rest[count] <= last_mark:
            mark += rest[count]
            rest[count] = mark
            count += 1

        start, end, rate, total = times[segment], times[segment + 1], rates[segment], totals[segment]
        slope = (rates[segment + 1] - rate) / (end - start)
        for index in range(count):
            # The root of rate·t + slope·t²/2 = area, in the form that holds as the slope goes to zero.
            area = rest[index] - total
            time = start + 2 * area / (rate + math.sqrt(max(0.0, rate * rate + 2 * slope * area)))
            rest[index] = time if time < end else end
        done += count
        if done < len(gaps):
            segment += 1
    for index in range(done, len(gaps)):
        gaps[index] = math.inf
    return mark, segment
