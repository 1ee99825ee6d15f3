package player

// This file is laid in only where the project imports net/http, which is slow to build.

import (
	"bytes"
	"net/http"
	"reflect"
)

// A Response stands in for any http.ResponseWriter. What is written to it is compared.
type Response struct {
	Status  int
	Headers http.Header
	Body    bytes.Buffer
}

func (r *Response) Header() http.Header               { return r.Headers }
func (r *Response) WriteHeader(status int)            { r.Status = status }
func (r *Response) Write(content []byte) (int, error) { return r.Body.Write(content) }

func init() {
	standIns[reflect.TypeOf((*http.ResponseWriter)(nil)).Elem()] = func() interface{} {
		return &Response{Status: http.StatusOK, Headers: http.Header{}}
	}
	// A request holds its context, and what a router has matched, in private fields. It is whole without them.
	publicOnly[reflect.TypeOf(http.Request{})] = true
}
