package player

import "sync"

// So many goroutines make a call at once, for the race detector.
const concurrentCalls = 3

// playAtOnce has several goroutines play a case. If it is "shared", they make only its last call, on the same objects.
func playAtOnce(each object) {
	steps := each["steps"].(list)
	first, common := 0, newPlay(steps)
	if each["shared"] == true {
		first = len(steps) - 1
		if attempt(func() { common.run(0, first) }) != "" {
			return
		}
	}
	var runs []func()
	for count := 0; count < concurrentCalls; count++ {
		own := newPlay(steps)
		copy(own.calls, common.calls)
		attempt(func() { runs = append(runs, own.prepared(first, len(steps))) })
	}
	var group sync.WaitGroup
	group.Add(len(runs))
	for _, run := range runs {
		go func(run func()) {
			defer group.Done()
			run()
		}(run)
	}
	group.Wait()
}
