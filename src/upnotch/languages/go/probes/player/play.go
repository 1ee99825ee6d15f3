package player

// This file plays the steps of one case.

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// A play is one playing of a case.
type play struct {
	steps list
	// These are each step's call, which is nil until it has been prepared.
	calls []*call
	// These are the buffers that were built for the project to write to.
	written []reflect.Value
	// These are the views of the arguments that callbacks have got. They are kept only where isWatched is set.
	calledBack list
	isWatched  bool
}

// A call is a step whose arguments are built.
type call struct {
	arguments, results []reflect.Value
	run                func()
	hasRun             bool
}

func newPlay(steps interface{}) *play {
	return &play{steps: steps.(list), calls: make([]*call, len(steps.(list)))}
}

func (played *play) step(index int) object { return played.steps[index].(object) }

// isEmpty says whether a step only keeps a place.
func (played *play) isEmpty(index int) bool { return played.step(index)["name"] == "" }

func (played *play) isTimed(index int) bool { return played.step(index)["timed"] == true }

// attempt returns what a function has panicked with, or "".
func attempt(do func()) (problem string) {
	defer func() {
		if raised := recover(); raised != nil {
			problem = fmt.Sprint(raised)
		}
	}()
	do()
	return ""
}

// prepare builds a step's arguments. One that needs the result of a call that is still to run is built after that.
func (played *play) prepare(index int, step object) *call {
	name, specs := step["f"].(list)[2].(list), step["args"].(list)
	if name[0] == "" {
		boxed := specs[0].(list)
		made := played.built(typeFrom(boxed[2]), boxed[1].(list)[0])
		played.calls[index] = &call{results: []reflect.Value{made}, run: func() {}}
		return played.calls[index]
	}
	callee := played.callee(name[0].(string), name[1].(string), specs)
	if len(callee.parameters) != len(specs) {
		panic(unfit(name[1].(string) + " has other parameters"))
	}
	prepared := &call{}
	var late []func()
	for place, wanted := range callee.parameters {
		spec, argument := specs[place], reflect.New(wanted).Elem()
		if shared, ok := played.wholeResult(spec); ok && shared.Type() == wanted {
			argument = shared
		} else if played.isPending(spec) {
			late = append(late, func() { played.fill(argument, spec) })
		} else {
			played.fill(argument, spec)
		}
		prepared.arguments = append(prepared.arguments, argument)
	}
	played.setVariables(step)
	late = append(late, played.setFields(step, prepared.arguments)...)
	for _, wanted := range callee.results {
		prepared.results = append(prepared.results, reflect.New(wanted).Elem())
	}
	direct := callee.bind(addresses(prepared.arguments), addresses(prepared.results))
	prepared.run = direct
	if late != nil {
		prepared.run = func() {
			for _, fill := range late {
				fill()
			}
			direct()
		}
	}
	played.calls[index] = prepared
	return prepared
}

// callee finds a function. A method goes by the receiver's present type, since a private type may have been replaced.
func (played *play) callee(pkg, name string, specs list) function {
	found, isDeclared := functions[pkg+" "+name]
	dot := strings.IndexByte(name, '.')
	if dot >= 0 && len(specs) > 0 && isReference(specs[0]) && !played.isPending(specs[0]) {
		receiver := played.result(specs[0].(list)[2].(list))
		isOfAnotherType := isDeclared && receiver.Kind() == reflect.Interface && !receiver.IsNil() &&
			pointee(receiver.Elem().Type()) != pointee(found.parameters[0])
		if !isDeclared || isOfAnotherType {
			return methodOf(receiver, name[dot+1:])
		}
	}
	if !isDeclared {
		panic(unfit(name + " is gone"))
	}
	return found
}

// methodOf returns a public method, to be called through package reflect.
func methodOf(receiver reflect.Value, name string) function {
	if receiver.Kind() == reflect.Interface {
		receiver = receiver.Elem()
	} else if receiver.Kind() != reflect.Ptr && receiver.CanAddr() {
		receiver = receiver.Addr()
	}
	method := receiver.MethodByName(name)
	if !method.IsValid() {
		panic(unfit(name + " is gone"))
	}
	found := function{parameters: []reflect.Type{receiver.Type()}}
	for place := 0; place < method.Type().NumIn(); place++ {
		found.parameters = append(found.parameters, method.Type().In(place))
	}
	for place := 0; place < method.Type().NumOut(); place++ {
		found.results = append(found.results, method.Type().Out(place))
	}
	invoke := method.Call
	if method.Type().IsVariadic() {
		invoke = method.CallSlice
	}
	found.bind = func(arguments, results Slots) func() {
		return func() {
			var values []reflect.Value
			for _, pointer := range arguments[1:] {
				values = append(values, reflect.ValueOf(pointer).Elem())
			}
			for place, result := range invoke(values) {
				reflect.ValueOf(results[place]).Elem().Set(result)
			}
		}
	}
	return found
}

func addresses(values []reflect.Value) Slots {
	slots := make(Slots, len(values))
	for place, value := range values {
		slots[place] = value.Addr().Interface()
	}
	return slots
}

// wholeResult returns the variable that holds an earlier result, if the spec stands for just that.
func (played *play) wholeResult(spec interface{}) (reflect.Value, bool) {
	if !isReference(spec) || len(spec.(list)[2].(list)[1].(list)) != 1 {
		return reflect.Value{}, false
	}
	return played.result(spec.(list)[2].(list)), true
}

// isPending says whether a spec refers to a call that has not run yet.
func (played *play) isPending(spec interface{}) bool {
	compound, ok := spec.(list)
	if ok && isReference(spec) {
		return !played.calls[integer(compound[2].(list)[0])].hasRun
	}
	if ok {
		for _, part := range compound[1].(list) {
			if played.isPending(part) {
				return true
			}
		}
	}
	return false
}

// result follows a reference, which has a step's index and a path. The path begins with the place among its results.
func (played *play) result(reference list) reflect.Value {
	made, path := played.calls[integer(reference[0])], reference[1].(list)
	if made.hasFailed() {
		panic(unfit("the call that makes an argument has returned an error"))
	}
	value := made.results[integer(path[0].(list)[1])]
	for _, part := range path[1:] {
		for value.Kind() == reflect.Interface || value.Kind() == reflect.Ptr {
			value = value.Elem()
		}
		if key := part.(list)[1]; part.(list)[0] == true {
			value = value.FieldByName(key.(string))
		} else {
			value = value.Index(integer(key))
		}
	}
	return value
}

func (made *call) hasFailed() bool {
	last := len(made.results) - 1
	return last >= 0 && made.results[last].Type() == errorType && !made.results[last].IsNil()
}

func (played *play) callback(wanted reflect.Type) reflect.Value {
	return reflect.MakeFunc(wanted, func(arguments []reflect.Value) []reflect.Value {
		callbacks.Lock()
		defer callbacks.Unlock()
		if played.isWatched && len(played.calledBack) < mostItems {
			played.calledBack = append(played.calledBack, viewOfAll(arguments))
		}
		if wanted.NumOut() == 0 {
			return nil
		}
		return []reflect.Value{reflect.Zero(errorType)}
	})
}

// The project may call back from several goroutines.
var callbacks sync.Mutex

// guarded runs the call. If that panics, it adds to the outcome what was raised, and returns false.
func (made *call) guarded(outcome object) (hasReturned bool) {
	defer func() {
		if raised := recover(); !hasReturned {
			accident, isAccident := raised.(runtime.Error)
			outcome["raises"], outcome["deliberate"] = list{"panic"}, !isAccident
			if isAccident {
				outcome["raises"] = list{"panic: " + accident.Error(), "panic"}
			}
		}
	}()
	made.run()
	made.hasRun = true
	return true
}
