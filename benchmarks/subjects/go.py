"""One Go loop, whose length sets the true gain."""

_LIBRARY = """\
package loop

{comment}var State uint64
{before}
func Scramble(number uint64) uint64 {{
	{name} := number
	for i := 0; i < {rounds}; i++ {{
		{name} = {name}*6364136223846793005 + {name}>>17
	}}
	State = {name}
	return number*2 + 1
}}
{after}"""
_TESTS = """\
package loop

import "testing"

func TestAnswer(t *testing.T) {
	if got := Scramble(4); got != 9 {
		t.Fatalf("got %d", got)
	}
}

func BenchmarkScramble(b *testing.B) {
	for i := 0; i < b.N; i++ {
		Scramble(123456)
	}
}
"""


def create(root):
    (root / "go.mod").write_text("module example.com/loop\n\ngo 1.19\n")
    (root / "loop_test.go").write_text(_TESTS)
    (root / "loop.go").write_text(source(2000, 0)[1])
    return []


def source(rounds, number):
    steps = "".join(f"\tState = State*{step + 3} + {number}\n" for step in range(1 + number % 7))
    unused = f"\nvar Hook func()\n\nfunc init() {{ Hook = spare }}\n\nfunc spare() {{\n{steps}}}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"state{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    return "loop.go", _LIBRARY.format(rounds=rounds, **plain | edits[number % 4])
