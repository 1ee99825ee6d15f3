package main

// This file registers a file's declarations with the player.

import (
	"fmt"
	"go/ast"
	"go/token"
	"strings"
)

// register tells the player of all that the file declares, and adds the hooks that the mode needs.
func (file *source) register(asked request) {
	// A command cannot be imported, so its copy is a library.
	if file.pkg.Name == "main" && asked.Mode != "record" {
		file.replace(file.tree.Name, "command")
	}
	var lines []string
	for _, declaration := range file.tree.Decls {
		switch declaration := declaration.(type) {
		case *ast.GenDecl:
			lines = append(lines, file.registrations(declaration)...)
		case *ast.FuncDecl:
			if !isCallable(declaration) {
				continue
			}
			if asked.Mode == "record" {
				file.addRecording(declaration)
			} else {
				lines = append(lines, file.bindings(declaration, asked.Instances[file.key(declaration)])...)
			}
		}
	}
	if asked.Mode == "trace" {
		file.markBlocks()
	} else if asked.Mode == "record" {
		file.markClosures()
	}
	file.appendLine("func init() {\n" + strings.Join(lines, "\n") + "\n}")
}

func isCallable(function *ast.FuncDecl) bool {
	name := function.Name.Name
	return name != "_" && (function.Recv != nil || (name != "init" && name != "main"))
}

// registrations names the types, the variables and the typed constants of a declaration.
func (file *source) registrations(declaration *ast.GenDecl) []string {
	var lines []string
	isTyped := false
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			// An interface may be a constraint, which is no type of a value.
			if _, isInterface := spec.Type.(*ast.InterfaceType); !isInterface && spec.TypeParams == nil && spec.Name.Name != "_" {
				lines = append(lines, fmt.Sprintf("%s.Type((*%s)(nil))", alias, spec.Name.Name))
			}
		case *ast.ValueSpec:
			// A constant with no value of its own repeats the one before it, and has its type.
			isTyped = spec.Type != nil || (isTyped && len(spec.Values) == 0)
			for _, name := range spec.Names {
				if name.Name != "_" && declaration.Tok == token.VAR {
					lines = append(lines, fmt.Sprintf("%s.Variable(%q, %q, &%s)", alias, file.pkg.ImportPath, name.Name, name.Name))
				} else if name.Name != "_" && isTyped {
					lines = append(lines, fmt.Sprintf("%s.Constant(%s)", alias, name.Name))
				}
			}
		}
	}
	return lines
}

// receiver returns the name of a method's type, and the names of the type parameters of any function.
func receiver(function *ast.FuncDecl) (typeName string, typeParameters []string) {
	if function.Recv == nil {
		return "", names(function.Type.TypeParams)
	}
	ast.Inspect(function.Recv.List[0].Type, func(node ast.Node) bool {
		if name, ok := node.(*ast.Ident); ok && typeName == "" {
			typeName = name.Name
		} else if ok {
			typeParameters = append(typeParameters, name.Name)
		}
		return true
	})
	return typeName, typeParameters
}

func names(fields *ast.FieldList) []string {
	var found []string
	for _, field := range listOf(fields) {
		for _, name := range field.Names {
			found = append(found, name.Name)
		}
	}
	return found
}

func listOf(lists ...*ast.FieldList) []*ast.Field {
	var fields []*ast.Field
	for _, list := range lists {
		if list != nil {
			fields = append(fields, list.List...)
		}
	}
	return fields
}

// key names a function in the whole program, as in "example.com/shop Cart.Total".
func (file *source) key(function *ast.FuncDecl) string {
	if typeName, _ := receiver(function); typeName != "" {
		return file.pkg.ImportPath + " " + typeName + "." + function.Name.Name
	}
	return file.pkg.ImportPath + " " + function.Name.Name
}

// typesOf returns the source of the type of each parameter or result.
func (file *source) typesOf(lists ...*ast.FieldList) []string {
	var types []string
	for _, field := range listOf(lists...) {
		text := file.textOf(field.Type)
		if variadic, ok := field.Type.(*ast.Ellipsis); ok {
			text = "[]" + file.textOf(variadic.Elt)
		}
		for count := 0; count == 0 || count < len(field.Names); count++ {
			types = append(types, text)
		}
	}
	return types
}

// call returns the source of a call of the function. The first argument of a method is its receiver.
func call(function *ast.FuncDecl, arguments []string) string {
	callee := function.Name.Name
	if _, typeParameters := receiver(function); function.Recv != nil {
		callee, arguments = "("+arguments[0]+")."+callee, arguments[1:]
	} else if typeParameters != nil {
		callee += "[" + strings.Join(typeParameters, ", ") + "]"
	}
	spread := ""
	if parameters := function.Type.Params.List; len(parameters) > 0 {
		if _, ok := parameters[len(parameters)-1].Type.(*ast.Ellipsis); ok {
			spread = "..."
		}
	}
	return callee + "(" + strings.Join(arguments, ", ") + spread + ")"
}

// bindings registers a function with code that calls it directly, since a call through `reflect` would swamp its time.
func (file *source) bindings(function *ast.FuncDecl, instances [][]string) []string {
	declare := func(slots string, types []string) (statements string, values, nils []string) {
		for place, text := range types {
			name := fmt.Sprint(alias, slots, place)
			statements += fmt.Sprintf("%s := %s%s[%d].(*%s); ", name, alias, slots, place, text)
			values, nils = append(values, "*"+name), append(nils, "(*"+text+")(nil)")
		}
		return statements, values, nils
	}
	takeArguments, arguments, parameterTypes := declare("in", file.typesOf(function.Recv, function.Type.Params))
	takeResults, results, resultTypes := declare("out", file.typesOf(function.Type.Results))
	statement := call(function, arguments)
	if len(results) > 0 {
		statement = strings.Join(results, ", ") + " = " + statement
	}
	rest := fmt.Sprint(strings.HasSuffix(statement, "...)"), ", ") + fmt.Sprintf("%[1]s.Slots{%[2]s}, %[1]s.Slots{%[3]s}, func(%[1]sin, %[1]sout %[1]s.Slots) func() { %[4]s return func() { %[5]s } }",
		alias, strings.Join(parameterTypes, ", "), strings.Join(resultTypes, ", "), takeArguments+takeResults, statement)

	_, typeParameters := receiver(function)
	if typeParameters == nil {
		return []string{fmt.Sprintf("%s.Function(%q, %s)", alias, file.key(function), rest)}
	}
	var lines []string
	for _, instance := range instances {
		if len(instance) != len(typeParameters) || contains(typeParameters, "_") {
			continue
		}
		aliases := ""
		for place, name := range typeParameters {
			aliases += fmt.Sprintf("type %s = %s; ", name, instance[place])
		}
		key := file.key(function) + "[" + strings.Join(instance, ";") + "]"
		lines = append(lines, fmt.Sprintf("{ %s%s.Function(%q, %s) }", aliases, alias, key, rest))
	}
	return lines
}

func contains(list []string, wanted string) bool {
	for _, each := range list {
		if each == wanted {
			return true
		}
	}
	return false
}
