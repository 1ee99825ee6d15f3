// Command instrument writes copies of a project's files for `go build -overlay`, and reports on their functions.
//
// It is run as `instrument REQUEST REPORT`, which are two JSON files. Every edit stays on its line, so that positions in
// a compiler's errors and in stack traces are those of the real files.
package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"sort"
	"strconv"
)

// alias is the name under which each copy imports the player.
const alias = "upnotch_"

type request struct {
	// Mode is "record" to note calls, "play" to make them, or "trace" to make them and count the blocks entered.
	Mode string
	// Player is the player's import path, and Out the folder for the copies.
	Player, Out string
	Packages    []listedPackage
	// Instances has the type arguments with which each generic function was called, by the function's key.
	Instances map[string][][]string
}

// A listedPackage has its fields from `go list -json`.
type listedPackage struct {
	ImportPath, Name, Dir              string
	GoFiles, TestGoFiles, XTestGoFiles []string
}

type report struct {
	Overlay      map[string]string    `json:"overlay"`
	Literals     []string             `json:"literals"`
	Functions    map[string]*function `json:"functions"`
	Declarations map[string]*function `json:"declarations"`
}

// A source is one parsed file, with the edits for its copy.
type source struct {
	path  string
	pkg   listedPackage
	text  []byte
	tree  *ast.File
	edits []edit
}

type edit struct {
	start, end int
	text       string
}

var positions = token.NewFileSet()

func main() {
	var asked request
	content, err := os.ReadFile(os.Args[1])
	check(err)
	check(json.Unmarshal(content, &asked))

	var sources, tests []*source
	for _, pkg := range asked.Packages {
		sources = append(sources, parse(pkg, pkg.GoFiles)...)
		if asked.Mode == "record" {
			tests = append(tests, parse(pkg, append(pkg.TestGoFiles, pkg.XTestGoFiles...))...)
		}
	}
	found := report{map[string]string{}, literals(sources), survey(sources), declarations(sources)}
	for _, file := range sources {
		file.register(asked)
	}
	for _, file := range tests {
		file.markTimedLoops()
		file.registerAssignments(found.Functions)
	}
	for number, file := range append(sources, tests...) {
		if len(file.edits) > 0 {
			found.Overlay[file.path] = filepath.Join(asked.Out, strconv.Itoa(number)+".go")
			check(os.WriteFile(found.Overlay[file.path], file.edited(asked.Player), 0o644))
		}
	}
	content, err = json.Marshal(found)
	check(err)
	check(os.WriteFile(os.Args[2], content, 0o644))
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func parse(pkg listedPackage, names []string) []*source {
	var sources []*source
	for _, name := range names {
		path := filepath.Join(pkg.Dir, name)
		text, err := os.ReadFile(path)
		check(err)
		tree, err := parser.ParseFile(positions, path, text, parser.ParseComments)
		check(err)
		sources = append(sources, &source{path: path, pkg: pkg, text: text, tree: tree})
	}
	return sources
}

func offset(position token.Pos) int {
	return positions.PositionFor(position, false).Offset
}

func (file *source) textOf(node ast.Node) string {
	return string(file.text[offset(node.Pos()):offset(node.End())])
}

func (file *source) insert(at token.Pos, text string) {
	file.edits = append(file.edits, edit{offset(at), offset(at), text})
}

func (file *source) replace(node ast.Node, text string) {
	file.edits = append(file.edits, edit{offset(node.Pos()), offset(node.End()), text})
}

func (file *source) appendLine(text string) {
	file.edits = append(file.edits, edit{len(file.text), len(file.text), "\n" + text})
}

// edited returns the copy of the file, which imports the player.
func (file *source) edited(player string) []byte {
	file.insert(file.tree.Name.End(), fmt.Sprintf("; import %s %q", alias, player))
	file.appendLine("var _ = " + alias + ".Mark\n")
	sort.SliceStable(file.edits, func(i, j int) bool { return file.edits[i].start < file.edits[j].start })
	var copied []byte
	done := 0
	for _, each := range file.edits {
		copied = append(append(copied, file.text[done:each.start]...), each.text...)
		done = each.end
	}
	return append(copied, file.text[done:]...)
}

// literals returns the strings that the source spells out, less its imports and the messages of its errors.
func literals(sources []*source) []string {
	found := []string{}
	for _, file := range sources {
		ast.Inspect(file.tree, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.ImportSpec, *ast.Field:
				return false
			case *ast.CallExpr:
				name := file.textOf(node.Fun)
				return name != "errors.New" && name != "fmt.Errorf" && name != "panic"
			case *ast.BasicLit:
				if text, err := strconv.Unquote(node.Value); err == nil && len(text) < 1000 {
					found = append(found, text)
				}
			}
			return true
		})
	}
	return found
}
