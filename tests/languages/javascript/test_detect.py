"""What `init` finds in JavaScript projects, and what `carry` makes of node_modules. None of it runs Node."""

import json
import os

import pytest
from npm import has_node

from upnotch.core.config import Config
from upnotch.languages.detection import InitOptions
from upnotch.languages.javascript import node
from upnotch.languages.javascript.language import LANGUAGE
from upnotch.languages.javascript.package import Package
from upnotch.repo.git import Git
from upnotch.repo.store import Store
from upnotch.setup.detect import describe_project

_BENCHMARK = 'import { bench } from "vitest";\nimport { f } from "%s";\nbench("f", f);\n'


def _detect(project):
    project.write(".gitignore", "node_modules/\ndist/\n")
    project.write("node_modules/vitest/package.json", "{}")
    project.commit()
    return LANGUAGE.detect(describe_project(Git(project.root), InitOptions()))


@pytest.mark.parametrize("call", ["pnpm types", "npm run -s types", "yarn run types", "node --run types"])
def test_a_script_needs_no_package_manager(call):
    scripts = {"check": f"npx eslint . && {call} -- --pretty", "types": "tsc --noEmit", "loop": "pnpm loop"}
    package = Package("", {"scripts": scripts})
    assert package.command("absent", "check") == "eslint . && tsc --noEmit --pretty"
    assert package.command("loop") == "pnpm loop"


def test_a_package_with_its_own_scripts(project):
    scripts = {
        "bench": "vitest bench --config=conf/v.mts --no-watch",
        "test": "pnpm lint && TZ=UTC vitest --config conf/v.mts --coverage",
        "lint": "eslint . --fix",
        "build": "tsc",
    }
    project.write("package.json", "\ufeff" + json.dumps({"scripts": scripts}))
    project.write("conf/v.mts", "export default { test: { setupFiles: ['../lib/prepare.ts'] } }")
    for path in ("lib/index.ts", "lib/prepare.ts", "lib/a.test.ts", "site/page.ts"):
        project.write(path, "")
    project.write("lib/f.bench.ts", _BENCHMARK % "./index.js")
    project.write("lib/other.bench.ts", "import { bench } from 'mitata'\nbench('f', f)\n")
    setup = _detect(project)
    config, gates = setup.config, setup.config.gates
    assert (setup.benchmark_files, config.measure.args) == (["lib/f.bench.ts"], ["--config", "conf/v.mts"])
    assert (config.scope, config.frozen) == (["/lib/"], ["lib/prepare.ts"])
    assert (gates.build, gates.lint, gates.test) == ("", "eslint .", "TZ=UTC vitest run --config conf/v.mts")


def test_a_workspace_builds_what_its_benchmarks_import(project):
    for name, needs in (("core", {}), ("api", {"core": "workspace:*"}), ("unused", {})):
        fields = {"name": name, "main": "dist/i.js", "dependencies": needs, "scripts": {"build": "tsc"}}
        project.write(f"packages/{name}/package.json", json.dumps(fields))
        project.write(f"packages/{name}/src/i.ts", "")
    project.write("perf/package.json", "{}")
    project.write("perf/f.bench.ts", _BENCHMARK % "api")
    config = _detect(project).config
    assert (config.scope, config.measure.args) == (["packages/core/src/", "packages/api/src/"], ["--root", "perf"])
    assert config.gates.build == "(cd packages/core && tsc) && (cd packages/api && tsc)"


def test_carried_packages_lead_to_the_checkout(project, tmp_path):
    project.write("lib/i.js", "")
    project.commit()
    (tmp_path / "sibling").mkdir()
    project.write("node_modules/.vite/deps/stale.js", "")
    project.write("node_modules/.bin/tool", f'#!/bin/sh\nbasedir=x\nNODE_PATH="{project.root}/node_modules/.pnpm"\n')
    (project.root / "node_modules/lib").symlink_to(project.root / "lib")
    (project.root / "node_modules/sibling").symlink_to("../../sibling")
    store, checkout = Store(tmp_path / "store"), tmp_path / "deep/checkout"
    store.fill(Git(project.root), Config(carry=["node_modules/"]), share_data=True)
    store.lay_over(checkout, {})
    assert sorted(os.listdir(checkout / "node_modules")) == [".bin", "lib", "sibling"]
    assert (checkout / "node_modules/lib").resolve() == checkout / "lib"
    assert (checkout / "node_modules/sibling").resolve() == tmp_path / "sibling"
    assert '"$basedir/../../node_modules/.pnpm"' in (checkout / "node_modules/.bin/tool").read_text()


def _script_project(project, files, installed=("tinybench",), **fields):
    project.write("package.json", json.dumps({"name": "lib", **fields}))
    for path, text in files.items():
        project.write(path, text)
    for name in installed:
        project.write(f"node_modules/{name}/package.json", "{}")
    return _detect(project).config


_SCRIPT = 'import { Bench } from "tinybench";\nimport { f } from "%s";\nawait new Bench().add("f", f).run();\n'


@pytest.mark.parametrize(
    ("script", "args"),
    [
        ("tsx --expose-gc bench/f.ts", ["--expose-gc", "--import=tsx", "bench/f.ts"]),
        ("node -r esbuild-register --inspect bench/f", ["--require=esbuild-register", "bench/f.ts"]),
        ("cd bench && node f.ts small", ["--root", "bench", "--experimental-strip-types", "f.ts", "--", "small"]),
        ("bun run ./bench/f.ts", ["--import=tsx", "bench/f.ts"]),
        ("npx ts-node -T bench/f.ts", ["--require=ts-node/register/transpile-only", "bench/f.ts"]),
    ],
)
def test_a_benchmark_script_starts_as_the_package_starts_it(project, script, args):
    files = {"src/index.ts": "", "bench/f.ts": _SCRIPT % "../src"}
    config = _script_project(project, files, ("tinybench", "tsx", "ts-node"), scripts={"bench": script})
    assert (config.measure.kind, config.measure.args, config.scope) == ("node", args, ["/src/"])


def test_a_fastbench_script_is_found(project):
    script = 'const go = require("fastbench")([require("..")], 100);\ngo(go);\n'
    config = _script_project(project, {"index.js": "", "benchmark/index.js": script}, ("fastbench",))
    assert (config.measure.kind, config.measure.args) == ("node", ["benchmark/index.js"])


def test_a_crash_of_the_loader_esm_is_known_without_its_error(project):
    project.write("node_modules/esm/package.json", "{}")
    advice = node.missing_packages(project.root, [], "/lib/node_modules/esm/esm.js:1\nconst __global__ = this;")
    assert ("Use Node 20" in advice) == has_node(22)


def test_a_benchmark_script_that_is_compiled_first(project):
    scripts = {"prebench": "npm i && tsc -p bench", "bench": "NODE_ENV=production node out/bench/f.js"}
    config = _script_project(project, {"src/index.ts": "", "bench/f.ts": _SCRIPT % "../src"}, scripts=scripts)
    assert (config.measure.args, config.measure.env) == (["out/bench/f.js"], {"NODE_ENV": "production"})
    assert config.gates.build == "tsc -p bench"


def test_a_benchmark_script_that_is_compiled_beside_its_source(project):
    scripts = {
        "bench": "tsc a.ts && tsc bench/f.ts && node bench/f.js",
        "test": "tsc a.ts && tsc t.ts && jest && tsc a.d.ts",
    }
    config = _script_project(project, {"src/index.ts": "", "bench/f.ts": _SCRIPT % "../src"}, scripts=scripts)
    assert (config.measure.args, config.gates.build) == (["bench/f.js"], "tsc a.ts && tsc bench/f.ts && tsc t.ts")


def test_a_bench_folder_with_a_package_of_its_own(project):
    files = {
        "src/i.js": "",
        "bench/package.json": "{}",
        "bench/a.js": _SCRIPT % "lib",
        "bench/all.js": 'import "./a.js"',
    }
    files["bench/node_modules/tinybench/package.json"] = "{}"
    config = _script_project(project, files, (), main="dist/i.js", scripts={"build": "rollup -c"})
    assert (config.measure.args, config.scope) == (["--root", "bench", "all.js"], ["/src/"])
    assert config.gates.build == "rollup -c"


def test_what_only_a_script_at_the_root_imports_is_no_source(project):
    files = {"index.js": 'import "./util.js"', "util.js": "", "inputs.js": ""}
    files["bench.js"] = _SCRIPT % "./index.js" + 'import "./inputs.js"'
    assert _script_project(project, files).scope == ["/index.js", "/util.js"]


def test_a_package_that_is_made_of_templates_before_it_is_published(project):
    files = {"src/index.jst": "", "tools/make.js": "", "bench/f.js": _SCRIPT % "../lite"}
    scripts = {"prepare": "husky && rollup -c"}
    config = _script_project(project, files, exports={"./lite": "./lite/index.js"}, scripts=scripts)
    assert (config.scope, config.gates.build) == (["/src/"], "rollup -c")
