package cli

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/statestored/statestored/fingerprint"
	"github.com/statestored/statestored/internal/avroname"
	"github.com/statestored/statestored/internal/codec"
	"github.com/statestored/statestored/internal/folder"
	"github.com/statestored/statestored/internal/jsontext"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/schemareg"
)

// offline judges schemas by a registry in memory, so by the server's own rules.
type offline struct{ references string }

func (o *offline) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.references, "schemas", "", "a `folder` with the schemas that a file refers to, for use without a server")
}

// registry starts with those of the folder's schemas that some texts refer to.
func (o *offline) registry(ctx context.Context, texts ...[]byte) (*schemareg.Registry, error) {
	r, _, err := schemareg.New(ctx, new(memoryLog), nil, nil)
	if err != nil || o.references == "" {
		return r, err
	}
	fsys, err := openFolder(o.references)
	if err != nil {
		return nil, err
	}
	needed, err := referredTo(fsys, texts)
	if err == nil && needed != nil {
		_, err = r.RegisterFS(ctx, someFiles{fsys, needed})
	}
	return r, err
}

func nameIn(text []byte) (name, typ string) {
	doc, _ := codec.ReadDocument(text) // Whoever needs it reports that it is bad.
	name = codec.NameOf(doc)
	typ, _, _ = schemareg.SplitName(name)
	return name, typ
}

// referredTo returns the files of other types whose names occur in the texts, or in those files in turn.
func referredTo(fsys fs.FS, texts [][]byte) (needed []string, err error) {
	paths, err := folder.Find(fsys, folder.Schemas)
	_, own := nameIn(texts[0])
	for i := 0; i < len(texts) && err == nil; i++ {
		text, _ := jsontext.ToUTF8(texts[i])
		for _, p := range paths {
			other, _ := fs.ReadFile(fsys, p)
			if name, typ := nameIn(other); typ != "" && typ != own && !slices.Contains(needed, p) && bytes.Contains(text, []byte(avroname.Short(name)+`"`)) {
				needed, texts = append(needed, p), append(texts, other)
			}
		}
	}
	return needed, err
}

type someFiles struct {
	fs.FS
	paths []string
}

func (s someFiles) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(s.FS, dir)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return e.Type().IsRegular() && !slices.Contains(s.paths, path.Join(dir, e.Name()))
	}), err
}

// compare takes the text of a call's second file.
func (o *offline) compare(c *call, text []byte) (after schemareg.Registration, _ []schemareg.Difference, _ error) {
	old, err := readInput(c.cmd, c.args[0])
	if err != nil {
		return after, nil, err
	}
	r, err := o.registry(c.ctx, old, text)
	if err != nil {
		return after, nil, err
	}
	var schemas [2]*schemareg.Schema
	for i, text := range [][]byte{old, text} {
		if after, err = r.Register(c.ctx, string(text)); err == nil {
			schemas[i], err = r.Version(c.ctx, after.Type, after.Version.String())
		}
		if err != nil {
			return after, nil, o.explain(c.args[i], err)
		}
	}
	if schemas[0].Type() != after.Type {
		return after, nil, fmt.Errorf("%s and %s are different types, so neither is a version of the other", schemas[0].Type(), after.Type)
	}
	return after, schemas[0].Diff(schemas[1]), nil
}

func (o *offline) explain(path string, err error) error {
	if o.references == "" && strings.Contains(err.Error(), "unknown type") {
		return fmt.Errorf("%s: %w\nIf it is in another file, give that file's folder to --schemas", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func schemaFingerprint() *cobra.Command {
	var local offline
	cmd := &cobra.Command{Use: "fingerprint FILE", Short: "Print a schema's fingerprint, without a server", Args: cobra.ExactArgs(1)}
	local.add(cmd)
	out := new(output)
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print its SHA-256, MD5 and canonical form too")
	cmd.Annotations = map[string]string{onlyVariables: ""}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		data, err := readInput(cmd, args[0])
		if err != nil {
			return err
		}
		canonical, err := fingerprint.Canonical(string(data))
		if err != nil && local.references != "" {
			canonical, err = local.canonical(cmd.Context(), data)
		}
		if err != nil {
			return local.explain(args[0], err)
		}
		fp, _ := fingerprint.Of(canonical) // It has been parsed.
		sha, md := sha256.Sum256([]byte(canonical)), md5.Sum([]byte(canonical))
		out.w = cmd.OutOrStdout()
		out.result(map[string]string{"fingerprint": fp.String(), "sha256": hex.EncodeToString(sha[:]), "md5": hex.EncodeToString(md[:]), "canonical": canonical},
			func() { out.printf("%s", fp) })
		return out.err
	}
	return cmd
}

func (o *offline) canonical(ctx context.Context, text []byte) (string, error) {
	r, err := o.registry(ctx, text)
	if err != nil {
		return "", err
	}
	registration, err := r.Register(ctx, string(text))
	if err != nil {
		return "", err
	}
	schema, err := r.Schema(ctx, registration.Fingerprint)
	if err != nil {
		return "", err
	}
	return fingerprint.Canonical(schema.Text())
}

// A memoryLog is a registry's log for one goroutine at a time.
type memoryLog struct{ records [][]byte }

func (*memoryLog) Partitions() int { return 1 }

func (l *memoryLog) RegistryMark(context.Context, int) (storage.Mark, error) {
	return storage.EmptyLog.Next(l.records...), nil
}

func (l *memoryLog) ReadRegistry(_ context.Context, _, from int) ([][]byte, error) {
	return l.records[from:], nil
}

func (l *memoryLog) AppendRegistry(_ context.Context, _ int, _ storage.Mark, records [][]byte) (bool, error) {
	l.records = append(l.records, records...)
	return true, nil
}

func (l *memoryLog) ReplaceRegistry(_ context.Context, _ int, _ storage.Mark, records [][]byte) (bool, error) {
	l.records = records
	return true, nil
}
