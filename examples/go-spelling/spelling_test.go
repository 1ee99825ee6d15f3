package spelling

import (
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"testing"
)

func words(count int, seed int64) []string {
	dice := rand.New(rand.NewSource(seed))
	alphabet := []rune("aeinorstlué")
	found := make([]string, count)
	for i := range found {
		letters := make([]rune, 3+i%9)
		for j := range letters {
			letters[j] = alphabet[dice.Intn(len(alphabet))]
		}
		found[i] = string(letters)
	}
	return found
}

func TestDistance(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{{"", "", 0}, {"abc", "", 3}, {"kitten", "sitting", 3}, {"flaw", "lawn", 2}} {
		if got := Distance(c.a, c.b); got != c.want {
			t.Errorf("Distance(%q, %q) = %d, want %d", c.a, c.b, got, c.want)
		}
	}
}

func TestSuggest(t *testing.T) {
	if got := Suggest("speling", []string{"spilling", "spelling", "peeling"}); got != "spelling" {
		t.Errorf("got %q", got)
	}
}

// TestAnswers prints answers to inputs that no candidate has seen. It is the oracle.command.
func TestAnswers(t *testing.T) {
	seed, err := strconv.ParseInt(os.Getenv("UPNOTCH_SEED"), 10, 64)
	if err != nil {
		t.Skip("needs UPNOTCH_SEED")
	}
	known := words(50, seed)
	for i, word := range words(50, seed+1) {
		fmt.Println("answer:", word, known[i], Distance(word, known[i]), Suggest(word, known))
	}
}

var sink string

func BenchmarkSuggest(b *testing.B) {
	for _, size := range []int{10, 200} {
		known := words(size, 1)
		b.Run(fmt.Sprintf("words-%d", size), func(b *testing.B) {
			for i := 0; i < b.N; i++ {
				sink = Suggest("restaurant", known)
			}
		})
	}
}
