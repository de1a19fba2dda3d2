// capsim passes the stages, VUs and connection options in k6's --config file, and these in the environment:
// URL, WORK_MS, DISTRIBUTION, VARIATION, TIMEOUT_MS and SEED. It reads the lines that start with "capsim".
import exec from 'k6/execution';
import http from 'k6/http';

const MEAN_MS = Number(__ENV.WORK_MS);
const SIGMA = Math.sqrt(Math.log(1 + Number(__ENV.VARIATION) ** 2));
const PARAMS = { timeout: Number(__ENV.TIMEOUT_MS), tags: { name: 'work' } }; // one name, or each URL is a series

// A hash of the request's number, so that all arms of a seed get the same work whichever VU sends it.
function uniform(stream) {
  let bits = Math.imul(exec.scenario.iterationInTest * 2 + stream, 0x9e3779b1) ^ Math.imul(Number(__ENV.SEED), 0x27d4eb2f);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}

function workMs() {
  if (__ENV.DISTRIBUTION === 'exponential') return -MEAN_MS * Math.log(uniform(0));
  if (__ENV.DISTRIBUTION === 'lognormal') {
    const normal = Math.sqrt(-2 * Math.log(uniform(0))) * Math.cos(2 * Math.PI * uniform(1));
    return MEAN_MS * Math.exp(SIGMA * normal - SIGMA ** 2 / 2);
  }
  return MEAN_MS;
}

// A scenario of its own, since the load may open with no requests at all.
export function announceStart() {
  console.log(`capsim start ${exec.scenario.startTime}`);
}

export function request() {
  const began = Date.now();
  const { status, timings } = http.get(`${__ENV.URL}/work?ms=${workMs().toFixed(4)}`, PARAMS);
  // k6's duration leaves out connecting, which the client waits for all the same.
  const latency = status === 200 ? timings.blocked + timings.duration : Date.now() - began;
  console.log(`capsim request ${began} ${latency} ${status}`);
}

export function handleSummary({ metrics }) {
  return { stdout: `capsim dropped ${metrics.dropped_iterations ? metrics.dropped_iterations.values.count : 0}\n` };
}
