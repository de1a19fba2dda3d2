// What load.js and connections.js share. capsim passes the stages, VUs and connection options in k6's --config file,
// and reads the lines that start with "capsim".
// The variable REQUEST is JSON: url and seed; method, headers and body, or for echo, its work; and what K6Load adds.
import { SharedArray } from 'k6/data';
import exec from 'k6/execution';

export const REQUEST = JSON.parse(__ENV.REQUEST);
const { work, seed, timeoutMs, longestWaitMs, backoffsMs, retryOn } = REQUEST;

// A hash of the request's number, so that all arms of a seed get the same work and waits whichever VU sends it.
function uniform(number, stream, retry = 0) {
  let bits = Math.imul(number * 2 + stream, 0x9e3779b1) ^ Math.imul(seed, 0x27d4eb2f) ^ Math.imul(retry, 0x165667b1);
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (((bits ^ (bits >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}

function workMs(number) {
  if (work.distribution === 'exponential') return -work.ms * Math.log(uniform(number, 0));
  if (work.distribution === 'lognormal') {
    const sigma = Math.sqrt(Math.log(1 + work.variation ** 2));
    const normal = Math.sqrt(-2 * Math.log(uniform(number, 0))) * Math.cos(2 * Math.PI * uniform(number, 1));
    return work.ms * Math.exp(sigma * normal - sigma ** 2 / 2);
  }
  return work.ms;
}

export function query(number) {
  return work ? `?ms=${workMs(number).toFixed(4)}` : '';
}

// The time that an attempt may take, if it starts `spent` ms after the first. Under 1 ms, there is no attempt.
export function patienceMs(spent) {
  return Math.min(timeoutMs, Math.floor(longestWaitMs - spent));
}

// The wait before the next attempt, or null for none. A status of 0 is no answer.
export function backoffMs(number, attempts, spent, status, timedOut, patience) {
  if (timedOut && patience < timeoutMs) return null; // that was the timeout over all attempts, even if it fired early
  const failure = timedOut ? 'timeout' : status === 0 ? 'connect' : status >= 500 ? 'error' : null;
  if (attempts > backoffsMs.length || !retryOn.includes(failure)) return null;
  return Math.max(0, Math.min(uniform(number, 0, attempts) * backoffsMs[attempts - 1], longestWaitMs - spent));
}

export function report(number, began, latency, status, attempts) {
  console.log(`capsim request ${number} ${began} ${latency} ${status} ${attempts}`);
}

export function announceStart() {
  console.log(`capsim start ${exec.scenario.startTime}`);
}

// `_timetable` in capsim/live/k6.py describes the lines.
const TIMETABLE = new SharedArray('timetable', () => open('./timetable.txt').split('\n'));

export function dueMs(number) {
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

export function handleSummary({ metrics }) {
  return { stdout: `capsim dropped ${metrics.dropped_iterations ? metrics.dropped_iterations.values.count : 0}\n` };
}
