package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
)

func architecturePage(t *testing.T) string {
	return string(testkit.Read(t, testkit.Root("docs", "architecture.md")))
}

// foldersInDiagram expands "a/{b,c}" to a, a/b and a/c. It also returns the diagram's other words.
func foldersInDiagram(t *testing.T) []string {
	diagram := strings.Split(architecturePage(t), "```")[1]
	var folders []string
	for word := range strings.FieldsSeq(diagram) {
		parent, children, hasChildren := strings.Cut(strings.TrimSuffix(word, "}"), "/{")
		folders = append(folders, parent)
		if hasChildren {
			for child := range strings.SplitSeq(children, ",") {
				folders = append(folders, parent+"/"+child)
			}
		}
	}
	return folders
}

func TestTheDiagramHasEveryPackageOfTheProgram(t *testing.T) {
	outside := regexp.MustCompile(`^(bench|examples|packaging|client/typed/internal|` +
		`internal/testing|internal/storage/test|internal/storage/storagetest)`)
	drawn := foldersInDiagram(t)
	testkit.Check(t, fs.WalkDir(os.DirFS(testkit.Root()), ".", func(name string, _ fs.DirEntry, err error) error {
		isSource := path.Ext(name) == ".go" && !outside.MatchString(name)
		if folder := path.Dir(name); isSource && !slices.Contains(drawn, folder) {
			t.Errorf("the diagram in docs/architecture.md lacks %s", folder)
			drawn = append(drawn, folder)
		}
		return err
	}))
}

func TestTheArchitecturePageNamesOnlyPathsThatExist(t *testing.T) {
	paths := slices.DeleteFunc(foldersInDiagram(t), func(word string) bool { return !strings.Contains(word, "/") })
	inText := regexp.MustCompile("`((?:internal|statestore|schemareg|client)/[\\w/.]+)`")
	for _, match := range inText.FindAllStringSubmatch(architecturePage(t), -1) {
		paths = append(paths, match[1])
	}
	for _, name := range paths {
		if _, err := os.Stat(testkit.Root(name)); err != nil {
			t.Errorf("docs/architecture.md names %s: %v", name, err)
		}
	}
}
