package console_test

import (
	"strconv"
	"testing"

	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// awkwardText has markup, and the characters that have a meaning in an address.
const awkwardText = `<i>a/b?c=d&e#f %41"</i>`

// awkwardStore has awkwardText wherever a user can put text, and a definition and a subscription that were removed.
func awkwardStore(t *testing.T) *statestore.Store {
	ctx := t.Context()
	store := emptyStore(t)
	registry := store.Registry().As(awkwardText)
	quoted := strconv.Quote(awkwardText)
	teststore.Register(t, registry, testkit.Record("Note_v1", testkit.Field("text", "string")))
	teststore.Register(t, registry, testkit.Record("Note_v1", testkit.Field("text", "string", `"doc":`+quoted)))
	notes := topicpath.MustParsePattern("Desk.*.Note")
	testkit.Must(registry.DefineWithReport(ctx, schemareg.Definition{
		Name: "gone", Pattern: notes, Producer: "nobody", State: schemareg.StateDraft,
	}))
	testkit.Check(t, registry.RemoveDefinition(ctx, "gone"))
	testkit.Must(registry.DefineWithReport(ctx, schemareg.Definition{
		Name: "notes", Pattern: notes, Producer: awkwardText, Description: awkwardText, History: 2,
		Consumers: []schemareg.Consumer{{ID: awkwardText, Majors: []int{1}}},
		Rules:     []string{"value.text.startsWith(" + quoted + ")"},
	}))
	teststore.Register(t, registry, testkit.Record("Note_v2", testkit.Field("words", "string")))
	for _, name := range []string{"gone", "mail"} {
		_, _, err := store.Subscribe(ctx, schemareg.Subscription{Name: name, Pattern: notes})
		testkit.Check(t, err)
	}
	testkit.Check(t, store.Unsubscribe(ctx, "gone"))

	op := teststore.JSON(testkit.Must(topicpath.New("Desk", awkwardText, "Note")).String(), `{"text":`+quoted+`}`)
	op.Envelope.Producer.ID = awkwardText
	op.Envelope.Attributes = map[string]string{"origin": awkwardText}
	testkit.Must(store.Apply(ctx, op))
	message := testkit.Must(store.Receive(ctx, "mail", statestore.ReceiveOptions{}))[0]
	testkit.Must(store.Settle(ctx, "mail", []statestore.Settlement{
		{Receipt: message.Receipt, Action: statestore.MoveToDeadLetters, Reason: awkwardText},
	}))
	return store
}

func TestEveryLinkLeadsToAPageAndTextStaysText(t *testing.T) {
	p := openConsole(t, awkwardStore(t))
	addresses := []string{"#/overview", "#/values?find=Desk"}
	isKnown := map[string]bool{}
	for i := 0; i < len(addresses); i++ {
		p.open("nowhere")
		p.shows("No such page")
		p.MustNavigate(p.url + "/" + addresses[i])
		p.until(addresses[i]+" shows no error and no markup of a user's", `() => {
			const main = document.querySelector('main');
			const isShown = main.querySelector('h1') && !/No such page|Loading…/.test(main.textContent);
			return isShown && !document.querySelector('.notice.error, .message, i');
		}`)
		for _, link := range p.MustEval(`() => [...document.links].map(a => a.getAttribute('href'))`).Arr() {
			if address := link.Str(); !isKnown[address] {
				isKnown[address] = true
				addresses = append(addresses, address)
			}
		}
	}

	p.open("types/Note?view=migration")
	p.press("Acknowledge")
	p.answer("Acknowledge")
	p.shows(awkwardText + "acknowledged")
	p.open("subscriptions/mail")
	p.press("Replay")
	p.shows("Replayed Desk.")
}
