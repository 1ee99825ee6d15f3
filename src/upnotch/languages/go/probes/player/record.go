package player

// This file writes the journal: a line for each outermost call that a test or a benchmark makes into the project.

import (
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// Each function gets this many lines for its timed calls, and this many for its others.
	mostTimedCalls = 200
	mostOtherCalls = 2000
	// Set-up is no longer recorded once the journal is this long, or has taken this much time.
	mostJournalBytes = 16 << 20
	mostOverhead     = 3 * time.Second
	// So many objects inside one result may be referred to.
	mostParts = 50
)

// An identity tells an object from the others: a pointer by its address, and a struct by its content.
type identity struct {
	of     reflect.Type
	number uint64
}

type origin struct {
	spec list
	// This keeps the object alive, so that no other gets its address.
	value reflect.Value
}

// Only the one call that has set isBusy touches the journal.
var (
	isBusy, round, isInLoop, isPaused int32

	journal      *os.File
	journalLines int
	journalBytes int
	overhead     time.Duration
	counts       = map[string]int{}
	origins      = map[identity]origin{}
)

// BeginRound is called at the top of a benchmark's loop.
func BeginRound() {
	atomic.AddInt32(&round, 1)
	atomic.StoreInt32(&isInLoop, 1)
	atomic.StoreInt32(&isPaused, 0)
	noteOnce(&hasLooped, "loop")
}

// EndLoop is called after a benchmark's loop.
func EndLoop() { atomic.StoreInt32(&isInLoop, 0) }

// Pause is called where a benchmark stops or starts its timer.
func Pause(isStopped bool) {
	flag := int32(0)
	if isStopped {
		flag = 1
	}
	atomic.StoreInt32(&isPaused, flag)
}

func isTimed() bool { return atomic.LoadInt32(&isInLoop) == 1 && atomic.LoadInt32(&isPaused) == 0 }

var (
	hasLooped int32
	// These are by the number of a function.
	hasEntered, hasTimed [1 << 16]int32
)

// noteOnce leaves an empty file beside the journal, which says that something has happened at all.
func noteOnce(isNoted *int32, what string) {
	if atomic.LoadInt32(isNoted) == 0 && atomic.CompareAndSwapInt32(isNoted, 0, 1) {
		os.WriteFile(journalFolder+"/"+what, nil, 0644)
	}
}

var journalFolder = os.Getenv("UPNOTCH_JOURNAL")

// Touch notes that the project's function with this number runs, and whether that is timed.
func Touch(function uint16) {
	if atomic.LoadInt32(&hasEntered[function]) == 0 {
		noteOnce(&hasEntered[function], "entered-"+strconv.Itoa(int(function)))
	}
	if isTimed() && atomic.LoadInt32(&hasTimed[function]) == 0 {
		noteOnce(&hasTimed[function], "timed-"+strconv.Itoa(int(function)))
	}
}

// IsOutermost says whether no other call is being recorded. If so, the caller has to go on with Enter.
func IsOutermost(function uint16) bool {
	Touch(function)
	return atomic.LoadInt32(&isBusy) == 0 && atomic.CompareAndSwapInt32(&isBusy, 0, 1)
}

// A Call is an outermost call in progress. One that is not worth a line has no entry.
type Call struct {
	entry     object
	arguments []reflect.Value
	digests   []uint64
	results   Slots
	started   time.Time
}

// Enter notes a call's arguments. `typeArguments` are those of a generic function.
func Enter(key string, typeArguments, arguments Slots) *Call {
	began := time.Now()
	call := &Call{}
	timed := isTimed()
	most, counted := mostOtherCalls, key
	if timed {
		most, counted = mostTimedCalls, "timed "+key
	}
	isFull := journalBytes > mostJournalBytes || overhead > mostOverhead
	if counts[counted] >= most || (isFull && (!timed || counts[counted] > 0)) {
		return call
	}
	// A private function may be gone in the candidate, unless a test names it.
	_, caller, _, _ := runtime.Caller(2)
	if !strings.HasSuffix(caller, "_test.go") && !isExported(key[strings.LastIndexAny(key, " .")+1:]) {
		return call
	}
	counts[counted]++
	call.entry = object{"key": key, "timed": timed, "round": atomic.LoadInt32(&round), "caller": caller}
	if problem := attempt(func() { call.noteArguments(typeArguments, arguments) }); problem != "" {
		call.entry["problem"] = problem
	}
	call.started = time.Now()
	overhead += call.started.Sub(began)
	return call
}

func (call *Call) noteArguments(typeArguments, arguments Slots) {
	instance := list{}
	for _, each := range typesOf(typeArguments) {
		if strings.Contains(each.String(), ".") {
			panic(unfit("its type argument " + each.String() + " is not a built-in type"))
		}
		instance = append(instance, each.String())
	}
	specs, writer := list{}, &specWriter{}
	for _, pointer := range arguments {
		argument := reflect.ValueOf(pointer).Elem()
		adopt(argument)
		specs = append(specs, writer.spec(argument, 0))
		call.arguments, call.digests = append(call.arguments, argument), append(call.digests, 0)
		if isReference(specs[len(specs)-1]) {
			call.digests[len(specs)-1] = digest(argument)
		}
	}
	call.entry["args"], call.entry["instance"] = specs, instance
	if settings := settingsOf(call.arguments); len(settings) > 0 {
		call.entry["settings"] = settings
	}
}

func isReference(spec interface{}) bool {
	compound, ok := spec.(list)
	return ok && compound[0] == "ref"
}

// adopt gives a line of its own to an object of the project's that a test has made, so that calls can share it.
func adopt(pointer reflect.Value) {
	if pointer.Kind() != reflect.Ptr || pointer.IsNil() || originOf(pointer) != nil {
		return
	}
	named := pointer.Type().Elem()
	if types[named.PkgPath()+" "+named.Name()] == nil {
		return
	}
	spec := (&specWriter{}).spec(pointer, 0)
	remember(pointer, list{"ref", list{}, list{journalLines, list{list{false, 0}}}})
	write(object{"key": "new", "args": list{list{"boxed", list{spec}, describe(pointer.Type())}}, "timed": false,
		"round": atomic.LoadInt32(&round)})
}

// Return notes the results of a call that has not panicked.
func (call *Call) Return(results ...interface{}) {
	call.results = append(Slots{}, results...)
}

// Leave writes the call's line.
func (call *Call) Leave() {
	defer atomic.StoreInt32(&isBusy, 0)
	if call.entry == nil {
		return
	}
	ended := time.Now()
	call.entry["seconds"] = ended.Sub(call.started).Seconds()
	if call.results == nil {
		call.entry["raised"] = "panic"
	}
	if specs, ok := call.entry["args"].(list); ok {
		changed := list{}
		for place, argument := range call.arguments {
			if isReference(specs[place]) && digest(argument) != call.digests[place] {
				changed = append(changed, specs[place])
				remember(argument, specs[place].(list))
			}
		}
		call.entry["changed"] = changed
		for place, pointer := range call.results {
			result := reflect.ValueOf(pointer).Elem()
			if result.Type() == errorType && !result.IsNil() {
				call.entry["raised"] = "error"
			}
			left := mostParts
			rememberParts(result, list{list{false, place}}, &left)
		}
	}
	write(call.entry)
	overhead += time.Since(ended)
}

func write(entry object) {
	if journal == nil {
		journal, _ = os.Create(journalFolder + "/calls-" + strconv.Itoa(os.Getpid()))
	}
	line := append(writeJSON(nil, entry), '\n')
	journal.Write(line)
	journalLines++
	journalBytes += len(line)
}

// rememberParts notes where the objects in a result come from, so that a later call can refer to them.
func rememberParts(value reflect.Value, path list, left *int) {
	if *left--; *left < 0 || len(path) > 3 {
		return
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if value.Kind() != reflect.Ptr || origins[identify(value)].spec == nil {
		remember(value, list{"ref", list{}, list{journalLines, path}})
	}
	path = path[:len(path):len(path)]
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice, reflect.Array:
		for place := 0; place < value.Len() && *left > 0; place++ {
			rememberParts(value.Index(place), append(path, list{false, place}), left)
		}
	case reflect.Struct:
		for _, field := range exportedFields(value.Type()) {
			rememberParts(value.FieldByIndex(field.Index), append(path, list{true, field.Name}), left)
		}
	}
}

func remember(value reflect.Value, spec list) {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if value.Kind() == reflect.Ptr && !value.IsNil() {
		origins[identify(value)] = origin{spec, value}
		rememberFields(value)
		value = value.Elem()
	}
	if value.Kind() == reflect.Struct && !value.IsZero() {
		origins[identify(value)] = origin{spec, value}
	}
}

func identify(value reflect.Value) identity {
	if value.Kind() == reflect.Ptr {
		return identity{value.Type(), uint64(value.Pointer())}
	}
	return identity{value.Type(), digest(value)}
}

// originOf returns the spec of the result or the public variable that a value is, or nil.
func originOf(value reflect.Value) interface{} {
	if value.Kind() != reflect.Ptr && value.Kind() != reflect.Struct {
		return nil
	}
	wanted := identify(value)
	for _, each := range variables {
		held := each.value
		if held.Kind() == reflect.Interface {
			held = held.Elem()
		}
		if !isExported(each.name) || !held.IsValid() {
			continue
		}
		if (held.Type() == value.Type() && identify(held) == wanted) || identify(each.value.Addr()) == wanted {
			return list{"global", list{}, list{each.pkg, each.name}}
		}
	}
	if found, ok := origins[wanted]; ok {
		return found.spec
	}
	// A test may keep a result by value, and call its methods through a pointer.
	if held := reflect.Indirect(value); value.Kind() == reflect.Ptr && held.Kind() == reflect.Struct && hasPrivateState(held) {
		if spec, ok := originOf(held).(list); ok {
			origins[wanted] = origin{spec, value}
			return spec
		}
	}
	return nil
}
