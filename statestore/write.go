package statestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/store/framing"
	"github.com/statestored/statestored/internal/store/keys"
	"github.com/statestored/statestored/internal/store/tenant"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/topicpath"
)

// A write is one Op on its way to storage. Each step of Store.write fills in more of it.
type write struct {
	op       Op           // a copy, which the steps complete with defaults and the encoded value
	isPinned bool         // the caller named a fingerprint, a schema id or a version
	registry tenant.Rules // the state of the registry that every step goes by

	rules    rules.TopicRules     // from findRules
	writer   *schemareg.Schema    // from encode, for a put
	sent     *sentValue           // from encode, for a put that was converted to another major
	body     []byte               // from encode, for a put: the binary envelope
	engineOp storage.Op           // from buildGuards
	pending  tenant.PendingCommit // from the commit

	result Result
	err    error // once it is set, the remaining steps skip the write
}

// A commitFunc is the last step of writes. It sets the result or the error of each.
type commitFunc func(ctx context.Context, writes []write)

// write is the one way by which an Op reaches storage. It makes one attempt, and returns
// a write with a result or an error for each operation.
//
// The steps go by the registry as this process has it in memory, which may be outdated.
// If outdated rules refuse a write, it is prepared again here. If outdated rules let a write
// pass, the engine refuses it with tenant.ErrRegistryChanged, and the caller tries again.
func (s *Store) write(ctx context.Context, ops []Op, commit commitFunc) []write {
	writes := make([]write, len(ops))
	prepare := func() {
		startWrites(writes, ops, s.tenant.Rules.Current())
		runStep(ctx, writes, s.authorise)   // 1. May this caller make this write?
		runStep(ctx, writes, s.findRules)   // 2. What does the registry say about the topic?
		runStep(ctx, writes, s.encode)      // 3. Encode the value, and validate it.
		runStep(ctx, writes, s.buildGuards) // 4. What must the engine find, to apply it?
	}
	prepare()
	if s.wereRefusedByOutdatedRules(ctx, writes) {
		prepare()
	}
	commit(ctx, writes) // 5. Let the engine test the guards and write.
	return writes
}

func startWrites(writes []write, ops []Op, registry tenant.Rules) {
	for i, op := range ops {
		writes[i] = write{
			op:       op,
			isPinned: op.Envelope.Fingerprint.IsValid() || op.Version != "" || op.Confluent != nil,
			registry: registry,
			result:   Result{Topic: op.Envelope.Topic},
		}
	}
}

// runStep runs one step on each write that has not failed.
func runStep(ctx context.Context, writes []write, step func(context.Context, *write) error) {
	for i := range writes {
		if w := &writes[i]; w.err == nil {
			w.err = step(ctx, w)
		}
	}
}

// authorise checks that the operation is well formed and that the caller may make it.
// For a put, it opens a Confluent frame, and fills in the producer and the time.
func (s *Store) authorise(ctx context.Context, w *write) error {
	env := &w.op.Envelope
	if err := w.op.Validate(); err != nil {
		return err
	}
	if err := s.checkScope(w.op.Action, env.Topic); err != nil {
		return err
	}
	if err := w.op.If.validate(); err != nil {
		return err
	}
	if w.op.Action != Put {
		return nil
	}

	if err := s.checkEnvelopeSize(len(env.Payload) + len(w.op.Confluent)); err != nil {
		return err
	}
	if w.op.Confluent != nil { // Only now, because an unknown id may be fetched from an upstream registry.
		if err := framing.Open(ctx, s, w.op.Confluent, env); err != nil {
			return err
		}
	}
	if env.ProducedAt.IsZero() {
		env.ProducedAt = time.Now()
	}
	if w.op.JSON == nil && !env.Fingerprint.IsValid() {
		return env.Validate() // It refuses a payload without a fingerprint.
	}
	var err error
	env.Producer.ID, err = s.policy.Producer(env.Topic, env.Producer.ID)
	return err
}

// checkScope asks for the right to write. For a Check, the right to read will do as well.
func (s *Store) checkScope(action Action, topic topicpath.Topic) error {
	err := s.policy.CheckWrite(topic)
	if err != nil && action == Check {
		return s.checkRead(topic)
	}
	return err
}

// findRules looks up the topic's type and definition, and applies what the definition says.
func (s *Store) findRules(_ context.Context, w *write) error {
	env := &w.op.Envelope
	w.rules = w.registry.ForTopic(env.Topic)
	if w.op.Action == Check {
		return nil
	}
	if w.op.Action == Delete {
		return refusedByRules(s.policy.CheckDelete(w.rules))
	}

	if w.rules.Definition == "" && s.shared.opts.StrictTopics {
		detail := fmt.Sprintf("no topic definition matches %s, and this store takes only defined topics", env.Topic)
		return refusedByRules(&schemareg.NotActiveError{Detail: detail})
	}
	if w.rules.NotActive != nil {
		return refusedByRules(w.rules.NotActive)
	}
	if err := w.rules.CheckProducer(env.Producer.ID); err != nil {
		return refusedByRules(err)
	}
	env.TTL = cmp.Or(env.TTL, w.rules.TTL)
	w.result.SunsetAt = w.rules.SunsetAt
	return nil
}

// encode turns a put into a binary envelope whose payload is valid in its writer schema,
// and meets the rules of the topic's definition.
func (s *Store) encode(ctx context.Context, w *write) error {
	if w.op.Action != Put {
		return nil
	}
	env := &w.op.Envelope
	candidates, err := w.registry.Writers(w.rules, env.Fingerprint, w.op.Version)
	isConverted := err != nil && w.isConvertedOnWrite(candidates)
	if err != nil && !isConverted {
		return refusedByRules(framing.WithID(err, w.op.Confluent))
	}
	w.writer, err = encodePayload(ctx, &w.op, candidates)
	if err != nil {
		return err
	}
	if isConverted {
		if err := w.convertOnWrite(); err != nil {
			return refusedByRules(err)
		}
	}
	w.body, err = env.MarshalBinary()
	if err != nil {
		return err
	}
	if err := s.checkEnvelopeSize(len(w.body)); err != nil {
		return w.mentionConversion(err)
	}

	// Several minors can share a fingerprint. Report the earliest, as a read will.
	earliest, err := s.Schema(ctx, env.Fingerprint)
	if err != nil {
		return err
	}
	w.result.Fingerprint = env.Fingerprint
	w.result.Version = earliest.Version()
	return w.mentionConversion(w.checkValue())
}

func (s *Store) checkEnvelopeSize(size int) error {
	if size <= s.MaxEnvelope() {
		return nil
	}
	return errcode.TooLarge.Errorf(
		"the envelope takes %d bytes or more and the limit is %d; keep a large payload elsewhere, behind a data_ref",
		size, s.MaxEnvelope())
}

// buildGuards makes the operation for the engine. Its guards are the checks that depend
// on what is stored, which only the engine can make together with the write.
func (s *Store) buildGuards(_ context.Context, w *write) error {
	env := &w.op.Envelope
	op := &w.engineOp
	*op = storage.Op{
		Action:       engineActions[w.op.Action],
		Topic:        env.Topic,
		Queues:       w.registry.Queues(env.Topic),
		History:      w.rules.History,
		RegistryHash: w.registry.Hash(),
		IfRevision:   w.op.If.guard(),
	}
	if w.op.Action == Delete {
		op.WrittenBy = s.policy.Actor()
	}
	if w.op.Action != Put {
		return nil
	}

	op.Body = w.body
	op.WrittenBy = s.policy.WrittenBy(env.Producer.ID)
	op.TTL = env.TTL
	op.KeepExpiry = w.op.KeepExpiry
	op.SchemaName = keys.SchemaName(w.writer)
	op.Fingerprint = env.Fingerprint.String()
	op.SameSchemaName = !w.mayChangeMajor()
	if len(op.Queues) > 0 {
		op.SessionKey = keys.Session(env)
	}
	if env.Sequence > 0 {
		op.Sequence = &storage.Sequence{Producer: keys.Producer(env.Producer.ID), Value: env.Sequence}
	}
	if env.MessageID != "" {
		digests, err := w.digests()
		if err != nil {
			return err
		}
		op.Dedup = &storage.Dedup{
			Key:         keys.Dedup(env.MessageID),
			Digests:     digests,
			Fingerprint: env.Fingerprint.Bytes(),
			Window:      w.rules.DedupWindow,
		}
	}
	return nil
}

var engineActions = [...]storage.Action{Put: storage.Put, Delete: storage.Delete, Check: storage.Check}

// errByRules marks a refusal that a newer state of the registry might not make.
var errByRules = errors.New("by the registry's rules")

// refusedByRules marks an error with errByRules. It leaves nil as it is.
func refusedByRules(err error) error {
	if err == nil {
		return nil
	}
	return errcode.Tag(errByRules, err)
}

// wereRefusedByOutdatedRules reports whether the rules refused any of the writes, and
// another server has changed the registry since this process read it.
//
// If the registry cannot be read, those refusals may be wrong. They become that error.
func (s *Store) wereRefusedByOutdatedRules(ctx context.Context, writes []write) bool {
	var refused []*write
	for i := range writes {
		if errors.Is(writes[i].err, errByRules) {
			refused = append(refused, &writes[i])
		}
	}
	if len(refused) == 0 {
		return false
	}
	err := s.tenant.Registry.Refresh(ctx)
	if s.tenant.Rules.Current().Hash() != refused[0].registry.Hash() {
		return true
	}
	if err != nil {
		for _, w := range refused {
			w.err = err
		}
	}
	return false
}
