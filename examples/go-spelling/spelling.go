// Package spelling suggests the known word that is closest to a misspelt one.
package spelling

// Distance is the number of letters to insert, delete or replace to turn a into b.
func Distance(a, b string) int {
	from, to := []rune(a), []rune(b)
	table := make([][]int, len(from)+1)
	for i := range table {
		table[i] = make([]int, len(to)+1)
		table[i][0] = i
	}
	for j := range table[0] {
		table[0][j] = j
	}
	for i, x := range from {
		for j, y := range to {
			best := table[i][j]
			if x != y {
				best = 1 + least(best, least(table[i][j+1], table[i+1][j]))
			}
			table[i+1][j+1] = best
		}
	}
	return table[len(from)][len(to)]
}

// Suggest returns the first of the known words that are closest to word.
func Suggest(word string, known []string) string {
	closest := ""
	for i, other := range known {
		if i == 0 || Distance(word, other) < Distance(word, closest) {
			closest = other
		}
	}
	return closest
}

func least(a, b int) int {
	if a < b {
		return a
	}
	return b
}
