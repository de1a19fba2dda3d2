// One VU holds every connection, and sends by the timetable without waiting for any answer.
// capsim/services/echo/websocket.py describes the messages.
import exec from 'k6/execution';
import { REQUEST, announceStart, backoffMs, dueMs, patienceMs, query, report } from './requests.js';

export { handleSummary } from './requests.js';

function websockets() {
  try {
    return require('k6/websockets');
  } catch {
    return require('k6/experimental/websockets'); // its name in an older k6
  }
}

const { WebSocket } = websockets();
const { url, timetabled, connections, connectionAgeMs } = REQUEST;
const slots = new Array(connections);
let turn = 0;
let lastId = 0;

const now = () => exec.instance.currentTestRunDuration; // finer than Date.now()
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Connection {
  constructor(slot, ageMs) {
    slots[slot] = this;
    this.pending = new Map();
    this.isOpen = this.isRetired = false;
    this.aging = ageMs && setTimeout(() => this.renew(slot), ageMs);
    this.socket = new WebSocket(url.replace(/^http/, 'ws'));
    this.socket.onopen = () => {
      this.isOpen = true;
      this.pending.forEach(({ message }) => this.socket.send(message));
      this.closeIfDone();
    };
    this.socket.onmessage = ({ data }) => {
      const [id, status] = data.split(' ');
      if (id === 'leave') this.retire();
      else this.end(Number(id), Number(status));
    };
    this.socket.onerror = this.socket.onclose = () => {
      this.isOpen = false;
      this.retire();
      [...this.pending.keys()].forEach((id) => this.end(id, 0));
    };
  }

  attempt(path, timeoutMs) {
    return new Promise((resolve) => {
      const id = ++lastId;
      const message = `${id} ${path}`;
      this.pending.set(id, { message, resolve, timer: setTimeout(() => this.giveUp(id), timeoutMs) });
      this.send(message);
    });
  }

  giveUp(id) {
    if (this.isOpen) this.send(`${id}`);
    else this.retire(); // nobody answers at that address
    this.end(id, 0, true);
  }

  send(message) {
    if (this.isOpen && this.socket.readyState === 1) this.socket.send(message);
  }

  end(id, status, timedOut = false) {
    const attempt = this.pending.get(id);
    if (!attempt) return;
    this.pending.delete(id);
    clearTimeout(attempt.timer);
    attempt.resolve({ status, timedOut });
    this.closeIfDone();
  }

  renew(slot) {
    this.retire();
    new Connection(slot, connectionAgeMs);
  }

  // It takes no more requests, and stays until those that it has are answered.
  retire() {
    this.isRetired = true;
    if (this.aging) clearTimeout(this.aging);
    this.closeIfDone();
  }

  closeIfDone() {
    if (this.isOpen && this.isRetired && !this.pending.size) {
      this.isOpen = false;
      this.socket.close();
    }
  }
}

function nextConnection() {
  const slot = turn++ % connections;
  return slots[slot].isRetired ? new Connection(slot, connectionAgeMs) : slots[slot];
}

async function request(number) {
  const [began, start] = [Date.now(), now()];
  for (let attempts = 1, spent = 0; ; attempts++) {
    const { status, timedOut } = await nextConnection().attempt(`/work${query(number)}`, patienceMs(spent));
    const wait = backoffMs(number, attempts, now() - start, status, timedOut, patienceMs(spent));
    if (wait !== null) await pause(wait);
    spent = now() - start;
    if (wait === null || patienceMs(spent) < 1) return report(number, began, spent, status, attempts);
  }
}

export async function multiplex() {
  announceStart();
  for (let slot = 0; slot < connections; slot++) new Connection(slot, (connectionAgeMs * (slot + 1)) / connections);
  const unfinished = new Set();
  // The timetable's last entry is the end of the load.
  for (let number = 0; number <= timetabled; number++) {
    const wait = exec.scenario.startTime + dueMs(number) - Date.now();
    if (wait > 0) await pause(wait);
    if (number < timetabled) {
      const sent = request(number).then(() => unfinished.delete(sent));
      unfinished.add(sent);
    }
  }
  await Promise.all([...unfinished]);
  slots.forEach((connection) => connection.retire());
}
