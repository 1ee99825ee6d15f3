// Package player records a project's calls, and plays them again for upnotch's oracle.
//
// It is laid into the project's module with -overlay, so it is written in the language of the oldest go.mod. The copies
// of the project's files tell it what they declare. upnotch's `oracle/compiled` package describes the protocol.
package player

import (
	"reflect"
	"sort"
)

// Slots holds a pointer to each argument, or to each result, of one call.
type Slots []interface{}

type function struct {
	parameters, results []reflect.Type
	isVariadic          bool
	// bind returns a direct call that takes its arguments from the first slots, and leaves its results in the second.
	bind func(arguments, results Slots) func()
}

type variable struct {
	pkg, name string
	value     reflect.Value
	// initial is a copy of a scalar's first value.
	initial reflect.Value
}

var (
	functions = map[string]function{}
	types     = map[string]reflect.Type{}
	constants = map[reflect.Type][]int64{}
	variables []variable

	// entered says which blocks of a traced program have run, and work counts the entries.
	entered [1 << 16]bool
	work    int64

	errorType = reflect.TypeOf((*error)(nil)).Elem()
)

// Function registers a function under a key such as "example.com/shop Cart.Total". The slots only give the types.
func Function(key string, isVariadic bool, parameters, results Slots, bind func(arguments, results Slots) func()) {
	functions[key] = function{typesOf(parameters), typesOf(results), isVariadic, bind}
}

func typesOf(slots Slots) []reflect.Type {
	found := make([]reflect.Type, len(slots))
	for place, pointer := range slots {
		found[place] = reflect.TypeOf(pointer).Elem()
	}
	return found
}

// Type registers the type that the pointer points to.
func Type(pointer interface{}) {
	named := reflect.TypeOf(pointer).Elem()
	types[named.PkgPath()+" "+named.Name()] = named
}

// Variable registers a variable of a package by its address.
func Variable(pkg, name string, address interface{}) {
	each := variable{pkg: pkg, name: name, value: reflect.ValueOf(address).Elem()}
	if isScalar(each.value.Kind()) {
		each.initial = copyOf(each.value)
	}
	variables = append(variables, each)
}

// Constant registers a typed constant, which may belong to an enumeration.
func Constant(constant interface{}) {
	value := reflect.ValueOf(constant)
	if named := value.Type(); named.PkgPath() != "" && isInteger(named.Kind()) {
		constants[named] = append(constants[named], value.Convert(reflect.TypeOf(int64(0))).Int())
	}
}

// Mark notes that a block of the project's code was entered.
func Mark(block uint16) {
	entered[block] = true
	work++
}

func isInteger(kind reflect.Kind) bool { return reflect.Int <= kind && kind <= reflect.Uintptr }

func isSigned(kind reflect.Kind) bool { return reflect.Int <= kind && kind <= reflect.Int64 }

func isExported(name string) bool { return name != "" && 'A' <= name[0] && name[0] <= 'Z' }

// holdsBytes says whether the values of a slice or an array are written as texts.
func holdsBytes(sequence reflect.Type) bool { return sequence.Elem() == reflect.TypeOf(byte(0)) }

func bytesOf(sequence reflect.Value) []byte {
	if sequence.Kind() == reflect.Slice {
		return sequence.Bytes()
	}
	content := make([]byte, sequence.Len())
	for place := range content {
		content[place] = byte(sequence.Index(place).Uint())
	}
	return content
}

// enumeration returns a type's constants if they are a run of numbers. Flags and units are not.
func enumeration(named reflect.Type) list {
	values := append([]int64(nil), constants[named]...)
	sort.Slice(values, func(i, j int) bool { return values[i] < values[j] })
	if len(values) < 2 || values[len(values)-1]-values[0] >= int64(len(values)) {
		return nil
	}
	options := list{}
	for _, value := range values {
		options = append(options, value)
	}
	return options
}

// describe returns a type as JSON: its "kind", its "source", and what it is made of. `outer` has the enclosing types.
func describe(described reflect.Type, outer ...reflect.Type) object {
	found := object{"kind": described.Kind().String(), "source": described.String()}
	found["pkg"], found["name"] = described.PkgPath(), described.Name()
	for _, enclosing := range outer {
		if enclosing == described || len(outer) > 6 {
			found["kind"] = "recursive"
			return found
		}
	}
	outer = append(outer[:len(outer):len(outer)], described)
	switch described.Kind() {
	case reflect.Map:
		found["key"], found["elem"] = describe(described.Key(), outer...), describe(described.Elem(), outer...)
	case reflect.Array:
		found["length"], found["elem"] = described.Len(), describe(described.Elem(), outer...)
	case reflect.Ptr, reflect.Slice:
		found["elem"] = describe(described.Elem(), outer...)
	case reflect.Struct:
		fields := list{}
		for _, field := range exportedFields(described) {
			fields = append(fields, object{"name": field.Name, "tag": string(field.Tag), "type": describe(field.Type, outer...)})
		}
		found["fields"], found["is_plain"] = fields, len(fields) == described.NumField()
	case reflect.Func:
		parameters := list{}
		for place := 0; place < described.NumIn(); place++ {
			parameters = append(parameters, describe(described.In(place), outer...))
		}
		found["parameters"], found["results"] = parameters, described.NumOut()
	}
	if isInteger(described.Kind()) {
		found["bits"], found["options"] = described.Bits(), enumeration(described)
	}
	return found
}

func exportedFields(structure reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for place := 0; place < structure.NumField(); place++ {
		if field := structure.Field(place); field.PkgPath == "" {
			fields = append(fields, field)
		}
	}
	return fields
}

var basicValues = Slots{false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0),
	uint64(0), uintptr(0), float32(0), 0.0}

// typeFrom undoes describe. A type that only a test declares is made again without its name.
func typeFrom(description interface{}) reflect.Type {
	described := description.(object)
	if named, ok := types[described["pkg"].(string)+" "+described["name"].(string)]; ok {
		return named
	}
	switch described["kind"] {
	case "map":
		return reflect.MapOf(typeFrom(described["key"]), typeFrom(described["elem"]))
	case "array":
		return reflect.ArrayOf(integer(described["length"]), typeFrom(described["elem"]))
	case "slice":
		return reflect.SliceOf(typeFrom(described["elem"]))
	case "ptr":
		return reflect.PtrTo(typeFrom(described["elem"]))
	case "interface":
		return reflect.TypeOf(Slots{}).Elem()
	case "struct":
		var fields []reflect.StructField
		for _, each := range described["fields"].(list) {
			field := each.(object)
			tag := reflect.StructTag(field["tag"].(string))
			fields = append(fields, reflect.StructField{Name: field["name"].(string), Tag: tag, Type: typeFrom(field["type"])})
		}
		return reflect.StructOf(fields)
	}
	for _, value := range basicValues {
		if basic := reflect.TypeOf(value); basic.Name() == described["kind"] {
			return basic
		}
	}
	panic(unfit("the type " + described["source"].(string) + " cannot be made"))
}

// signatures describes every function, by its key.
func signatures() object {
	all := func(types []reflect.Type) list {
		described := list{}
		for _, each := range types {
			described = append(described, describe(each))
		}
		return described
	}
	found := object{}
	for key, each := range functions {
		found[key] = object{"parameters": all(each.parameters), "results": all(each.results), "variadic": each.isVariadic}
	}
	return found
}

// pointee returns the type that a pointer points to, and any other type as it is.
func pointee(of reflect.Type) reflect.Type {
	if of.Kind() == reflect.Ptr {
		return of.Elem()
	}
	return of
}
