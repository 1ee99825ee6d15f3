import pytest

from upnotch.verdict.nature import Clues, infer

TOUR_JUDGE = "tour = solve(cities)\nassert sorted(tour) == list(range(len(cities)))"
PACKING_JUDGE = "if circles_overlap(centers, radii):\n    valid = False"
MODEL_JUDGE = "assert len(rows) > 0\nwrong = sum(model.predict(x) != y for x, y in rows)"


@pytest.mark.parametrize(
    ("expected", "value", "is_exact", "names"),
    [
        ("time", 12.5, False, "total_µs parse_ms ops/s req/s tokens_per_sec latency.p95 time_to_accuracy ns_per_op"),
        ("time", 12, True, "buildTime test_suite_seconds frame_rate lint_ms error_path_ns speedup MB/s"),
        ("count", 12, True, "lint_errors errors type_errors warnings loc instructions allocations tokens cost"),
        ("count", 12, True, "failing_tests tests_passed error_count bytes_per_token cycles eslint_error_count"),
        ("count", 12.5, True, "bundle_kb coverage line_coverage_pct compression_ratio gzipKB"),
        ("count", 812.5, False, "peak_mem_mb peak_vram_mb rss"),
        ("estimate", 12, True, "error_rate val_bpb accuracy pass_rate correct score val_errors pass@1 ms_ssim"),
        ("estimate", 12, True, "bits_per_byte loss_at_300_s mae_seconds mean_reward tour_length makespan sum_radii"),
        ("estimate", 12, False, "errors metric cost"),
        ("estimate", 0.91, True, "metric cost"),
    ],
)
def test_a_name_says_the_nature(expected, value, is_exact, names):
    found = {name: infer(Clues([name], "", value, is_exact)) for name in names.split()}
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(
    ("labels", "unit", "expected"),
    [
        (["p95"], "ms", "time"),
        (["parse"], "ops/s", "time"),
        (["total"], "kB", "count"),
        (["coverage"], "%", "count"),
        (["hits"], "%", "estimate"),
        (["", "TOTAL", "TOTAL 120 18 85%", "pytest --cov=src"], "%", "count"),
        (["", "", "85", "gzip -c dist/app.js | wc -c"], "", "count"),
        (["", "Test set: Accuracy:", "", "python main.py --batch-size 64"], "", "estimate"),
    ],
)
def test_a_unit_or_what_stands_around_the_number_says_the_nature(labels, unit, expected):
    assert infer(Clues(labels, unit, 85, is_exact=True)) == expected


@pytest.mark.parametrize(
    ("name", "judge", "has_cases", "expected"),
    [
        ("tour_length", TOUR_JUDGE, False, "checked"),
        ("cost", TOUR_JUDGE, False, "checked"),
        ("makespan", "raise ValueError('two jobs at once')", False, "checked"),
        ("sum_radii", PACKING_JUDGE, False, "checked"),
        ("combined_score", PACKING_JUDGE, False, "checked"),
        ("tour_length", "print(length(solve(cities)))", False, "estimate"),
        ("tour_length", TOUR_JUDGE, True, "estimate"),
        ("mean_tour_length", TOUR_JUDGE, False, "estimate"),
        ("tour_length", f"cities = draw(os.environ['UPNOTCH_SEED'])\n{TOUR_JUDGE}", False, "estimate"),
        ("combined_score", "num_trials = 10\nprint('Invalid result: out of the constraints')", False, "estimate"),
        ("score", "def verify_decomposition(factors):\n    raise ValueError", False, "checked"),
        ("score", "def verify(answer):\n    assert overlap(answer, reference)", False, "estimate"),
        ("score", "assert answers", False, "estimate"),
        ("val_loss", PACKING_JUDGE, False, "estimate"),
        ("errors", MODEL_JUDGE, False, "estimate"),
        ("solve_ms", TOUR_JUDGE, False, "time"),
    ],
)
def test_the_judge_shows_whether_a_solution_is_checked(name, judge, has_cases, expected):
    assert infer(Clues([name], "", 12, True, judge, has_cases)) == expected
