// Turns a value into a *spec*: JSON from which builder.mjs makes it again. `calls/__init__.py` lists the tags.
'use strict';

const { Stats } = require('node:fs');
const { types } = require('node:util');
const { className, customPrototypes, isBare, isNative, sourceOf } = require('./values.cjs');

const { propertyIsEnumerable } = Object.prototype;
const MOST_NODES = 300_000;
const MOST_DEPTH = 100;
const CHARACTERS_PER_NODE = 6;
const LONGEST_SOURCE = 4000;
const US_PER_MS = 1000;
// These hold the engine's functions that are often given as callbacks.
const NAMESPACES = ['Math', 'JSON', 'Object', 'Array', 'Number', 'String'];
const FORM_DATA = '$0.reduce((form, entry) => (form.append(...entry), form), new FormData())';
const FILE_STATS = 'Object.setPrototypeOf($0, process.getBuiltinModule("fs").Stats.prototype)';

// A value cannot be stored. The message completes "an argument is".
class Unencodable extends Error {}

const functionIds = new WeakMap();
let functionCount = 0;

// Returns the specs of these values. `known` gives the spec of an object that the project has handed out.
function encodeAll(values, known = () => undefined) {
  let nodesLeft = MOST_NODES;
  // This has the spec of each array and plain object so far, and a label for those that have come again.
  const visits = new Map();
  let labels = 0;

  function encode(value, depth) {
    nodesLeft -= typeof value === 'string' ? 1 + value.length / CHARACTERS_PER_NODE : 1;
    if (nodesLeft < 0) throw new Unencodable('too large');
    if (depth > MOST_DEPTH) throw new Unencodable('circular, or too deep');
    if (value === null || (typeof value !== 'object' && typeof value !== 'function')) return encodePrimitive(value);
    const part = (each) => encode(each, depth + 1);
    const handedOut = known(value);
    if (handedOut) return handedOut;
    if (typeof value === 'function') return encodeFunction(value);
    if (visits.has(value)) return ['again', [], (visits.get(value).label ??= ++labels)];
    const visit = {};
    if (isPlain(value)) visits.set(value, visit);
    visit.spec = encodeObject(value, part);
    return visit.spec;
  }

  const specs = values.map((value) => encode(value, 0));
  for (const { spec, label } of visits.values()) if (label) spec.splice(0, spec.length, 'labelled', [[...spec]], label);
  return specs;
}

function tagOf(value) {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

function isPlain(value) {
  if (Array.isArray(value)) return !hasHoles(value);
  return tagOf(value) === 'Object' && customPrototypes(value).length === 0;
}

function hasHoles(array) {
  return array.includes(undefined) && Object.keys(array).length < array.length;
}

// Returns the enumerable keys of an object with their values, symbols included.
function entriesOf(object) {
  const symbols = Object.getOwnPropertySymbols(object).filter((key) => propertyIsEnumerable.call(object, key));
  return [...Object.keys(object), ...symbols].map((key) => [key, object[key]]);
}

function encodePrimitive(value) {
  if (value === undefined) return ['undefined', [], null];
  if (typeof value === 'symbol') return ['Symbol', [], value.description ?? ''];
  if (typeof value === 'bigint') {
    return Number.isSafeInteger(Number(value)) ? ['BigInt', [Number(value)], null] : ['BigInt', [], String(value)];
  }
  if (Object.is(value, -0)) return ['number', [], '-0'];
  return typeof value === 'number' && !Number.isFinite(value) ? ['number', [], String(value)] : value;
}

// A callback is stored as its source. The id makes one function of it wherever a case passes it.
function encodeFunction(fn) {
  if (!functionIds.has(fn)) functionIds.set(fn, ++functionCount);
  let source = fn.mock ? '() => {}' : sourceOf(fn);
  if (isNative(fn)) {
    const namespace = NAMESPACES.find((name) => globalThis[name][fn.name] === fn);
    source = namespace ? `${namespace}.${fn.name}` : fn.name;
  }
  if (source.length > LONGEST_SOURCE || source.includes('[native code]')) throw new Unencodable('a function');
  return ['function', [], { source, id: functionIds.get(fn) }];
}

function encodeObject(value, part) {
  const pairs = (entries) => Array.from(entries, ([key, item]) => ['pair', [part(key), part(item)], null]);
  const code = (expression, ...parts) => ['code', parts.map(part), expression];
  const tag = tagOf(value);
  if (Array.isArray(value) && hasHoles(value)) return code(`Object.assign(Array(${value.length}), $0)`, { ...value });
  if (Array.isArray(value)) return ['list', Array.from(value, part), null];
  if (types.isTypedArray(value)) return encodeTypedArray(value, tag, part);
  if (types.isArrayBuffer(value)) return ['list', Array.from(new Uint8Array(value), part), 'ArrayBuffer'];
  if (types.isDataView(value)) {
    return ['list', Array.from(new Uint8Array(value.buffer, value.byteOffset, value.byteLength), part), 'DataView'];
  }
  if (types.isMap(value)) return ['dict', pairs(value), 'Map'];
  if (types.isSet(value)) return ['set', Array.from(value, part), null];
  if (types.isRegExp(value)) return ['RegExp', [], [value.source, value.flags]];
  if (types.isDate(value)) return Number.isNaN(+value) ? code('new Date(NaN)') : ['datetime', [], value * US_PER_MS];
  if (types.isBoxedPrimitive(value)) return code('Object($0)', value.valueOf());
  if (tag === 'Headers') return code('new Headers($0)', [...value]);
  if (tag === 'FormData') return code(FORM_DATA, [...value]);
  if (tag === 'URL' || tag === 'URLSearchParams') return ['made', [part(String(value))], tag];
  if (types.isNativeError(value) && !className(value)) return ['made', [part(value.message)], value.name];
  if (tag !== 'Object') throw new Unencodable(`of the type ${tag}`);
  const fields = ['dict', pairs(entriesOf(value)), isBare(value) ? 'bare' : ''];
  const [prototype] = customPrototypes(value);
  if (isBare(value) || !prototype) return fields;
  if (prototype === Stats.prototype) return ['code', [fields], FILE_STATS];
  // Such an object is from `Object.create`, and inherits from another.
  if (!className(value)) return ['code', [fields, part(prototype)], 'Object.setPrototypeOf($0, $1)'];
  // An instance of a small class that a test has written is stored with that class's source.
  const source = sourceOf(value.constructor);
  if (!/^class\b[^#]*$/.test(source) || source.length > LONGEST_SOURCE) {
    throw new Unencodable(`an instance of ${className(value)}`);
  }
  return ['instance', [fields], source];
}

// Bytes that spell a text are stored as that text, so that they vary as one.
function encodeTypedArray(array, tag, part) {
  const type = Buffer.isBuffer(array) ? 'Buffer' : tag;
  if (tag === 'Uint8Array') {
    const bytes = Buffer.from(array.buffer, array.byteOffset, array.length);
    const text = bytes.toString();
    if (!/[\0-\b\ufffd]/.test(text)) return ['bytes', [part(text)], type];
  }
  return ['list', Array.from(array, part), type];
}

module.exports = { Unencodable, encodeAll };
