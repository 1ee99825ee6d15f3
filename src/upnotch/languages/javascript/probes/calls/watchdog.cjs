// Runs in a thread of a replay, and ends the process when a case has passed its limit, however it hangs.
'use strict';

const { workerData: shared } = require('node:worker_threads');

const POLL_MS = 20;
const US_PER_MS = 1000;
// A case that waits, and uses no CPU time, gets this many times its limit.
const WAITING_FACTOR = 20;

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / US_PER_MS;
}

// `shared` has the number of the current case, and its limit in milliseconds.
let watched = { number: 0 };
for (;;) {
  Atomics.wait(shared, 2, 0, POLL_MS);
  const [number, limitMs] = shared;
  if (number !== watched.number) watched = { number, cpuMs: cpuMs(), wallMs: performance.now() };
  const isLate = cpuMs() - watched.cpuMs > limitMs || performance.now() - watched.wallMs > WAITING_FACTOR * limitMs;
  if (number > 0 && isLate) process.kill(process.pid, 'SIGKILL');
}
