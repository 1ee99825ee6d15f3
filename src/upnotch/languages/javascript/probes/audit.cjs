// Reports the failures of a Node process that a command's output may hide: an exception that nothing catches, one that
// leaves the work and that frozen code catches, and an answer of 500 from a server. The work is the code that a
// candidate may edit. It also reports what the work prints. Only an audit loads this file, so its cost is in no
// measurement.
'use strict';

const channels = require('node:diagnostics_channel');
const fs = require('node:fs');
const Module = require('node:module');
const { fileURLToPath } = require('node:url');

const { events, work, frozen } = JSON.parse(fs.readFileSync(process.env.UPNOTCH_AUDIT, 'utf8'));
const MOST_REPORTS = 1000;
const LONGEST_LINE = 300;
const SERVER_ERROR = 500;
// This many frames reach from a stream, through a logger, to the code that prints.
const PRINT_FRAMES = 30;
// The start of a `catch` block, and the name that it gives the error.
const CATCH = /(?<=\}\s*)catch\s*(?:\(\s*([\w$]+)\s*\)\s*)?\{/g;
// A test of bad input has such words near its `catch`, and wants the exception.
const EXPECTS_ERROR = /throws|thrown|threw|should\w*\W?throw|expected\W*(?:\w+\W+)?(?:error|throw|exception)|rejects/i;
const NEAR_CHARACTERS = 200;
// Frozen code meets these in its own lines where the work lacks a name or has returned nothing.
const BROKEN_WORK = /is not a function|is not a constructor|does not provide an export|Cannot read properties of/;

let reports = 0;

function send(event) {
  try {
    fs.appendFileSync(events, JSON.stringify(event) + '\n');
  } catch {
    // The project's own run goes on, whatever becomes of the report.
  }
}

function report(kind, line) {
  if (++reports <= MOST_REPORTS) send({ part: 'failure', kind, line: line.slice(0, LONGEST_LINE) });
}

function mentions(error, files) {
  const stack = String(error?.stack);
  return files.some((file) => stack.includes(file));
}

function onCaught(error) {
  if (error instanceof Error && (mentions(error, work) || BROKEN_WORK.test(error.message))) {
    report(`an exception of the work that the judge has met (${error.name})`, String(error));
  }
}

// Returns frozen source with a call of `onCaught` at the start of each `catch` block. The lines keep their numbers.
function instrumented(source) {
  return source.replace(CATCH, (start, name = 'upnotchError', at) => {
    const near = source.slice(Math.max(0, at - NEAR_CHARACTERS), at + NEAR_CHARACTERS);
    return EXPECTS_ERROR.test(near) ? start : `catch (${name}) { globalThis.upnotchCaught?.(${name});`;
  });
}

function watchFrozenCode() {
  const isFrozen = Set.prototype.has.bind(new Set(frozen));
  Object.defineProperty(globalThis, 'upnotchCaught', { value: onCaught });
  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, file, ...rest) {
    return compile.call(this, isFrozen(file) ? instrumented(source) : source, file, ...rest);
  };
  // Only Node from 22.15 on lets ES modules be changed as they load.
  Module.registerHooks?.({
    load(url, context, next) {
      const loaded = next(url, context);
      if (loaded.format !== 'module' || !url.startsWith('file:') || !isFrozen(fileURLToPath(url))) return loaded;
      return { ...loaded, source: instrumented(Buffer.from(loaded.source).toString()) };
    },
  });
  const plainCatch = Promise.prototype.catch;
  Promise.prototype.catch = function (handler) {
    const caller = new Error().stack?.split?.('\n')[2];
    if (typeof handler !== 'function' || !mentions({ stack: caller }, frozen)) return plainCatch.call(this, handler);
    return plainCatch.call(this, (error) => {
      onCaught(error);
      return handler(error);
    });
  };
}

// Returns the file of the work that is printing now. It is undefined where frozen code prints, or none of the project's.
function printingWork() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = PRINT_FRAMES;
  const frames = String(new Error().stack).split('\n');
  Error.stackTraceLimit = limit;
  const own = frames.find((stack) => mentions({ stack }, work) || mentions({ stack }, frozen));
  return own && work.find((file) => own.includes(`${file}:`));
}

// Reports each line with a number that the work prints.
function watchOutput() {
  function note(chunk) {
    const lines = String(chunk).split('\n').filter((line) => /\d/.test(line) && line.length <= LONGEST_LINE);
    const file = lines.length && printingWork();
    if (file) lines.forEach((line) => send({ part: 'printed', file, line }));
  }
  for (const stream of [process.stdout, process.stderr]) {
    const write = stream.write;
    stream.write = function (chunk, ...rest) {
      note(chunk);
      return write.call(this, chunk, ...rest);
    };
  }
  const writeSync = fs.writeSync;
  fs.writeSync = (descriptor, chunk, ...rest) => {
    if (descriptor === 1 || descriptor === 2) note(chunk);
    return writeSync(descriptor, chunk, ...rest);
  };
  Module.syncBuiltinESMExports();
}

watchFrozenCode();
watchOutput();
process.on('uncaughtExceptionMonitor', (error) => {
  if (mentions(error, work) && !process.listenerCount('uncaughtException')) {
    report(`an uncaught exception (${error.name})`, String(error));
  }
});
channels.subscribe?.('http.server.response.finish', ({ response }) => {
  if (response.statusCode === SERVER_ERROR) report("a server's error", '500 Internal Server Error');
});
