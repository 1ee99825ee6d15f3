// Counts the blocks of code that V8 enters. Unlike a time, that measure of work is the same on a busy machine.
import { Session } from "node:inspector";

const PROBES = new URL("..", import.meta.url).href;

// Starts to count. Call this before the project is loaded. Returns a function that gives the counts since its last call.
export function countBlocks() {
  const session = new Session();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  // V8 reports a block only if its count is not that of the code around it. So each place at which a block has ever
  // begun is noted, by its function, and is looked up in later reports.
  const starts = new Map();
  return () => {
    let scripts;
    session.post("Profiler.takePreciseCoverage", (_error, report) => (scripts = report.result));
    const functions = scripts
      .filter(({ url }) => /^(file:|\/)/.test(url) && !url.startsWith(PROBES))
      .flatMap(({ url, functions }) => functions.map(({ ranges }) => ({ ranges, id: `${url.replace(process.cwd(), "")}:${ranges[0].startOffset}` })));
    for (const { id, ranges } of functions) {
      if (!starts.has(id)) starts.set(id, new Set());
      for (const range of ranges) starts.get(id).add(range.startOffset);
    }
    return () => entered(functions, starts);
  };
}

// Returns how often each block was entered, by its name. The blocks are those that are known by now.
function entered(functions, starts) {
  const counts = new Map();
  for (const { id, ranges } of functions) {
    for (const start of starts.get(id)) {
      // Inner ranges come after outer ones.
      const { count } = ranges.findLast((range) => range.startOffset <= start && start < range.endOffset) ?? ranges[0];
      if (count > 0) counts.set(`${id}:${start}`, count);
    }
  }
  return counts;
}
