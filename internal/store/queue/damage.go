package queue

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/rules"
	"github.com/statestored/statestored/internal/storage"
)

// isDamage reports whether a stored change will never decode, however often that is tried.
// A partition has the schema of each of its values, so an unknown schema is damage too.
func isDamage(err error) bool {
	return errors.Is(err, errcode.Damaged) || errors.Is(err, errcode.SchemaNotFound)
}

// giveUp makes a dead letter of a leased change that is damaged. If that fails, the change comes
// again when its lease ends.
func (m *Manager) giveUp(ctx context.Context, sub rules.Subscription, token string, d storage.Delivery, damage error) {
	if !errors.Is(damage, errcode.Damaged) { // Decoding has counted that.
		m.tenant.ReportDamage(d.Topic)
	}
	settlements := []storage.Settlement{{Topic: d.Topic, Token: token, Action: storage.GiveUpDamaged}}
	_, err := m.tenant.Engine.Settle(ctx, m.tenant.PartitionOf(d.Topic).Index, sub.Queue(), settlements)
	m.tenant.Log.Error("a damaged message becomes a dead letter",
		"subscription", sub.Name, "topic", d.Topic.String(), "error", errors.Join(damage, err))
}

// decodeLetter is decode for a dead letter. If the letter's change is damaged, the message has
// the removal storage.Unreadable in its place.
func (m *Manager) decodeLetter(ctx context.Context, letter storage.Delivery) (Message, error) {
	message, err := m.decode(ctx, letter)
	if !isDamage(err) {
		return message, err
	}
	letter.Change = storage.Change{Topic: letter.Topic, Removal: storage.Unreadable}
	return m.decode(ctx, letter)
}

// reasonOf undoes the escaping of a dead letter's reason. It returns valid UTF-8 even for a damaged one.
func reasonOf(letter storage.Delivery) string {
	reason, err := url.QueryUnescape(letter.Reason)
	if err != nil {
		reason = letter.Reason
	}
	return strings.ToValidUTF8(reason, "\uFFFD")
}
