// The same open-loop load on each service, and the share of each one's requests that miss 250 ms.
import http from "k6/http";
import { Rate } from "k6/metrics";

const { names, stages } = JSON.parse(open("load.json"));
const missed = new Rate("missed");
const byName = (value) => Object.fromEntries(names.map((name) => [name, value(name)]));
const ofOne = (name) => `missed{scenario:${name}}`;

export const options = {
  scenarios: byName((name) => ({
    executor: "ramping-arrival-rate",
    startRate: 10,
    stages,
    preAllocatedVUs: 60,
    maxVUs: 400,
    env: { NAME: name },
  })),
  thresholds: Object.fromEntries(names.map((name) => [ofOne(name), []])), // or k6 keeps no figure for each
  noConnectionReuse: true,
  discardResponseBodies: true,
};

export default function () {
  const answer = http.get(`http://${__ENV.NAME}.shop.svc/work?ms=4`, { timeout: "5s" });
  missed.add(answer.status !== 200 || answer.timings.duration > 250);
}

export function handleSummary(data) {
  return { stdout: JSON.stringify(byName((name) => data.metrics[ofOne(name)].values.rate)) + "\n" };
}
