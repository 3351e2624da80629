package confluent_test

import (
	"fmt"
	"testing"
)

func reported(level string) string {
	return fmt.Sprintf(`{"compatibilityLevel": %[1]q, "compatibility": %[1]q}`, level)
}

func TestLevels(t *testing.T) {
	c := newClient(t)
	c.want("GET /config", "", reported("BACKWARD"))
	c.want("PUT /config/", `{"compatibility": "full"}`, `{"compatibility": "FULL"}`)
	c.want("GET /config/", "", reported("FULL"))
	c.wantError("GET /config/orders", "", 40408, "orders")
	c.wantError("DELETE /config/orders", "", 40401, "orders")
	c.want("GET /config/orders?defaultToGlobal=true", "", reported("FULL"))

	for _, level := range []string{"BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE", "FULL", "FULL_TRANSITIVE", "NONE"} {
		c.ok("PUT /config/orders", reported(level))
		c.want("GET /config/orders", "", reported(level))
	}
	c.register("orders", order1)
	c.register("orders", breaking)
	c.want("DELETE /config/orders", "", reported("NONE"))
	c.want("DELETE /config", "", reported("FULL"))
	c.want("GET /config/orders?defaultToGlobal=true", "", reported("BACKWARD"))

	c.wantError("PUT /config", `{"compatibility": "SIDEWAYS"}`, 42203, "SIDEWAYS")
	c.wantError("PUT /config", `{}`, 42203, "BACKWARD")
}

func TestModes(t *testing.T) {
	c := newClient(t)
	c.register("orders", order1)
	c.want("GET /mode", "", `{"mode": "READWRITE"}`)
	c.wantError("GET /mode/orders", "", 40409, "orders")
	c.wantError("DELETE /mode/orders", "", 40401, "orders")
	c.wantError("PUT /mode", `{"mode": "WRITEONLY"}`, 42204, "WRITEONLY")

	c.want("PUT /mode", `{"mode": "readonly"}`, `{"mode": "READONLY"}`)
	c.want("GET /mode/orders?defaultToGlobal=true", "", `{"mode": "READONLY"}`)
	c.wantError("POST /subjects/orders/versions", draft(order2), 42205, "READONLY")
	c.want("DELETE /mode", "", `{"mode": "READONLY"}`)

	imported := with(draft(breaking), `"id": 12, "version": 7`)
	c.wantError("POST /subjects/orders/versions", imported, 42205, "IMPORT")
	c.wantError("PUT /mode/orders", `{"mode": "IMPORT"}`, 42205, "force=true")
	c.want("PUT /mode/orders?force=True", `{"mode": "IMPORT"}`, `{"mode": "IMPORT"}`)
	c.want("GET /mode/orders", "", `{"mode": "IMPORT"}`)
	if got := c.version("POST /subjects/orders/versions", imported); got.ID != 12 || got.Version != 7 {
		t.Errorf("imported as %+v", got)
	}
	c.wantError("POST /subjects/orders/versions", with(draft(order2), `"id": 12`), 42205, "12")
	c.want("DELETE /mode/orders", "", `{"mode": "IMPORT"}`)
	c.want("GET /schemas/ids/12/versions", "", `[{"subject": "orders", "version": 7}]`)
}
