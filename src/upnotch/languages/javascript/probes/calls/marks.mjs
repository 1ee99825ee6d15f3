// Counts the work that V8 does in each part of the source. Unlike a time, that is the same on a busy machine.
//
// Where V8's own blocks begin depends on what has run. So work is counted at fixed *marks* in each branch.
import { createHash } from "node:crypto";
import { Session } from "node:inspector";

const PROBES = new URL("..", import.meta.url).href;
// A mark is the last character of a jump, of an assignment, of the start of a call, or of the start of an operand.
const MARK = /\b(?:return|throw|break|continue)\b|\+\+|--|(?:[?:]|&&|\|\|)\s*\S|[(=]/g;
// A mark's number is its offset, plus this many times a checksum of its file's name.
const OFFSETS_PER_FILE = 2 ** 26;

// Starts to count. Call this before the project is loaded. Returns a function that gives, for each mark, how often it
// has been passed since the function's last call.
export function countMarks() {
  const session = new Session();
  session.connect();
  // The session is in this thread, so it replies at once.
  function ask(method, parameters) {
    let reply;
    session.post(method, parameters, (_error, result) => (reply = result));
    return reply;
  }
  ask("Debugger.enable");
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  const scripts = new Map();
  return () => {
    const counts = new Map();
    for (const { url, scriptId, functions } of ask("Profiler.takePreciseCoverage").result) {
      if (!/^(file:|\/)/.test(url) || url.startsWith(PROBES)) continue;
      if (!scripts.has(scriptId))
        scripts.set(scriptId, marksOf(url, ask("Debugger.getScriptSource", { scriptId }).scriptSource));
      addCounts(
        counts,
        scripts.get(scriptId),
        functions.flatMap(({ ranges }) => ranges),
      );
    }
    return counts;
  };
}

function marksOf(url, source) {
  const checksum = createHash("sha1").update(url.replace(process.cwd(), "")).digest().readUIntBE(0, 3);
  const offsets = Array.from(source.matchAll(MARK), (match) => match.index + match[0].length - 1);
  return { base: checksum * OFFSETS_PER_FILE, offsets };
}

// An inner range comes after the one around it, and overrides its count.
function addCounts(counts, { base, offsets }, ranges) {
  for (const { startOffset, endOffset, count } of ranges) {
    for (let place = firstAtOrAfter(offsets, startOffset); offsets[place] < endOffset; place++) {
      if (count > 0) counts.set(base + offsets[place], count);
      else counts.delete(base + offsets[place]);
    }
  }
}

function firstAtOrAfter(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
