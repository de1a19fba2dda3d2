// Reading a line: {times, values, stretch}, where null is unknown.

const HELD_LINES = ["ready", "floor", "predicted", "pending", "nodes", "booting"];
const isHeldLine = (name) => HELD_LINES.includes(name) || name.startsWith("called-");

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

/** The points in `range`. Where several share a pixel, its extremes and its last point stand for them. */
function pointsInView({ times, values }, [from, to], pixels) {
  const first = Math.max(0, firstWhere(times, (time) => time > from) - 1);
  const end = Math.min(times.length, firstWhere(times, (time) => time >= to) + 1);
  const pixelOf = (index) => Math.floor(((times[index] - from) / (to - from)) * pixels);
  const kept = [];
  for (let start = first, next; start < end; start = next) {
    let lowest = start, highest = start;
    for (next = start + 1; next < end && pixelOf(next) === pixelOf(start); next++) {
      if (values[next] === null) continue;
      if (values[lowest] === null || values[next] < values[lowest]) lowest = next;
      if (values[highest] === null || values[next] > values[highest]) highest = next;
    }
    kept.push(...[...new Set([lowest, highest, next - 1])].sort((a, b) => a - b));
  }
  return kept.map((index) => ({ time: times[index], value: values[index] }));
}

/** The value of the row that ends at `time`, or null. A thinned line knows only what that value is at most. */
function valueAt({ times, values, stretch }, time, isHeld) {
  if (time > times.at(-1) || time < times[0]) return null;
  if (stretch) {
    const [first, end] = [-stretch, stretch].map((offset) => firstWhere(times, (other) => other > time + offset));
    const near = values.slice(first, end);
    return near.reduce((most, value) => (most === null || value > most ? value : most), null);
  }
  return values[isHeld ? firstWhere(times, (other) => other > time) - 1 : firstWhere(times, (other) => other >= time)];
}

function valueText(run, name, time) {
  const line = run.lines[name];
  if (line && name === "evicted") return String(line.values[line.times.indexOf(time)] ?? 0);
  const value = line ? valueAt(line, time, isHeldLine(name)) : null;
  if (value === null) return "–";
  return (line.stretch ? "≤" : "") + value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
}
