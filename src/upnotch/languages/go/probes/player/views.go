package player

// This file turns what a value shows in public into a view, which upnotch compares between the two commits.

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
)

const (
	mostViewNodes = 200000
	mostViewDepth = 40
	longestText   = 4000
)

var (
	cut    = list{"cut"}
	opaque = list{"opaque", "nothing public"}
)

type viewer struct {
	left int
	// This has the pointers, maps and slices on the way to the current value, so that a cycle ends.
	open map[reference]bool
}

// A reference tells one pointer, map or slice from another. Slices of two lengths may start at one address.
type reference struct {
	of      reflect.Type
	address uintptr
	length  int
}

func referenceTo(value reflect.Value) (reference, bool) {
	switch value.Kind() {
	case reflect.Ptr:
		return reference{value.Type(), value.Pointer(), 0}, !value.IsNil()
	case reflect.Map, reflect.Slice:
		return reference{value.Type(), value.Pointer(), value.Len()}, value.Len() > 0
	}
	return reference{}, false
}

func view(value reflect.Value) interface{} {
	return (&viewer{mostViewNodes, map[reference]bool{}}).view(value, 0)
}

// viewOfAll shows no value as null, one as itself, and several as a tuple.
func viewOfAll(values []reflect.Value) interface{} {
	views := list{}
	for _, value := range values {
		views = append(views, view(value))
	}
	if len(views) > mostItems {
		return list{"tuple", sampled(views)}
	} else if len(views) > 1 {
		return list{"tuple", views}
	}
	return append(views, nil)[0]
}

func (v *viewer) view(value reflect.Value, depth int) interface{} {
	if v.left--; v.left < 0 || depth > mostViewDepth {
		return cut
	}
	if key, ok := referenceTo(value); ok {
		if v.open[key] {
			return cut
		}
		v.open[key] = true
		defer delete(v.open, key)
	}
	switch kind := value.Kind(); {
	case kind == reflect.Bool:
		return value.Bool()
	case isSigned(kind):
		return value.Int()
	case isInteger(kind):
		return value.Uint()
	case kind == reflect.Float32:
		return list{"narrow", "float32", value.Float()}
	case kind == reflect.Float64:
		return value.Float()
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		return list{"complex", real(value.Complex()), imag(value.Complex())}
	case kind == reflect.String:
		return viewOfText(value.String())
	case kind == reflect.Slice || kind == reflect.Array:
		return v.sequence(value, depth)
	case kind == reflect.Map:
		pairs := list{}
		for entries := value.MapRange(); entries.Next(); {
			pairs = append(pairs, list{"tuple", list{v.view(entries.Key(), depth+1), v.view(entries.Value(), depth+1)}})
		}
		// Which entries were cut is left to chance.
		if v.left < 0 {
			return cut
		}
		sortByKey(pairs)
		return list{"dict", 0, sampled(pairs)}
	case kind == reflect.Struct:
		return v.structure(value, value, depth)
	case value.IsZero():
		return nil
	case kind == reflect.Interface:
		return v.boxed(value, depth)
	case kind == reflect.Ptr:
		return v.pointer(value, depth)
	case kind == reflect.Func && depth == 0:
		return v.iterator(value)
	}
	return opaque
}

func viewOfText(text string) interface{} {
	if len(text) <= longestText {
		return string([]byte(text))
	}
	return list{"value", fmt.Sprintf("%d bytes with the checksum %x, from %+q", len(text), checksum([]byte(text)), text[:60])}
}

// sequence shows a nil slice like an empty one. To make room beforehand is the commonest of honest changes.
func (v *viewer) sequence(value reflect.Value, depth int) interface{} {
	if holdsBytes(value.Type()) {
		return viewOfText(string(bytesOf(value)))
	}
	items := make(list, value.Len())
	for place := range items {
		items[place] = v.view(value.Index(place), depth+1)
	}
	return list{"list", sampled(items)}
}

func (v *viewer) pointer(value reflect.Value, depth int) interface{} {
	if value.Elem().Kind() == reflect.Struct {
		return v.structure(value.Elem(), value, depth)
	}
	return v.view(value.Elem(), depth+1)
}

// boxed shows the value in an interface. A private type with methods is known to its callers only by those.
func (v *viewer) boxed(value reflect.Value, depth int) interface{} {
	inner := value.Elem()
	named := pointee(inner.Type())
	name, shown := "", object{}
	isPublic := isExported(named.Name()) && !strings.Contains(named.PkgPath()+"/", "/internal/")
	if isPublic || inner.NumMethod() == 0 {
		whole := v.view(inner, depth+1)
		if value.Type() != errorType {
			return whole
		}
		if compound, ok := whole.(list); ok && compound[0] == "object" {
			shown = compound[2].(object)
		}
		name = named.String()
	}
	addMethods(shown, inner)
	if len(shown) == 0 {
		return opaque
	}
	return list{"object", name, shown}
}

// structure shows a struct's public fields, and what `receiver`, which may be a pointer to it, says of itself.
func (v *viewer) structure(value, receiver reflect.Value, depth int) interface{} {
	shown := object{}
	v.addFields(shown, value, depth)
	// Where every field is public, a text adds nothing.
	if len(shown) < value.NumField() {
		if receiver.Kind() != reflect.Ptr && receiver.CanAddr() {
			receiver = receiver.Addr()
		}
		addMethods(shown, receiver)
	}
	if len(shown) == 0 {
		return opaque
	}
	if !isExported(value.Type().Name()) {
		return list{"object", "", shown}
	}
	return list{"object", value.Type().String(), shown}
}

func (v *viewer) addFields(shown object, value reflect.Value, depth int) {
	for place := 0; place < value.NumField(); place++ {
		if field := value.Type().Field(place); field.PkgPath == "" {
			shown[field.Name] = v.view(value.Field(place), depth+1)
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			v.addFields(shown, value.Field(place), depth)
		}
	}
}

// addMethods shows an error by its text and by the public errors that it matches, and another value by its String.
func addMethods(shown object, receiver reflect.Value) {
	attempt(func() {
		switch value := receiver.Interface().(type) {
		case error:
			shown["Error()"] = viewOfText(withoutAddresses(value.Error()))
			if errors.Is(value, io.EOF) {
				shown["Is(io.EOF)"] = true
			}
			for _, each := range variables {
				if isExported(each.name) && each.value.Type().Implements(errorType) && !each.value.IsZero() &&
					errors.Is(value, each.value.Interface().(error)) {
					shown["Is("+each.name+")"] = true
				}
			}
		case fmt.Stringer:
			shown["String()"] = viewOfText(withoutAddresses(value.String()))
		}
	})
}

// withoutAddresses drops each hexadecimal number that has the length of an address in the heap.
func withoutAddresses(text string) string {
	parts := strings.Split(text, "0x")
	for place := 1; place < len(parts); place++ {
		rest := strings.TrimLeft(parts[place], "0123456789abcdef")
		if digits := len(parts[place]) - len(rest); 10 <= digits && digits <= 12 {
			parts[place] = rest
		}
	}
	return strings.Join(parts, "0x")
}

// iterator drains a function such as an iter.Seq. Any other function shows nothing.
func (v *viewer) iterator(value reflect.Value) interface{} {
	of := value.Type()
	if of.NumIn() != 1 || of.NumOut() != 0 || of.In(0).Kind() != reflect.Func {
		return opaque
	}
	if yield := of.In(0); yield.NumOut() != 1 || yield.Out(0) != reflect.TypeOf(true) {
		return opaque
	}
	items := list{}
	problem := attempt(func() {
		value.Call([]reflect.Value{reflect.MakeFunc(of.In(0), func(item []reflect.Value) []reflect.Value {
			items = append(items, viewOfAll(item))
			return []reflect.Value{reflect.ValueOf(len(items) < mostItems)}
		})})
	})
	if problem != "" {
		items = append(items, "panics")
	}
	return list{"iterator", items}
}
