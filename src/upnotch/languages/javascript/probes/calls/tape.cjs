// Writes a process's calls into the project to its *tape*, a line of JSON each. `calls/tape.py` reads that.
//
// A test runner may kill its workers at any time, so each line is written at once.
'use strict';

const { openSync, writeSync } = require('node:fs');
const path = require('node:path');
const { threadId } = require('node:worker_threads');

const { stringify } = JSON;
// From one benchmark's start to the next, a function is looked at for this many calls.
const MOST_CALLS_SEEN = 5000;
// Of those that use no object of the project's, this many different ones are written.
const MOST_LONE_CALLS = 400;
// A function that the project has made may remember its calls, so the same call of it is written this many times.
const MOST_REPEATS = 3;
const MOST_BYTES = 20 * 2 ** 20;

// Whether a step puts plain values to a function that an earlier call has returned, and gets an answer. One that takes
// or returns nothing works on its state, as a counter does, so each of its calls matters.
function asksMadeFunction({ f: [tag, , [, keys]], args, returns }) {
  const isMade = tag === 'ref' && keys.length === 0;
  return isMade && returns === 'value' && args.length > 0 && !stringify(args).includes('["ref",');
}

class Tape {
  #file;
  #descriptor;
  #bytes = 0;
  #lastId = 0;
  #notes = new Set();
  // For each function, this has the count of its calls, the arguments with which it has been written, and its repeats.
  #seen = new Map();
  #hasClockStarted = false;
  #hasCallSinceClock = false;

  constructor(folder) {
    this.#file = path.join(folder, `${process.pid}-${threadId}.tape`);
  }

  write(entry) {
    // Calls stop at the limit. The other lines are few, and say where a benchmark ends.
    if (entry.f && this.#bytes > MOST_BYTES) return;
    this.#descriptor ??= openSync(this.#file, 'a');
    this.#bytes += writeSync(this.#descriptor, `${stringify(entry)}\n`);
  }

  // Writes a line, unless the same has been written since the last benchmark began.
  note(entry) {
    const key = stringify(entry);
    if (!this.#notes.has(key)) this.write(entry);
    this.#notes.add(key);
  }

  // Counts a call of the function with this name, and returns whether it should be recorded.
  wants(name) {
    if (!this.#seen.has(name)) this.#seen.set(name, { calls: 0, written: new Set(), repeats: new Map() });
    this.#hasCallSinceClock = true;
    return ++this.#seen.get(name).calls <= MOST_CALLS_SEEN;
  }

  // Gives a step its id, and returns a function that writes it. That has been called unless the step is a repeat.
  add(step, isLone) {
    const written = this.#seen.get(step.name)?.written ?? new Set();
    const key = isLone && stringify([step.f, step.args]);
    let isWritten = false;
    const ensureWritten = () => {
      if (!isWritten) this.write(step);
      isWritten = true;
    };
    step.id = ++this.#lastId;
    if (isLone && (written.has(key) || written.size >= MOST_LONE_CALLS)) return ensureWritten;
    if (asksMadeFunction(step) && this.#countRepeat(step) > MOST_REPEATS) return ensureWritten;
    written.add(key);
    ensureWritten();
    return ensureWritten;
  }

  #countRepeat(step) {
    const repeats = this.#seen.get(step.name)?.repeats ?? new Map();
    const key = stringify([step.f, step.args]);
    repeats.set(key, (repeats.get(key) ?? 0) + 1);
    return repeats.get(key);
  }

  begin(benchmark) {
    this.#seen.clear();
    this.#notes.clear();
    this.write({ begin: benchmark, after: this.#lastId });
  }

  end(benchmark) {
    this.#seen.clear();
    this.write({ end: benchmark });
  }

  // A script that times itself has looked at a clock. Its first look begins a benchmark, and its last ends that.
  clock(benchmark) {
    if (!this.#hasClockStarted) this.begin(benchmark);
    else if (this.#hasCallSinceClock) this.write({ clock: benchmark });
    this.#hasClockStarted = true;
    this.#hasCallSinceClock = false;
  }
}

module.exports = { Tape };
