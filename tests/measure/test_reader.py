import random

import pytest

from upnotch.measure import reader


def read(output, name="cost"):
    return reader.read(reader.by_name(output, name)[-1])


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ("METRIC cost=12", 12),
        ("Cost : +1.5e3\r\n", 1500),
        ("\x1b[1mcost\x1b[0m: \x1b[32m85.5%\x1b[0m", 85.5),
        ("cost:\xa01,234.5 ms", 1234.5),
        ("cost: 1,234,567", 1234567),
        ("cost: \u22120.25", -0.25),
        ("cost: .5", 0.5),
        ("cost: $12.", 12),
        ("cost: 12 ± 3 (n=5)", 12),
        ('{"size":3,"cost":1234.5,"n":7}', 1234.5),
        ('{"cost": "12"}', 12),
        ("epoch 3, cost=12, time=4", 12),
        ("cost: 9\rcost: 8\rcost: 7\n", 7),
        ("cost: 12\ntotal_cost: 1\nbest-cost: 2\nmean cost: 3", 12),
        ("cost: 12\ncost: done", 12),
    ],
)
def test_ordinary_output(output, value):
    assert read(output).value == value


@pytest.mark.parametrize(
    "printed",
    [
        *("1,234", "12,5", "1.234,5", "1.2.3", "1 234", "1\u202f234,5", "1:23.4", "3/4", "10-12", "10\u201312"),
        *("1m30s", "1 min 30 s", "0x1f", "1.5 x 10^3", "1.5\u00d710\u00b3", "10^3", "2**10", "1.5e\u22123"),
        *("nan", "-Infinity", "∞", "1e999", "n/a", "null"),
    ],
)
def test_no_guess_is_made(printed):
    with pytest.raises(reader.UnreadableError) as error:
        read(f"before\ncost: {printed}\nafter")
    assert str(error.value).endswith(f"\n  | cost: {printed}")


def test_a_number_alone_has_to_be_the_only_one():
    assert reader.read(reader.bare("\n 42 lines.txt\n")[0], alone=True).value == 42
    assert reader.bare("42\nwords") == []
    with pytest.raises(reader.UnreadableError):
        reader.read(reader.bare("3  17  90 file")[0], alone=True)


@pytest.mark.parametrize(
    ("printed", "unit", "value"),
    [("1.2 s", "ms", 1200), ("900µs", "ms", 0.9), ("2 MiB", "KiB", 2048), ("1 error", "errors", 1), ("5", "%", 5)],
)
def test_units_are_converted_to_the_baselines(printed, unit, value):
    assert reader.in_unit(read(f"cost: {printed}"), unit, "") == pytest.approx(value)


@pytest.mark.parametrize(("printed", "unit"), [("1.2k", ""), ("5", "ms"), ("2 MB", "ms"), ("3 MB/s", "kB/s")])
def test_units_that_cannot_be_converted_are_refused(printed, unit):
    with pytest.raises(reader.UnreadableError, match="unit"):
        reader.in_unit(read(f"cost: {printed}"), unit, "")


def test_any_number_that_a_program_formats_is_read_back():
    rng = random.Random(1)
    for _ in range(2000):
        number = rng.uniform(-1, 1) * 10 ** rng.randint(-12, 15)
        printed = format(number, rng.choice(["", "e", "E", "g", ".0f", "+.3f", ",.2f", "_.1f"]))
        output = rng.choice(["METRIC cost={}", "cost: {} ms\r\n", "a: 1, cost = {}, b: 2", '{{"cost": {}}}'])
        assert read(output.format(printed)).value == float(printed.replace(",", ""))


def test_any_text_is_a_finite_number_or_unreadable():
    rng = random.Random(2)
    for _ in range(5000):
        text = "".join(rng.choices("0019.,_e-+' %x\u0663²", k=rng.randint(1, 7)))
        try:
            assert abs(reader.read(reader.Match(text, text)).value) < float("inf")
        except reader.UnreadableError as error:
            assert text.strip() in str(error)
