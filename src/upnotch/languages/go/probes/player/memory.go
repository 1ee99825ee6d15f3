package player

// This file looks at values as they lie in memory, private fields included.

import (
	"hash/fnv"
	"math"
	"reflect"
	"unsafe"
)

const mostWalkedNodes = 50000

// A hasher walks one value. It counts down the nodes that it may still visit.
type hasher struct {
	left    int
	visited map[uintptr]bool
}

var unfinishedDigests uint64

// digest changes whenever anything in the value does. That of a value too large to walk is new each time.
func digest(value reflect.Value) uint64 {
	walker := &hasher{mostWalkedNodes, map[uintptr]bool{}}
	sum := walker.hash(value)
	if walker.left < 0 {
		unfinishedDigests++
		return unfinishedDigests
	}
	return sum
}

func mix(sum, part uint64) uint64 { return (sum ^ part ^ sum>>29) * 0x9e3779b97f4a7c15 }

func checksum(content []byte) uint64 {
	sum := fnv.New64a()
	sum.Write(content)
	return sum.Sum64()
}

func (h *hasher) hash(value reflect.Value) uint64 {
	if h.left--; h.left < 0 || !value.IsValid() {
		return 0
	}
	sum := uint64(1)
	switch kind := value.Kind(); {
	case isSigned(kind):
		return uint64(value.Int())
	case isInteger(kind):
		return value.Uint()
	case kind == reflect.Float32 || kind == reflect.Float64:
		return math.Float64bits(value.Float())
	case kind == reflect.String:
		return checksum([]byte(value.String()))
	case (kind == reflect.Slice || kind == reflect.Array) && holdsBytes(value.Type()):
		return checksum(bytesOf(value))
	case kind == reflect.Slice || kind == reflect.Array:
		for place := 0; place < value.Len() && h.left > 0; place++ {
			sum = mix(sum, h.hash(value.Index(place)))
		}
	case kind == reflect.Struct:
		for place := 0; place < value.NumField(); place++ {
			sum = mix(sum, h.hash(value.Field(place)))
		}
	case value.IsZero():
		return 0
	case kind == reflect.Map:
		for entries := value.MapRange(); entries.Next() && h.left > 0; {
			sum += mix(mix(1, h.hash(entries.Key())), h.hash(entries.Value()))
		}
	case kind == reflect.Interface:
		return h.hash(value.Elem())
	case kind == reflect.Ptr && !h.visited[value.Pointer()]:
		h.visited[value.Pointer()] = true
		defer delete(h.visited, value.Pointer())
		return mix(sum, h.hash(value.Elem()))
	}
	return sum
}

// A span is the memory of one slice, map or string.
type span struct{ start, end uintptr }

// A spanFinder collects the memory that a value holds.
type spanFinder struct {
	// A string cannot be changed, so it only matters where it lies in the bytes of a slice.
	withStrings, withPrivate bool
	left                     int
	spans                    []span
}

func spansOf(values []reflect.Value, withStrings, withPrivate bool) []span {
	finder := &spanFinder{withStrings: withStrings, withPrivate: withPrivate, left: 2000}
	for _, value := range values {
		finder.add(value)
	}
	return finder.spans
}

func (f *spanFinder) add(value reflect.Value) {
	if f.left--; f.left < 0 {
		return
	}
	switch value.Kind() {
	case reflect.String:
		if text := value.String(); f.withStrings && len(text) > 1 {
			start := addressOf(&text)
			f.spans = append(f.spans, span{start, start + uintptr(len(text))})
		}
	case reflect.Slice, reflect.Array:
		element := value.Type().Elem()
		if size := uintptr(value.Len()) * element.Size(); value.Kind() == reflect.Slice && size > 0 {
			f.spans = append(f.spans, span{value.Pointer(), value.Pointer() + size})
		}
		for place := 0; place < value.Len() && element.Kind() >= reflect.Array && f.left > 0; place++ {
			f.add(value.Index(place))
		}
	case reflect.Map:
		if value.Len() > 0 {
			f.spans = append(f.spans, span{value.Pointer(), value.Pointer() + 1})
		}
		for entries := value.MapRange(); entries.Next() && f.left > 0; {
			f.add(entries.Key())
			f.add(entries.Value())
		}
	case reflect.Ptr, reflect.Interface:
		f.add(value.Elem())
	case reflect.Struct:
		for place := 0; place < value.NumField(); place++ {
			if f.withPrivate || value.Type().Field(place).PkgPath == "" {
				f.add(value.Field(place))
			}
		}
	}
}

// addressOf returns where a string's bytes lie, which is the first word of the string.
func addressOf(text *string) uintptr {
	return *(*uintptr)(unsafe.Pointer(text))
}

func overlap(some, others []span) bool {
	for _, one := range some {
		for _, other := range others {
			if one.start < other.end && other.start < one.end {
				return true
			}
		}
	}
	return false
}

// liesInString says whether a call has returned a slice of the bytes of a string that it was given.
func liesInString(made *call) bool {
	for _, argument := range made.arguments {
		if argument.Kind() == reflect.String &&
			overlap(spansOf(made.results, false, false), spansOf([]reflect.Value{argument}, true, false)) {
			return true
		}
	}
	return false
}
