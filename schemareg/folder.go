package schemareg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
)

// RegisterFS registers every .avsc file in a tree, such as os.DirFS gives, or
// none if one fails. Referenced types come first, and the files of one type go
// in natural order of their paths: v2 before v10. Names that start with a dot
// are passed over. It is safe to repeat.
func (r *Registry) RegisterFS(ctx context.Context, fsys fs.FS) ([]Registration, error) {
	files, err := readFolder(fsys)
	if err != nil {
		return nil, err
	}
	var load folderLoad
	err = r.change(ctx, false, func(d *draft) error {
		load = folderLoad{draft: d, files: files, stage: map[*file]stage{}}
		return load.each(func(*file) bool { return true })
	})
	if err != nil {
		return nil, err
	}
	return load.results, nil
}

type file struct {
	path, name, typ string
	source          *source
}

// A fileError names the file in which an error lies, rather than one that refers to it.
type fileError struct {
	path string
	err  error
}

func (e *fileError) Error() string {
	return strings.Trim(strconv.Quote(e.path), `"`) + ": " + e.err.Error()
}
func (e *fileError) Unwrap() error { return e.err }

func readFolder(fsys fs.FS) ([]*file, error) {
	paths, err := findSchemas(fsys, ".", 0)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, errcode.InvalidRequest.Errorf("the folder holds no .avsc file")
	}
	slices.SortStableFunc(paths, naturalOrder)
	files := make([]*file, len(paths))
	for i, name := range paths {
		text, err := fs.ReadFile(fsys, name)
		if err != nil {
			return nil, err
		}
		src, err := readSource(text)
		if err != nil {
			return nil, &fileError{name, err}
		}
		files[i] = &file{path: name, name: codec.NameOf(src.doc), source: src}
		files[i].typ, _, _ = SplitName(files[i].name) // Registering reports a bad name.
	}
	return files, nil
}

// findSchemas follows symbolic links, of which it has passed links so far.
func findSchemas(fsys fs.FS, dir string, links int) (paths []string, err error) {
	const mostLinks = 8
	if links > mostLinks {
		return nil, &fileError{dir, errcode.InvalidRequest.Errorf("symbolic links lead in a circle")}
	}
	entries, err := fs.ReadDir(fsys, dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		name, followed := path.Join(dir, entries[i].Name()), links
		if entries[i].Type()&fs.ModeSymlink != 0 {
			followed++
		}
		switch info, statErr := fs.Stat(fsys, name); {
		case strings.HasPrefix(entries[i].Name(), "."):
		case statErr == nil && info.IsDir():
			var below []string
			below, err = findSchemas(fsys, name, followed)
			paths = append(paths, below...)
		case strings.EqualFold(path.Ext(name), ".avsc"):
			paths = append(paths, name)
		}
	}
	return paths, err
}

var digitsOrNot = regexp.MustCompile(`[0-9]+|[^0-9]+`)

// naturalOrder compares runs of digits as numbers. It leaves out the extension,
// so that v1.avsc comes before v1.1.avsc.
func naturalOrder(a, b string) int {
	runs := func(s string) []string { return digitsOrNot.FindAllString(strings.TrimSuffix(s, path.Ext(s)), -1) }
	return slices.CompareFunc(runs(a), runs(b), func(a, b string) int {
		if strings.Trim(a+b, "0123456789") == "" {
			a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
			return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
		}
		return strings.Compare(a, b)
	})
}

type stage int

const (
	waiting stage = iota
	loading
	loaded
)

type folderLoad struct {
	*draft
	files   []*file
	stage   map[*file]stage
	results []Registration
}

// each loads the chosen files, in order.
func (l *folderLoad) each(chosen func(*file) bool) error {
	for _, f := range l.files {
		if l.stage[f] != loaded && chosen(f) {
			if err := l.load(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *folderLoad) load(f *file) error {
	if l.stage[f] == loading {
		return errcode.InvalidSchema.Errorf("invalid schema: files refer to each other in a circle through %s; define such types in one file", f.name)
	}
	l.stage[f] = loading
	result, err := l.register(f.source, l.loadNamed)
	if _, placed := errors.AsType[*fileError](err); err != nil && !placed {
		err = &fileError{f.path, err}
	}
	l.stage[f], l.results = loaded, append(l.results, result)
	return err
}

// loadNamed loads the revisions of a name, after the earlier files of its type:
// all of them, or with a pin, as far as that one.
func (l *folderLoad) loadNamed(name string, pin Version) error {
	for last, named := range slices.Backward(l.files) {
		if named.name == name {
			return l.each(func(f *file) bool {
				_, found := l.types[named.typ].search(pin)
				earlier := f.typ == named.typ && l.stage[f] == waiting && slices.Contains(l.files[:last], f)
				return !found && (f.name == name || earlier)
			})
		}
	}
	return nil
}
