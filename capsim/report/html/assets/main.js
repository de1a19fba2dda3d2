// What the reader has chosen, and the controls that change it.

const NARROWEST = 20, AROUND_A_DECISION = 10 * MINUTE;
const PRINT_WIDTH = 680; // pixels that fit both A4 and Letter
const data = JSON.parse(byId("data").textContent), charts = byId("charts");
const state = {
  data, view: null, runs: [], decisions: [], range: [0, data.duration],
  hiddenArms: new Set(), hiddenLines: new Set(), listedArm: null, page: 0, marked: null, isPrinting: false,
};

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function render() {
  hideReadout();
  listDecisions(state, mark);
  describeMarked(state);
  drawCharts(charts, state, state.isPrinting ? PRINT_WIDTH : charts.parentElement.clientWidth);
}

async function showChosenView() {
  const chosen = () => data.views[byId("seed").selectedIndex], view = chosen();
  byId("figure").ariaBusy = "true";
  const runs = await Promise.all(view.runs.map(async (run) => ({ ...run, ...(await unpack(run.packed)) })));
  if (view !== chosen()) return; // the reader has moved on
  Object.assign(state, { view, runs, decisions: decisionsOf(runs), page: 0, marked: null });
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
  state.hiddenArms.delete(decision.arm);
  byId("arms").querySelectorAll("input")[state.runs.findIndex(({ arm }) => arm === decision.arm)].checked = true;
  render();
  byId("marked").focus({ preventScroll: true });
  byId("marked").scrollIntoView();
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
    "back-to-list": () => (document.querySelector("tr.marked button") ?? byId("listed-arm")).focus(),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  for (const box of byId("lines").querySelectorAll("input")) box.onchange = () => toggle(state.hiddenLines, box.value);
  byId("seed").onchange = showChosenView;
  byId("listed-arm").onchange = ({ target }) => (
    change({ listedArm: target.selectedIndex ? target.selectedIndex - 1 : null, page: 0 }));

  connectPointer(charts, state, zoom);

  const drawnWidth = () => Number(charts.firstChild.getAttribute("width"));
  addEventListener("resize", () => drawnWidth() !== charts.parentElement.clientWidth && render());
  addEventListener("beforeprint", () => change({ isPrinting: true }));
  addEventListener("afterprint", () => change({ isPrinting: false }));
}

document.body.classList.add("scripted");
showChosenView().then(connectControls, (error) => {
  document.body.classList.remove("scripted");
  throw error;
});
