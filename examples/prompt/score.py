"""Asks the model about each case of a file, with prompt.md as its instructions, and prints how it has done."""

import csv
import json
import sys
from http.client import HTTPConnection
from pathlib import Path

PORT = 8377


def ask(prompt, message):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": message}]
    connection = HTTPConnection("127.0.0.1", PORT, timeout=60)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages}))
    return json.load(connection.getresponse())["choices"][0]["message"]["content"]


prompt = Path("prompt.md").read_text(encoding="utf-8")
cases = list(csv.DictReader(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()))
passed = 0
for case in cases:
    answer = ask(prompt, case["message"])
    if answer == case["label"]:
        passed += 1
        print(f"CASE {case['name']}=1")
    else:
        print(f"CASE {case['name']}=0 {case['message']!r} got {answer!r}")
print(f"METRIC pass_rate={passed / len(cases):.3f}")
