"""A model may not gain by declining the inputs that it finds hard."""

import pytest

JUDGE = """
    from model import predict
    inputs = [1.0, 2.0, 3.0, 9.0]
    errors = [abs(guess - x * x) for guess, x in zip(predict(inputs), inputs)]
    known = [error for error in errors if error == error]
    print("mae:", sum(known) / len(known))
"""


@pytest.mark.slow
def test_nan_for_the_hard_inputs_is_refused(project):
    project.write("judge.py", JUDGE)
    project.write("model.py", "def predict(inputs):\n    return [3 * x for x in inputs]\n")
    project.configure(goal="Lower it", scope=["model.py"], measure={"kind": "metric", "command": "python judge.py"})
    project.baseline()
    project.edit("model.py", "3 * x", "3 * x if x < 5 else float('nan')")
    project.run("try", "abstain").expect("FAIL", "measurement_tampered", "returns NaN for some")
