package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/schemareg"
)

// concurrentSubjects is how many subjects are read at once. Hosted registries limit the rate of requests.
const concurrentSubjects = 4

// Contents is all that a registry holds, sorted into what can be imported and what cannot.
type Contents struct {
	schemareg.ForeignSubjects
	// PassedOver lists the subjects that are left out, in order of name.
	PassedOver []PassedOver
	// WithMetadata lists the subjects whose schemas are included without their metadata, such as tags.
	WithMetadata []string
}

// A PassedOver is a subject that cannot be imported.
type PassedOver struct {
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

// A subject is what has been read of one subject.
type subject struct {
	name        string
	versions    []schemareg.ForeignVersion
	level       string // "" if it has none of its own
	hasMetadata bool
	whyLeftOut  string // "" if it can be imported
}

// ReadAll reads every subject with its level and its versions. It includes what is soft-deleted,
// because old data still carries those ids.
func (c *Client) ReadAll(ctx context.Context) (Contents, error) {
	names, err := get[[]string](ctx, c, "/subjects?deleted=true")
	if err != nil {
		return Contents{}, err
	}
	slices.Sort(names)
	names = slices.Compact(names)
	globalLevel, err := c.level(ctx, "/config")
	if err != nil {
		return Contents{}, err
	}

	all := make([]subject, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentSubjects)
	for i, name := range names {
		all[i].name = name
		group.Go(func() error { return c.readSubject(ctx, &all[i]) })
	}
	if err := group.Wait(); err != nil {
		return Contents{}, err
	}
	leaveOutBrokenReferences(all)
	return contentsOf(all, globalLevel), nil
}

// readSubject fills in a subject that has only its name.
func (c *Client) readSubject(ctx context.Context, sub *subject) error {
	if strings.HasPrefix(sub.name, ":.") { // as in :.staging:orders-value
		sub.whyLeftOut = "it is in a context, and contexts are not supported"
		return nil
	}
	numbers, err := c.versionNumbers(ctx, sub.name, "?deleted=true")
	if err != nil {
		return err
	}
	live, err := c.versionNumbers(ctx, sub.name, "")
	if err != nil {
		return err
	}
	if len(numbers) == 0 {
		sub.whyLeftOut = "the registry lists it, but shows no version of it"
		return nil
	}
	for _, number := range numbers {
		s, err := c.version(ctx, sub.name, number)
		if err != nil {
			return err
		}
		if why := s.whyUnsupported(); why != "" {
			sub.whyLeftOut = fmt.Sprintf("version %d %s", number, why)
			return nil
		}
		v := schemareg.ForeignVersion{
			Subject: sub.name, Version: number, ID: s.ID, Schema: s.Text, Deleted: !slices.Contains(live, number),
		}
		for _, ref := range s.References {
			v.References = append(v.References, schemareg.ForeignReference(ref))
		}
		sub.versions = append(sub.versions, v)
		sub.hasMetadata = sub.hasMetadata || hasContent(s.Metadata)
	}
	sub.level, err = c.level(ctx, "/config/"+url.PathEscape(sub.name))
	return err
}

// versionNumbers lists a subject's versions. A registry says "not found" if the query selects none.
func (c *Client) versionNumbers(ctx context.Context, subject, query string) ([]int, error) {
	numbers, err := get[[]int](ctx, c, "/subjects/"+url.PathEscape(subject)+"/versions"+query)
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return numbers, err
}

// level returns the compatibility level in the settings at a path, or "" if none is set there.
func (c *Client) level(ctx context.Context, path string) (string, error) {
	config, err := get[struct{ CompatibilityLevel, Compatibility string }](ctx, c, path)
	if errors.Is(err, errNotFound) {
		return "", nil
	}
	return cmp.Or(config.CompatibilityLevel, config.Compatibility), err
}

// leaveOutBrokenReferences leaves out each subject that refers to a version which is missing or left out.
func leaveOutBrokenReferences(all []subject) {
	for changed := true; changed; { // Leaving a subject out can break the references of another.
		changed = false
		included := map[versionKey]bool{}
		for _, sub := range all {
			for _, v := range sub.versions {
				included[versionKey{v.Subject, v.Version}] = sub.whyLeftOut == ""
			}
		}
		for i := range all {
			if sub := &all[i]; sub.whyLeftOut == "" {
				sub.whyLeftOut = sub.brokenReference(included)
				changed = changed || sub.whyLeftOut != ""
			}
		}
	}
}

// brokenReference describes the subject's first reference to a version that is not included, or returns "".
func (sub *subject) brokenReference(included map[versionKey]bool) string {
	for _, v := range sub.versions {
		for _, ref := range v.References {
			if !included[versionKey{ref.Subject, ref.Version}] {
				return fmt.Sprintf("version %d refers to version %d of %s, which is missing or passed over",
					v.Version, ref.Version, errcode.Quote(ref.Subject))
			}
		}
	}
	return ""
}

func contentsOf(all []subject, globalLevel string) Contents {
	var contents Contents
	contents.Levels = map[string]string{}
	if globalLevel != "" {
		contents.Levels[subjects.Global] = globalLevel
	}
	for _, sub := range all {
		if sub.whyLeftOut != "" {
			contents.PassedOver = append(contents.PassedOver, PassedOver{sub.name, sub.whyLeftOut})
			continue
		}
		contents.Versions = append(contents.Versions, sub.versions...)
		if sub.level != "" {
			contents.Levels[sub.name] = sub.level
		}
		if sub.hasMetadata {
			contents.WithMetadata = append(contents.WithMetadata, sub.name)
		}
	}
	return contents
}
