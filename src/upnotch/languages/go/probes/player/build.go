package player

// This file builds an argument from its spec, by the type of its parameter.

import (
	"bytes"
	"encoding"
	"errors"
	"math/rand"
	"reflect"
	"strconv"
	"strings"
)

// fill sets `target` to the value that the spec describes.
func (played *play) fill(target reflect.Value, spec interface{}) {
	switch spec := spec.(type) {
	case bool:
		target.SetBool(spec)
	case number:
		fillNumber(target, spec)
	case string:
		if target.Kind() == reflect.String {
			target.SetString(string([]byte(spec)))
			return
		}
		resize(target, len(spec))
		reflect.Copy(target, reflect.ValueOf(spec))
	case list:
		played.fillCompound(target, spec[0].(string), spec[1].(list), spec[2])
	}
}

func fillNumber(target reflect.Value, spec number) {
	var err error
	if kind := target.Kind(); isSigned(kind) {
		var parsed int64
		parsed, err = strconv.ParseInt(string(spec), 10, target.Type().Bits())
		target.SetInt(parsed)
	} else if isInteger(kind) {
		var parsed uint64
		parsed, err = strconv.ParseUint(string(spec), 10, target.Type().Bits())
		target.SetUint(parsed)
	} else {
		target.SetFloat(float(spec))
	}
	if err != nil {
		panic(unfit(err.Error()))
	}
}

func resize(sequence reflect.Value, length int) {
	if sequence.Kind() == reflect.Slice {
		sequence.Set(reflect.MakeSlice(sequence.Type(), length, length))
	} else if sequence.Len() != length {
		panic(unfit("an array has another length"))
	}
}

func (played *play) fillCompound(target reflect.Value, tag string, parts list, detail interface{}) {
	switch tag {
	case "ref":
		assign(target, played.result(detail.(list)))
	case "global":
		assign(target, global(detail.(list)))
	case "name":
		made := reflect.ValueOf(standIns[target.Type()]())
		if target.Type() != contextType {
			played.written = append(played.written, made)
		}
		target.Set(made)
	case "function":
		target.Set(played.callback(target.Type()))
	case "stream":
		target.Set(played.stream(target.Type(), detail.(string), parts[0].(string)))
	case "boxed":
		target.Set(played.built(typeFrom(detail), parts[0]))
	case "list":
		resize(target, len(parts))
		for place, part := range parts {
			played.fill(target.Index(place), part)
		}
	case "dict":
		target.Set(reflect.MakeMap(target.Type()))
		for _, pair := range parts {
			both := pair.(list)[1].(list)
			target.SetMapIndex(played.built(target.Type().Key(), both[0]), played.built(target.Type().Elem(), both[1]))
		}
	default:
		played.fillRecord(target, tag, parts, detail)
	}
}

func (played *play) fillRecord(target reflect.Value, tag string, parts list, names interface{}) {
	if target.Kind() == reflect.Ptr {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	switch {
	case target.Type() == errorType:
		target.Set(reflect.ValueOf(errors.New(parts[0].(string))))
	case tag == "marshaled":
		if err := target.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(parts[0].(string))); err != nil {
			panic(unfit(err.Error()))
		}
	case names == nil:
		played.fill(target, parts[0])
	default:
		for place, name := range names.(list) {
			played.fill(target.FieldByName(name.(string)), parts[place])
		}
	}
}

func (played *play) built(wanted reflect.Type, spec interface{}) reflect.Value {
	value := reflect.New(wanted).Elem()
	played.fill(value, spec)
	return value
}

func (played *play) stream(wanted reflect.Type, kind, text string) reflect.Value {
	var stream interface{}
	switch kind {
	case "*strings.Reader":
		stream = strings.NewReader(text)
	case "*bytes.Reader":
		stream = bytes.NewReader([]byte(text))
	case "*rand.Rand":
		stream = rand.New(rand.NewSource(seedOf(text)))
	case "*strings.Builder":
		builder := &strings.Builder{}
		builder.WriteString(text)
		stream = builder
	default:
		stream = bytes.NewBufferString(text)
	}
	// How far a function reads ahead is its own affair, but what it writes is an answer.
	if _, isWriter := wanted.MethodByName("Write"); isWriter {
		played.written = append(played.written, reflect.ValueOf(stream))
	}
	return reflect.ValueOf(stream)
}

// seedOf returns the sum of a text's bytes. upnotch's `notation` writes the same number.
func seedOf(text string) (seed int64) {
	for _, each := range []byte(text) {
		seed += int64(each)
	}
	return seed
}

// assign sets the target to a value, to what it points to, or to its address, whichever fits.
func assign(target, value reflect.Value) {
	for !value.Type().AssignableTo(target.Type()) {
		if value.CanAddr() && value.Addr().Type().AssignableTo(target.Type()) {
			value = value.Addr()
		} else {
			value = value.Elem()
		}
	}
	target.Set(value)
}

func global(name list) reflect.Value {
	for _, each := range variables {
		if each.pkg == name[0] && each.name == name[1] {
			return each.value
		}
	}
	panic(unfit("the variable " + name[1].(string) + " is gone"))
}
