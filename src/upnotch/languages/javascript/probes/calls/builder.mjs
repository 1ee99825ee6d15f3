// Loads the project's modules, and makes values from *specs*. `calls/__init__.py` lists the tags.
import { existsSync, readFileSync } from "node:fs";
import Module from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

import { isModuleSource } from "./values.cjs";

const US_PER_MS = 1000;
const now = process.hrtime.bigint;
const { defineProperties, defineProperty, getOwnPropertyDescriptors } = Object;
// A callback with such a body is there only for what it does, so a listener that does nothing can stand in for it.
// The first is a block that returns nothing, and the second collects, counts or assigns.
const RETURNS_NOTHING = /^[^{]*\{(?![^]*\breturn\s*[^;\s}])[^]*\}$/;
const ONLY_NOTES = /^[^{]*?=>\s*\(?(\+\+|[\w$.]+(\.(push|add|set)\(|\s*(\+\+|\+?=[^=>])))/;

// Each file has its exports here, or the error with which it has failed to load.
const modules = new Map();
const functionsBySource = new Map();
let hasHooks = false;

// This is set when a callback has needed a variable of its test's, so that the case cannot be played.
export const callbacks = { hasFailed: false };

// Returns the nanoseconds that the loading has taken.
export async function loadModules(files, cacheFolder) {
  let ns = 0;
  for (const file of files.filter((each) => !modules.has(each))) {
    // The hooks need a thread, and plain CommonJS can do without them.
    const needsHooks = existsSync(file) && (!/\.c?js$/.test(file) || isModuleSource(readFileSync(file, "utf8")));
    if (needsHooks && !hasHooks) Module.register?.("./replay_hooks.mjs", import.meta.url, { data: cacheFolder });
    hasHooks ||= needsHooks;
    const url = pathToFileURL(path.resolve(file));
    try {
      // To import CommonJS, Node scans the source for its exports. That is slow, and is no part of the project's start.
      const started = now();
      if (needsHooks) await import(url);
      else Module.createRequire(url)(path.resolve(file));
      ns += Number(now() - started);
      modules.set(file, { exports: await import(url) });
    } catch (error) {
      modules.set(file, { problem: `${file} does not load: ${String(error?.message).split("\n")[0]}` });
    }
  }
  return ns;
}

export function exportsOf(file) {
  const { exports, problem } = modules.get(file);
  if (problem) throw new Error(problem);
  return exports;
}

function evaluated(source) {
  if (!functionsBySource.has(source)) {
    let make;
    try {
      make = new Function(`return (${source}\n)`);
    } catch {
      // The source of a method is no expression by itself.
      make = new Function(`return Object.values({ ${source}\n })[0]`);
    }
    functionsBySource.set(source, make());
  }
  return functionsBySource.get(source);
}

// Builds the values of one case.
export class Builder {
  // These are the results of the steps so far.
  results = [];
  // These are the arguments of the calls to callbacks that return nothing. Other callbacks may be called in any order.
  heard = [];
  #callbacks = new Map();
  #labelled = new Map();

  // Returns the object that has what a "global" or a "ref" spec stands for, and the key. A whole result has no holder.
  locate([tag, , [start, keys]]) {
    let holder;
    let value = tag === "global" ? exportsOf(start) : this.results[start];
    for (const [place, key] of keys.entries()) {
      // A test runner lets the `default` of a CommonJS module have a `default` of its own.
      if (tag === "global" && place === 1 && key === "default" && !(key in value)) continue;
      [holder, value] = [value, value[key]];
    }
    return { holder, key: keys.at(-1), value };
  }

  build = (spec) => {
    if (typeof spec !== "object" || spec === null) return spec;
    const [tag, children, detail] = spec;
    if (tag === "global" || tag === "ref") return this.locate(spec).value;
    if (tag === "function") return this.#callback(detail);
    if (tag === "labelled") return this.#buildLabelled(children[0], detail);
    if (tag === "again" && this.#labelled.has(detail)) return this.#labelled.get(detail);
    const parts = [];
    // An array that is filled like this has no holes for V8, as most of a program's have none.
    for (const child of children) parts.push(this.build(child));
    return BUILDERS[tag](parts, detail);
  };

  // The object is made before its parts, which may hold it.
  #buildLabelled([tag, children, detail], label) {
    const object = this.build([tag, [], detail]);
    this.#labelled.set(label, object);
    return defineProperties(object, getOwnPropertyDescriptors(this.build([tag, children, detail])));
  }

  #callback({ source, id }) {
    const fn = evaluated(source);
    if (/^(class\b|[\w$.]+$)/.test(source)) return fn;
    const { heard } = this;
    function callback(...args) {
      let result;
      try {
        result = fn.apply(this, args);
      } catch (error) {
        if (!(error instanceof ReferenceError)) throw error;
        callbacks.hasFailed ||= !(RETURNS_NOTHING.test(source) || ONLY_NOTES.test(source));
      }
      if (result === undefined) heard.push(args);
      return result;
    }
    if (!this.#callbacks.has(id)) this.#callbacks.set(id, defineProperty(callback, "length", { value: fn.length }));
    return this.#callbacks.get(id);
  }
}

function buildList(items, type) {
  if (!type) return items;
  if (type === "DataView") return new DataView(Uint8Array.from(items).buffer);
  return type === "ArrayBuffer" ? Uint8Array.from(items).buffer : globalThis[type].from(items);
}

function buildDict(pairs, sort) {
  if (sort === "Map") return new Map(pairs);
  // This makes `__proto__` a key like any other.
  const object = Object.fromEntries(pairs);
  return sort === "bare" ? Object.setPrototypeOf(object, null) : object;
}

const BUILDERS = {
  __proto__: null,
  undefined: () => undefined,
  number: (_, text) => Number(text),
  BigInt: ([number], digits) => BigInt(digits ?? number),
  Symbol: (_, description) => Symbol.for(description),
  list: buildList,
  bytes: ([text], type) => (type === "Buffer" ? Buffer.from(text) : new TextEncoder().encode(text)),
  pair: (parts) => parts,
  dict: buildDict,
  set: (items) => new Set(items),
  datetime: (_, microseconds) => new Date(microseconds / US_PER_MS),
  RegExp: (_, [source, flags]) => new RegExp(source, flags),
  made: ([text], name) => new globalThis[name](text),
  instance: ([fields], source) => Object.setPrototypeOf(fields, evaluated(source).prototype),
  code: (parts, expression) => evaluated(`($0, $1) => ${expression}`)(...parts),
  again() {
    throw new Error("an argument refers to an object that it no longer holds");
  },
};
