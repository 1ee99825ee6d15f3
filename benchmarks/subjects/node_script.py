"""What the subjects for benchmark.js, tinybench, mitata and cronometro share. It is no subject itself."""

import json
import subprocess

from subjects.vitest import source

_IMPORT = 'import { scramble } from "../src/loop.js";\n'
_TEST = """\
import assert from "node:assert";
import test from "node:test";
test("answer", () => assert.equal(scramble(4), 9));
"""


def create(root, dependencies, script):
    scripts = {"test": "node --test", "bench": "node bench/loop.js"}
    files = {
        "package.json": json.dumps({"type": "module", "scripts": scripts, "devDependencies": dependencies}),
        ".gitignore": "node_modules/\n",
        "test/loop.test.js": _IMPORT + _TEST,
        "bench/loop.js": _IMPORT + script,
        "src/loop.js": source(2000, 0)[1],
    }
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-package-lock"], cwd=root, check=True)
    return []
