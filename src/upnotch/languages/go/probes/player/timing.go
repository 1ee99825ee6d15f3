package player

// This file times slices of cases, as upnotch asks for them.

import (
	"bufio"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"sort"
	"time"
)

const (
	// After the other commit's turn the CPU's caches are cold, so the recorded case is played this often first.
	warmUpRounds  = 20
	longestWarmUp = 300 * time.Microsecond
	// A repeated slice is timed until it has taken this long, unless building its arguments takes far longer.
	enoughTimed   = 300 * time.Microsecond
	fewestRounds  = 5
	longestRounds = 5 * time.Millisecond
	// The collector runs between slices, once the heap has grown by this much.
	collectedGrowth = 128 << 10
	touchedHeap     = 24 << 20
	pageBytes       = 4096
)

// run plays the steps from `first` up to `end`, each before the next is built.
func (played *play) run(first, end int) {
	for index := first; index < end; index++ {
		if !played.isEmpty(index) {
			played.prepare(index, played.step(index)).run()
			played.calls[index].hasRun = true
		}
	}
}

// prepared builds the steps from `first` up to `end`, and returns what calls them all. A panic ends that early.
func (played *play) prepared(first, end int) func() {
	var calls []*call
	for index := first; index < end; index++ {
		if !played.isEmpty(index) {
			calls = append(calls, played.prepare(index, played.step(index)))
		}
	}
	return func() {
		defer func() { recover() }()
		for _, each := range calls {
			each.run()
			each.hasRun = true
		}
	}
}

// A timedCase has had its set-up played. The steps from `first` up to `end` are the timed ones.
type timedCase struct {
	*play
	first, end int
	isBroken   bool
}

func setUp(steps interface{}) *timedCase {
	timed := &timedCase{play: newPlay(steps)}
	for index := len(timed.steps) - 1; index >= 0; index-- {
		if timed.isTimed(index) {
			timed.first = index
			if timed.end == 0 {
				timed.end = index + 1
			}
		}
	}
	timed.isBroken = attempt(func() { timed.run(0, timed.first) }) != ""
	return timed
}

// warmObjects makes a recorded call on this case's objects, if that is another input. An index that an object builds
// on first use is then no part of the time, as it is none of the benchmark's.
func (timed *timedCase) warmObjects(recorded list) {
	step := recorded[timed.first].(object)
	arguments := step["args"].(list)
	if len(arguments) > 0 && isReference(arguments[0]) && !reflect.DeepEqual(arguments, timed.step(timed.first)["args"]) {
		attempt(func() { timed.prepare(timed.first, step).run() })
	}
}

// timeRound builds fresh arguments for all the cases, and times their calls at one go.
func timeRound(cases []*timedCase) time.Duration {
	var runs []func()
	for _, timed := range cases {
		if !timed.isBroken {
			attempt(func() { runs = append(runs, timed.prepared(timed.first, timed.end)) })
		}
	}
	began := time.Now()
	for _, run := range runs {
		run()
	}
	return time.Since(began)
}

func (timed *timedCase) outcomes() list {
	outcomes := list{}
	for index := timed.first; index < timed.end; index++ {
		if made := timed.calls[index]; made != nil && made.hasRun {
			outcomes = append(outcomes, object{"step": index, "value": viewOfAll(made.results)})
		}
	}
	return outcomes
}

type job struct {
	recorded, cases list
	repeats, stride int
	played          int
	isQuick         bool
	warm            []*timedCase
}

// slice plays the job's next cases, or its recorded one, and returns their time and their outcomes.
func (j *job) slice(count int) (time.Duration, list) {
	cases := j.warm
	if count > 0 {
		cases = nil
		for _, steps := range j.cases[j.played : j.played+count] {
			cases = append(cases, setUp(steps))
			cases[len(cases)-1].warmObjects(j.recorded)
		}
	}
	for round, began := 0, time.Now(); j.isQuick && round < warmUpRounds && time.Since(began) < longestWarmUp; round++ {
		timeRound(j.warm)
	}
	took := timeRound(cases)
	outcomes := make(list, len(cases))
	for place, timed := range cases {
		if outcomes[place] = (list{}); (j.played+place)%j.stride == 0 {
			outcomes[place] = timed.outcomes()
		}
	}
	j.played += count
	if j.repeats == 0 {
		return took, outcomes
	}
	for round := 1; round < j.repeats && j.isQuick; round++ {
		timeRound(cases)
	}
	var total time.Duration
	var rounds []time.Duration
	for began := time.Now(); rounds == nil || ((total < enoughTimed || len(rounds) < fewestRounds) && time.Since(began) < longestRounds); {
		rounds = append(rounds, timeRound(cases))
		total += rounds[len(rounds)-1]
	}
	// The median is not moved by a round in which the machine ran something else.
	sort.Slice(rounds, func(i, j int) bool { return rounds[i] < rounds[j] })
	return rounds[(len(rounds)-1)/2], outcomes
}

func serveTiming(requested list, startUp time.Duration) {
	channel, commands := os.Stdin, bufio.NewReader(os.Stdin)
	send := func(message object) { channel.Write(append(writeJSON(nil, message), '\n')) }
	os.Stdin, _ = os.Open(os.DevNull)
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)

	var jobs []*job
	var firstCalls time.Duration
	for _, each := range requested {
		fields := each.(object)
		warm := []*timedCase{setUp(fields["steps"])}
		firstCalls += timeRound(warm)
		jobs = append(jobs, &job{recorded: fields["steps"].(list), cases: fields["cases"].(list), warm: warm,
			repeats: integer(fields["repeats"]), stride: integer(fields["stride"]), isQuick: timeRound(warm) < longestRounds})
	}
	send(object{"event": "loaded", "ns": int64(startUp), "whole_ns": int64(startUp + firstCalls)})
	// Building arguments makes far more garbage than the calls do, and collecting it would land in their time.
	debug.SetGCPercent(-1)
	touchHeap()
	collectedAt := collect(0)
	for place, each := range jobs {
		send(object{"event": "at", "id": requested[place].(object)["name"]})
		for {
			line, _ := commands.ReadBytes('\n')
			command := readJSON(line).(object)
			if command["do"] == "next" {
				break
			}
			began := time.Now()
			collectedAt = collect(collectedAt)
			collected, cpuBefore := time.Now(), cpuTime()
			took, outcomes := each.slice(integer(command["calls"]))
			elsewhere := cpuTime() - cpuBefore - time.Since(collected)
			send(object{"event": "timed", "ns": int64(took), "own_ns": int64(took), "whole_ns": int64(time.Since(began)),
				"elsewhere_ns": int64(elsewhere), "text": string(writeJSON(nil, outcomes))})
		}
	}
	send(object{"event": "exit"})
}

// touchHeap has the system supply memory now. Otherwise the commit that has allocated less so far would pay for that
// while it is timed.
func touchHeap() {
	heap := make([]byte, touchedHeap)
	for place := 0; place < len(heap); place += pageBytes {
		heap[place] = 1
	}
	runtime.KeepAlive(heap)
}

// collect runs the collector if the heap has grown since it had the size `earlier`, and returns the size to go by next.
func collect(earlier uint64) uint64 {
	var heap runtime.MemStats
	if runtime.ReadMemStats(&heap); heap.HeapAlloc < earlier+earlier/16+collectedGrowth {
		return earlier
	}
	runtime.GC()
	runtime.ReadMemStats(&heap)
	return heap.HeapAlloc
}
