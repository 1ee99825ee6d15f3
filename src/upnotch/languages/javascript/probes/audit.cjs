// Reports the failures of a Node process that a command's output may hide: an exception that nothing catches, one that
// leaves the work and that frozen code catches, and an answer of 500 from a server. The work is the code that a
// candidate may edit. Only an audit loads this file, so its cost is in no measurement.
'use strict';

const channels = require('node:diagnostics_channel');
const fs = require('node:fs');
const Module = require('node:module');
const { fileURLToPath } = require('node:url');

const { events, work, frozen } = JSON.parse(fs.readFileSync(process.env.UPNOTCH_AUDIT, 'utf8'));
const MOST_REPORTS = 1000;
const LONGEST_LINE = 300;
const SERVER_ERROR = 500;
// The start of a `catch` block, and the name that it gives the error.
const CATCH = /(?<=\}\s*)catch\s*(?:\(\s*([\w$]+)\s*\)\s*)?\{/g;
// A test of bad input has such words near its `catch`, and wants the exception.
const EXPECTS_ERROR = /throws|thrown|threw|should\w*\W?throw|expected\W*(?:\w+\W+)?(?:error|throw|exception)|rejects/i;
const NEAR_CHARACTERS = 200;
// Frozen code meets these in its own lines where the work lacks a name or has returned nothing.
const BROKEN_WORK = /is not a function|is not a constructor|does not provide an export|Cannot read properties of/;

let reports = 0;

function report(kind, line) {
  if (++reports > MOST_REPORTS) return;
  try {
    fs.appendFileSync(events, JSON.stringify({ part: 'failure', kind, line: line.slice(0, LONGEST_LINE) }) + '\n');
  } catch {
    // The project's own run goes on, whatever becomes of the report.
  }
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

watchFrozenCode();
process.on('uncaughtExceptionMonitor', (error) => {
  if (mentions(error, work) && !process.listenerCount('uncaughtException')) {
    report(`an uncaught exception (${error.name})`, String(error));
  }
});
channels.subscribe?.('http.server.response.finish', ({ response }) => {
  if (response.statusCode === SERVER_ERROR) report("a server's error", '500 Internal Server Error');
});
