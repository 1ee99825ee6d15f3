// upnotch has every Node process of the project's test command load this file. If the process is vitest, however the
// command has wrapped it, its arguments are changed so that it runs all tests and also writes a JSON report into the
// folder UPNOTCH_REPORTS. From that report upnotch learns what became of each test.
const { argv, env, pid } = process;

// Such as `node_modules/.bin/vitest` or `node_modules/vitest/vitest.mjs`.
const VITEST_SCRIPT = /[\\/](\.bin[\\/]vitest|vitest[\\/](vitest\.mjs|dist[\\/]cli\.js))$/;
const SUBCOMMANDS_WITHOUT_TESTS = ["bench", "list", "init"];
// Each of these would contradict one of upnotch's options.
const CONFLICTING_OPTIONS = ["--outputFile", "--outputFile.json", "--bail"];

// Returns where an option is among the arguments, as `--name` or `--name=value`, or -1.
function indexOfOption(option) {
  return argv.findIndex((word) => word === option || word.startsWith(`${option}=`));
}

// Takes an option and its value out of the arguments, if it is there.
function removeOption(option) {
  const index = indexOfOption(option);
  const hasSeparateValue = argv.includes(option);
  if (index > 0) argv.splice(index, hasSeparateValue ? 2 : 1);
}

function askForReport() {
  for (const option of CONFLICTING_OPTIONS) removeOption(option);
  const options = ["--bail=0", "--reporter=json", `--outputFile.json=${env.UPNOTCH_REPORTS}/${pid}.json`];
  // With the JSON reporter alone, there would be no output for people to read.
  if (indexOfOption("--reporter") < 0) options.push("--reporter=dot");
  const endOfOptions = argv.includes("--") ? argv.indexOf("--") : argv.length;
  argv.splice(endOfOptions, 0, ...options);
}

const [, script = "", subcommand] = argv;
// A vitest that a test starts is that test's business.
const isStartedByTest = Boolean(env.VITEST);
if (VITEST_SCRIPT.test(script) && !isStartedByTest && !SUBCOMMANDS_WITHOUT_TESTS.includes(subcommand)) askForReport();
