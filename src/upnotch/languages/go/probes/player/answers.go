package player

// This file reads upnotch's request, and answers its cases.

import (
	"io"
	"math/rand"
	"os"
	"reflect"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A case that waits, and so uses no CPU time, gets its limit this many times over, up to a few seconds more.
	waitFactor  = 5
	longestWait = 3 * time.Second
	// A suspect is played again this often, within this time.
	mostRechecks   = 200
	longestRecheck = 200 * time.Millisecond
	hungExitCode   = 3
)

var (
	started = time.Now()
	// This package is set up before those that import it, so the project's code cannot read the cases ahead.
	requestText = takeRequest()
	// What the project prints goes to this file.
	printed *os.File
)

func takeRequest() []byte {
	if journalFolder != "" {
		return nil
	}
	text, _ := os.ReadFile(os.Args[1])
	os.Remove(os.Args[1])
	os.Args = os.Args[:1]
	started = time.Now()
	return text
}

// Main serves the request.
func Main() {
	startUp := time.Since(started)
	request := readJSON(requestText).(object)
	rand.Seed(int64(float(request["seed"])))
	if request["mode"] == "time" {
		serveTiming(request["jobs"].(list), startUp)
		return
	}
	out, _ := os.Create(request["out"].(string))
	if request["mode"] == "describe" {
		out.Write(append(writeJSON(nil, signatures()), '\n'))
		return
	}
	printed, _ = os.CreateTemp("", "printed")
	os.Remove(printed.Name())
	os.Stdout = printed
	go watch()
	cases := request["cases"].(list)
	for place, each := range cases {
		if time.Since(started).Seconds() > float(request["budget"]) {
			return
		}
		each := each.(object)
		allow(each)
		line := []byte("{}")
		if request["mode"] == "race" {
			playAtOnce(each)
		} else if line = answer(each, request["costs"] == true); request["recheck"] == true && place == len(cases)-1 {
			line = recheck(each, line)
		}
		out.Write(append(line, '\n'))
	}
}

type deadline struct {
	cpu  time.Duration
	wall time.Time
}

var currentDeadline atomic.Value

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func allow(each object) {
	limit := time.Duration(float(each["limit"]) * float64(time.Second))
	wait := waitFactor * limit
	if wait > longestWait {
		wait = longestWait
	}
	currentDeadline.Store(deadline{cpuTime() + limit, time.Now().Add(2*limit + wait)})
}

// watch ends the program when a case has passed its limit, since a goroutine cannot be stopped.
func watch() {
	for range time.Tick(20 * time.Millisecond) {
		if limit, ok := currentDeadline.Load().(deadline); ok && (cpuTime() > limit.cpu || time.Now().After(limit.wall)) {
			os.Exit(hungExitCode)
		}
	}
}

// recheck plays a case until it gets another answer. A small map seldom comes in another order.
func recheck(each object, first []byte) []byte {
	for count, began := 0, time.Now(); count < mostRechecks && time.Since(began) < longestRecheck; count++ {
		allow(each)
		if line := answer(each, false); string(line) != string(first) {
			return line
		}
	}
	return first
}

// An answering is a play whose outcomes are noted.
type answering struct {
	*play
	outcomes      list
	timed, viewed time.Duration
	work          int64
	// These are the results of the call before, and their view at that time.
	earlier     []reflect.Value
	earlierView string
}

func answer(each object, withCosts bool) []byte {
	began := time.Now()
	if withCosts {
		entered = [len(entered)]bool{}
	}
	a := &answering{play: newPlay(each["steps"]), outcomes: list{}}
	a.isWatched = true
	for index := range a.steps {
		if !a.isEmpty(index) && !a.take(index, integer(each["repeats"])) {
			break
		}
	}
	a.addObjects()
	line := writeJSON([]byte(`{"outcomes":`), a.outcomes)
	if !withCosts {
		return append(line, '}')
	}
	costs := object{"ns": int64(a.timed), "view_ns": int64(a.viewed), "whole_ns": int64(time.Since(began)), "work": a.work}
	blocks := list{}
	for block := range entered {
		if entered[block] {
			blocks = append(blocks, block)
		}
	}
	costs["lines"] = blocks
	return append(append(line, ','), writeJSON(nil, costs)[1:]...)
}

// take plays one step, and returns whether the case goes on.
func (a *answering) take(index, repeats int) bool {
	outcome := object{"step": index}
	a.outcomes = append(a.outcomes, outcome)
	var made *call
	problem := attempt(func() {
		marks := entered[:0]
		if repeats > 0 && a.isTimed(index) {
			marks = append([]bool(nil), entered[:]...)
			a.prepare(index, a.step(index)).guarded(object{})
		}
		copy(entered[:], marks)
		made = a.prepare(index, a.step(index))
	})
	if problem != "" {
		outcome["unbuilt"] = problem
		return false
	}
	plain := a.plainArguments(index)
	given := spansOf(plain, false, false)
	workBefore, began := work, time.Now()
	hasReturned := made.guarded(outcome)
	ended := time.Now()
	if a.isTimed(index) {
		a.timed, a.work = a.timed+ended.Sub(began), a.work+work-workBefore
	}
	if hasReturned {
		a.look(made, plain, given, outcome)
	}
	a.viewed += time.Since(ended)
	return hasReturned
}

// plainArguments returns the arguments that were built for this step alone, and that it could change.
func (a *answering) plainArguments(index int) []reflect.Value {
	var plain []reflect.Value
	for place, argument := range a.calls[index].arguments {
		compound, _ := a.step(index)["args"].(list)[place].(list)
		isShared := compound != nil && (compound[0] == "ref" || compound[0] == "stream" || compound[0] == "global")
		if kind := argument.Kind(); !isShared && kind > reflect.Func && kind != reflect.String {
			plain = append(plain, argument)
		}
	}
	return plain
}

func (a *answering) look(made *call, plain []reflect.Value, given []span, outcome object) {
	outcome["value"], outcome["arguments"] = viewOfAll(made.results), viewOfAll(plain)
	if made.hasFailed() {
		outcome["deliberate"] = true
	}
	if text := takePrinted(); text != "" {
		outcome["printed"] = viewOfText(text)
	}
	if overlap(spansOf(made.results, true, true), given) || liesInString(made) {
		outcome["shares"] = 1
	}
	if len(a.earlier) > 0 && string(writeJSON(nil, viewOfAll(a.earlier))) != a.earlierView {
		outcome["overwrites"] = true
	}
	// An object is meant to change, so only data has to stay as it was returned.
	a.earlier = nil
	for _, result := range made.results {
		if kind := result.Kind(); kind != reflect.Interface && kind != reflect.Func && kind >= reflect.Array {
			a.earlier = append(a.earlier, result)
		}
	}
	a.earlierView = string(writeJSON(nil, viewOfAll(a.earlier)))
}

func takePrinted() string {
	size, _ := printed.Seek(0, io.SeekCurrent)
	if size == 0 {
		return ""
	}
	text := make([]byte, size)
	printed.ReadAt(text, 0)
	printed.Truncate(0)
	printed.Seek(0, io.SeekStart)
	return string(text)
}

// addObjects shows, in the last outcome, the objects that steps have shared, the buffers, and what was called back.
func (a *answering) addObjects() {
	shown, seen := a.written, map[string]bool{}
	for index, made := range a.calls {
		for _, spec := range a.step(index)["args"].(list) {
			if made == nil || !isReference(spec) || seen[string(writeJSON(nil, spec))] {
				continue
			}
			// An object is shown as it was returned, since the type inside an interface may be another by now.
			seen[string(writeJSON(nil, spec))] = true
			attempt(func() { shown = append(shown, a.result(spec.(list)[2].(list))) })
		}
	}
	if len(a.outcomes) == 0 || len(shown)+len(a.calledBack) == 0 {
		return
	}
	objects := viewOfAll(shown)
	if a.calledBack != nil {
		objects = list{"object", "", object{"objects": objects, "callbacks": list{"list", a.calledBack}}}
	}
	a.outcomes[len(a.outcomes)-1].(object)["objects"] = objects
}
