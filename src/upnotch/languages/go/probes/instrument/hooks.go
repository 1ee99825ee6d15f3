package main

// This file adds the hooks by which the player records calls, and counts the blocks that a call enters.

import (
	"fmt"
	"go/ast"
	"go/token"
	"regexp"
	"strings"
)

var placesNumbered int

// nextNumber returns the number by which a hook reports its function or its block.
func nextNumber() int {
	placesNumbered++
	return placesNumbered % (1 << 16)
}

func touch() string { return fmt.Sprintf("%s.Touch(%d);", alias, nextNumber()) }

// addRecording makes an outermost call note its arguments, call the function again, and note its results.
// Any other call costs one look at a flag.
func (file *source) addRecording(function *ast.FuncDecl) {
	_, typeParameters := receiver(function)
	declared := append(append(names(function.Recv), names(function.Type.Params)...), names(function.Type.Results)...)
	isHidden := function.Recv == nil && contains(declared, function.Name.Name)
	hasNoStack := function.Doc != nil && strings.Contains(file.textOf(function.Doc), "//go:nosplit")
	if function.Body == nil || hasNoStack {
		return
	}
	if isHidden || contains(typeParameters, "_") {
		file.insert(function.Body.Lbrace+1, touch())
		return
	}
	var copies, addresses, results, resultAddresses, typeArguments []string
	copying := ""
	for place, name := range file.nameParameters(function) {
		copies = append(copies, fmt.Sprint(alias, "in", place))
		addresses = append(addresses, "&"+copies[place])
		copying += copies[place] + " := " + name + "; "
	}
	for place := range file.typesOf(function.Type.Results) {
		results = append(results, fmt.Sprint(alias, "out", place))
		resultAddresses = append(resultAddresses, "&"+results[place])
	}
	for _, name := range typeParameters {
		typeArguments = append(typeArguments, "(*"+name+")(nil)")
	}
	statement := call(function, copies)
	if len(results) > 0 {
		statement = strings.Join(results, ", ") + " := " + statement
	}
	file.insert(function.Body.Lbrace+1, fmt.Sprintf(
		"if %[1]s.IsOutermost(%[9]d) { %[2]s%[1]scall := %[1]s.Enter(%[3]q, %[1]s.Slots{%[4]s}, %[1]s.Slots{%[5]s}); "+
			"defer %[1]scall.Leave(); %[6]s; %[1]scall.Return(%[7]s); return %[8]s };",
		alias, copying, file.key(function), strings.Join(typeArguments, ", "), strings.Join(addresses, ", "),
		statement, strings.Join(resultAddresses, ", "), strings.Join(results, ", "), nextNumber()))
}

// nameParameters returns the names of the receiver and the parameters, and gives one to each that has none.
func (file *source) nameParameters(function *ast.FuncDecl) []string {
	var found []string
	for _, field := range listOf(function.Recv, function.Type.Params) {
		if len(field.Names) == 0 {
			found = append(found, fmt.Sprint(alias, len(found)))
			file.insert(field.Type.Pos(), found[len(found)-1]+" ")
		}
		for _, name := range field.Names {
			if name.Name != "_" {
				found = append(found, name.Name)
				continue
			}
			found = append(found, fmt.Sprint(alias, len(found)))
			file.replace(name, found[len(found)-1])
		}
	}
	return found
}

// markClosures has each function literal report that it runs. Its calls cannot be recorded.
func (file *source) markClosures() {
	ast.Inspect(file.tree, func(node ast.Node) bool {
		if closure, ok := node.(*ast.FuncLit); ok {
			file.insert(closure.Body.Lbrace+1, touch())
		}
		return true
	})
}

// markBlocks has each function, branch and loop report that it was entered.
func (file *source) markBlocks() {
	mark := func(after token.Pos) {
		file.insert(after+1, fmt.Sprintf("%s.Mark(%d);", alias, nextNumber()))
	}
	ast.Inspect(file.tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CaseClause:
			mark(node.Colon)
		case *ast.BlockStmt:
			if len(node.List) > 0 && !isClause(node.List[0]) {
				mark(node.Lbrace)
			}
		}
		return true
	})
}

func isClause(statement ast.Stmt) bool {
	switch statement.(type) {
	case *ast.CaseClause, *ast.CommClause:
		return true
	}
	return false
}

var benchmarkParameter = regexp.MustCompile(`(\w+)\s+\*(?:\w+\.)?P?B\b`)

// markTimedLoops has a test file report its benchmarks' loops and pauses, which tell timed calls from set-up.
func (file *source) markTimedLoops() {
	var variables []string
	for _, match := range benchmarkParameter.FindAllSubmatch(file.text, -1) {
		variables = append(variables, string(match[1]))
	}
	counts := regexp.MustCompile(`\b(` + strings.Join(variables, "|") + `)\.(N\b|Loop\(|Next\()`)
	markLoop := func(loop ast.Node, body *ast.BlockStmt) {
		if header := file.text[offset(loop.Pos()):offset(body.Lbrace)]; variables != nil && counts.Match(header) {
			file.insert(body.Lbrace+1, alias+".BeginRound();")
			file.insert(body.Rbrace+1, ";"+alias+".EndLoop()")
		}
	}
	ast.Inspect(file.tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ForStmt:
			if node.Cond != nil {
				markLoop(node, node.Body)
			}
		case *ast.RangeStmt:
			markLoop(node, node.Body)
		case *ast.ExprStmt:
			if text := file.textOf(node); strings.HasSuffix(text, ".StopTimer()") || strings.HasSuffix(text, ".StartTimer()") {
				file.insert(node.End(), fmt.Sprintf(";%s.Pause(%t)", alias, strings.HasSuffix(text, ".StopTimer()")))
			}
		}
		return true
	})
}

// registerAssignments has a test file name the public variables and fields that it assigns to, which are settings.
// A field that the project's own functions write to is state, and no setting.
func (file *source) registerAssignments(functions map[string]*function) {
	var settings []string
	ast.Inspect(file.tree, func(node ast.Node) bool {
		if assignment, ok := node.(*ast.AssignStmt); ok && assignment.Tok == token.ASSIGN {
			for _, target := range assignment.Lhs {
				text := file.textOf(target)
				if name := text[strings.LastIndex(text, ".")+1:]; token.IsExported(name) && !isWritten(name, functions) {
					settings = append(settings, fmt.Sprintf("%q", name))
				}
			}
		}
		return true
	})
	if settings != nil {
		file.appendLine(fmt.Sprintf("func init() { %s.Assigned(%s) }", alias, strings.Join(settings, ", ")))
	}
}

func isWritten(field string, functions map[string]*function) bool {
	for _, each := range functions {
		if each.Sharing["writes ."+field] {
			return true
		}
	}
	return false
}
