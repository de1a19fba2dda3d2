// capsim passes the stages, VUs and connection options in k6's --config file, and reads the lines that start with "capsim".
// The variable REQUEST is JSON: url, timeoutMs, seed and how many requests are logged; then method, headers and body, or for echo, its work.
// The value of each header that secretHeaders names is in a variable of its own, SECRET_0 and so on.
import { sleep } from 'k6';
import { SharedArray } from 'k6/data';
import exec from 'k6/execution';
import http from 'k6/http';

const { url, method = 'GET', headers = {}, secretHeaders = [], body = null, work, timeoutMs, seed, logged } = JSON.parse(__ENV.REQUEST);
secretHeaders.forEach((name, index) => (headers[name] = __ENV[`SECRET_${index}`].trim()));
// One name, or each URL is a series. A redirect would send the load to an address that nobody chose.
const PARAMS = { headers, timeout: timeoutMs, redirects: 0, tags: { name: 'work' } };

// A hash of the request's number, so that all arms of a seed get the same work whichever VU sends it.
function uniform(stream) {
  let bits = Math.imul(exec.scenario.iterationInTest * 2 + stream, 0x9e3779b1) ^ Math.imul(seed, 0x27d4eb2f);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}

function workMs() {
  if (work.distribution === 'exponential') return -work.ms * Math.log(uniform(0));
  if (work.distribution === 'lognormal') {
    const sigma = Math.sqrt(Math.log(1 + work.variation ** 2));
    const normal = Math.sqrt(-2 * Math.log(uniform(0))) * Math.cos(2 * Math.PI * uniform(1));
    return work.ms * Math.exp(sigma * normal - sigma ** 2 / 2);
  }
  return work.ms;
}

// Beside a rate this is a scenario of its own, since the load may open with no requests at all.
export function announceStart() {
  console.log(`capsim start ${exec.scenario.startTime}`);
}

export function request() {
  const began = Date.now();
  const { status, timings } = http.request(method, work ? `${url}?ms=${workMs().toFixed(4)}` : url, body, PARAMS);
  // k6's duration leaves out connecting, which the client waits for all the same.
  const latency = status ? timings.blocked + timings.duration : Date.now() - began;
  console.log(`capsim request ${exec.scenario.iterationInTest} ${began} ${latency} ${status}`);
}

// For a request log. `_timetable` in capsim/live/k6.py describes the lines.
const TIMETABLE = new SharedArray('timetable', () => open('./timetable.txt').split('\n'));

function dueMs(number) {
  const [start, gaps] = TIMETABLE[Math.floor(number / 64)].split(' ');
  let due = Number(start);
  for (let at = 0, gap = 0, left = (number % 64) + 1; left > 0; at++) {
    const code = gaps.charCodeAt(at);
    if (code >= 93) {
      gap = (gap + code - 93) * 32;
    } else {
      due += gap + code - 48;
      gap = 0;
      left--;
    }
  }
  return due;
}

export function replay() {
  const number = exec.scenario.iterationInTest;
  if (number === 0) announceStart();
  const wait = exec.scenario.startTime + dueMs(number) - Date.now();
  if (wait > 0) sleep(wait / 1000);
  // The last iteration only keeps k6 running until the load ends.
  if (number < logged) request();
}

export function handleSummary({ metrics }) {
  return { stdout: `capsim dropped ${metrics.dropped_iterations ? metrics.dropped_iterations.values.count : 0}\n` };
}
