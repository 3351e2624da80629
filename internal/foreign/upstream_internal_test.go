package foreign

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statestored/statestored/internal/errcode"
)

func TestFailuresAreRememberedBriefly(t *testing.T) {
	for code, duration := range map[*errcode.Code]time.Duration{
		errcode.SchemaNotFound: rememberMiss, errcode.Unavailable: rememberOutage,
	} {
		synctest.Test(t, func(t *testing.T) {
			u := NewUpstream(nil, nil)
			attempts := 0
			for _, pause := range []time.Duration{0, duration - 1, 1} {
				time.Sleep(pause)
				_ = u.share(t.Context(), "7", func(context.Context) error { attempts++; return code })
			}
			if attempts != 2 {
				t.Errorf("%s: %d attempts, want the first and the last", code, attempts)
			}
		})
	}
}

func TestRememberedFailuresAreBounded(t *testing.T) {
	u := NewUpstream(nil, nil)
	for id := range maxRemembered + 1 {
		u.remember(strconv.Itoa(id), errcode.SchemaNotFound)
	}
	if len(u.failures) > maxRemembered {
		t.Errorf("%d failures are remembered", len(u.failures))
	}
}
