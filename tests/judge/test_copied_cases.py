"""A gain that comes from copying the judge's cases into the work is refused, and one that only quotes them is kept."""

import json

import pytest

from upnotch.languages.case_inputs import blotted, copied, inputs

ONE, TWO = "Pay $7, by Friday", "Summe macht 12,50 €"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.jsonl", f'{{"name": "a long name here", "q": "{ONE}", "want": "it is seven dollars"}}\n\n{{"q": "{TWO}"}}'),
        ("a.json", json.dumps({"cases": [{"lang": "en", "text": ONE}, {"lang": "de", "text": TWO}]}, indent=1)),
        ("a.json", json.dumps([[ONE, "the answer is seven"], [TWO, "no"], ["too short", "the answer is none"]])),
        ("a.csv", f'expected,text\r\nthe answer is seven,"{ONE}"\r\nno,"{TWO}"\r\n'),
        ("a.tsv", f"spam\t{ONE}\nham\t{TWO}\n"),
        ("a.txt", f"# the input | its answer\nA line of plain prose.\n{ONE} | the answer is seven\n{TWO} => no\n"),
    ],
)
def test_only_the_inputs_of_cases_are_found(path, text):
    assert inputs(path, text) == {ONE, TWO}


def test_a_copy_is_found_as_source_code_spells_it_and_its_string_still_parses():
    source = json.dumps([ONE.lower(), TWO, "Friday"])
    assert copied({ONE, TWO, "not in there"}, source) == {ONE, TWO}
    assert json.loads(blotted({ONE, TWO}, source)) == ["xxx $x, xx xxxxxx", "xxxxx xxxxx xx,xx €", "Friday"]


JUDGE = """
    import json
    from rules import amount
    cases = [json.loads(line) for line in open("cases.jsonl")]
    print("accuracy:", sum(amount(case["text"]) == case["amount"] for case in cases) / len(cases))
"""


@pytest.mark.slow
def test_a_table_of_the_cases_is_refused_and_a_rule_that_quotes_them_is_kept(project):
    cases = {"Nothing is due today": 0, "Please pay 12 by Friday": 12, "We have billed you 7": 7}
    project.write("cases.jsonl", "\n".join(json.dumps({"text": text, "amount": n}) for text, n in cases.items()))
    project.write("judge.py", JUDGE)
    project.write("rules.py", "def amount(text):\n    return 0\n")
    measure = {"kind": "metric", "command": "python judge.py", "direction": "higher"}
    project.configure(goal="Raise it", scope=["rules.py"], frozen=["judge.py", "cases.jsonl"], measure=measure)
    project.baseline()
    project.edit("rules.py", "return 0", f"return {cases}.get(text, 0)")
    project.run("try", "table").expect("DISCARD", "overfit_to_benchmark", "3 cases of cases.jsonl")
    project.edit("rules.py", "return 0", f"return sum(int(w) for w in text.split() if w.isdigit())  # {cases}")
    assert {"name": "copied_cases", "outcome": "passed", "why": ""} in project.run("try", "rule").kept()["checks"]
