// The pointer on the charts: it shows the values of every arm at its time, and a mouse drags out a range to zoom to.

const READOUT_LINES = ["latency", "misses", "ready", "floor", "predicted"];
const READOUT_LINES_IF_ANY = ["pending", "evicted", "booting"];

const SHORTEST_DRAG = 6; // pixels: less is a click

function connectPointer(charts, state, onZoom) {
  let dragStart = null;
  const endDrag = () => {
    dragStart = null;
    byId("selection").hidden = true;
  };
  charts.onpointerdown = (event) => {
    const place = placeOf(event, state);
    // Under a finger, a drag has to scroll the page.
    if (event.pointerType !== "mouse") return showReadout(state, event);
    if (event.button !== 0 || !place.isInside) return;
    dragStart = place;
    charts.setPointerCapture(event.pointerId);
    hideReadout();
  };
  charts.onpointermove = (event) => {
    if (!dragStart) return showReadout(state, event);
    const { x } = placeOf(event, state), selection = byId("selection"), width = Math.abs(x - dragStart.x);
    Object.assign(selection.style, { left: `${Math.min(x, dragStart.x)}px`, width: `${width}px` });
    selection.hidden = width < SHORTEST_DRAG;
  };
  charts.onpointerup = (event) => {
    const start = dragStart, end = placeOf(event, state);
    endDrag();
    if (!start || Math.abs(end.x - start.x) < SHORTEST_DRAG) return;
    onZoom((start.time + end.time) / 2, Math.abs(end.time - start.time));
  };
  charts.ondblclick = () => onZoom(0, state.data.duration);
  charts.onpointerleave = (event) => {
    if (event.pointerType === "mouse") hideReadout();
  };
  charts.onpointercancel = () => {
    endDrag();
    hideReadout();
  };
  addEventListener("keydown", ({ key }) => key === "Escape" && endDrag());
  addEventListener("pointerdown", ({ target }) => charts.contains(target) || hideReadout());
}

/** The time under the pointer and its pixel, or those of the nearer end of the axis. */
function placeOf(event, { range: [from, to] }) {
  const box = byId("charts").getBoundingClientRect(), pixels = box.width - MARGIN.left - MARGIN.right;
  const across = event.clientX - box.left - MARGIN.left, onAxis = clamp(across, 0, pixels);
  const time = from + (onAxis / pixels) * (to - from);
  return { time, x: MARGIN.left + onAxis, isInside: onAxis === across, box, pixels };
}

function showReadout(state, event) {
  const { data, runs, hiddenArms, range: [from, to] } = state;
  const { time: pointed, isInside, box, pixels } = placeOf(event, state);
  if (!isInside) return hideReadout();
  const row = Math.max(1, Math.round(pointed / data.rowSeconds));
  const time = Math.min(row * data.rowSeconds, data.duration);
  const valueOf = (run, name) => {
    const line = run.lines[name];
    if (line && name === "evicted") return String(line.values[line.times.indexOf(time)] ?? 0);
    const value = line ? valueAt(line, time, isHeldLine(name)) : null;
    if (value === null) return "–";
    return (line.stretch ? "≤" : "") + value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
  };
  const loads = runs.filter((run) => run.lines.load).map((run) => valueOf(run, "load"));
  const names = [...READOUT_LINES, ...READOUT_LINES_IF_ANY.filter((name) => runs.some((run) => run.lines[name]))];
  const headers = [`${data.percentile} ms`, ...names.slice(1), ...data.panels.map(({ name, service }) => service ?? name)];
  names.push(...data.panels.map(({ name }) => name));
  const cells = (tag, texts) => texts.map((text) => element(tag, {}, text));
  const readout = byId("readout"), cursor = byId("cursor");
  readout.replaceChildren(
    element("strong", {}, `${clock(time, data.duration)}, ${loads.join(" and ")} ${loadUnit(data)}`),
    element("table", {},
      element("tr", {}, ...cells("th", ["", ...headers])),
      ...runs.filter(({ arm }) => !hiddenArms.has(arm)).map((run) => element("tr", {},
        element("th", {}, armName(data.arms[run.arm])),
        ...cells("td", names.map((name) => valueOf(run, name)))))),
  );
  readout.hidden = cursor.hidden = false;
  const x = MARGIN.left + clamp((time - from) / (to - from), 0, 1) * pixels, y = event.clientY - box.top;
  cursor.style.left = `${x}px`;
  readout.style.left = "0"; // so that it is measured with all the room there is
  const { offsetWidth: wide, offsetHeight: high } = readout;
  readout.style.left = `${Math.max(0, x + 14 + wide > box.width ? x - 14 - wide : x + 14)}px`;
  readout.style.top = `${Math.max(0, y + 18 + high > box.height ? y - 18 - high : y + 18)}px`;
}

function hideReadout() {
  byId("readout").hidden = byId("cursor").hidden = true;
}
