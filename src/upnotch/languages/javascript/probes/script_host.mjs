// Runs a benchmark script in a fresh Node process when upnotch asks. In that process, script_worker.mjs talks to
// upnotch over the same channel.
//
// The arguments are the folder in which the scripts run, and JSON with Node's `options`, the `files`, and the scripts'
// own `arguments`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { fileURLToPath } from "node:url";

import { channel, FOREIGN_FRAME, wellFormed } from "./channel.mjs";

const CHANNEL_DESCRIPTOR = 9;
const WORKER = new URL("script_worker.mjs", import.meta.url).href;
const COMMONJS_STARTER = fileURLToPath(new URL("start_commonjs.cjs", import.meta.url));
const MOST_ERROR_CHARACTERS = 2 ** 14;
const MOST_ERROR_LINES = 14;
const LONGEST_ERROR_LINE = 300;

const { send, receive } = channel(CHANNEL_DESCRIPTOR);
const checkout = process.cwd();
const folder = process.argv[2];
const scripts = JSON.parse(process.argv[3]);

// Returns the last lines that a script has written to stderr, without the stack frames of libraries and of Node.
function lastErrorLines(stderr) {
  const isForeignFrame = (line) => /^\s+at /.test(line) && FOREIGN_FRAME.test(line);
  const lines = stderr.split("\n").filter((line) => line.trim() && !/^Node\.js v/.test(line) && !isForeignFrame(line));
  return lines.slice(-MOST_ERROR_LINES).map((line) => line.slice(0, LONGEST_ERROR_LINE));
}

function isCompiledOnRequire(file) {
  const has = (pattern) => scripts.options.some((option) => pattern.test(option));
  return has(/^--require=.*(ts-node|register|tsm|tsx)/) && !has(/^--(import|\S*loader)=/) && !/\.m[jt]s$/.test(file);
}

// Runs one script to its end. Returns what it has said of its failure, or nothing if it has ended well.
async function runFile(file, seed) {
  // With no compiler or collector in the background, the two checkouts that are compared are optimised at the same
  // point of their work.
  const options = ["--single-threaded", "--no-warnings", `--import=${WORKER}`, ...scripts.options];
  const starter = isCompiledOnRequire(file) ? [COMMONJS_STARTER] : [];
  const script = spawn(process.execPath, [...options, ...starter, path.resolve(file), ...scripts.arguments], {
    cwd: folder,
    env: { ...process.env, UPNOTCH_SEED: seed, UPNOTCH_CHECKOUT: checkout, UPNOTCH_HOST_PID: process.pid },
    stdio: ["ignore", "ignore", "pipe", "ignore", CHANNEL_DESCRIPTOR],
  });
  let stderr = "";
  script.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-MOST_ERROR_CHARACTERS)));
  const [code, signal] = await once(script, "close");
  if (code === 0) return "";
  return wellFormed(lastErrorLines(stderr).join("\n") || `It ended with ${signal ?? `the exit code ${code}`}.`);
}

send({ event: "ready", files: scripts.files.map((file) => path.join(folder, file)) });

while (true) {
  const { file, seed } = receive();
  send({ event: "done", text: await runFile(file, seed) });
}
