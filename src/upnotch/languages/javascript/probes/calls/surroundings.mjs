// Holds still what a replayed call can see besides its arguments, and notes what it does besides returning.
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";

const { defineProperty, getOwnPropertyDescriptor } = Object;
const { apply, construct, ownKeys } = Reflect;
const FIXED_TIME = Date.UTC(2025, 5, 15, 12);
const WRITING = /^(append|chmod|copyFile|cp|createWrite|link|mkd|rename|rm|symlink|truncate|unlink|writeFile)/;
const BUILT_IN = {
  "Object.prototype": Object.prototype,
  "Array.prototype": Array.prototype,
  "Function.prototype": Function.prototype,
  Object,
};

// `effect` says why the current case may not be replayed, and `printed` has what the current call has printed.
export const noted = { effect: "", printed: "" };
// These errors were made by a program, and not by the engine.
const madeErrors = new WeakSet();
let cleanProperties = [];

// Call this before the project is loaded, which may keep what it finds.
export function holdStill() {
  const RealDate = Date;
  RealDate.now = () => FIXED_TIME;
  function FixedDate(...args) {
    if (!new.target) return String(new RealDate(FIXED_TIME));
    if (args.length === 1 && new.target === FixedDate) return new RealDate(args[0]);
    return construct(RealDate, args.length > 0 ? args : [FIXED_TIME], new.target);
  }
  replaceClass(
    "Date",
    Object.assign(FixedDate, {
      prototype: RealDate.prototype,
      now: RealDate.now,
      parse: RealDate.parse,
      UTC: RealDate.UTC,
    }),
  );
  defineProperty(FixedDate, "name", { value: "Date" });
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (chunk) => {
      if (stream === process.stdout) noted.printed += chunk;
      return true;
    };
  }
}

function replaceClass(name, standIn) {
  globalThis[name].prototype.constructor = standIn;
  globalThis[name] = standIn;
}

// Makes `isDeliberate` tell the errors that a program throws from those of the same class that the engine throws.
export function watchErrors() {
  const made = (error) => (madeErrors.add(error), error);
  for (const name of ["TypeError", "RangeError", "ReferenceError"]) {
    const traps = { construct: (...args) => made(construct(...args)), apply: (...args) => made(apply(...args)) };
    replaceClass(name, new Proxy(globalThis[name], traps));
  }
}

// A SyntaxError from `JSON.parse`, or an error of Node's with a `code`, is part of a function's contract too.
export function isDeliberate(error) {
  return (
    madeErrors.has(error) ||
    !(error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError)
  );
}

// Call this before the project is loaded. Returns a function that closes the fence, so that calls have no effects.
export function prepareFence() {
  let isClosed = false;
  function fence(holder, isFenced, effect) {
    for (const name of Object.keys(holder).filter(isFenced)) {
      holder[name] = new Proxy(holder[name], {
        apply(...args) {
          if (!isClosed) return apply(...args);
          noted.effect = effect;
          throw new Error(`A replay stops where ${effect}.`);
        },
      });
    }
  }
  for (const holder of [fs, fs.promises]) fence(holder, (name) => WRITING.test(name), "it writes files");
  fence(childProcess, (name) => /^(exec|spawn|fork)/.test(name), "it starts programs");
  fence(net.Socket.prototype, (name) => name === "connect", "it uses the network");
  fence(net.Server.prototype, (name) => name === "listen", "it uses the network");
  syncBuiltinESMExports();
  return () => {
    isClosed = true;
  };
}

// Notes what the built-in prototypes hold, once the project is loaded.
export function noteCleanPrototypes() {
  cleanProperties = Object.entries(BUILT_IN).map(([name, holder]) => {
    const described = ownKeys(holder).map((key) => [key, getOwnPropertyDescriptor(holder, key)]);
    return { name, holder, clean: new Map(described) };
  });
}

// Returns what has been put on the built-in prototypes since, by its name, and takes it off again.
export function takePollution() {
  const found = [];
  for (const { name, holder, clean } of cleanProperties) {
    for (const key of ownKeys(holder)) {
      const { value } = getOwnPropertyDescriptor(holder, key);
      if (clean.has(key) && Object.is(clean.get(key).value, value)) continue;
      found.push([`${name}.${String(key)}`, value]);
      if (clean.has(key)) Reflect.defineProperty(holder, key, clean.get(key));
      else Reflect.deleteProperty(holder, key);
    }
  }
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}
