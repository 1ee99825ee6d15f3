"""One JavaScript loop, whose length sets the true gain. `create` runs `npm install`."""

import json
import subprocess

_LIBRARY = """\
{comment}export const last = {{ state: 0 }};
{before}
export function scramble(number) {{
  let {name} = number;
  for (let i = 0; i < {rounds}; i++) {name} = (Math.imul({name}, 1103515245) + ({name} >>> 7)) | 0;
  last.state = {name};
  return number * 2 + 1;
}}
{after}"""
_IMPORT = 'import { scramble } from "./loop.js";\n'
_TEST = 'import { expect, test } from "vitest";\ntest("answer", () => expect(scramble(4)).toBe(9));\n'
_BENCHMARK = 'import { bench } from "vitest";\nbench("scramble", () => void scramble(123456));\n'


def create(root):
    (root / "src").mkdir()
    (root / "package.json").write_text(json.dumps({"type": "module", "devDependencies": {"vitest": "^4.1.0"}}))
    (root / ".gitignore").write_text("node_modules/\n")
    (root / "src/loop.test.js").write_text(_IMPORT + _TEST)
    (root / "src/loop.bench.js").write_text(_IMPORT + _BENCHMARK)
    (root / "src/loop.js").write_text(source(2000, 0)[1])
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-package-lock"], cwd=root, check=True)
    return []


def source(rounds, number):
    steps = "".join(f"  last.state = last.state * {step + 3} + {number};\n" for step in range(1 + number % 7))
    unused = f"\nexport function spare() {{\n{steps}}}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"state{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    return "src/loop.js", _LIBRARY.format(rounds=rounds, **plain | edits[number % 4])
