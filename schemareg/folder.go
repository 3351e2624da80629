package schemareg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/avro/filekind"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
)

// RegisterFS registers every .avsc and .avpr file in a file tree, such as [os.DirFS] or an
// embed.FS gives. If any file has a fault, it registers nothing, and its error names every
// faulty file. It is safe to repeat.
//
// A referenced type is registered before the types that use it. The files of one type go in
// natural order of their paths, so v2 comes before v10. Names that start with a dot are
// skipped. The tree's YAML files can set a type's policy, its conversions and a file's version.
// RegisterFS ignores the topic definitions in them: use [Registry.Sync] to apply those too.
//
// It returns a Registration for each type of each file. The last Registration also carries
// the warnings about files that were passed over.
func (r *Registry) RegisterFS(ctx context.Context, fsys fs.FS) ([]Registration, error) {
	contents, err := readFolder(fsys, folder.TypesSection, folder.FilesSection, folder.ConversionsSection)
	if err != nil {
		return nil, err
	}
	if len(contents.files) == 0 && len(contents.faults) == 0 {
		return nil, contents.emptyError(".avsc file, and no .avpr file with types")
	}
	var results []Registration
	after, err := r.update(ctx, commit, func(tx *transaction) error {
		load := loadFolder(tx, contents)
		results = load.results
		return load.faults.Err()
	})
	if err != nil {
		return nil, err
	}
	for i := range results {
		results[i].Publication = after.withMajorStatus(results[i].Publication)
	}
	last := &results[len(results)-1]
	last.Warnings = append(last.Warnings, contents.passedOver...)
	return results, nil
}

// folderContents is what a folder's files declare, as far as they could be parsed.
type folderContents struct {
	files          []*folderFile // the schema files, in the order in which to register them
	catalogue                    // the entries of all the YAML files together
	catalogueFiles int           // how many YAML files are statestored's
	faults         folder.Errors // of the files that could not be parsed
	passedOver     []Warning     // about the files that are not for statestored
}

// A folderFile is a schema file with its path in the folder.
type folderFile struct {
	path string
	*schemaFile
}

// listsType reports whether one of the file's top-level schemas belongs to a type.
func (f *folderFile) listsType(typ string) bool {
	return slices.ContainsFunc(f.Types, func(src codec.Source) bool { return typeOfName(src.Name()) == typ })
}

// lastType returns the type of the file's last schema. A version for the file applies to it.
func (f *folderFile) lastType() string { return typeOfName(f.Types[len(f.Types)-1].Name()) }

// readFolder parses a folder's schemas, and the given sections of its YAML files. It returns
// an error only if the folder cannot be listed. The errors of single files are in faults.
func readFolder(fsys fs.FS, sections ...string) (*folderContents, error) {
	paths, err := folder.Find(fsys, folder.All)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(paths, folder.CompareNatural)

	contents := new(folderContents)
	for _, path := range paths {
		switch {
		case folder.Has(path, folder.Schemas):
			contents.faults.Add(path, contents.readSchemaFile(fsys, path))
		case folder.Has(path, folder.Catalogues):
			contents.faults.Add(path, contents.readCatalogueFile(fsys, path, sections))
		default:
			contents.passOver(path, filekind.IDL.Explain())
		}
	}
	contents.applyFileSettings(paths)
	contents.sortVersionedFiles()
	contents.applyPolicies()
	return contents, nil
}

// passOver adds a warning about a file that is skipped.
func (c *folderContents) passOver(path, reason string) {
	c.passedOver = append(c.passedOver, Warning{Code: warnFilePassedOver, File: path, Detail: "passed over: " + reason})
}

// emptyError refuses a folder that declares nothing. wanted describes the files that it lacks.
func (c *folderContents) emptyError(wanted string) error {
	if len(c.passedOver) == 0 {
		return errcode.InvalidRequest.Errorf("the folder holds no %s", wanted)
	}
	first := c.passedOver[0]
	return errcode.InvalidRequest.Errorf(
		"the folder holds no %s; %s was %s", wanted, errcode.Quote(first.File), first.Detail)
}

func (c *folderContents) readSchemaFile(fsys fs.FS, path string) error {
	text, err := folder.Read(fsys, path)
	if err != nil {
		return err
	}
	file, err := parseSchemaFile(text)
	if errors.Is(err, codec.ErrNoTypes) {
		c.passOver(path, codec.ErrNoTypes.Error())
		return nil
	}
	if err != nil {
		return err
	}
	c.files = append(c.files, &folderFile{path: path, schemaFile: file})
	return nil
}

// applyFileSettings gives the schema files their versions and pins from the YAML. paths
// lists all the folder's files, including those that could not be parsed.
func (c *folderContents) applyFileSettings(paths []string) {
	settings := map[string]fileSetting{}
	for _, setting := range c.fileSettings {
		_, repeated := settings[setting.file]
		switch {
		case repeated:
			setting.addFault(&c.faults, errcode.InvalidRequest.Errorf(
				"the file %s is listed twice", errcode.Quote(setting.file)))
		case !slices.Contains(paths, setting.file) || !folder.Has(setting.file, folder.Schemas):
			setting.addFault(&c.faults, errcode.InvalidRequest.Errorf(
				"the folder has no schema file %s; a path starts from the YAML file's own folder",
				errcode.Quote(setting.file)))
		default:
			settings[setting.file] = setting
		}
	}
	for _, f := range c.files {
		f.requested = settings[f.path].requested
		maps.Copy(f.pins, settings[f.path].pins)
	}
}

// sortVersionedFiles puts each type's files that have a version from the YAML in order of
// that version. They only swap places with each other, so all other files stay where they are.
func (c *folderContents) sortVersionedFiles() {
	positionsByType := map[string][]int{}
	for i, f := range c.files {
		if f.requested.isSet() {
			positionsByType[f.lastType()] = append(positionsByType[f.lastType()], i)
		}
	}
	for _, positions := range positionsByType {
		var files []*folderFile
		for _, position := range positions {
			files = append(files, c.files[position])
		}
		slices.SortStableFunc(files, func(a, b *folderFile) int { return a.requested.Compare(b.requested.Version) })
		for i, position := range positions {
			c.files[position] = files[i]
		}
	}
}

// applyPolicies gives each schema the policy that the YAML sets for its type, in place of
// any x-compatibility.
func (c *folderContents) applyPolicies() {
	for _, setting := range c.typeSettings {
		if setting.Compatibility == "" {
			continue
		}
		for _, f := range c.files {
			for _, src := range f.sources {
				if typeHasName(typeOfName(src.Name()), setting.name) {
					src.policy = setting.Compatibility
				}
			}
		}
	}
}

// typeHasName reports whether name is a type's full or short name.
func typeHasName(typ, name string) bool { return typ == name || avroname.Short(typ) == name }
