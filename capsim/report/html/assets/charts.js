// Panels on one time axis, as one SVG that is drawn anew for every change.

const INK = "#404040";
const MARGIN = { left: 46, right: 18, top: 24, bottom: 46 };
const PANELS = [
  { name: "load", top: 24, height: 88, title: (data) => `Load (${loadUnit(data)})` },
  { name: "latency", top: 145, height: 145, title: (data) => `${data.percentile} ${latencyName(data)} (ms)` },
  { name: "misses", top: 322, height: 88, title: (data) => `SLO misses (${counted(data)} in ${data.rowSeconds} s)` },
  { name: "replicas", top: 443, height: 171, title: () => "Replicas" },
];
const FURTHER = { top: 647, height: 88, gap: 33 };
const FURTHER_TITLES = { nodes: "Ready nodes (shaded: booting)", backlog: "Backlog (messages)" };
const TICK = 3, OVERHANG = 10, DIGIT_WIDTH = 7.5;

const loadUnit = (data) => (data.isOfMessages ? "messages/s" : "req/s");
const latencyName = (data) => (data.isOfMessages ? "from arrival to done" : "latency");
const counted = (data) => (data.isOfMessages ? "messages" : "requests");

/** The four that every run has, then nodes, a queue's backlog and the pods of each other service. */
function panelsOf(data) {
  return [...PANELS, ...data.panels.map(({ name, service }, place) => ({
    name, top: FURTHER.top + place * (FURTHER.height + FURTHER.gap), height: FURTHER.height,
    title: () => FURTHER_TITLES[name] ?? `Ready replicas of ${service}`,
  }))];
}

function drawCharts(holder, state, width) {
  const { data, range, marked, minute } = state, pixels = Math.max(1, width - MARGIN.left - MARGIN.right);
  const curves = curvesInView(state, pixels), scales = scalesFor(curves, data);
  const layout = panelsOf(data), bottom = layout.at(-1).top + layout.at(-1).height;
  const ticks = timeTicks(range, data.duration, Math.max(3, width / (data.duration > DAY ? 110 : 64)));
  const x = (time) => ((time - range[0]) / (range[1] - range[0])) * pixels, frame = { data, pixels, ticks, x };
  const panels = layout.map((panel) => (
    drawPanel(panel, curves.filter((curve) => curve.panel === panel.name), scales[panel.name], frame)));
  const parts = [...panels, drawTimeAxis(frame, bottom)];
  if (marked && range[0] <= marked.time && marked.time <= range[1]) {
    parts.push(rule("decision", x(marked.time), MARGIN.top, x(marked.time), bottom));
  }
  if (minute) {
    const [left, right] = [minute.number, minute.number + 1].map((edge) => clamp(x(edge * MINUTE), 0, pixels));
    parts.unshift(shape("rect", { class: "minute", x: left, y: MARGIN.top, width: right - left, height: bottom - MARGIN.top }));
  }
  holder.replaceChildren(shape("svg", { width, height: bottom + MARGIN.bottom }, group({}, MARGIN.left, 0, ...parts)));
}

// What to draw

/** The points of every line that is not hidden, with its panel and its stroke. Later ones are drawn on top. */
function curvesInView({ data, runs, hiddenArms, hiddenLines, range }, pixels) {
  const curves = [];
  const add = (run, name, panel, style) => {
    const line = run.lines[name];
    if (!line || hiddenLines.has(name)) return;
    const points = pointsInView(line, range, pixels), isThinned = line.stretch > 0;
    // A count holds until it changes, and a row's rate is its mean over the time that the row ends.
    const steps = isHeldLine(name) ? "after" : name === "load" && !isThinned ? "before" : null;
    // Close up, dots tell what was kept of a thinned line from what only joins it.
    const isDotted = isThinned && points.length < pixels / 8;
    curves.push({ arm: run.arm, name, panel, style, points, steps, isDotted });
  };
  const loads = runs.filter((run) => run.lines.load);
  for (const run of loads) {
    add(run, "load", "load", { color: loads.length > 1 ? data.arms[run.arm].colour : INK, "stroke-width": 1.2 });
  }
  // Dashes on a line that turns at every pixel are only noise.
  const isDense = (range[1] - range[0]) / data.rowSeconds > pixels / 2;
  for (const run of runs.filter(({ arm }) => !hiddenArms.has(arm))) {
    const { colour: color, dashes } = data.arms[run.arm];
    const own = { color, "stroke-width": data.lineWidth, "stroke-dasharray": dashes.join(" ") || "none" };
    add(run, "latency", "latency", isDense ? { color } : own);
    add(run, "misses", "misses", isDense ? { color } : own);
    add(run, "predicted", "replicas", { color, opacity: 0.4 });
    add(run, "floor", "replicas", { color, "stroke-width": 1.3, "stroke-dasharray": "1.5 2" });
    add(run, "ready", "replicas", own);
    add(run, "pending", "replicas", { color, opacity: 0.3 });
    add(run, "evicted", "replicas", { color, "stroke-width": 2 });
    add(run, "booting", "nodes", { color, opacity: 0.3 });
    for (const { name } of data.panels) add(run, name, name, isDense && !isHeldLine(name) ? { color } : own);
  }
  return curves;
}

/** For each panel, its ticks, and the share of its height at which a value stands. */
function scalesFor(curves, { slo, panels }) {
  const valuesOf = (...names) => curves.filter(({ name }) => names.includes(name))
    .flatMap(({ points }) => points.map(({ value }) => value)).filter((value) => value !== null);
  const top = (...names) => valuesOf(...names).reduce((a, b) => Math.max(a, b), 0);
  // A prediction is not clamped, and one wild value must not flatten the pods that really ran.
  const pods = top("ready", "floor", "pending", "evicted") || top("predicted");
  return {
    load: linearScale(top("load"), 3),
    latency: logScale([...valuesOf("latency"), ...(slo ? [slo.ms] : [])]),
    misses: linearScale(top("misses"), 3),
    replicas: linearScale(Math.min(Math.max(pods, top("predicted")), 1.5 * pods), 5),
    ...Object.fromEntries(panels.map(({ name }) => [name, linearScale(top(name), 3)])),
    nodes: linearScale(top("nodes", "booting"), 3),
  };
}

/** From zero, with whole ticks unless all values are under 1. */
function linearScale(highest, mostTicks) {
  const top = highest || 1, least = top >= 1 ? Math.max(1, top / mostTicks) : top / mostTicks;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * decade).find((candidate) => candidate >= least);
  const low = -0.02 * top, high = 1.08 * top;
  const ticks = Array.from({ length: Math.floor(high / step) + 1 }, (_, number) => number * step);
  return { ticks, share: (value) => (value - low) / (high - low) };
}

function logScale(values) {
  const positive = values.filter((value) => value > 0);
  const high = 1.5 * (positive.reduce((a, b) => Math.max(a, b), 0) || 100);
  const low = positive.reduce((a, b) => Math.min(a, b / 1.3), high / 12);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...(high / low < 300 ? [1, 3] : [1]).map((factor) => factor * 10 ** power));
  }
  return {
    ticks: ticks.filter((tick) => low <= tick && tick <= high),
    share: (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low),
  };
}

// Drawing

function drawPanel({ name, top, height, title }, curves, scale, { data, pixels, ticks, x }) {
  const y = (value) => height * (1 - scale.share(value));
  const slo = name === "latency" && data.slo ? [
    rule("slo", 0, y(data.slo.ms), pixels, y(data.slo.ms)),
    shape("text", { x: pixels, y: -5, "text-anchor": "end" }, `— ${data.slo.label}`),
  ] : [];
  return group({ "data-panel": name }, 0, top,
    shape("text", { class: "title", y: -5 }, title(data)),
    ...ticks.times.map((time) => rule("grid upright", x(time), 0, x(time), height)),
    ...scale.ticks.map((value) => group({ class: "tick" }, 0, y(value),
      rule("grid", 0, 0, pixels, 0),
      rule("axis", -TICK, 0, 0, 0),
      shape("text", { x: -TICK - 2, y: 4, "text-anchor": "end" }, tickLabel(value)))),
    rule("axis", 0, 0, 0, height),
    // An inner <svg> cuts off what lies outside it.
    shape("svg", { width: pixels, height }, ...curves.map((curve) => drawCurve(curve, x, y, pixels))),
    ...slo);
}

function drawTimeAxis({ pixels, ticks, x }, bottom) {
  // A long label at either end moves inward, where it is not cut off.
  const shift = (time, label) => {
    const half = (label.length * DIGIT_WIDTH) / 2;
    return clamp(x(time), half - MARGIN.left, pixels + MARGIN.right - half) - x(time);
  };
  return group({ class: "time" }, 0, bottom,
    rule("axis", 0, 0, pixels, 0),
    ...ticks.times.map((time, place) => group({ class: "tick" }, x(time), 0,
      rule("axis", 0, 0, 0, TICK),
      shape("text", { x: shift(time, ticks.labels[place]), y: 17 }, ticks.labels[place]))),
    shape("text", { x: pixels / 2, y: 40 }, `Time (${ticks.unit})`));
}

/** Short enough for the margin. */
function tickLabel(value) {
  const notation = value >= 100_000 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 3, useGrouping: false });
}

function drawCurve({ arm, name, style, points, steps, isDotted }, x, y, pixels) {
  const placed = points.map(({ time, value }) => ({ x: x(time), y: value === null ? null : y(value) }));
  const curve = shape("g", { class: "curve", "data-line": name, "data-arm": arm, ...style });
  if (name === "evicted") {
    curve.append(shape("path", { d: placed.map((point) => `M${pair(point)}m-4,-4l8,8m0,-8l-8,8`).join("") }));
    return curve;
  }
  // Close up, a step may end millions of pixels away, and a browser would lay out every dash on the way there.
  const near = (point) => ({ x: clamp(point.x, -OVERHANG, pixels + OVERHANG), y: Math.max(point.y, -OVERHANG) });
  const pieces = piecesBetweenGaps(placed, steps).map((piece) => (steps ? piece.map(near) : piece));
  if (name === "pending" || name === "booting") {
    const areas = pieces.map((piece) => [{ ...piece[0], y: y(0) }, ...piece, { ...piece.at(-1), y: y(0) }]);
    curve.append(shape("path", { class: "filled", d: outline(areas) }));
    return curve;
  }
  // A point between two gaps has no line to show it.
  const dots = pieces.filter((piece) => isDotted || piece.length === 1).flat();
  curve.append(
    shape("path", { d: outline(pieces) }),
    ...dots.map((dot) => shape("circle", { class: "filled", cx: dot.x, cy: dot.y, r: 2.5 })),
  );
  return curve;
}

/** The corners of each unbroken piece. A line in `steps` changes "before" or "after" it has run between two points. */
function piecesBetweenGaps(points, steps) {
  const pieces = [];
  points.forEach((point, place) => {
    const last = points[place - 1], continues = last !== undefined && last.y !== null;
    // A held value lasts until the next point, even if that one is unknown.
    if (continues && steps === "after") pieces.at(-1).push({ x: point.x, y: last.y });
    if (point.y === null) return;
    if (!continues) pieces.push([]);
    else if (steps === "before") pieces.at(-1).push({ x: last.x, y: point.y });
    pieces.at(-1).push(point);
  });
  return pieces;
}

const pair = ({ x, y }) => `${x.toFixed(2)},${y.toFixed(2)}`;
const outline = (pieces) => pieces.map((piece) => `M${piece.map(pair).join("L")}`).join("");
const rule = (kind, x1, y1, x2, y2) => shape("line", { class: kind, x1, y1, x2, y2 });
const group = (attributes, x, y, ...children) => (
  shape("g", { ...attributes, transform: `translate(${x} ${y})` }, ...children));
