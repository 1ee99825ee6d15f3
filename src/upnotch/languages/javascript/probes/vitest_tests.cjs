// Every Node process of a test gate loads this. vitest, however the gate wraps it, then also writes a report.
const { argv, env, pid } = process;
const isVitest = /[\\/](\.bin[\\/]vitest|vitest[\\/](vitest\.mjs|dist[\\/]cli\.js))$/.test(argv[1] ?? "");
// One that a test starts is that test's business.
if (isVitest && !env.VITEST && !["bench", "list", "init"].includes(argv[2])) {
  const given = (flag) => argv.findIndex((word) => word === flag || word.startsWith(`${flag}=`));
  // Each would contradict one of ours.
  for (const flag of ["--outputFile", "--outputFile.json", "--bail"]) {
    if (given(flag) > 0) argv.splice(given(flag), argv.includes(flag) ? 2 : 1);
  }
  const ours = ["--bail=0", "--reporter=json", `--outputFile.json=${env.UPNOTCH_REPORTS}/${pid}.json`];
  if (given("--reporter") < 0) ours.push("--reporter=dot");
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...ours);
}
