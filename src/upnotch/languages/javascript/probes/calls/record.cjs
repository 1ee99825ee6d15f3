// Records the calls that a Node process makes into the project. NODE_OPTIONS loads this file before anything else.
//
// Wherever code outside the project imports code inside it, it gets the observer's proxy of the exports. There are
// three ways to load a module: `require`, `import`, and the function that vitest, jest, jiti or esm compiles a file
// into.
'use strict';

const { readFileSync } = require('node:fs');
const Module = require('node:module');
const { pathToFileURL } = require('node:url');
const vm = require('node:vm');
const { isMainThread, parentPort } = require('node:worker_threads');
const { Observer } = require('./observer.cjs');
const { projectFile, settings } = require('./project_files.cjs');
const { Tape } = require('./tape.cjs');
const { isModuleSource, isObject, sourceOf } = require('./values.cjs');

// The parameters of a compiled file are named within this many characters of its start.
const HEAD_CHARACTERS = 500;
// jest has compiled a file into an object with a function under this key.
const JEST_KEY = 'Object.<anonymous>';

const tape = new Tape(settings.folder);
const observer = new Observer(tape);
// This has the file of each exports object. Where one module passes on another's, the outer one's counts.
const filesByExports = new WeakMap();
let loadingUnderJiti = 0;

function noteExports(exports, file) {
  if (isObject(exports)) filesByExports.set(exports, file);
}

// Returns a proxy for the exports of a module of the project's, and anything else as it is.
function observed(exports) {
  const file = isObject(exports) && filesByExports.get(exports);
  if (!file) return exports;
  // What a CommonJS module exports is the `default` of what `import()` gives.
  const isModule = isModuleSource(readFileSync(`${settings.root}/${file}`, 'utf8'));
  return observer.exports(exports, file, isModule ? [] : ['default']);
}

function watchRequire() {
  const { _compile: compile, require: plainRequire } = Module.prototype;
  let requiring = 0;
  Module.prototype._compile = function (source, location, ...rest) {
    const result = compile.call(this, source, location, ...rest);
    const file = projectFile(location);
    if (file) noteExports(this.exports, file);
    // A module that nothing is requiring has been imported. Node then reads its exports from here.
    if (file && requiring === 0) this.exports = observed(this.exports);
    return result;
  };
  Module.prototype.require = function (id) {
    requiring++;
    try {
      const exports = plainRequire.call(this, id);
      return projectFile(this.filename) ? exports : observed(exports);
    } finally {
      requiring--;
    }
  };
}

function watchImport() {
  globalThis[Symbol.for('upnotch.observeExports')] = (exports, file) => observer.exports(exports, file, []);
  Module.register?.(pathToFileURL(`${__dirname}/record_hooks.mjs`));
}

// Returns a stand-in for the function that a test runner has compiled a file into.
function watchedFile(compiled, location) {
  if (typeof compiled !== 'function' || !String(location).includes(settings.root)) return compiled;
  const parameters = /\(([^)]*)\)/.exec(sourceOf(compiled).slice(0, HEAD_CHARACTERS))?.[1].split(/\s*,\s*/) ?? [];
  const file = projectFile(location);
  return function (...args) {
    const argument = (name) => args[parameters.indexOf(name)];
    if (!file)
      return compiled.apply(
        this,
        args.map((each, place) => watchedImporter(each, parameters[place])),
      );
    if (parameters.includes('jitiImport'))
      return runUnderJiti(() => compiled.apply(this, args), argument('module'), file);
    const note = () => noteExports(argument('__vite_ssr_exports__') ?? argument('module')?.exports, file);
    const result = compiled.apply(this, args);
    note();
    return result;
  };
}

// jiti's importers are out of reach, so a module that no other of the project's is loading hands out the proxy itself.
function runUnderJiti(run, module, file) {
  const isFromOutside = loadingUnderJiti++ === 0;
  function finish() {
    loadingUnderJiti--;
    noteExports(module.exports, file);
    if (isFromOutside) module.exports = observed(module.exports);
  }
  let result;
  try {
    result = run();
    return result?.finally?.(finish);
  } finally {
    if (!result?.finally) finish();
  }
}

// The loader `esm` gives a file its runtime for `exports`. That has `w(path, setters)` for each `import` statement, and
// calls a setter with the value of one name and the module that has it.
function watchEsmRuntime(runtime) {
  const { w: importInto } = runtime;
  const watchedSetter = ([name, locals, set]) => [name, locals, (value, from) => set(imported(name, value, from), from)];
  runtime.w = (request, setters) => importInto.call(runtime, request, setters?.map(watchedSetter));
}

function imported(name, value, module) {
  const file = isObject(value) && projectFile(module?.filename);
  if (!file) return value;
  const exports = name === '*' ? value : { [name]: value };
  noteExports(exports, file);
  return name === '*' ? observed(exports) : observed(exports)[name];
}

function watchedImporter(importer, parameter) {
  if (parameter === 'exports' && importer?.addExportGetters) watchEsmRuntime(importer);
  if (parameter === 'require') return new Proxy(importer, { apply: (load, _, args) => observed(load(...args)) });
  const isImport = parameter === '__vite_ssr_import__' || parameter === '__vite_ssr_dynamic_import__';
  return isImport ? async (...args) => observed(await importer(...args)) : importer;
}

function watchTestRunners() {
  const { Script, compileFunction, runInContext, runInThisContext } = vm;
  vm.runInThisContext = (code, options) => watchedFile(runInThisContext(code, options), options?.filename);
  vm.runInContext = (code, context, options) => watchedFile(runInContext(code, context, options), options?.filename);
  vm.compileFunction = (code, parameters, options) =>
    watchedFile(compileFunction(code, parameters, options), options?.filename);
  vm.Script = class extends Script {
    #location;

    constructor(code, options) {
      super(code, options);
      this.#location = options?.filename;
    }

    runInThisContext(...args) {
      return watchedFile(super.runInThisContext(...args), this.#location);
    }

    runInContext(...args) {
      const result = super.runInContext(...args);
      if (isObject(result) && JEST_KEY in result) result[JEST_KEY] = watchedFile(result[JEST_KEY], this.#location);
      return result;
    }
  };
  Module.syncBuiltinESMExports();
}

// For a script that times itself: notes when code outside the project looks at a clock.
function watchClocks() {
  const noting = (read) =>
    new Proxy(read, {
      apply(_, self, args) {
        if (observer.depth === 0) tape.clock(settings.script);
        return Reflect.apply(read, self, args);
      },
    });
  process.hrtime.bigint = noting(process.hrtime.bigint);
  const clocks = [
    [process, 'hrtime'],
    [process, 'cpuUsage'],
    [Date, 'now'],
    [performance, 'now'],
    [performance, 'mark'],
  ];
  for (const [holder, name] of [...clocks, [console, 'time'], [console, 'timeEnd']])
    holder[name] = noting(holder[name]);
}

// Node loads this file in the thread of its module hooks too, which has no port to a parent.
if (isMainThread || parentPort) {
  watchRequire();
  watchImport();
  watchTestRunners();
  if (settings.script) watchClocks();
  globalThis[Symbol.for('upnotch.benchmarkObserver')] = tape;
}
