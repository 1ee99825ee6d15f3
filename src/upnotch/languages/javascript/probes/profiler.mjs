// Asks V8 where a benchmark spends its time, and turns what it says into lines of the project's source.
//
// timer.mjs explains `runCalls`, and steps.mjs the generators. A *place* is `[path, line]`: a path from the checkout's
// root, and a line that counts from 1.
import { existsSync, readFileSync } from "node:fs";
import { Session } from "node:inspector";
import { SourceMap } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";

const checkout = process.env.UPNOTCH_CHECKOUT;

const CPU_SAMPLE_INTERVAL_US = 200;
const HEAP_SAMPLE_INTERVAL_BYTES = 4096;
// Allocation is sampled over this many times fewer calls than time is.
const HEAP_CALLS_DIVISOR = 10;
// This column is past the end of any line.
const LAST_COLUMN = 2 ** 20;

// Runs the steps of `use`, which gets a function that posts a request to V8's inspector, and the session. Returns their
// result.
function* withInspector(use) {
  const session = new Session();
  session.connect();
  // The inspector of the same thread answers before `session.post` returns.
  function post(method, parameters) {
    let answer;
    session.post(method, parameters, (error, result) => (answer = { error, result }));
    if (answer.error) throw answer.error;
    return answer.result;
  }
  try {
    post("Profiler.enable");
    return yield* use(post, session);
  } finally {
    session.disconnect();
  }
}

function fileOf(url) {
  return url.startsWith("file:") ? fileURLToPath(url) : url;
}

// Returns a file's path from the checkout's root. It is empty for a library's file.
function projectPath(file) {
  const prefix = `${checkout}/`;
  return file.startsWith(prefix) && !file.includes("/node_modules/") ? file.slice(prefix.length) : "";
}

// Returns the project's files in which one call of the benchmark runs a function.
export function reachedFiles(runCalls) {
  return withInspector(function* (post) {
    // V8 optimises nothing while it counts calls, and a long call would then take minutes.
    post("Profiler.startPreciseCoverage", { callCount: false, detailed: false });
    yield runCalls(1);
    const { result: scripts } = post("Profiler.takePreciseCoverage");
    post("Profiler.stopPreciseCoverage");
    const reached = scripts.filter((script) => script.functions.some(({ ranges }) => ranges[0].count > 0));
    return reached.map((script) => projectPath(fileOf(script.url))).filter(Boolean);
  });
}

// Returns a script's source map, which may be inside its URL or in a file, or null if it has none.
function readSourceMap(file, sourceMapURL) {
  if (!sourceMapURL) return null;
  const url = new URL(sourceMapURL, pathToFileURL(file));
  if (url.protocol === "data:") return new SourceMap(JSON.parse(Buffer.from(sourceMapURL.split(",")[1], "base64")));
  if (url.protocol === "file:" && existsSync(url)) return new SourceMap(JSON.parse(readFileSync(url)));
  return null;
}

// Returns a function that gives the place of a script's line and column, which count from 0, or null outside the
// project. vite or tsx has transformed the source, and a build may have bundled it.
function placeFinder({ url, sourceMapURL }) {
  const file = fileOf(url);
  if (!projectPath(file)) return () => null;
  const sourceMap = readSourceMap(file, sourceMapURL);
  if (!sourceMap) return (line) => [projectPath(file), line + 1];
  return (line, column) => {
    const { originalSource, originalLine } = sourceMap.findEntry(line, column);
    if (originalLine === undefined) return null;
    const source = path.resolve(path.dirname(file), fileOf(originalSource ?? file));
    const sourcePath = projectPath(existsSync(source) ? source : file);
    return sourcePath ? [sourcePath, originalLine + 1] : null;
  };
}

// Returns the place finder of each loaded script, by its id.
function placeFinders(post, session) {
  const finders = new Map();
  // Once it is enabled, the debugger announces every script that has been loaded.
  session.on("Debugger.scriptParsed", ({ params }) => finders.set(params.scriptId, placeFinder(params)));
  post("Debugger.enable");
  return finders;
}

function bytesIn(heapNode) {
  return heapNode.children.reduce((sum, child) => sum + bytesIn(child), heapNode.selfSize);
}

// Returns the bytes that one call allocates, with those that have been collected since.
function* allocatedPerCall(post, runCalls, calls) {
  post("HeapProfiler.startSampling", {
    samplingInterval: HEAP_SAMPLE_INTERVAL_BYTES,
    includeObjectsCollectedByMajorGC: true,
    includeObjectsCollectedByMinorGC: true,
  });
  yield runCalls(calls);
  const { head } = post("HeapProfiler.stopSampling").profile;
  return Math.round(bytesIn(head) / calls);
}

// Turns V8's tree of calls into `stacks`, each `[samples, places from the innermost outwards]`, and `functions`, each
// `[path, line, name, first line]`. V8 knows the line that is running, but of its callers only the functions.
function readCallTree(nodes, finders) {
  const nodeById = new Map(nodes.map((node) => [node.id, node]));
  const stacks = [];
  const functions = [];

  function visit({ callFrame, hitCount, positionTicks, children }, callers) {
    if (["(idle)", "(program)"].includes(callFrame.functionName) || callFrame.url === "node:inspector") return;
    const findPlace = finders.get(callFrame.scriptId);
    // The top level of a script has no line.
    const start = callFrame.lineNumber >= 0 ? findPlace?.(callFrame.lineNumber, callFrame.columnNumber) : null;
    // A function outside the project is left off the stack, so its time goes to its caller.
    const stack = start ? [start, ...callers] : callers;
    const name = callFrame.functionName || "<anonymous>";
    const [startPath, firstLine] = start ?? [];
    if (start) functions.push([startPath, firstLine, name, firstLine]);
    if (start && positionTicks) {
      for (const { line, ticks } of positionTicks) {
        // These lines count from 1.
        const [linePath, sourceLine] = findPlace(line - 1, LAST_COLUMN) ?? start;
        if (linePath === startPath) functions.push([linePath, sourceLine, name, firstLine]);
        stacks.push([ticks, [[linePath, sourceLine], ...stack]]);
      }
    } else if (hitCount) {
      stacks.push([hitCount, stack]);
    }
    for (const childId of children ?? []) visit(nodeById.get(childId), stack);
  }

  visit(nodes[0], []);
  return { stacks, functions };
}

// The time of an inlined function would go to its caller, which is often the benchmark itself.
function stopInlining(post) {
  setFlagsFromString("--no-turbo-inlining");
  // To start counting coverage throws away all code that has been optimised so far.
  post("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
  post("Profiler.stopPreciseCoverage");
}

// Profiles `calls` calls. Returns the nanoseconds and the allocated bytes of one call, with the `stacks` and
// `functions` of `readCallTree`.
export function profile(runCalls, calls) {
  return withInspector(function* (post, session) {
    const allocated = yield* allocatedPerCall(post, runCalls, Math.ceil(calls / HEAP_CALLS_DIVISOR));
    stopInlining(post);
    post("Profiler.setSamplingInterval", { interval: CPU_SAMPLE_INTERVAL_US });
    post("Profiler.start");
    const ns = yield runCalls(calls);
    const { nodes } = post("Profiler.stop").profile;
    const finders = placeFinders(post, session);
    return { ns: ns / calls, allocated, ...readCallTree(nodes, finders) };
  });
}
