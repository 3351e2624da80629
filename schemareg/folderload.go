package schemareg

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/statestored/statestored/internal/avro/avroname"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/folder"
)

// A loadStage says how far the registration of one file has come.
type loadStage int

const (
	notStarted loadStage = iota
	loading
	loaded
	failed
)

// errFaultyDependency stops a file or a setting that depends on a faulty file. It is never
// reported, since the faulty file's own error says what to fix.
var errFaultyDependency = errors.New("a file that it uses has a fault")

// A folderLoad registers a folder's schemas in one transaction.
//
// It goes through the files in order. When a file refers to a name that another file defines,
// that other file is loaded first, depth first. The load goes on after a faulty file, so
// that one run finds every fault.
type folderLoad struct {
	tx       *transaction
	contents *folderContents
	stage    map[*folderFile]loadStage
	results  []Registration
	faults   folder.Errors

	filesListing  map[string][]*folderFile // by full name: the files that have it at the top level
	filesDefining map[string][]*folderFile // by full name: the files that define it at any depth
	isPinned      map[string]bool          // by full name: some file pins it
	// fileOfVersion has the first file that was registered or known as each version. Files
	// with several types are left out.
	fileOfVersion map[versionKey]*folderFile
	// conversions says where the folder declares each of its conversions.
	conversions map[conversionKey]position
}

// A versionKey identifies one version of a type.
type versionKey struct {
	typ     string
	version Version
}

// loadFolder registers a folder's schemas, and applies its type settings and conversions. The
// caller must check the result's faults.
func loadFolder(tx *transaction, contents *folderContents) *folderLoad {
	l := &folderLoad{
		tx:            tx,
		contents:      contents,
		stage:         map[*folderFile]loadStage{},
		faults:        slices.Clone(contents.faults),
		filesListing:  map[string][]*folderFile{},
		filesDefining: map[string][]*folderFile{},
		isPinned:      map[string]bool{},
		fileOfVersion: map[versionKey]*folderFile{},
		conversions:   map[conversionKey]position{},
	}
	for _, f := range contents.files {
		l.indexNames(f)
	}
	for _, f := range contents.files {
		l.load(f)
	}
	configured := map[string]bool{}
	for _, setting := range contents.typeSettings {
		setting.addFault(&l.faults, l.configureType(setting, configured))
	}
	l.setConversions()
	return l
}

func (l *folderLoad) indexNames(f *folderFile) {
	for _, src := range f.Types {
		l.filesListing[src.Name()] = append(l.filesListing[src.Name()], f)
	}
	for name := range f.Defined {
		l.filesDefining[name] = append(l.filesDefining[name], f)
	}
	for name := range f.pins {
		l.isPinned[name] = true
	}
}

// load registers a file, unless that has already started.
func (l *folderLoad) load(f *folderFile) {
	if l.stage[f] != notStarted {
		return
	}
	l.stage[f] = loading

	lookup := func(name string, pin Version) (*schemaFile, error) { return l.lookup(f, name, pin) }
	f.matchTextOnly = false // An earlier attempt of the transaction may have set it.
	results, err := l.tx.registerFile(f.schemaFile, lookup)
	if err == nil && l.mustBeOwnMinor(f, results[0]) {
		f.matchTextOnly = true
		results, err = l.tx.registerFile(f.schemaFile, lookup)
	}
	for _, result := range results {
		l.addResult(f, result)
	}

	if err == nil {
		l.stage[f] = loaded
		return
	}
	l.stage[f] = failed
	if !errors.Is(err, errFaultyDependency) {
		l.faults.Add(f.path, err)
	}
}

// mustBeOwnMinor reports whether a file was found to be known as another file's version,
// although the folder pins versions of its name.
//
// The author of a pin counts each file as a minor. If v2.avsc is only a variant of v1.avsc,
// then v3.avsc would become 1.1, and a pin to 1.1 would not mean the file that the author
// meant. So v2.avsc has to become a minor of its own.
func (l *folderLoad) mustBeOwnMinor(f *folderFile, result Registration) bool {
	other := l.fileOfVersion[versionKey{result.Type, result.Version}]
	return len(f.Types) == 1 && l.isPinned[result.Name] && other != nil
}

// addResult records the registration of one of a file's types. It warns if the file has
// the same version as another file.
func (l *folderLoad) addResult(f *folderFile, result Registration) {
	if len(f.Types) == 1 {
		key := versionKey{result.Type, result.Version}
		if other := l.fileOfVersion[key]; other == nil {
			l.fileOfVersion[key] = f
		} else {
			detail := fmt.Sprintf(
				"this file is known as %s %s, like %s; to make it a minor of its own, give it an exact version",
				result.Type, result.Version, errcode.Quote(other.path))
			result.Warnings = append(result.Warnings, Warning{Code: warnSameVersion, Detail: detail})
		}
	}
	result.Warnings = limitWarnings(result.Warnings)
	for i := range result.Warnings {
		result.Warnings[i].File = f.path
	}
	l.results = append(l.results, result)
}

// lookup is the folderLookup for the references in the file referrer.
func (l *folderLoad) lookup(referrer *folderFile, name string, pin Version) (*schemaFile, error) {
	definer := l.soleDefiner(referrer, name)
	if definer == nil || pin != (Version{}) {
		return nil, l.loadVersionsOf(name, pin)
	}
	l.load(definer)
	if l.stage[definer] == failed {
		return nil, errFaultyDependency
	}
	return definer.schemaFile, nil
}

// soleDefiner returns a file that has the folder's only definition of a name. Several files
// may repeat that definition. It returns nil if the folder has no definition, or differing ones.
//
// Using the folder's definition gives the same schema as a team's own build of the folder,
// whichever versions the server has. But a name with _vN is always left to the registry,
// where a reference stays with the version that it first meant.
func (l *folderLoad) soleDefiner(referrer *folderFile, name string) *folderFile {
	if _, major := avroname.CutMajor(name); major > 0 {
		return nil
	}
	files := l.filesListing[name]
	if len(files) == 0 {
		files = l.filesDefining[name]
	}
	var first *folderFile
	for _, f := range files {
		if f == referrer {
			continue
		}
		if first == nil {
			first = f
		} else if !sameDefinition(first, f, name) {
			return nil
		}
	}
	return first
}

// sameDefinition reports whether two files have equal JSON for a name, in any order of keys.
func sameDefinition(a, b *folderFile, name string) bool {
	return bytes.Equal(a.Defined[name].JSON.AppendSorted(nil), b.Defined[name].JSON.AppendSorted(nil))
}

// loadVersionsOf loads the files that list a name, so that the registry can resolve it. It
// also loads the earlier files of the same type, to keep the versions in order. With a pin,
// it stops as soon as the pinned version exists.
func (l *folderLoad) loadVersionsOf(name string, pin Version) error {
	listing := l.filesListing[name]
	if len(listing) == 0 {
		return nil
	}
	typ := typeOfName(name)
	last := slices.Index(l.contents.files, listing[len(listing)-1])
	for _, f := range l.contents.files[:last+1] {
		if _, pinExists := l.tx.types[typ].search(pin); pinExists {
			return nil
		}
		if f.listsType(typ) {
			l.load(f)
		}
		if !slices.Contains(listing, f) {
			continue
		}
		if l.stage[f] == failed {
			return errFaultyDependency
		}
		// A file that is still loading has led to this lookup. That is a circle, unless the
		// file has several types and the name is registered by now.
		if l.stage[f] == loading && (len(f.Types) == 1 || len(l.tx.versionsNamed(name)) == 0) {
			return errcode.InvalidSchema.Errorf(
				"invalid schema: files refer to each other in a circle through %s; define such types in one file", name)
		}
	}
	return nil
}

// findType finds a type by its full or short name, and prefers the folder's own types to
// others in the registry. It returns errFaultyDependency if the type's file has a fault.
func (l *folderLoad) findType(name string) (typeState, error) {
	var inFolder []string
	for listed := range l.filesListing {
		if typ := typeOfName(listed); typeHasName(typ, name) {
			inFolder = append(inFolder, typ)
		}
	}
	slices.Sort(inFolder)
	inFolder = slices.Compact(inFolder)

	_, isRegisteredFullName := l.tx.types[name]
	if len(inFolder) == 0 || isRegisteredFullName && slices.Contains(inFolder, name) {
		return l.tx.typeNamed(name)
	}
	if len(inFolder) > 1 {
		return typeState{}, errcode.InvalidRequest.Errorf(
			"%s could be %s; write the full name", errcode.Quote(name), quoteList(inFolder))
	}
	t, registered := l.tx.types[inFolder[0]]
	if !registered {
		return typeState{}, errFaultyDependency
	}
	return t, nil
}

// configureType applies an entry under types. configured has the full names of the types
// that earlier entries have set, and gains this entry's type.
func (l *folderLoad) configureType(setting typeSetting, configured map[string]bool) error {
	t, err := l.findType(setting.name)
	if errors.Is(err, errFaultyDependency) {
		return nil
	}
	if err != nil {
		return err
	}
	if configured[t.name] {
		return errcode.InvalidRequest.Errorf("the type %s is listed twice", t.name)
	}
	configured[t.name] = true
	return l.tx.checkAndConfigure(t, setting.Config)
}
