// From a bad minute to its causes: each mode's worst minutes, and the decisions before and in the chosen one.

const DECISIONS_BEFORE = 4;

const minuteName = (number, { duration }) => (
  [number * MINUTE, Math.min((number + 1) * MINUTE, duration)].map((time) => clock(time, duration)).join(" to "));

function missesIn({ misses, requests }) {
  const share = (misses / requests).toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
  const words = `${misses.toLocaleString("en")} ${misses === 1 ? "miss" : "misses"}`;
  return misses && requests ? `${words} (${share.replace("%", "\u00a0%")})` : words;
}

function listWorstMinutes({ data, runs }, onChoose) {
  byId("worst").replaceChildren(...runs.map(({ arm, worst, minutes }) => {
    const buttons = worst.map((number) => element("button", { type: "button", onclick: () => onChoose(number, arm) },
      element("strong", {}, clock(number * MINUTE, data.duration)), ` ${missesIn(minutes[number])}`));
    const isKnown = Object.values(minutes).some(({ misses }) => misses !== null);
    return element("li", {}, armName(data.arms[arm]),
      element("div", {}, ...(buttons.length ? buttons : [isKnown ? "No SLO misses" : "Unknown"])));
  }));
}

/** Of the arms that are drawn, the one that missed most in that minute. */
function worstArmIn({ runs, hiddenArms }, number) {
  const missed = (run) => (hiddenArms.has(run.arm) ? -1 : run.minutes[number]?.misses ?? 0);
  return runs.reduce((worst, run) => (missed(run) > missed(worst) ? run : worst)).arm;
}

/** The last few decisions before it, the last scale-down however long ago, and all that was said in it. */
function stepsTo({ decisions, runs, minute: { number, arm } }) {
  const own = decisions.filter((decision) => decision.arm === arm);
  const [first, end] = [number, number + 1].map((edge) => firstWhere(own, ({ time }) => time > edge * MINUTE));
  const from = Math.max(0, first - DECISIONS_BEFORE), changes = own.slice(first, end);
  const scaleDown = own.slice(0, first).findLastIndex(({ isScaleDown }) => isScaleDown);
  const unchanged = (runs.find((run) => run.arm === arm).minutes[number]?.reasons ?? [])
    .map(([time, policy, hpa]) => ({ time, changes: [], policy, hpa }))
    .filter(({ time }) => !changes.some((change) => change.time === time));
  const isEarlier = 0 <= scaleDown && scaleDown < from;
  return {
    scaleDown: own[scaleDown], earlier: isEarlier ? [own[scaleDown]] : [], skipped: isEarlier ? from - scaleDown - 1 : 0,
    before: own.slice(from, first), during: [...changes, ...unchanged].sort((a, b) => a.time - b.time),
  };
}

function podsAt(run, time) {
  const pending = run.lines.pending && valueAt(run.lines.pending, time, true);
  return valueText(run, "ready", time) + (pending ? `, and ${valueText(run, "pending", time)} Pending` : "");
}

function describeMinute(state) {
  const { data, runs, minute } = state;
  byId("minute").hidden = !minute;
  if (!minute) return;
  const run = runs.find(({ arm }) => arm === minute.arm), totals = run.minutes[minute.number];
  const { scaleDown, earlier, skipped, before, during } = stepsTo(state);
  const row = (step) => element("tr", {},
    element("td", {}, clock(step.time, data.duration)),
    element("td", { className: "changes" },
      ...(step.changes.length ? step.changes : ["no change"]).map((change) => element("div", {}, change)),
      ...(step === scaleDown ? [element("span", { className: "flag" }, "last scale-down")] : [])),
    labelledCell("Load", `${valueText(runs.find(({ lines }) => lines.load), "load", step.time)} ${loadUnit(data)}`, "count"),
    labelledCell("Ready pods", podsAt(run, step.time), "count"),
    labelledCell("Autoscaler", step.hpa), labelledCell("Policy", step.policy));
  const across = (tag, text) => element("tr", { className: "across" }, element(tag, { colSpan: 6 }, text));
  byId("minute-rows").replaceChildren(
    ...(before.length ? [across("th", "Before it")] : []),
    ...earlier.map(row),
    ...(skipped ? [across("td", `${skipped.toLocaleString("en")} more, none of them a scale-down`)] : []),
    ...before.map(row),
    across("th", "In this minute"),
    ...during.map(row),
    ...(totals ? [] : [across("td", `Only changes are kept outside a run's ${data.mostMinutes} worst minutes.`)]),
  );
  byId("minute").classList.toggle("no-policy", ![...earlier, ...before, ...during].some(({ policy }) => policy));
  const missed = (totals?.misses ?? null) === null ? "" : `: ${missesIn(totals)}`;
  byId("minute-title").textContent = minuteName(minute.number, data) + missed;
  byId("minute-arm").selectedIndex = runs.indexOf(run);
  byId("minute-before").disabled = minute.number === 0;
  byId("minute-after").disabled = (minute.number + 1) * MINUTE >= data.duration;
}
