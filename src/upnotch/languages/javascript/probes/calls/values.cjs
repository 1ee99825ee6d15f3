// Tells what sort of value something is. jest runs tests in another realm, so nothing here uses `instanceof`.
'use strict';

const { getOwnPropertyDescriptor, getOwnPropertyNames, getPrototypeOf } = Object;
const sourceOfFunction = Function.prototype.toString;
// An object is searched for methods among this many of its first properties.
const MOST_PROPERTIES_SEARCHED = 50;

function isObject(value) {
  return typeof value === 'function' || (typeof value === 'object' && value !== null);
}

function sourceOf(fn) {
  return sourceOfFunction.call(fn);
}

// Whether a function is one of the engine's. A bound function and a proxy hide their source too, but not by name.
function isNative(fn) {
  return /^function [\w$]+\(\) \{ \[native code\] \}$/.test(sourceOf(fn));
}

function ownConstructor(prototype) {
  const constructor = getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof constructor === 'function' ? constructor : undefined;
}

// Whether this is the prototype of one of the engine's classes, or of one that Node has as a global, such as Buffer.
function isBuiltIn(prototype) {
  const constructor = ownConstructor(prototype);
  if (constructor) return isNative(constructor) || globalThis[constructor.name] === constructor;
  // The prototypes of iterators and generators have no constructor, but they have a tag.
  return /Iterator|Generator/.test(getOwnPropertyDescriptor(prototype, Symbol.toStringTag)?.value ?? '');
}

// Returns the prototypes of an object that a program has made, the nearest first.
function customPrototypes(value) {
  const prototypes = [];
  for (let each = getPrototypeOf(value); each && !isBuiltIn(each); each = getPrototypeOf(each)) prototypes.push(each);
  return prototypes;
}

// Returns the name of the program's class that an object belongs to, or "".
function className(value) {
  const [nearest] = customPrototypes(value);
  return (nearest && ownConstructor(nearest)?.name) || '';
}

// Whether an object lacks the methods of `Object.prototype`, as one from `Object.create(null)` does.
function isBare(value) {
  return getPrototypeOf(customPrototypes(value).at(-1) ?? value) === null;
}

// Returns the names of the methods that a program has put on an object or on its prototypes.
function methodNames(value) {
  const holders = customPrototypes(value);
  if (!Array.isArray(value) && !ArrayBuffer.isView(value)) holders.push(value);
  return holders.flatMap((holder) =>
    getOwnPropertyNames(holder)
      .slice(0, MOST_PROPERTIES_SEARCHED)
      .filter((name) => name !== 'constructor' && typeof getOwnPropertyDescriptor(holder, name)?.value === 'function'),
  );
}

// Returns what tells one sort of object with methods from another: its class, or else the names of its methods.
function sortOf(value) {
  return className(value) || methodNames(value).sort().join();
}

// Whether this is a generator or another of the engine's iterators, which can be read only once.
function isIterator(value) {
  return (
    isObject(value) && /Iterator|Generator$/.test(value[Symbol.toStringTag] ?? '') && typeof value.next === 'function'
  );
}

// Whether a source file is written with `import` and `export`, whatever it is then compiled to.
function isModuleSource(source) {
  return /^\s*(import\s*[\w$*{"'][^(]|export\s*[\w$*{](?<!exports))|[;}]export(\s*\{| [a-z]+\b)/m.test(source);
}

module.exports = {
  className,
  customPrototypes,
  isBare,
  isIterator,
  isModuleSource,
  isNative,
  isObject,
  methodNames,
  sortOf,
  sourceOf,
};
