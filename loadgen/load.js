// Each request has a VU, and each attempt a new connection.
// The value of each header that secretHeaders names is in a variable of its own, SECRET_0 and so on.
import { sleep } from 'k6';
import exec from 'k6/execution';
import http from 'k6/http';
import { REQUEST, announceStart, backoffMs, dueMs, patienceMs, query, report } from './requests.js';

// Beside a rate announceStart is a scenario of its own, since the load may open with no requests at all.
export { announceStart, handleSummary } from './requests.js';

const { url, method = 'GET', headers = {}, secretHeaders = [], body = null, timetabled } = REQUEST;
secretHeaders.forEach((name, index) => (headers[name] = __ENV[`SECRET_${index}`].trim()));
// One name, or each URL is a series. A redirect would send the load to an address that nobody chose.
const PARAMS = { headers, redirects: 0, tags: { name: 'work' } };
const TIMED_OUT = [1050, 1211]; // k6's codes for a request and for a dial

export function request() {
  const number = exec.scenario.iterationInTest;
  const began = Date.now();
  for (let attempts = 1, spent = 0; ; attempts++) {
    PARAMS.timeout = patienceMs(spent);
    const { status, timings, error_code: code } = http.request(method, url + query(number), body, PARAMS);
    // k6's duration leaves out connecting, which the client waits for all the same.
    const latency = status ? spent + timings.blocked + timings.duration : Date.now() - began;
    const wait = backoffMs(number, attempts, latency, status, TIMED_OUT.includes(code), PARAMS.timeout);
    if (wait === null) return report(number, began, latency, status, attempts);
    sleep(wait / 1000);
    spent = Date.now() - began;
    if (patienceMs(spent) < 1) return report(number, began, spent, status, attempts);
  }
}

// For a request log.
export function replay() {
  const number = exec.scenario.iterationInTest;
  if (number === 0) announceStart();
  const wait = exec.scenario.startTime + dueMs(number) - Date.now();
  if (wait > 0) sleep(wait / 1000);
  // The last iteration only keeps k6 running until the load ends.
  if (number < timetabled) request();
}
