package player

// This file records and replays settings: the public variables and fields that a test assigns to before a call.
//
// A setting is `[owner, name, spec]`. The owner is a package's path, or the place of the argument that has the field.

import "reflect"

var (
	// assignedNames has the names that the source of a test assigns to.
	assignedNames = map[string]bool{}
	// asMade has a copy of each object as it was first seen, by its pointer.
	asMade = map[identity]reflect.Value{}
	// These undo the latest step's assignments to variables.
	restorers []func()
)

// Assigned registers the names of the variables and fields that a test file assigns to.
func Assigned(names ...string) {
	for _, name := range names {
		assignedNames[name] = true
	}
}

func copyOf(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}

func isScalar(kind reflect.Kind) bool {
	return (reflect.Bool <= kind && kind <= reflect.Float64) || kind == reflect.String
}

// rememberFields notes how an object was made, if it has a field that a test may set.
func rememberFields(pointer reflect.Value) {
	if pointer.Elem().Kind() != reflect.Struct || asMade[identify(pointer)].IsValid() || !pointer.CanInterface() {
		return
	}
	for _, field := range exportedFields(pointer.Type().Elem()) {
		if assignedNames[field.Name] {
			asMade[identify(pointer)] = copyOf(pointer.Elem())
			return
		}
	}
}

// settingsOf returns the settings that are in force for a call with these arguments.
func settingsOf(arguments []reflect.Value) list {
	settings := list{}
	add := func(owner interface{}, name string, before, now reflect.Value) {
		if assignedNames[name] && isScalar(now.Kind()) && before.Interface() != now.Interface() {
			settings = append(settings, list{owner, name, (&specWriter{}).spec(now, 0)})
		}
	}
	for _, each := range variables {
		add(each.pkg, each.name, each.initial, each.value)
	}
	for place, argument := range arguments {
		if argument.Kind() != reflect.Ptr || !asMade[identify(argument)].IsValid() {
			continue
		}
		before := asMade[identify(argument)]
		for _, field := range exportedFields(before.Type()) {
			add(place, field.Name, before.FieldByIndex(field.Index), argument.Elem().FieldByIndex(field.Index))
		}
	}
	return settings
}

// setVariables gives the variables their values for this step. They keep those until the next step is prepared.
func (played *play) setVariables(step object) {
	for _, restore := range restorers {
		restore()
	}
	restorers = nil
	settings, _ := step["settings"].(list)
	for _, each := range settings {
		setting := each.(list)
		if _, isVariable := setting[0].(string); isVariable {
			target := global(setting)
			before := copyOf(target)
			restorers = append(restorers, func() { target.Set(before) })
			played.fill(target, setting[2])
		}
	}
}

// setFields gives the arguments' fields their values. It returns the assignments whose objects are still to be made.
func (played *play) setFields(step object, arguments []reflect.Value) (late []func()) {
	settings, _ := step["settings"].(list)
	for _, each := range settings {
		setting := each.(list)
		if _, isField := setting[0].(number); !isField {
			continue
		}
		place := integer(setting[0])
		set := func() { played.fill(arguments[place].Elem().FieldByName(setting[1].(string)), setting[2]) }
		if played.isPending(step["args"].(list)[place]) {
			late = append(late, set)
		} else {
			set()
		}
	}
	return late
}
