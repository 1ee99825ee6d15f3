package main

// This file reads off the syntax what each function may do. It knows no types, so it goes by names.

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/token"
	"path"
	"regexp"
	"strings"
)

type function struct {
	// Digest changes with the function's source, and with the imports that it uses.
	Digest string `json:"digest"`
	// Mentions has the names in its body, which stand for the functions that it may call.
	Mentions map[string]bool `json:"mentions"`
	// HasEffect says that its own body writes files, starts programs or uses the network.
	HasEffect bool `json:"has_effect"`
	// Waits says that its own body may wait for another goroutine.
	Waits bool `json:"waits"`
	// Sets says that it assigns to a variable of its package and answers nothing, as a setting does.
	Sets bool `json:"sets"`
	// CountsOnOrder says that it speaks of order, and so may count on sorted input.
	CountsOnOrder bool `json:"counts_on_order"`
	// TakesRunes says that a parameter is a character, or holds some.
	TakesRunes bool `json:"takes_runes"`
	// IsAssembly says that it has no body in Go.
	IsAssembly bool `json:"is_assembly"`
	// Sharing lists what it does that matters to concurrent callers.
	Sharing map[string]bool `json:"sharing"`
}

var effect = regexp.MustCompile(`^(os\.(Create|OpenFile|WriteFile|Remove|Mkdir|Rename|Ch(mod|own|dir|times)|Symlink|Link|` +
	`Truncate|StartProcess|FindProcess)|ioutil\.(WriteFile|Temp)|exec\.Command|net\.(Dial|Listen|Lookup)|tls\.(Dial|Listen)|` +
	`http\.(Get|Post|Head$|ListenAndServe|DefaultClient)|sql\.Open|(syscall|unix)\.(Kill|Open|Unlink|Exec))`)
var order = regexp.MustCompile(`(?i)sorted|ascending|increasing|bisect|binary ?search|sort\.Search|merge`)
var runes = regexp.MustCompile(`\brune\b`)
var synchronises = regexp.MustCompile(`\.R?(Lock|Unlock|Wait|Do)$|^atomic\.`)

func survey(sources []*source) map[string]*function {
	variables := map[string]bool{}
	for _, file := range sources {
		for name, object := range file.tree.Scope.Objects {
			variables[file.pkg.ImportPath+" "+name] = object.Kind == ast.Var
		}
	}
	functions := map[string]*function{}
	for _, file := range sources {
		for _, declaration := range file.tree.Decls {
			if declaration, ok := declaration.(*ast.FuncDecl); ok && isCallable(declaration) {
				functions[file.key(declaration)] = file.describe(declaration, variables)
			}
		}
	}
	return functions
}

// declarations describes all that `survey` leaves out, each by its digest and its mentions. Those of one name are joined.
func declarations(sources []*source) map[string]*function {
	found := map[string]*function{}
	for _, file := range sources {
		add := func(name *ast.Ident, node ast.Node) {
			key := file.pkg.ImportPath + " " + name.Name
			if found[key] == nil {
				found[key] = &function{Mentions: map[string]bool{}, Sharing: map[string]bool{}}
			}
			found[key].Digest += file.digest(node)
			ast.Inspect(node, func(part ast.Node) bool {
				found[key].note(file, part)
				return true
			})
		}
		for _, declaration := range file.tree.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && !isCallable(function) {
				add(function.Name, function)
			} else if group, ok := declaration.(*ast.GenDecl); ok {
				eachDeclared(group, add)
			}
		}
	}
	return found
}

// eachDeclared gives each name in a group the source that decides it. A constant may depend on those before it.
func eachDeclared(group *ast.GenDecl, visit func(*ast.Ident, ast.Node)) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			visit(spec.Name, spec)
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				if group.Tok == token.CONST {
					visit(name, group)
				} else {
					visit(name, spec)
				}
			}
		}
	}
}

func (file *source) digest(node ast.Node) string {
	text := file.textOf(node)
	for _, imported := range file.tree.Imports {
		name := path.Base(strings.Trim(imported.Path.Value, `"`))
		if imported.Name != nil {
			name = imported.Name.Name
		}
		if strings.Contains(text, name+".") {
			text += imported.Path.Value
		}
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func (file *source) describe(declaration *ast.FuncDecl, variables map[string]bool) *function {
	found := &function{Digest: file.digest(declaration), Mentions: map[string]bool{}, Sharing: map[string]bool{}}
	found.TakesRunes = runes.MatchString(file.textOf(declaration.Type.Params))
	found.CountsOnOrder = order.MatchString(declaration.Doc.Text() + file.textOf(declaration))
	if found.IsAssembly = declaration.Body == nil; found.IsAssembly {
		return found
	}
	parameters := append(names(declaration.Recv), names(declaration.Type.Params)...)
	results := file.typesOf(declaration.Type.Results)
	answersNothing := len(results) == 0 || (len(results) == 1 && results[0] == "error")
	var path []ast.Node
	ast.Inspect(declaration.Body, func(node ast.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		found.note(file, node)
		if name, ok := node.(*ast.Ident); ok {
			isGlobal := variables[file.pkg.ImportPath+" "+name.Name] && (name.Obj == nil || file.tree.Scope.Lookup(name.Name) == name.Obj)
			use, field := useOf(path)
			if isGlobal && use != "reads" {
				found.Sharing[use+" "+name.Name] = true
				found.Sets = found.Sets || (use == "writes" && answersNothing)
			} else if contains(parameters, name.Name) && field != "" && use != "reads" {
				found.Sharing[use+" ."+field] = true
			}
		}
		return true
	})
	return found
}

func (found *function) note(file *source, node ast.Node) {
	switch node := node.(type) {
	case *ast.Ident:
		found.Mentions[node.Name] = true
	case *ast.GoStmt:
		found.Sharing["starts "+file.textOf(node)] = true
	case *ast.SendStmt, *ast.SelectStmt:
		found.Waits = true
	case *ast.UnaryExpr:
		found.Waits = found.Waits || node.Op == token.ARROW
	case *ast.SelectorExpr:
		text := file.textOf(node)
		found.HasEffect = found.HasEffect || effect.MatchString(text)
		found.Waits = found.Waits || node.Sel.Name == "Wait" || text == "time.Sleep"
		if synchronises.MatchString(text) {
			found.Sharing["calls "+text] = true
		}
	}
}

// useOf says whether the code "reads" or "writes" the name at the end of the path, or "lends" it to other code.
// It also returns the first field that is selected from the name.
func useOf(path []ast.Node) (use, field string) {
	place := len(path) - 1
	isItem := false
	for ; place > 0; place-- {
		if selector, ok := path[place-1].(*ast.SelectorExpr); ok && selector.Sel == path[place] {
			return "reads", ""
		} else if ok && field == "" {
			field = selector.Sel.Name
		} else if index, isIndex := path[place-1].(*ast.IndexExpr); isIndex && index.X == path[place] {
			isItem = true
		} else if !ok {
			break
		}
	}
	switch parent := path[place-1].(type) {
	case *ast.AssignStmt:
		for _, target := range parent.Lhs {
			if target == path[place] {
				return "writes", field
			}
		}
	case *ast.IncDecStmt:
		return "writes", field
	case *ast.UnaryExpr:
		isItem = parent.Op != token.AND
	case *ast.SliceExpr:
		isItem = parent.X != path[place]
	case *ast.BinaryExpr, *ast.RangeStmt, *ast.IndexExpr, *ast.IfStmt, *ast.SwitchStmt, *ast.ReturnStmt:
		return "reads", field
	case *ast.CallExpr:
		callee, isNamed := parent.Fun.(*ast.Ident)
		isItem = (isItem && parent.Fun != path[place]) || (isNamed && callee.Name == "len")
	}
	if isItem {
		return "reads", field
	}
	return "lends", field
}
