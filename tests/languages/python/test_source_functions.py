from upnotch.languages.python.source_functions import FunctionFinder

SOURCE = """\
RATE = 2
class Cart:
    def total(self):
        def price(item):
            return item * RATE
        return sum(map(price, self.items))
"""


def test_each_line_gets_its_innermost_function(tmp_path):
    (tmp_path / "shop.py").write_text(SOURCE)
    stacks = [(1, [("shop.py", 5), ("shop.py", 6)]), (1, [("shop.py", 1)])]
    assert FunctionFinder(tmp_path).functions_in(stacks) == {
        ("shop.py", 5): ("Cart.total.price", 4),
        ("shop.py", 6): ("Cart.total", 3),
    }


def test_a_file_that_is_broken_missing_or_outside_has_no_functions(tmp_path):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    (checkout / "broken.py").write_text(f"{SOURCE}def (")
    (tmp_path / "outside.py").write_text(SOURCE)
    stack = [(path, 5) for path in ("broken.py", "missing.py", "../outside.py")]
    assert FunctionFinder(checkout).functions_in([(1, stack)]) == {}
