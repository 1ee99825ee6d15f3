package player

// This file turns an argument into a spec, which is JSON.
//
// Bytes are a text, and a pointer to a struct is that struct's "record". These tags are Go's own:
//
//	["boxed", [spec], type]       A value in an interface.
//	["marshaled", [text], null]   A value of another module that keeps its state private, such as a time.Time.
//	["stream", [text], type]      A reader of this text, a buffer that holds it, or a generator that it seeds.
//	["function", [], null]        A callback that answers nothing. What it is called with is compared.
//	["name", [], type]            What stands in for any value of an interface, such as a context.

import (
	"bytes"
	"context"
	"encoding"
	"io"
	"math/rand"
	"path"
	"reflect"
	"sort"
	"strings"
	"time"
)

// An unfit is the panic that says why a value cannot be written or built.
type unfit string

const (
	mostSpecNodes = 200000
	bytesPerNode  = 10
	mostSpecDepth = 200
	// These are the lengths of the texts that stand in for a generator of math/rand, and for crypto/rand's reader.
	seedBytes    = 8
	entropyBytes = 256
)

var (
	contextType     = reflect.TypeOf((*context.Context)(nil)).Elem()
	unmarshalerType = reflect.TypeOf((*encoding.TextUnmarshaler)(nil)).Elem()
	bufferType      = reflect.TypeOf(&bytes.Buffer{})
	// standIns has, by an interface's type, what makes a value to stand in for any that a test passes.
	standIns = map[reflect.Type]func() interface{}{contextType: func() interface{} { return context.Background() }}
	// The private fields of these types are left out.
	publicOnly = map[reflect.Type]bool{}
	// The seed is fixed, so that a recording comes out the same each time.
	chance = rand.New(rand.NewSource(1))
)

func init() {
	Type((*time.Time)(nil))
	Type((*time.Duration)(nil))
}

// A specWriter writes the arguments of one call.
type specWriter struct{ nodes int }

func (w *specWriter) spec(value reflect.Value, depth int) interface{} {
	if w.nodes++; w.nodes > mostSpecNodes || depth > mostSpecDepth {
		panic(unfit("an argument is too large"))
	}
	switch kind := value.Kind(); {
	case kind == reflect.Bool:
		return value.Bool()
	case isSigned(kind):
		return value.Int()
	case isInteger(kind):
		return value.Uint()
	case kind == reflect.Float32 || kind == reflect.Float64:
		return value.Float()
	case kind == reflect.String:
		return w.text(value.String())
	case kind == reflect.Struct:
		return w.structure(value, depth)
	case kind != reflect.Array && value.IsZero() && kind != reflect.Complex64 && kind != reflect.Complex128:
		return nil
	case kind == reflect.Array || kind == reflect.Slice:
		return w.sequence(value, depth)
	case kind == reflect.Map:
		return w.mapping(value, depth)
	case kind == reflect.Ptr:
		return w.pointer(value, depth)
	case kind == reflect.Interface:
		return w.boxed(value, depth)
	case kind == reflect.Func && answersNothing(value.Type()):
		return list{"function", list{}, nil}
	}
	panic(cannotMake(value.Type()))
}

func cannotMake(wanted reflect.Type) unfit {
	return unfit("an argument holds a " + wanted.String() + ", which cannot be made")
}

func answersNothing(callback reflect.Type) bool {
	return callback.NumOut() == 0 || (callback.NumOut() == 1 && callback.Out(0) == errorType)
}

func (w *specWriter) text(text string) string {
	if w.nodes += len(text) / bytesPerNode; w.nodes > mostSpecNodes {
		panic(unfit("an argument is too large"))
	}
	// The project may change the bytes behind a string that it has made with package unsafe.
	return string([]byte(text))
}

func (w *specWriter) sequence(value reflect.Value, depth int) interface{} {
	if holdsBytes(value.Type()) {
		return w.text(string(bytesOf(value)))
	}
	items := list{}
	for place := 0; place < value.Len(); place++ {
		items = append(items, w.spec(value.Index(place), depth+1))
	}
	return list{"list", items, nil}
}

func (w *specWriter) mapping(value reflect.Value, depth int) interface{} {
	pairs := list{}
	for entries := value.MapRange(); entries.Next(); {
		pairs = append(pairs, list{"pair", list{w.spec(entries.Key(), depth+1), w.spec(entries.Value(), depth+1)}, nil})
	}
	sortByKey(pairs)
	return list{"dict", pairs, ""}
}

// sortByKey sorts the pairs of a map, each of which has its key and its value in its second place.
func sortByKey(pairs list) {
	type keyed struct {
		key  string
		pair interface{}
	}
	sorted := make([]keyed, len(pairs))
	for place, pair := range pairs {
		sorted[place] = keyed{string(writeJSON(nil, pair.(list)[1].(list)[0])), pair}
	}
	sort.Slice(sorted, func(i, j int) bool { return sorted[i].key < sorted[j].key })
	for place := range pairs {
		pairs[place] = sorted[place].pair
	}
}

func (w *specWriter) structure(value reflect.Value, depth int) interface{} {
	// The public fields of a result may depend on each other too, so it is best made as it was.
	if depth == 0 && origins[identify(value)].spec != nil {
		return origins[identify(value)].spec
	}
	if hasPrivateState(value) && !publicOnly[value.Type()] {
		if origin := originOf(value); origin != nil {
			return origin
		}
		if text, ok := marshaled(value); ok {
			return list{"marshaled", list{text}, nil}
		}
		panic(unfit("an argument holds a " + value.Type().String() + " whose private fields no recorded call has set"))
	}
	fields, names := list{}, list{}
	for _, field := range exportedFields(value.Type()) {
		fields, names = append(fields, w.spec(value.FieldByIndex(field.Index), depth+1)), append(names, field.Name)
	}
	return list{"record", fields, names}
}

func hasPrivateState(structure reflect.Value) bool {
	for place := 0; place < structure.NumField(); place++ {
		if structure.Type().Field(place).PkgPath != "" && !structure.Field(place).IsZero() {
			return true
		}
	}
	return false
}

// marshaled returns the text of a value of the standard library's. The project's own code is not run for this.
func marshaled(value reflect.Value) (string, bool) {
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	marshaler, ok := pointer.Interface().(encoding.TextMarshaler)
	pkg := value.Type().PkgPath()
	if !ok || !pointer.Type().Implements(unmarshalerType) || (pkg != "time" && pkg != "math/big" && pkg != "net/netip") {
		return "", false
	}
	text, err := marshaler.MarshalText()
	return string(text), err == nil
}

func (w *specWriter) pointer(value reflect.Value, depth int) interface{} {
	if stream := w.stream(value); stream != nil {
		return stream
	}
	if origin := originOf(value); origin != nil {
		return origin
	}
	if value.Elem().Kind() == reflect.Struct {
		return w.structure(value.Elem(), depth+1)
	}
	return list{"record", list{w.spec(value.Elem(), depth+1)}, nil}
}

func (w *specWriter) stream(value reflect.Value) interface{} {
	var unread []byte
	switch stream := value.Interface().(type) {
	case *bytes.Buffer:
		unread = stream.Bytes()
	case *strings.Builder:
		unread = []byte(stream.String())
	case *bytes.Reader:
		copied := *stream
		unread, _ = io.ReadAll(&copied)
	case *strings.Reader:
		copied := *stream
		unread, _ = io.ReadAll(&copied)
	default:
		return w.randomSource(value)
	}
	return list{"stream", list{w.text(string(unread))}, value.Type().String()}
}

// randomSource returns a stream that stands in for a source of chance, so that both commits draw the same numbers.
// It returns nil for any other value. The stand-in for crypto/rand's reader has an end, so it shows a short read too.
func (w *specWriter) randomSource(value reflect.Value) interface{} {
	pkg := pointee(value.Type()).PkgPath()
	if _, isSource := value.Interface().(rand.Source); isSource && pkg == "math/rand" {
		return list{"stream", list{w.text(randomText(seedBytes))}, "*rand.Rand"}
	}
	if _, isReader := value.Interface().(io.Reader); isReader && strings.HasPrefix(pkg, "crypto/") && path.Base(pkg) == "rand" {
		return list{"stream", list{w.text(randomText(entropyBytes))}, "*bytes.Reader"}
	}
	return nil
}

func randomText(length int) string {
	text := make([]byte, length)
	chance.Read(text)
	return string(text)
}

func (w *specWriter) boxed(value reflect.Value, depth int) interface{} {
	inner, wanted := value.Elem(), value.Type()
	if standIns[wanted] != nil {
		return list{"name", list{}, wanted.String()}
	}
	if stream := w.stream(inner); stream != nil {
		return stream
	}
	if origin := originOf(inner); origin != nil {
		return origin
	}
	if _, isWriter := wanted.MethodByName("Write"); isWriter && wanted.NumMethod() == 1 && bufferType.Implements(wanted) {
		return list{"stream", list{""}, bufferType.String()}
	}
	if wanted == errorType {
		return list{"marshaled", list{inner.Interface().(error).Error()}, nil}
	}
	// The candidate may rename a private type, and a test's type loses its methods when it is made again.
	named := pointee(inner.Type())
	isKnown := types[named.PkgPath()+" "+named.Name()] != nil
	if (isKnown && named.PkgPath() != "" && !isExported(named.Name())) || (!isKnown && inner.NumMethod() > 0) {
		panic(cannotMake(inner.Type()))
	}
	return list{"boxed", list{w.spec(inner, depth+1)}, describe(typeFrom(readJSON(writeJSON(nil, describe(inner.Type())))))}
}
