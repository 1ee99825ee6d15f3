// Turns a result into a *view*: JSON that shows what a caller can see of it. `portable/outcomes.py` has the tags.
//
// `undefined` is null here, and `null` is ["value", "null"]. The two zeros are alike, as they are for `===`,
// unless the input has a negative one.
import { createHash } from "node:crypto";
import { types } from "node:util";

import { className, customPrototypes, isBare, isIterator, methodNames, sortOf } from "./values.cjs";

const { getOwnPropertyDescriptor, getOwnPropertyNames, getOwnPropertySymbols, getPrototypeOf, keys: ownKeys } = Object;
const { stringify } = JSON;
const now = process.hrtime.bigint;
export const CUT = ["cut"];
const HOLE = ["value", "(a hole)"];
const MOST_NODES = 100_000;
const MOST_DEPTH = 40;
// The oracle takes a longer collection for a sample, so one is shown in parts of this length.
const PART_LENGTH = 200;
const MOST_DRAINED = 2000;
const LONGEST_TEXT = 20_000;
const SHOWN_OF_LONG_TEXT = 60;
// An integer that is too large to be exact is shown as a multiple of this, so that it counts as a float.
const LARGE_UNIT = 2 ** 64;

// Views the values of one outcome.
export class Viewer {
  // This is the time that getters and proxies have taken, which is long where a result puts its work off.
  readNs = 0;
  // These are the arrays and objects that have been seen.
  containers = new Set();
  #nodesLeft = MOST_NODES;
  #enclosing = [];
  // Each of these is shown only once, since there may be no end of ways to reach it.
  #leadingToCircles = new Set();
  #reads;
  #tellsZerosApart;

  // `reads` has the public fields of each sort of object that is used by its methods.
  constructor(reads = {}, tellsZerosApart = false) {
    this.#reads = reads;
    this.#tellsZerosApart = tellsZerosApart;
  }

  view = (value) => {
    if (--this.#nodesLeft < 0 || this.#enclosing.length > MOST_DEPTH) return CUT;
    if (typeof value === "function") return ["opaque", "function"];
    if (this.#tellsZerosApart && Object.is(value, -0)) return ["value", "-0"];
    if (typeof value !== "object" || value === null) return viewPrimitive(value);
    const level = this.#enclosing.indexOf(value);
    if (level >= 0 || this.#leadingToCircles.has(value)) {
      for (const each of this.#enclosing) this.#leadingToCircles.add(each);
      return ["value", level >= 0 ? `[circular, to level ${level}]` : "[shown before]"];
    }
    this.#enclosing.push(value);
    try {
      return this.#viewObject(value);
    } catch (error) {
      return ["value", `(reading it throws ${error?.name})`];
    } finally {
      this.#enclosing.pop();
    }
  };

  #viewObject(value) {
    if (types.isDate(value)) return ["value", `new Date(${value.getTime()})`];
    if (types.isRegExp(value)) return ["value", `${value}${value.lastIndex ? ` at ${value.lastIndex}` : ""}`];
    if (types.isNativeError(value)) return ["value", `new ${value.name}(…)`];
    if (types.isBoxedPrimitive(value)) return ["data", "Object", { "": this.view(value.valueOf()) }];
    if (types.isPromise(value)) return ["opaque", "promise"];
    if (isIterator(value)) return ["data", "iterator", { "": value[Symbol.iterator] ? this.#drained(value) : null }];
    if (methodNames(value).length > 0 && Object.hasOwn(this.#reads, sortOf(value)))
      return this.#viewInstance(value, this.#reads[sortOf(value)]);
    this.containers.add(ArrayBuffer.isView(value) ? value.buffer : value);
    if (Array.isArray(value)) return this.#list(types.isProxy(value) ? this.#timed(() => [...value]) : value);
    if (types.isAnyArrayBuffer(value)) return viewBytes("ArrayBuffer", Buffer.from(value));
    if (value instanceof Uint8Array)
      return viewBytes(value.constructor.name, Buffer.from(value.buffer, value.byteOffset, value.length));
    if (types.isDataView(value))
      return viewBytes("DataView", Buffer.from(value.buffer, value.byteOffset, value.byteLength));
    if (types.isTypedArray(value)) return ["data", value.constructor.name, { "": this.#list(value) }];
    if (types.isMap(value)) return ["data", "Map", { "": this.#dict([...value]) }];
    if (types.isSet(value)) return ["data", "Set", { "": this.#dict(Array.from(value, (item) => [item, true])) }];
    if (value instanceof URL || value instanceof URLSearchParams)
      return ["value", `new ${value.constructor.name}(${stringify(String(value))})`];
    return className(value) && !isBare(value) ? this.#viewInstance(value) : this.#viewPlain(value);
  }

  // A plain object shows its fields, whether it has the usual prototype, and any data that it inherits.
  #viewPlain(value) {
    const symbols = getOwnPropertySymbols(value).filter((key) => getOwnPropertyDescriptor(value, key).enumerable);
    const fields = this.#dict([...ownKeys(value), ...symbols].map((key) => [key, this.#read(value, key)]));
    const prototype = getPrototypeOf(value);
    const inherited = customPrototypes(value)
      .flatMap(ownKeys)
      .filter((key) => typeof value[key] !== "function");
    if (inherited.length > 0 || Array.isArray(prototype)) {
      return ["data", "(with another prototype)", { "": fields, ".__proto__": this.view(prototype) }];
    }
    return isBare(value) ? ["data", "(with no prototype)", { "": fields }] : fields;
  }

  // An instance shows its public fields and getters, or only those that `read` names, and what it converts to.
  #viewInstance(value, read) {
    const getters = customPrototypes(value).flatMap((prototype) =>
      getOwnPropertyNames(prototype).filter((key) => getOwnPropertyDescriptor(prototype, key).get),
    );
    const fields = [...ownKeys(value), ...getters].filter((key) => (read ? read.includes(key) : !/^[_$]/.test(key)));
    const attributes = { __proto__: null };
    for (const key of fields.sort()) attributes[key] = this.view(this.#read(value, key));
    const methods = methodNames(value);
    for (const name of ["toString", "toJSON"].filter((each) => methods.includes(each))) {
      attributes[`${name}()`] = this.view(value[name]());
    }
    if (value[Symbol.iterator] && !value.next) attributes["[Symbol.iterator]()"] = this.#drained(value);
    if (ownKeys(attributes).length === 0) return ["opaque", "object"];
    // A bundler may shorten a class's name, or add to it.
    const name = className(value).replace(/^_|\$?\d+$/g, "");
    return ["object", read || name.length <= 2 ? "" : name, attributes];
  }

  #read(object, key) {
    const isComputed = types.isProxy(object) || !("value" in (getOwnPropertyDescriptor(object, key) ?? {}));
    return isComputed ? this.#timed(() => object[key]) : object[key];
  }

  #timed(read) {
    const started = now();
    const value = read();
    this.readNs += Number(now() - started);
    return value;
  }

  #drained(iterable) {
    return this.#list(drain(iterable));
  }

  #list(items) {
    const shown = [];
    for (let place = 0; place < items.length && this.#nodesLeft > 0; place++) {
      const view = this.view(items[place]);
      shown.push(place in items ? view : HOLE);
    }
    if (items instanceof Float32Array)
      return inParts(shown, items.length, (part) => ["array", "float32", [part.length], part]);
    return inParts(shown, items.length, (part) => ["list", part]);
  }

  // The pairs are sorted by their keys, and the order is given apart.
  #dict(entries) {
    const sorted = entries.map(([key, item], place) => {
      const shown = this.view(key);
      return { shown, item, place, text: typeof key === "string" ? `s${key}` : stringify(shown) };
    });
    sorted.sort((one, other) => (one.text < other.text ? -1 : Number(one.text > other.text)));
    const pairs = (part) => part.map(({ shown, item }) => ["tuple", [shown, this.view(item)]]);
    return inParts(sorted, sorted.length, (part) => ["dict", part.map(({ place }) => place), pairs(part)]);
  }
}

// Returns the first items of what may be an endless iterator.
export function drain(iterable) {
  const items = [];
  for (const item of iterable) if (items.push(item) >= MOST_DRAINED) break;
  return items;
}

function inParts(items, length, viewPart) {
  if (length <= PART_LENGTH) return viewPart(items);
  const parts = { ".length": length };
  for (let start = 0; start < items.length; start += PART_LENGTH) {
    parts[`.slice(${start})`] = viewPart(items.slice(start, start + PART_LENGTH));
  }
  return ["data", "", parts];
}

function viewPrimitive(value) {
  if (value === undefined) return null;
  if (typeof value === "string") return value.length > LONGEST_TEXT ? ["value", summary(value)] : value;
  if (typeof value === "bigint") return ["value", `${value}n`];
  if (typeof value === "boolean") return value;
  if (!Number.isFinite(value)) return ["value", String(value)];
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? ["large", value / LARGE_UNIT] : value;
}

function viewBytes(type, bytes) {
  const hex = bytes.toString("hex");
  return ["value", `${type}.fromHex(${hex.length > LONGEST_TEXT ? summary(hex) : stringify(hex)})`];
}

function summary(text) {
  const checksum = createHash("sha1").update(text, "utf16le").digest("hex");
  return `${stringify(text.slice(0, SHOWN_OF_LONG_TEXT))}… (${text.length} characters, SHA-1 ${checksum})`;
}

// Of a result that is left to chance, only the type and the length can be compared.
export function viewShape(value) {
  const length =
    typeof value === "string" || Array.isArray(value) || ArrayBuffer.isView(value) ? value.length : undefined;
  return ["value", `(a random ${typeof value}${length === undefined ? "" : ` of length ${length}`})`];
}
