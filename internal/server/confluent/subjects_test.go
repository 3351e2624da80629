package confluent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/statestored/statestored/internal/subjects"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/internal/testing/teststore"
	"github.com/statestored/statestored/statestore"
)

func TestRegisterAndLookUp(t *testing.T) {
	teststore.EachEngine(t, func(t *testing.T, engine *teststore.Engine) {
		c := client{t: t, url: teststore.Serve(t, engine.Open(statestore.Options{}))}
		c.want("GET /subjects", "", `[]`)
		first, second := c.register("orders", order1), c.register("orders", order2)
		if first.Version != 1 || second.Version != 2 || first.ID == second.ID || first.ID < 1<<30 {
			t.Fatalf("registered %+v and %+v", first, second)
		}
		if again := c.version("POST /subjects/orders/versions?normalize=False", draft(order1)); again.ID != first.ID || again.Version != 1 {
			t.Errorf("registered again: %+v", again)
		}
		c.want("GET /subjects/orders/versions", "", `[1, 2]`)

		text := c.ok("GET /subjects/orders/versions/2/schema", "")
		testkit.WantJSON(t, text, order2)
		want := fmt.Sprintf(`{"subject": "orders", "version": 2, "id": %d, "guid": %q, "schema": %q}`, second.ID, second.GUID, text)
		for _, number := range []string{"2", "latest", "-1"} {
			c.want("GET /subjects/orders/versions/"+number, "", want)
		}
		c.want("POST /subjects/orders", draft(order2), want)
		c.want("POST /subjects/orders", want, want)

		c.wantError("POST /subjects/orders/versions", draft(breaking), 409, "gift")
		c.wantError("POST /subjects/orders/versions", draft(`{"type":"nope"}`), 42201, "nope")
		c.wantError("POST /subjects/orders", draft(breaking), 40403, "not found")
		c.wantError("POST /subjects/none", draft(order1), 40401, `"none"`)
		c.wantError("GET /subjects/none/versions", "", 40401, `"none"`)
		c.wantError("GET /subjects/none/versions/latest", "", 40401, `"none"`)
		c.wantError("GET /subjects/orders/versions/3", "", 40402, "3")
		c.wantError("GET /subjects/orders/versions/3/schema", "", 40402, "3")
		for _, number := range []string{"0", "-2", "first", "2147483648"} {
			c.wantError("GET /subjects/orders/versions/"+number, "", 42202, number)
		}
	})
}

func TestSchemasByIDAndGUID(t *testing.T) {
	c := newClient(t)
	v := c.register("orders", order1)
	c.register("copies", order1)
	key := c.register("orders-key", `"string"`)
	byID := fmt.Sprintf("GET /schemas/ids/%d", v.ID)

	text := c.ok(byID+"/schema", "")
	testkit.WantJSON(t, text, order1)
	want := fmt.Sprintf(`{"id": %d, "guid": %q, "schema": %q}`, v.ID, v.GUID, text)
	c.want(byID, "", want)
	c.want(byID+"?subject=orders&fetchMaxId=false", "", want)
	c.want("GET /schemas/guids/"+strings.ToUpper(v.GUID), "", want)
	c.want("GET /schemas/guids/"+v.GUID+"/ids", "", fmt.Sprintf(`[{"context": ".", "id": %d}]`, v.ID))
	c.want(byID+"/subjects", "", `["copies", "orders"]`)
	c.want(byID+"/versions?offset=1&limit=-1", "", `[{"subject": "orders", "version": 1}]`)
	c.want(fmt.Sprintf("GET /schemas/ids/%d/schema", key.ID), "", `"string"`)
	c.want("GET /schemas/types", "", `["AVRO"]`)

	for _, rest := range []string{"7", "7/schema", "7/subjects", "7/versions", "0", "seven", "99999999999"} {
		c.wantError("GET /schemas/ids/"+rest, "", 40403, "")
	}
	foreignGUID := key.GUID[:28] + v.GUID[28:] // It ends with a known id.
	for _, guid := range []string{foreignGUID, foreignGUID + "/ids", "short", "00000000-0000-0000-0000-000000000007"} {
		c.wantError("GET /schemas/guids/"+guid, "", 40403, "GUID")
	}
}

func TestListings(t *testing.T) {
	c := newClient(t)
	c.register("a", address)
	c.register("orders", order1)
	c.register("orders", order2)
	c.register("orders-key", `"long"`)
	c.register("gone", `"int"`)
	c.ok("DELETE /subjects/gone", "")

	for query, want := range map[string]string{
		"":                   `["a", "orders", "orders-key"]`,
		"deleted=True":       `["a", "gone", "orders", "orders-key"]`,
		"deletedOnly=true":   `["gone"]`,
		"subjectPrefix=ord":  `["orders", "orders-key"]`,
		"subjectPrefix=:*:a": `["a"]`,
		"offset=1&limit=1":   `["orders"]`,
		"offset=9":           `[]`,
	} {
		c.want("GET /subjects?"+query, "", want)
	}
	for query, want := range map[string]string{
		"":                                    "a/1 orders/1 orders/2 orders-key/1",
		"latestOnly=true&subjectPrefix=order": "orders/2 orders-key/1",
		"deleted=true&offset=1&limit=2":       "gone/1 orders/1",
	} {
		var got []string
		for _, v := range decode[[]version](t, c.ok("GET /schemas?"+query, "")) {
			got = append(got, fmt.Sprint(v.Subject, "/", v.Version))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("/schemas?%s lists %v, want %s", query, got, want)
		}
	}
	c.wantError("GET /subjects?deleted=yes", "", 400, "true or false")
	c.wantError("GET /subjects?offset=-1", "", 400, "negative")
	c.wantError("GET /subjects?limit=many", "", 400, "limit")
}

func TestASubjectMayHaveAnyCharacter(t *testing.T) {
	c := newClient(t)
	for escaped, subject := range map[string]string{"a%2Fb.avsc": "a/b.avsc", "100%25": "100%", "x+y%20%C3%BC": "x+y ü", ":.:plain": "plain"} {
		c.register(escaped, `"int"`)
		if got := c.version("GET /subjects/"+escaped+"/versions/1", "").Subject; got != subject {
			t.Errorf("%s is the subject %q, want %q", escaped, got, subject)
		}
	}
	c.wantError("POST /subjects/a%00b/versions", draft(`"int"`), 42208, "subject")
}

func TestReferences(t *testing.T) {
	c := newClient(t)
	reference := subjects.Reference{Name: "shop.Address", Subject: "addresses", Version: 1}
	c.wantError("POST /subjects/parcels/versions", draft(parcel, reference), 42201, "shop.Address")
	c.register("addresses", address)
	c.want("GET /subjects/addresses/versions/1/referencedby", "", `[]`)
	id := c.register("parcels", parcel, reference).ID
	c.want("GET /subjects/addresses/versions/latest/referencedby", "", fmt.Sprintf("[%d]", id))

	for _, request := range []string{fmt.Sprint("GET /schemas/ids/", id), "GET /subjects/parcels/versions/1"} {
		got := c.version(request, "")
		if strings.Contains(got.Schema, "city") || !slices.Equal(got.References, []subjects.Reference{reference}) {
			t.Errorf("%s: %+v", request, got)
		}
		if got := c.version(request+"?format=resolved", ""); !strings.Contains(got.Schema, "city") || got.References != nil {
			t.Errorf("%s, resolved: %+v", request, got)
		}
	}
	c.wantError("DELETE /subjects/addresses", "", 42206, "parcels")
	c.wantError("DELETE /subjects/addresses/versions/1", "", 42206, "parcels")
}

func TestDeletion(t *testing.T) {
	c := newClient(t)
	id := c.register("orders", order1).ID
	c.register("orders", order2)
	c.want("GET /subjects/orders/versions?deletedOnly=true", "", `[]`)

	c.wantError("DELETE /subjects/orders/versions/2?permanent=true", "", 40407, "soft-deleted")
	c.want("DELETE /subjects/orders/versions/latest", "", `2`)
	c.wantError("DELETE /subjects/orders/versions/2", "", 40406, "permanent=true")
	c.wantError("GET /subjects/orders/versions/2", "", 40402, "")
	c.want("GET /subjects/orders/versions?deleted=true", "", `[1, 2]`)
	c.want("GET /subjects/orders/versions?deletedOnly=true", "", `[2]`)
	if !c.version("GET /subjects/orders/versions/2?deleted=true", "").Deleted || !c.version("POST /subjects/orders?deleted=true", draft(order2)).Deleted {
		t.Error("version 2 is not marked as deleted")
	}
	c.want("DELETE /subjects/orders/versions/2?permanent=true", "", `2`)

	c.wantError("DELETE /subjects/orders?permanent=true", "", 40405, "soft-deleted")
	c.want("DELETE /subjects/orders", "", `[1]`)
	c.wantError("DELETE /subjects/orders", "", 40404, "permanent=true")
	c.want("DELETE /subjects/orders?permanent=true", "", `[1]`)
	c.wantError("DELETE /subjects/orders", "", 40401, "orders")
	c.wantError("GET /subjects/orders/versions?deletedOnly=true", "", 40401, "orders")
	testkit.WantJSON(t, c.ok(fmt.Sprintf("GET /schemas/ids/%d/schema", id), ""), order1)
}

func TestCompatibilityTest(t *testing.T) {
	c := newClient(t)
	const test = "POST /compatibility/subjects/orders/versions"
	c.want(test+"/latest", draft(breaking), `{"is_compatible": true}`)
	c.register("orders", order1)

	for _, request := range []string{test, test + "/1", test + "/latest"} {
		c.want(request, draft(order2), `{"is_compatible": true}`)
		c.want(request+"?verbose=true", draft(order2), `{"is_compatible": true, "messages": []}`)
		c.want(request, draft(breaking), `{"is_compatible": false}`)
		c.wantError(request, draft(`"nope"`), 42201, "nope")
		for schema, phrase := range map[string]string{breaking: "gift", `"nope"`: "nope"} {
			got := c.ok(request+"?verbose=True", draft(schema))
			if !strings.HasPrefix(got, `{"is_compatible":false,"messages":["`) || !strings.Contains(got, phrase) {
				t.Errorf("%s: %s", request, got)
			}
		}
	}
	c.wantError(test+"/2", draft(order2), 40402, "2")
	c.wantError(test+"/0", draft(order2), 42202, "0")
	c.want("GET /subjects/orders/versions", "", `[1]`)
}
