// The list of decisions: those in the charts' range, a page at a time.

const PAGE_ROWS = 20, PRINTED_ROWS = 60;

function decisionsOf(runs) {
  return runs
    .flatMap(({ arm, decisions }) => decisions.map(([time, changes, policy, hpa, isScaleDown]) => (
      { arm, time, changes, policy, hpa, isScaleDown })))
    .sort((a, b) => a.time - b.time || a.arm - b.arm);
}

function decisionsInView({ decisions, range: [from, to], listedArm }) {
  return decisions
    .slice(firstWhere(decisions, ({ time }) => time >= from), firstWhere(decisions, ({ time }) => time > to))
    .filter(({ arm }) => listedArm === null || arm === listedArm);
}

function listDecisions(state, onChoose) {
  const { data, range, page, marked, isPrinting } = state;
  const inView = decisionsInView(state), first = isPrinting && inView.length <= PRINTED_ROWS ? 0 : page * PAGE_ROWS;
  const shown = inView.slice(first, first + (isPrinting ? PRINTED_ROWS : PAGE_ROWS));
  byId("decision-rows").replaceChildren(...shown.map((decision) => {
    const time = element("button", { type: "button", title: "Show on the charts" },
      clock(decision.time, data.duration));
    return element("tr", { className: decision === marked ? "marked" : "", onclick: () => onChoose(decision) },
      element("td", {}, time),
      element("td", {}, armName(data.arms[decision.arm])),
      element("td", { className: "changes" }, ...decision.changes.map((change) => element("div", {}, change))),
      labelledCell("Autoscaler", decision.hpa),
      labelledCell("Policy", decision.policy));
  }));
  const count = (number) => number.toLocaleString("en");
  const whose = state.listedArm === null ? "" : `of ${data.arms[state.listedArm].name} `;
  const span = `${whose}from ${range.map((time) => clock(time, data.duration)).join(" to ")}, ${state.view.label}`;
  const part = shown.length < inView.length ? `${count(first + 1)} to ${count(first + shown.length)} of ` : "";
  const noun = inView.length === 1 ? "decision" : "decisions";
  byId("decision-count").textContent = `${part}${count(inView.length)} ${noun} ${span}`;
  byId("pages").hidden = inView.length <= PAGE_ROWS;
  byId("previous-page").disabled = page === 0;
  byId("next-page").disabled = first + PAGE_ROWS >= inView.length;
}

function describeMarked({ data, marked }) {
  byId("marked").hidden = !marked;
  if (!marked) return;
  const reasons = [["Autoscaler", marked.hpa], ["Policy", marked.policy]].filter(([, text]) => text);
  byId("marked-text").replaceChildren(
    element("strong", {}, clock(marked.time, data.duration)), " ", armName(data.arms[marked.arm]),
    `: ${marked.changes.join(", ")}`,
    ...reasons.map(([who, text]) => element("div", { className: "text" }, `${who}: ${text}`)),
  );
}
