// Hands tests and benchmarks a proxy in place of each function or object of the project, and records what they call.
//
// The project's own code never holds a proxy, so only the calls from outside are seen. Each value that has come from
// the project has an *origin*: a module or an earlier call, and the path of keys that leads from there to the value.
'use strict';

const path = require('node:path');
const { types } = require('node:util');
const { Unencodable, encodeAll } = require('./encoder.cjs');
const { className, isIterator, isNative, isObject, methodNames, sortOf } = require('./values.cjs');

const { apply, construct, getOwnPropertyDescriptor } = Reflect;
const now = process.hrtime.bigint;
const NS_PER_SECOND = 1e9;
const LONGEST_PATH = 8;
// These lead to the language's own machinery, and not to a part of the project's interface.
const UNOBSERVED_KEYS = new Set(['prototype', 'constructor', '__proto__', 'then']);

function hasMethods(value) {
  if (typeof value === 'function') return !value.mock;
  return isObject(value) && !types.isNativeError(value) && methodNames(value).length > 0;
}

// Whether calls may be made on a value, or on the items of an array.
function isWorthObserving(value) {
  return hasMethods(value) || (Array.isArray(value) && hasMethods(value[0]));
}

function specOf({ file, step, ensureWritten, keys }) {
  if (file) return ['global', [], [file, keys]];
  ensureWritten();
  return ['ref', [], [step.id, keys]];
}

// Returns the origin of a property. Its name is the one that messages use, such as `parse` or `Router.find`.
function originOfPart(origin, holder, key, part) {
  // A method belongs to the object on which it is read, and not to the first that had it.
  const keys = [...origin.keys, key];
  if (typeof holder !== 'function' && origin.file && origin.keys.every((each) => each === 'default')) {
    return { ...origin, keys, name: key === 'default' ? nameOfExport(part, origin.file) : key };
  }
  return { ...origin, keys, name: `${(typeof holder !== 'function' && className(holder)) || origin.name}.${key}` };
}

function nameOfExport(value, file) {
  const isNamed = typeof value === 'function' && typeof value.name === 'string' && !/^(default|_.*|)$/.test(value.name);
  return isNamed ? value.name : path.parse(file).name;
}

class Observer {
  #tape;
  #targets = new WeakMap();
  #origins = new WeakMap();
  #proxies = new WeakMap();
  // This counts the calls into the project that are under way. A call that a callback makes meanwhile is not recorded.
  depth = 0;

  constructor(tape) {
    this.#tape = tape;
  }

  // Returns what outside code gets for a module's exports. `keys` lead to them from what `import()` would give.
  exports(value, file, keys) {
    if (!isObject(value) || this.#targets.has(value)) return value;
    return this.#proxyOnce(value, { file, keys, name: nameOfExport(value, file) });
  }

  #unwrap = (value) => (isObject(value) && this.#targets.get(value)) || value;

  #proxyOnce(value, origin) {
    if (!this.#proxies.has(value)) this.#proxies.set(value, this.#proxy(value, origin));
    return this.#proxies.get(value);
  }

  #proxy(value, origin, holder) {
    const parts = new Map();
    // A proxy may not stand in for a property of a frozen object, so it gets a copy that is not frozen.
    const isFrozenModule = origin.file && typeof value === 'object' && Object.isFrozen(value);
    const isCopied = isFrozenModule && !className(value) && !Array.isArray(value);
    const target = isCopied ? Object.defineProperties({}, configurable(value)) : value;
    const proxy = new Proxy(target, {
      get: (_, key, receiver) =>
        receiver === proxy ? this.#get(target, origin, key, parts) : Reflect.get(target, key, receiver),
      set: (_, key, item, receiver) => {
        if (receiver !== proxy || typeof key !== 'string') return Reflect.set(target, key, item, receiver);
        const assign = ([given]) => Reflect.set(value, key, given);
        return this.#call(originOfPart(origin, value, key), { assign: true }, [item], assign);
      },
      apply: (_, self, args) => {
        const call = (given) => apply(value, this.#unwrap(self), given);
        if (holder && !origin.file && this.depth === 0) this.#tape.note({ uses: sortOf(holder) });
        return this.#call(origin, {}, args, call, self);
      },
      construct: (_, args, newTarget) => {
        // A test's subclass may override anything, so its objects cannot be replayed.
        if (newTarget !== proxy) return construct(value, args, newTarget);
        return this.#call(origin, { new: true }, args, (given) => construct(value, given));
      },
    });
    this.#targets.set(proxy, value);
    this.#origins.set(proxy, origin);
    if (!holder && !this.#origins.has(value)) this.#origins.set(value, origin);
    return proxy;
  }

  #get(target, origin, key, parts) {
    const part = this.#inside(() => target[key]);
    // A method such as `Symbol.iterator` may need private fields, which a proxy lacks.
    if (typeof key !== 'string')
      return typeof part === 'function' && typeof target !== 'function' ? part.bind(target) : part;
    if (!origin.file && typeof part !== 'function' && this.depth === 0 && !Array.isArray(target) && key !== 'then') {
      this.#tape.note({ reads: key, of: sortOf(target) });
    }
    if (!isObject(part) || UNOBSERVED_KEYS.has(key) || origin.keys.length >= LONGEST_PATH) return part;
    const known = parts.get(key);
    if (known?.part === part) return known.observed;
    const own = getOwnPropertyDescriptor(target, key);
    const isFixed = own && !own.configurable && own.writable === false;
    const isOfLanguage =
      typeof part === 'function' && isNative(part) && (key in Function.prototype || Array.isArray(target));
    let observed = part;
    if (!isFixed && !isOfLanguage && !this.#targets.has(part) && isWorthObserving(part)) {
      const partOrigin = originOfPart(origin, target, key, part);
      const isMethod = typeof part === 'function' && !origin.file;
      observed = isMethod ? this.#proxy(part, partOrigin, target) : this.#proxyOnce(part, partOrigin);
    }
    parts.set(key, { part, observed });
    return observed;
  }

  #inside(action) {
    this.depth++;
    try {
      return action();
    } finally {
      this.depth--;
    }
  }

  // Makes a call, and records it if it comes from outside. `manner` marks a `new` or an assignment.
  #call(origin, manner, args, makeCall, self) {
    const given = args.map(this.#unwrap);
    const step =
      this.depth === 0 && this.#tape.wants(origin.name) ? this.#inside(() => this.#step(origin, manner, args)) : null;
    if (!step) return this.#inside(() => makeCall(given));
    const isLone = !JSON.stringify([step.f, step.args]).includes('["ref",');
    const started = now();
    let result;
    try {
      result = this.#inside(() => makeCall(given));
    } catch (error) {
      this.#tape.add({ ...step, seconds: Number(now() - started) / NS_PER_SECOND, raised: errorName(error) }, isLone);
      throw error;
    }
    step.seconds = Number(now() - started) / NS_PER_SECOND;
    const isSelf = isObject(result) && result === this.#unwrap(self);
    step.returns = result === undefined || isSelf || manner.assign ? 'nothing' : 'value';
    if (this.#inside(() => isIterator(result))) step.lazy = 'generator';
    if (types.isPromise(result)) step.awaited = true;
    const name = manner.new ? origin.name : `${origin.name}()`;
    const resultOrigin = { step, keys: [], name, ensureWritten: this.#tape.add(step, isLone) };
    if (isSelf) return self;
    const observe = (value) => (given.includes(value) ? args[given.indexOf(value)] : this.#result(value, resultOrigin));
    if (!types.isPromise(result) || Object.keys(result).length > 0) return observe(result);
    return result.then(observe, (error) => {
      this.#tape.write({ rejected: step.id, raised: errorName(error) });
      throw error;
    });
  }

  // Returns the step for a call, or null if an argument cannot be stored.
  #step(origin, manner, args) {
    const known = (value) => this.#origins.has(value) && specOf(this.#origins.get(value));
    try {
      return {
        name: origin.name,
        f: specOf(origin),
        args: encodeAll(args, (value) => known(value) || undefined),
        ...manner,
      };
    } catch (error) {
      // A getter of the argument may throw, too.
      const problem = error instanceof Unencodable ? error.message : 'unreadable';
      this.#tape.note({ left_out: `an argument of ${origin.name} is ${problem}`, name: origin.name });
      return null;
    }
  }

  #result(value, origin) {
    if (!isObject(value) || this.#targets.has(value)) return value;
    if (this.#inside(() => isWorthObserving(value))) return this.#proxyOnce(value, origin);
    if (!this.#origins.has(value)) this.#origins.set(value, origin);
    return value;
  }
}

function configurable(object) {
  const described = Object.entries(Object.getOwnPropertyDescriptors(object));
  return Object.fromEntries(described.map(([key, each]) => [key, { ...each, configurable: true }]));
}

function errorName(error) {
  return (isObject(error) && error.constructor?.name) || typeof error;
}

module.exports = { Observer };
