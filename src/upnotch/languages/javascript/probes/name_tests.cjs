// upnotch has every Node process of the project's test command load this file, to learn what became of each test
// however the command has wrapped its runner. The reports go into the folder UPNOTCH_REPORTS.
//
// vitest and jest get options that make them write a JSON report, and ava one that makes it print TAP. node:test, mocha
// and tape announce their results as events, and each of those becomes a line of JSON.
const { EventEmitter } = require("node:events");
const { appendFileSync } = require("node:fs");
const { resolve } = require("node:path");

const { argv, env, pid } = process;
const [, script = "", subcommand] = argv;
const reports = env.UPNOTCH_REPORTS;
// A test may replace it.
const { stringify } = JSON;

// Such as `node_modules/.bin/vitest` or `node_modules/vitest/vitest.mjs`.
const VITEST = /\/(\.bin\/vitest|vitest\/(vitest\.mjs|dist\/cli\.js))$/;
const JEST = /\/(\.bin\/jest|jest(-cli)?\/bin\/jest(\.js)?)$/;
const AVA = /\/(\.bin\/ava|ava\/(entrypoints\/)?cli\.m?js)$/;
const MOCHA = /\/_?mocha(\.c?js)?$/;
const VITEST_SUBCOMMANDS_WITHOUT_TESTS = ["bench", "list", "init"];

// Returns where an option is among the arguments, as `--name` or `--name=value`, or -1.
function indexOfOption(option) {
  return argv.findIndex((word) => word === option || word.startsWith(`${option}=`));
}

// Takes an option out of the arguments, with the next word if that matches `value`.
function removeOption(option, value = /^[^-]/) {
  const index = indexOfOption(option);
  const hasSeparateValue = argv[index] === option && value.test(argv[index + 1] ?? "-");
  if (index > 0) argv.splice(index, hasSeparateValue ? 2 : 1);
}

function addOptions(...options) {
  const endOfOptions = argv.includes("--") ? argv.indexOf("--") : argv.length;
  argv.splice(endOfOptions, 0, ...options);
}

// A runner that stopped at a test which has always failed would never get to the later ones.
function removeBail() {
  for (const option of ["--bail", "-b", "--fail-fast"]) removeOption(option, /^(\d+|true)$/);
}

function askVitest() {
  removeBail();
  for (const option of ["--outputFile", "--outputFile.json"]) removeOption(option);
  // With the JSON reporter alone, there would be no output for people to read.
  if (indexOfOption("--reporter") < 0) addOptions("--reporter=dot");
  addOptions("--bail=0", "--reporter=json", `--outputFile.json=${reports}/${pid}.json`);
}

function askJest() {
  removeBail();
  removeOption("--outputFile");
  if (!argv.includes("--json")) addOptions("--json");
  addOptions("--bail=0", `--outputFile=${reports}/${pid}.json`);
}

let hasFailure = false;

function report(file, titles, status, error) {
  hasFailure ||= status === "failed";
  const line = { file: file ?? "", titles: titles.map(String), status, output: String(error?.stack ?? error ?? "") };
  appendFileSync(`${reports}/${pid}.jsonl`, `${stringify(line)}\n`);
}

// These are the titles of the tests of node:test that are being reported, from the outermost in.
const nodeTitles = [];

function onNodeTest(event, test) {
  const titles = [...nodeTitles.slice(0, test.nesting), test.name];
  if (event === "test:start") {
    nodeTitles[test.nesting] = test.name;
  } else if (test.skip || test.todo) {
    report(test.file, titles, "skipped");
  } else if (event === "test:fail") {
    report(test.file, titles, "failed", test.details?.error?.cause ?? test.details?.error);
  } else if (test.details?.type !== "suite" && resolve(test.name) !== test.file) {
    report(test.file, titles, "passed");
  }
}

const MOCHA_STATUS = { __proto__: null, pass: "passed", fail: "failed", pending: "skipped" };

function onTape(test, event, assertion) {
  if (event === "end") {
    report("", [test.name], test._skip ? "skipped" : "passed");
  } else if (assertion?.ok === false && !assertion.todo && !assertion.skip) {
    report("", [test.name], "failed", assertion.error ?? assertion.name);
  }
}

function onEvent(emitter, event, subject, error) {
  if (event === "test:start" || event === "test:pass" || event === "test:fail") {
    if (typeof subject?.nesting === "number") onNodeTest(event, subject);
  } else if (event === "result" || event === "end") {
    if (typeof emitter?.assertCount === "number" && "_progeny" in emitter) onTape(emitter, event, subject);
  } else if (MOCHA_STATUS[event] && typeof subject?.fullTitle === "function") {
    report(subject.file, subject.titlePath?.() ?? [subject.fullTitle()], MOCHA_STATUS[event], error);
  }
}

function listen() {
  const { emit } = EventEmitter.prototype;
  EventEmitter.prototype.emit = function (...words) {
    onEvent(this, words[0], words[1], words[2]);
    return Reflect.apply(emit, this, words);
  };
  // Under `node --test` each file has a process of its own, and one that does not load has no test to fail.
  process.on("exit", (code) => {
    if (code && env.NODE_TEST_CONTEXT && !hasFailure) report(script, [], "failed");
  });
}

// A runner that a test starts is that test's business.
const isStartedByTest = Boolean(env.VITEST || env.JEST_WORKER_ID || env.UPNOTCH_TEST_FILE);
if (reports && !isStartedByTest) {
  if (VITEST.test(script)) {
    if (!VITEST_SUBCOMMANDS_WITHOUT_TESTS.includes(subcommand)) askVitest();
  } else if (JEST.test(script)) {
    askJest();
  } else if (AVA.test(script)) {
    removeBail();
    if (!argv.includes("--tap") && !argv.includes("-t")) addOptions("--tap");
  } else {
    if (MOCHA.test(script)) removeBail();
    if (env.NODE_TEST_CONTEXT) env.UPNOTCH_TEST_FILE = script;
    listen();
  }
}
