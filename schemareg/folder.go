package schemareg

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
)

// RegisterFS registers every .avsc file in a tree, such as os.DirFS gives, or
// none if one fails. Referenced types come first, and the files of one type go
// in natural order of their paths: v2 before v10. Names that start with a dot
// are passed over. It is safe to repeat.
func (r *Registry) RegisterFS(ctx context.Context, fsys fs.FS) ([]Registration, error) {
	files, err := readSchemas(fsys)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errcode.InvalidRequest.Errorf("the folder holds no .avsc file")
	}
	var results []Registration
	after, err := r.change(ctx, false, func(d *draft) (err error) {
		results, err = d.registerAll(files)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range results {
		after.addStatus(&results[i].Publication)
	}
	return results, nil
}

func (d *draft) registerAll(files []*file) ([]Registration, error) {
	load := folderLoad{draft: d, files: files, stage: map[*file]stage{}}
	err := load.each(func(*file) bool { return true })
	return load.results, err
}

type file struct {
	path, name, typ string
	source          *source
}

func readSchemas(fsys fs.FS) ([]*file, error) {
	paths, err := folder.Find(fsys, folder.Schemas)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(paths, naturalOrder)
	files := make([]*file, len(paths))
	for i, name := range paths {
		text, err := folder.Read(fsys, name)
		if err != nil {
			return nil, err
		}
		src, err := readSource(text)
		if err != nil {
			return nil, &folder.Error{Path: name, Err: err}
		}
		files[i] = &file{path: name, name: codec.NameOf(src.doc), source: src}
		files[i].typ, _, _ = SplitName(files[i].name) // Registering reports a bad name.
	}
	return files, nil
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
	if _, placed := errors.AsType[*folder.Error](err); err != nil && !placed { // one in a file that this refers to is
		err = &folder.Error{Path: f.path, Err: err}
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
