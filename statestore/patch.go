package statestore

import (
	"context"
	"errors"
	"time"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/jsontext"
	"github.com/statestored/statestored/internal/backoff"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/keys"
)

// A Patch changes a part of a topic's value. Pass it to [Store.Patch].
type Patch struct {
	// Envelope has the topic, and any fields that describe this write, such as Producer and MessageID.
	// It has no Payload or DataRef.
	//
	// The value keeps its Attributes, CorrelationID and SessionID unless they are set here.
	// It keeps its time of expiry unless TTL is set, which renews it.
	Envelope avroenv.Envelope
	// JSON is a JSON Merge Patch (RFC 7396) for the value as plain JSON, such as {"percent": 80}.
	// null sets a nullable field to null, and removes a key from a map.
	JSON []byte
	// If must hold, or the patch fails with ErrRevisionMismatch. With IfAbsent, the patch creates the value.
	If Condition
	// Version names the major that the patch was written for, such as "1". A value of another major is then
	// ErrMajorMismatch, unless the patch is empty. A version such as "1.2", or Envelope.Fingerprint, stands for its major.
	//
	// Without a version, the patch is for the stored value's major. It is ErrMajorMismatch if it sets a field that the
	// type's default major has too, and that a conversion between the two majors computes.
	Version string
	// DryRun answers as the patch would now, with the Outcome Valid in place of Applied, and changes nothing.
	DryRun bool
}

const (
	// patchPatience is how long a patch goes on losing to other writes before it gives up.
	patchPatience = 10 * time.Second
	// The pause after a patch has lost. It stays short, because the winner's next patch does not pause at all.
	firstPatchDelay   = 50 * time.Microsecond
	longestPatchDelay = time.Millisecond
)

// errLostRace is the error of an attempt to patch a value that another write has replaced meanwhile.
var errLostRace = errcode.Overloaded.Errorf(
	"other writes have kept changing the topic for %s, so the patch was not applied; try again", patchPatience)

// Patch changes a part of a topic's value, atomically: it never undoes a concurrent write. If the topic
// holds no value, the error is ErrTopicNotFound. If other writes keep getting in first, it is ErrOverloaded.
//
// The value keeps its version, unless the patch needs a newer minor. Then it gets the oldest minor that
// accepts the patch, or a later one if that minor would fill another field with an outdated default.
//
// In all else a patch is a put: it is checked like one, and watchers see the whole value.
// After ErrOutcomeUnknown, a patch that has a message id is safe to repeat.
func (s *Store) Patch(ctx context.Context, patch Patch) (Result, error) {
	p := patcher{store: s, patch: patch}
	result, err := p.run(ctx)
	if patch.DryRun {
		return asDryRun(result, err)
	}
	s.countRejection(patch.Envelope.Topic, err)
	return result, err
}

// A patcher runs one Patch. It reads the value, merges the patch into it, and puts the result on condition
// that the value's revision is the same. If it is not, the patcher starts again.
type patcher struct {
	store *Store
	patch Patch

	json    jsontext.Value // the parsed patch
	isBlind bool           // the caller may not read the topic
}

func (p *patcher) run(ctx context.Context) (Result, error) {
	deadline := time.Now().Add(patchPatience)
	if _, err := p.prepare(ctx, p.parse); err != nil {
		return Result{}, err
	}
	topic := p.patch.Envelope.Topic
	p.isBlind = p.store.checkRead(topic) != nil

	// The patches of one process take turns, so that they race only with those of other processes.
	endTurn, err := p.store.tenant.TakeTurn(ctx, topic)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()

	delay := backoff.Delay{First: firstPatchDelay, Longest: longestPatchDelay}
	for {
		result, err := p.attempt(ctx)
		if errors.Is(err, errLostRace) && time.Now().Before(deadline) {
			delay.Sleep(ctx)
			continue
		}
		if err != nil && p.patch.Envelope.MessageID != "" && !errors.Is(err, ErrOutcomeUnknown) {
			return p.duplicateOr(ctx, err)
		}
		return result, err
	}
}

// prepare runs the first two steps of a put, and then one more. So a patch is refused wherever a put would be,
// before it reads the value. It returns the write as that last step has left it.
func (p *patcher) prepare(ctx context.Context, step func(context.Context, *write) error) (*write, error) {
	s := p.store
	put := Op{Envelope: p.patch.Envelope, JSON: p.patch.JSON, If: p.patch.If}
	if put.JSON == nil {
		put.JSON = []byte{} // It is refused as text that is not JSON.
	}
	writes := make([]write, 1)
	runSteps := func() {
		startWrites(writes, []Op{put}, s.tenant.Rules.Current())
		runStep(ctx, writes, s.authorise)
		runStep(ctx, writes, s.findRules)
		runStep(ctx, writes, step)
	}
	runSteps()
	if s.wereRefusedByOutdatedRules(ctx, writes) {
		runSteps()
	}
	return &writes[0], writes[0].err
}

func (p *patcher) parse(context.Context, *write) (err error) {
	p.json, err = jsontext.Parse(p.patch.JSON)
	if err != nil {
		return errcode.InvalidPayload.Errorf("invalid patch: not JSON: %w", err)
	}
	return nil
}

// attempt reads, merges and puts once. It returns errLostRace if another write came in between.
func (p *patcher) attempt(ctx context.Context) (Result, error) {
	stored, err := p.read(ctx)
	if err != nil {
		return Result{}, err
	}
	merged, err := p.prepare(ctx, func(ctx context.Context, w *write) error { return p.merge(ctx, w, stored) })
	if err != nil {
		return Result{}, err
	}
	item := p.store.applyEach(ctx, []Op{merged.op}, p.commit)[0]
	if errors.Is(item.Err, ErrRevisionMismatch) {
		return Result{}, errLostRace
	}
	return item.Value, item.Err
}

// read returns the value to patch, if the patch's condition holds. It is the zero Entry if the patch creates it.
func (p *patcher) read(ctx context.Context) (Entry, error) {
	topic := p.patch.Envelope.Topic
	record, err := p.store.tenant.Get(ctx, topic)
	if err != nil {
		return Entry{}, err
	}
	if record.Damaged == nil {
		check := storage.Op{Topic: topic, IfRevision: p.patch.If.guard()}
		if result := check.Judge(storage.Found{Revision: record.Revision}); result.Verdict != storage.Passed {
			return Entry{}, guardError(&check, result)
		}
		if p.patch.If == IfAbsent() {
			return Entry{}, nil
		}
	}
	return p.store.decode(ctx, topic, record)
}

// commit is the commitFunc of a patch's put.
func (p *patcher) commit(ctx context.Context, writes []write) {
	w := &writes[0]
	if p.isBlind && w.rules.HasRules {
		w.err = p.hideRules(w)
	}
	if dedup := w.engineOp.Dedup; dedup != nil {
		dedup.Digests = p.digests()
	}
	if p.patch.DryRun {
		p.store.checkEach(ctx, writes)
	} else {
		p.store.commitEach(ctx, writes)
	}
}

// hideRules returns the error for a caller who may not read the value that the topic's rules have just seen.
// Under the rule value.low <= value.high, a few patches of low would give away high. So only a heartbeat is
// allowed, which chooses nothing that a rule can see.
func (p *patcher) hideRules(w *write) error {
	topic := w.op.Envelope.Topic
	if !p.changesNothing() || !p.patch.Envelope.ProducedAt.IsZero() {
		return errcode.Forbidden.Errorf(
			"the rules of the definition %s could reveal the value of %s, so a patch needs a read scope too; "+
				"or put the whole value", w.rules.Definition, topic)
	}
	if errors.Is(w.err, ErrRuleViolated) {
		return errcode.RuleViolated.Errorf(
			"the value of %s breaks a rule of the definition %s; put a new value", topic, w.rules.Definition)
	}
	return w.err
}

func (p *patcher) changesNothing() bool { return p.json.Kind() == jsontext.Object && p.json.Len() == 0 }

// digests stand for the patch, and not for the value that it makes. A retry may meet another value.
func (p *patcher) digests() digestPair {
	sum := digest("merge patch", p.json.AppendSorted(nil))
	return digestPair{sum, sum}
}

// duplicateOr returns refusal, unless the patch's message id has been used. As in a put, the id decides first:
// a retry is a duplicate, even if the value has since been deleted or no longer fits the patch.
func (p *patcher) duplicateOr(ctx context.Context, refusal error) (Result, error) {
	check := Op{Action: Check, Envelope: avroenv.Envelope{Topic: p.patch.Envelope.Topic}}
	item := p.store.applyEach(ctx, []Op{check}, func(ctx context.Context, writes []write) {
		writes[0].engineOp.Dedup = &storage.Dedup{Key: keys.Dedup(p.patch.Envelope.MessageID), Digests: p.digests()}
		p.store.commitEach(ctx, writes)
	})[0]
	if item.Value.Outcome == Duplicate || errors.Is(item.Err, ErrIDReused) {
		return item.Value, item.Err
	}
	if item.Err != nil && !errors.Is(refusal, ErrUnavailable) {
		return Result{}, errcode.Unavailable.Errorf("storage did not say whether the message id is known")
	}
	return Result{}, refusal
}
