package player

// This file reads and writes the oracle's JSON. encoding/json has no NaN, and would lose bytes that are not UTF-8.

import (
	"bytes"
	"fmt"
	"math"
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type (
	list   []interface{}
	object map[string]interface{}
	// A number keeps its digits until its type is known.
	number string
)

// A byte that is no valid UTF-8 travels as this lone surrogate plus its value.
const escapedBytes = 0xdc00

func float(value interface{}) float64 {
	parsed, err := strconv.ParseFloat(string(value.(number)), 64)
	if err != nil {
		panic(unfit(err.Error()))
	}
	return parsed
}

func integer(value interface{}) int { return int(float(value)) }

// A reader reads JSON that upnotch has written, so it does not look for errors.
type reader struct {
	text []byte
	at   int
}

func readJSON(text []byte) interface{} { return (&reader{text: text}).value() }

// next passes over white space and separators, and returns the byte that follows.
func (r *reader) next() byte {
	for strings.IndexByte(" \n,:", r.text[r.at]) >= 0 {
		r.at++
	}
	return r.text[r.at]
}

func (r *reader) value() interface{} {
	switch r.next() {
	case '"':
		return r.quoted()
	case '[':
		items := list{}
		for r.at++; r.next() != ']'; {
			items = append(items, r.value())
		}
		r.at++
		return items
	case '{':
		fields := object{}
		for r.at++; r.next() != '}'; {
			key := r.quoted()
			fields[key] = r.value()
		}
		r.at++
		return fields
	}
	start := r.at
	r.at += bytes.IndexAny(r.text[start:], " \n,]}")
	switch word := string(r.text[start:r.at]); word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	default:
		return number(word)
	}
}

func (r *reader) quoted() string {
	var text []byte
	for r.at++; r.text[r.at] != '"'; r.at++ {
		if r.text[r.at] != '\\' {
			text = append(text, r.text[r.at])
			continue
		}
		r.at++
		if place := strings.IndexByte(`"\/bfnrt`, r.text[r.at]); place >= 0 {
			text = append(text, "\"\\/\b\f\n\r\t"[place])
			continue
		}
		code := r.codeUnit()
		if code&^0xff == escapedBytes {
			text = append(text, byte(code))
			continue
		}
		if utf16.IsSurrogate(code) && bytes.HasPrefix(r.text[r.at+1:], []byte(`\u`)) {
			r.at += 2
			code = utf16.DecodeRune(code, r.codeUnit())
		}
		text = append(text, string(code)...)
	}
	r.at++
	return string(text)
}

func (r *reader) codeUnit() rune {
	code, _ := strconv.ParseUint(string(r.text[r.at+1:r.at+5]), 16, 32)
	r.at += 4
	return rune(code)
}

func writeJSON(out []byte, value interface{}) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, "null"...)
	case string:
		return writeText(out, value)
	case float64:
		return writeFloat(out, value)
	case list:
		out = append(out, '[')
		for place, item := range value {
			if place > 0 {
				out = append(out, ',')
			}
			out = writeJSON(out, item)
		}
		return append(out, ']')
	case object:
		out = append(out, '{')
		for place, key := range sortedKeys(value) {
			if place > 0 {
				out = append(out, ',')
			}
			out = writeJSON(append(writeText(out, key), ':'), value[key])
		}
		return append(out, '}')
	}
	return append(out, fmt.Sprint(value)...)
}

func sortedKeys(value object) []string {
	keys := make([]string, 0, len(value))
	for key := range value {
		keys = append(keys, key)
	}
	sort.Strings(keys)
	return keys
}

func writeFloat(out []byte, value float64) []byte {
	text := strconv.FormatFloat(value, 'g', -1, 64)
	if math.IsInf(value, 0) {
		text = strings.TrimPrefix(text, "+") + "inity"
	} else if !strings.ContainsAny(text, ".eN") {
		text += ".0"
	}
	return append(out, text...)
}

func writeText(out []byte, text string) []byte {
	out = append(out, '"')
	for len(text) > 0 {
		code, size := utf8.DecodeRuneInString(text)
		if code == utf8.RuneError && size == 1 {
			code = escapedBytes + rune(text[0])
		}
		switch {
		case code == '"' || code == '\\':
			out = append(out, '\\', byte(code))
		case ' ' <= code && code <= '~':
			out = append(out, byte(code))
		case code > 0xffff:
			high, low := utf16.EncodeRune(code)
			out = append(out, fmt.Sprintf(`\u%04x\u%04x`, high, low)...)
		default:
			out = append(out, fmt.Sprintf(`\u%04x`, code)...)
		}
		text = text[size:]
	}
	return append(out, '"')
}
