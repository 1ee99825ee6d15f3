// Asks V8 where a benchmark spends its time, and turns what it says into lines of the project's source.
import { existsSync, readFileSync } from "node:fs";
import { Session } from "node:inspector";
import { SourceMap } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const checkout = process.env.UPNOTCH_CHECKOUT;

async function inspecting(use) {
  const session = new Session();
  session.connect();
  const post = (method, parameters) =>
    new Promise((resolve, reject) =>
      session.post(method, parameters, (error, result) => (error ? reject(error) : resolve(result))),
    );
  try {
    await post("Profiler.enable");
    return await use(post, session);
  } finally {
    session.disconnect();
  }
}

const fileOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url);

// From the checkout's root. Empty for a library's file.
function own(file) {
  return file.startsWith(`${checkout}/`) && !file.includes("/node_modules/") ? file.slice(checkout.length + 1) : "";
}

// The files in which one call runs a function.
export function reach(work) {
  return inspecting(async (post) => {
    await post("Profiler.startPreciseCoverage", { callCount: true, detailed: false });
    await work(1);
    const { result } = await post("Profiler.takePreciseCoverage");
    await post("Profiler.stopPreciseCoverage");
    const scripts = result.filter((script) => script.functions.some(({ ranges }) => ranges[0].count));
    return scripts.map((script) => own(fileOf(script.url))).filter(Boolean);
  });
}

// vite has transformed the source, and a build may have bundled it. Lines count from 0 here, and from 1 in the answer.
function locator({ url, sourceMapURL }) {
  const file = fileOf(url);
  if (!own(file)) return () => null;
  const place = sourceMapURL && new URL(sourceMapURL, pathToFileURL(file));
  let json = place?.protocol === "data:" && Buffer.from(sourceMapURL.split(",")[1], "base64");
  if (place?.protocol === "file:" && existsSync(place)) json = readFileSync(place);
  const map = json && new SourceMap(JSON.parse(json));
  return (line, column) => {
    if (!map) return [own(file), line + 1];
    const { originalSource, originalLine } = map.findEntry(line, column);
    if (originalLine === undefined) return null;
    const source = path.resolve(path.dirname(file), fileOf(originalSource ?? file));
    const found = own(existsSync(source) ? source : file);
    return found ? [found, originalLine + 1] : null;
  };
}

const allocatedIn = (node) => node.children.reduce((sum, child) => sum + allocatedIn(child), node.selfSize);

export function profile(work, calls) {
  return inspecting(async (post, session) => {
    await post("Profiler.setSamplingInterval", { interval: 200 });
    await post("Profiler.start");
    const ns = await work(calls);
    const { nodes } = (await post("Profiler.stop")).profile;

    const fewer = Math.ceil(calls / 10);
    const collected = { includeObjectsCollectedByMajorGC: true, includeObjectsCollectedByMinorGC: true };
    await post("HeapProfiler.startSampling", { samplingInterval: 4096, ...collected });
    await work(fewer);
    const allocated = Math.round(allocatedIn((await post("HeapProfiler.stopSampling")).profile.head) / fewer);

    const locators = new Map();
    session.on("Debugger.scriptParsed", ({ params }) => locators.set(params.scriptId, locator(params)));
    await post("Debugger.enable");
    const byId = new Map(nodes.map((node) => [node.id, node]));
    const [stacks, functions] = [[], []];
    // V8 knows the line that is running, but of its callers only the functions.
    const visit = ({ callFrame, hitCount, positionTicks, children }, callers) => {
      if (["(idle)", "(program)"].includes(callFrame.functionName) || callFrame.url === "node:inspector") return;
      const locate = locators.get(callFrame.scriptId);
      const start = locate?.(callFrame.lineNumber, callFrame.columnNumber);
      const name = callFrame.functionName || "<anonymous>";
      if (start) functions.push([...start, name, start[1]]);
      for (const { line, ticks } of (start && positionTicks) || []) {
        const found = locate(line - 1, 2 ** 20) ?? start;
        if (found[0] === start[0]) functions.push([...found, name, start[1]]);
        stacks.push([ticks, [found, start, ...callers]]);
      }
      const stack = start ? [start, ...callers] : callers;
      if (hitCount && !(start && positionTicks)) stacks.push([hitCount, stack]);
      for (const child of children ?? []) visit(byId.get(child), stack);
    };
    visit(nodes[0], []);
    return { ns: ns / calls, allocated, stacks, functions };
  });
}
