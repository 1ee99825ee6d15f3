import json

import pytest
from npm import install, needs_node
from support import needs_sandbox

pytestmark = [pytest.mark.slow, needs_node(20)]

_QUICKER = """
  const taken = new Set(), next = new Map();
  for (const heading of headings) {
    const base = slug(heading);
    let anchor = base, number = next.get(base) ?? 2;
    while (taken.has(anchor)) anchor = `${base}-${number++}`;
    next.set(base, number);
    taken.add(anchor);
  }
  return [...taken];
}
function unused(headings) {
  const taken = [];
"""


def test_the_example_from_init_to_a_keep(project, tmp_path_factory):
    project.example("js-slug")
    project.commit()
    project.run("init").refused("vitest is not installed", "npm install")
    install(project, tmp_path_factory, "vitest@4")
    found = project.run("init").ok()
    assert (found["benchmarks"], found["warnings"]) == (["anchors > of a changelog"], [])
    assert (found["config"]["scope"], found["config"]["gates"]["test"]) == (["/src/"], "vitest run")
    config = project.read("upnotch.toml").replace("vitest run", "npm test")
    project.write("upnotch.toml", f'{config}\n[oracle]\ncommand = "node test/answers.js"\n')
    project.baseline()

    hot = project.run("profile").ok()
    assert {(one["name"], one["line"]) for one in hot["functions"]} >= {("anchors", 8), ("slug", 2)}
    assert hot["lines"][0]["path"] == "src/slug.js" and hot["operations"][0]["allocated_bytes"] > 10_000

    project.edit("src/slug.js", "number = 2", "number = 1")
    project.run("try", "wrong").expect("FAIL", "tests_failed", "test/slug.test.js::a repeat gets", "AssertionError")
    project.edit("src/slug.js", "const taken = [];", "const taken = [;")
    project.run("try", "no syntax").expect("CRASH", "typecheck_failed", "slug.js")
    project.write("src/node_modules/vitest/index.js", "")
    project.git("add", "--force", "src")
    project.run("try", "shadow").expect("FAIL", "scope_violation")
    project.edit("src/slug.js", "  const taken = [];\n", _QUICKER)
    assert project.run("try", "count repeats").kept()["score"] < 0.5


@pytest.fixture
def workspace(project):
    """A package with benchmarks, which imports another by name, through a link that names the user's tree."""
    project.write(".gitignore", "node_modules/\n")
    project.write("package.json", json.dumps({"type": "module", "workspaces": ["packages/*"]}))
    project.write("packages/sum/package.json", json.dumps({"name": "sum", "type": "module", "exports": "./src/i.ts"}))
    project.write(
        "packages/sum/src/i.ts",
        """
        export const label = "sum";
        export function sum(count: number) {
          let total = 0;
          for (let n = 0; n < count; n++) total += Math.sqrt(n);
          return total;
        }
        """,
    )
    project.write("packages/my app/package.json", json.dumps({"name": "app", "type": "module"}))
    project.write("packages/my app/vitest.config.js", 'export default { test: { setupFiles: ["./prepare.js"] } };')
    project.write("packages/my app/prepare.js", "globalThis.COUNT = 5000;")
    return project


def _start(project, tmp_path_factory, vitest, benchmarks, sandbox):
    project.write("packages/my app/sum.bench.js", benchmarks)
    install(project, tmp_path_factory, vitest)
    (project.root / "node_modules/sum").symlink_to(project.root / "packages/sum")
    measure = {"kind": "vitest", "args": ["--root", "packages/my app"]}
    project.configure(scope=["packages/sum/src/"], carry=["node_modules/"], sandbox=sandbox, measure=measure)
    return project.baseline()


@needs_sandbox
@needs_node(22)
def test_vitest_5_in_a_workspace(workspace, tmp_path_factory):
    benchmarks = """
        import { test } from "vitest";
        import { label, sum } from "sum";

        test("é [1]", async ({ bench }) => {
          let count;
          await bench.compare(
            bench("throws", () => { throw new Error("not today"); }),
            bench("crashes", () => process.kill(process.pid, "SIGKILL")),
            bench(label, { beforeEach() { count = COUNT; } }, async () => { console.log(sum(count)); }),
          );
        });
    """
    started = _start(workspace, tmp_path_factory, "vitest@5", benchmarks, "required")
    assert started["focus"] == ["é [1] > sum"]
    assert started.warns("not today") and started.warns("crashes")
    source = "packages/sum/src/i.ts"
    workspace.edit(source, "n++", "n += 0.05")
    workspace.commit("slower")
    # The user's tree has the quick code again, and is not what is measured.
    workspace.edit(source, "n += 0.05", "n++")
    workspace.run("eval").expect("DISCARD", "guard_regression")
    workspace.git("reset", "--hard", "HEAD~")
    workspace.edit(source, '"sum"', '"other"')
    workspace.run("try", "rename").expect("CRASH", "measurement_failed", "é [1] > sum", "renamed")
    workspace.edit(source, "let total = 0;", 'let total = 0; process.getBuiltinModule("fs").writeSync(4, "1 ns\\n");')
    workspace.run("try", "forge").expect("FAIL", "measurement_tampered")
    workspace.edit(source, "export const", f"{_SPOILS}; export const")
    workspace.run("try", "spoil").expect("CRASH", "measurement_failed", "EROFS")

    (stored,) = workspace.home.glob("*/run-*/checkouts/carried/node_modules/vitest/LICENSE.md")
    stored.write_text("changed")
    workspace.edit(source, "n++", "n += 2")
    workspace.run("try", "quicker").expect("FAIL", "frozen_store_tampered")


_SPOILS = 'import fs from "node:fs"; fs.appendFileSync("../../node_modules/vitest/LICENSE.md", "x")'


def test_vitest_3_without_a_sandbox(workspace, tmp_path_factory):
    benchmarks = """
        import { bench } from "vitest";
        import { sum } from "sum";

        let count;
        bench("sum", () => void sum(count.valueOf()), { setup() { count = COUNT; } });
        bench.skip("skipped", () => {});
    """
    assert _start(workspace, tmp_path_factory, "vitest@3", benchmarks, "off")["focus"] == ["sum"]
    source = "packages/sum/src/i.ts"
    workspace.edit(source, "export const", f"{_SPOILS}; export const")
    workspace.edit(source, "n++", "n += 0.05")
    workspace.run("try", "spoil").expect("FAIL", "measurement_tampered", "node_modules/vitest/LICENSE.md")
    workspace.edit(source, "let total = 0;", 'throw new Error("no sum"); let total = 0;')
    workspace.run("try", "throw").expect("CRASH", "measurement_failed", "no sum", "i.ts")
