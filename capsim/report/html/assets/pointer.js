// The pointer on the charts: it shows the values of every arm at its time, chooses a minute, or drags out a range.

const READOUT_LINES = ["latency", "misses", "ready", "floor", "predicted"];
const READOUT_LINES_IF_ANY = ["pending", "evicted", "booting"];

const SHORTEST_DRAG = 6; // pixels: less is a click
const DOUBLE_CLICK_MS = 300;

function connectPointer(charts, state, onZoom, onChoose) {
  let dragStart = null, click = null;
  const endDrag = () => {
    dragStart = null;
    byId("selection").hidden = true;
  };
  charts.onpointerdown = (event) => {
    const place = placeOf(event, state);
    // Under a finger, a drag has to scroll the page.
    if (event.pointerType !== "mouse") return showReadout(state, event, onChoose);
    clearTimeout(click);
    if (event.button !== 0 || !place.isInside) return;
    dragStart = place;
    charts.setPointerCapture(event.pointerId);
    hideReadout();
  };
  charts.onpointermove = (event) => {
    if (!dragStart) return showReadout(state, event, event.pointerType !== "mouse" && onChoose);
    const { x } = placeOf(event, state), selection = byId("selection"), width = Math.abs(x - dragStart.x);
    Object.assign(selection.style, { left: `${Math.min(x, dragStart.x)}px`, width: `${width}px` });
    selection.hidden = width < SHORTEST_DRAG;
  };
  charts.onpointerup = (event) => {
    const start = dragStart, end = placeOf(event, state);
    endDrag();
    if (!start) return;
    if (Math.abs(end.x - start.x) < SHORTEST_DRAG) click = setTimeout(() => onChoose(start.time), DOUBLE_CLICK_MS);
    else onZoom((start.time + end.time) / 2, Math.abs(end.time - start.time));
  };
  charts.ondblclick = () => {
    clearTimeout(click);
    onZoom(0, state.data.duration);
  };
  charts.onpointerleave = (event) => {
    if (event.pointerType === "mouse") hideReadout();
  };
  charts.onpointercancel = () => {
    endDrag();
    hideReadout();
  };
  addEventListener("keydown", ({ key }) => key === "Escape" && endDrag());
  addEventListener("pointerdown", ({ target }) => byId("plot").contains(target) || hideReadout());
}

/** The time under the pointer and its pixel, or those of the nearer end of the axis. */
function placeOf(event, { range: [from, to] }) {
  const box = byId("charts").getBoundingClientRect(), pixels = box.width - MARGIN.left - MARGIN.right;
  const across = event.clientX - box.left - MARGIN.left, onAxis = clamp(across, 0, pixels);
  const time = from + (onAxis / pixels) * (to - from);
  return { time, x: MARGIN.left + onAxis, isInside: onAxis === across, box, pixels };
}

/** A finger cannot hover, so its tap shows the values, with a button for `onChoose`. */
function showReadout(state, event, onChoose) {
  const { data, runs, hiddenArms, range: [from, to] } = state;
  const { time: pointed, isInside, box, pixels } = placeOf(event, state);
  if (!isInside) return hideReadout();
  const row = Math.max(1, Math.round(pointed / data.rowSeconds));
  const time = Math.min(row * data.rowSeconds, data.duration);
  const loads = runs.filter((run) => run.lines.load).map((run) => valueText(run, "load", time));
  const names = [...READOUT_LINES, ...READOUT_LINES_IF_ANY.filter((name) => runs.some((run) => run.lines[name]))];
  const headers = [`${data.percentile} ms`, ...names.slice(1).map((name) => (name === "floor" ? "min" : name)),
    ...data.panels.map(({ name, service }) => service ?? name)];
  names.push(...data.panels.map(({ name }) => name));
  const cells = (tag, texts) => texts.map((text) => element(tag, {}, text));
  const readout = byId("readout"), cursor = byId("cursor");
  readout.replaceChildren(
    element("strong", {}, `${clock(time, data.duration)}, ${loads.join(" and ")} ${loadUnit(data)}`),
    element("table", {},
      element("tr", {}, ...cells("th", ["", ...headers])),
      ...runs.filter(({ arm }) => !hiddenArms.has(arm)).map((run) => element("tr", {},
        element("th", {}, armName(data.arms[run.arm])),
        ...cells("td", names.map((name) => valueText(run, name, time)))))),
    ...(onChoose ? [element("button", { type: "button", onclick: () => onChoose(time) }, "Show the decisions")] : []),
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
