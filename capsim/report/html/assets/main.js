// What the reader has chosen, and the controls that change it.

const NARROWEST = 20, AROUND_A_DECISION = 10 * MINUTE, LONGEST_LEAD_UP = 30 * MINUTE;
const PRINT_WIDTH = 680; // pixels that fit both A4 and Letter
const data = JSON.parse(byId("data").textContent), charts = byId("charts");
const state = {
  data, view: null, runs: [], decisions: [], range: [0, data.duration],
  hiddenArms: new Set(), hiddenLines: new Set(), listedArm: null, page: 0, marked: null, minute: null,
  isPrinting: false,
};

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function render() {
  hideReadout();
  listDecisions(state, mark);
  describeMarked(state);
  describeMinute(state);
  drawCharts(charts, state, state.isPrinting ? PRINT_WIDTH : charts.parentElement.clientWidth);
}

async function showChosenView() {
  const chosen = () => data.views[byId("seed").selectedIndex], view = chosen();
  byId("figure").ariaBusy = "true";
  const runs = await Promise.all(view.runs.map(async (run) => ({ ...run, ...(await unpack(run.packed)) })));
  if (view !== chosen()) return; // the reader has moved on
  Object.assign(state, { view, runs, decisions: decisionsOf(runs), page: 0, marked: null, minute: null });
  listWorstMinutes(state, chooseMinute);
  byId("minute-arm").replaceChildren(...runs.map(({ arm }) => element("option", {}, data.arms[arm].name)));
  const origins = [...new Set(runs.map((run) => run.origin))];
  const shown = `${origins.join(" and ")}, ${view.label}.`;
  byId("shown").textContent = shown[0].toUpperCase() + shown.slice(1);
  byId("arms").replaceChildren(...runs.map(({ arm, flags, origin }) => element("label", {},
    element("input", {
      type: "checkbox", checked: !state.hiddenArms.has(arm), onchange: () => toggle(state.hiddenArms, arm),
    }),
    armName(data.arms[arm]),
    ...[...(origins.length > 1 ? [origin] : []), ...flags].map((flag) => element("span", { className: "flag" }, flag)))));
  render();
  byId("figure").ariaBusy = "false";
}

function toggle(hidden, key) {
  if (!hidden.delete(key)) hidden.add(key);
  render();
}

function setRange(centre, wanted) {
  const span = clamp(wanted, NARROWEST, data.duration);
  const from = clamp(centre - span / 2, 0, data.duration - span);
  Object.assign(state, { range: [from, from + span], page: 0 });
}

function zoom(centre, span) {
  setRange(centre, span);
  render();
}

function mark(decision) {
  if (state.range[1] - state.range[0] > 3 * AROUND_A_DECISION) setRange(decision.time, AROUND_A_DECISION);
  state.marked = decision;
  state.page = Math.floor(decisionsInView(state).indexOf(decision) / PAGE_ROWS);
  unhide(decision.arm);
  render();
  byId("marked").focus({ preventScroll: true });
  byId("marked").scrollIntoView();
}

function unhide(shown) {
  state.hiddenArms.delete(shown);
  byId("arms").querySelectorAll("input")[state.runs.findIndex(({ arm }) => arm === shown)].checked = true;
}

/** Zooms to a minute, and to as much of what led up to it as leaves the minute wide enough to see. */
function showMinute(number, arm) {
  Object.assign(state, { minute: { number, arm }, marked: null });
  const { earlier, before } = stepsTo(state), start = number * MINUTE;
  const leadUp = clamp(start - ([...earlier, ...before][0]?.time ?? start), MINUTE, LONGEST_LEAD_UP);
  const [from, to] = [Math.max(0, start - leadUp - MINUTE / 2), Math.min(data.duration, start + 3 * MINUTE)];
  unhide(arm);
  zoom((from + to) / 2, to - from);
}

let chosenFrom = null;

function chooseMinute(number, arm) {
  chosenFrom = document.activeElement;
  showMinute(number, arm);
  byId("minute").focus({ preventScroll: true });
  byId("minute").scrollIntoView({ block: "nearest" });
}

function closeMinute() {
  state.minute = null;
  zoom(0, data.duration);
  chosenFrom?.focus();
}

function connectControls() {
  const span = () => state.range[1] - state.range[0], centre = () => state.range[0] + span() / 2;
  const change = (changes) => Object.assign(state, changes) && render();
  const clicks = {
    "zoom-in": () => zoom(centre(), span() / 2),
    "zoom-out": () => zoom(centre(), span() * 2),
    "earlier": () => zoom(centre() - span() / 2, span()),
    "later": () => zoom(centre() + span() / 2, span()),
    "whole-run": () => zoom(0, data.duration),
    "previous-page": () => change({ page: state.page - 1 }),
    "next-page": () => change({ page: state.page + 1 }),
    "minute-before": () => showMinute(state.minute.number - 1, state.minute.arm),
    "minute-after": () => showMinute(state.minute.number + 1, state.minute.arm),
    "close-minute": closeMinute,
    "back-to-list": () => (document.querySelector("tr.marked button") ?? byId("listed-arm")).focus(),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  for (const box of byId("lines").querySelectorAll("input")) box.onchange = () => toggle(state.hiddenLines, box.value);
  byId("seed").onchange = showChosenView;
  byId("listed-arm").onchange = ({ target }) => (
    change({ listedArm: target.selectedIndex ? target.selectedIndex - 1 : null, page: 0 }));
  byId("minute-arm").onchange = ({ target }) => showMinute(state.minute.number, state.runs[target.selectedIndex].arm);
  byId("minute").addEventListener("keydown", ({ key }) => key === "Escape" && closeMinute());

  connectPointer(charts, state, zoom, (time) => {
    const number = Math.max(0, Math.ceil(time / MINUTE) - 1);
    chooseMinute(number, worstArmIn(state, number));
  });

  const drawnWidth = () => Number(charts.firstChild.getAttribute("width"));
  addEventListener("resize", () => drawnWidth() !== charts.parentElement.clientWidth && render());
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("#verdict details:not([open])")];
    for (const details of closed) details.open = true;
    change({ isPrinting: true });
  });
  addEventListener("afterprint", () => {
    for (const details of closed) details.open = false;
    change({ isPrinting: false });
  });
}

document.body.classList.add("scripted");
showChosenView().then(connectControls, (error) => {
  document.body.classList.remove("scripted");
  throw error;
});
