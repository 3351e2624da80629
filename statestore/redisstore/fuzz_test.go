package redisstore

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
	"github.com/statestored/statestored/internal/testing/testkit"
	"github.com/statestored/statestored/topicpath"
)

// errorOf returns the error of a parser that has one other result.
func errorOf[T any](_ T, err error) error { return err }

// replyParsers are all the functions that read a reply, each with a reply that it must accept, in JSON.
var replyParsers = []struct {
	valid string
	parse func(reply []any) error
}{
	{`["1893456000", "17"]`, func(r []any) error { return errorOf(parseTime(r)) }},
	{`["17", null]`, func(r []any) error { return errorOf(parseState(r)) }},
	{`[9, "17 0 P f ", 5, 0, "7 1 8 6 0 P f "]`, func(r []any) error { return errorOf(parseHistory(r)) }},
	{`["17", "0", 1, ["A.1.X"], ["A.1.Y"]]`, func(r []any) error {
		_, _, err := parseSweep(r, 1)
		return err
	}},
	{`["0", 9, 3, 17, "0000000000000000005", 3, 0, ["P_v1", "` + strings.Repeat("0", 84) + `", ""]]`, func(r []any) error {
		put := storage.Op{Action: storage.Put, Dedup: new(storage.Dedup)}
		return errorOf(parseCommit(r, []storage.Txn{{put}, {put}}))
	}},
	{`["17 0 Pump_v1 f body", null]`, func(r []any) error { return errorOf(parseRecords(r, 2)) }},
	{`["17", "", "A.1.X", "17 0 P f "]`, func(r []any) error {
		return errorOf(parseScan(r, storage.Scan{Records: true}))
	}},
	{`[["log", [["17-0", ["prev", "16", "A.1.X", "d17"]]]]]`, func(r []any) error { return errorOf(parseXRead(r)) }},
	{`["A.1.X", "17 0 P f ", 1, "0", " p 5"]`, func(r []any) error { return errorOf(parseInspectedTopic(r)) }},
	{`["17", 1, 1, 1, 0, ["f", "1"]]`, func(r []any) error { return errorOf(parseSizes(r)) }},
	{`[1]`, func(r []any) error { return errorOf(parseApplied(r)) }},
	{`[1, 0, 0, 25, 1]`, func(r []any) error { return errorOf(parseQueueSize(r)) }},
	{`[0, "A.1.X", "1 10 10 40  ", "d17", 2]`, func(r []any) error {
		_, _, err := parseLease(r)
		return err
	}},
	{`["0", ["A.1.X", "p", 1]]`, func(r []any) error {
		_, _, err := parseBacklog(r)
		return err
	}},
}

// replyFromJSON returns the reply that a JSON array stands for, with its numbers as go-redis gives them.
func replyFromJSON(text string) (reply []any, ok bool) {
	if json.Unmarshal([]byte(text), &reply) != nil {
		return nil, false
	}
	var convert func(list []any)
	convert = func(list []any) {
		for i, element := range list {
			if number, isNumber := element.(float64); isNumber {
				list[i] = int64(number)
			}
			convert(asList(element))
		}
	}
	convert(reply)
	return reply, true
}

// Whatever a reply holds, each parser either accepts it or blames the store. None panics.
func FuzzParseReply(f *testing.F) {
	for _, parser := range replyParsers {
		reply, _ := replyFromJSON(parser.valid)
		testkit.Check(f, parser.parse(reply))
		f.Add(parser.valid)
	}
	f.Add(`[]`)
	f.Add(`["0", 9, 3, 0, ["", "", ""], 3, 0, ["", "short", "x"]]`)
	f.Add(`["0", ["A.1.X", "", 1]]`)
	f.Fuzz(func(t *testing.T, text string) {
		reply, ok := replyFromJSON(text)
		if !ok {
			return
		}
		for _, parser := range replyParsers {
			err := parser.parse(reply)
			blamesRedis := errors.Is(err, errcode.Internal) || errors.Is(err, errcode.Damaged)
			if err != nil && !blamesRedis && !errors.Is(err, storage.ErrGone) {
				t.Errorf("the parser of %s gives %v for %s", parser.valid, err, text)
			}
		}
	})
}

// The fields that were read are read the same when they are written out again.
func FuzzParseInfo(f *testing.F) {
	f.Add("# Server\r\nredis_version:7.0.15\r\nexecutable:C:\\redis\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		info := parseInfo(text)
		var written bytes.Buffer
		for name, value := range info {
			written.WriteString(name + ":" + value + "\r\n")
		}
		if again := parseInfo(written.String()); !maps.Equal(info, again) {
			t.Errorf("%q gives %q, and that gives %q", text, info, again)
		}
	})
}

// Neither an error nor the address that messages show gives away the password. Nothing is dialled.
func FuzzParseURL(f *testing.F) {
	const password = "s3cret"
	f.Add("redis", "127.0.0.1:6379/0?read_timeout=1s", false)
	f.Add("rediss", "127.0.0.1:6379?addr=127.0.0.1:6380&skip_verify=true", true)
	f.Add("rediss", "127.0.0.1:26379?master_name=main&addr=127.0.0.1:26380", true)
	f.Add("redis", "127.0.0.1:port", false)
	f.Add("unix", "/redis.sock?addr=x", false)
	f.Fuzz(func(t *testing.T, scheme, afterUser string, withTLS bool) {
		rawURL := scheme + "://user:" + password + "@" + afterUser
		if strings.ContainsAny(scheme, ":/?#") || strings.Contains(scheme+unescaped(afterUser), password) {
			return // The password would be somewhere that is not a password's place.
		}
		var userTLS *tls.Config
		if withTLS {
			userTLS = new(tls.Config)
		}
		target, err := parseURL(rawURL, userTLS)
		shown := target.addr
		if err != nil {
			shown = err.Error()
		}
		if strings.Contains(shown, password) {
			t.Errorf("%q shows as %q", rawURL, shown)
		}
	})
}

// unescaped returns text with its percent escapes decoded, or as it is if they are not valid.
func unescaped(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// The scripts' own pattern matching and shape keys agree with Go's.
func FuzzTopicsInLua(f *testing.F) {
	f.Add("Site.*.Pump", "Site.a-1.Pump")
	f.Add("Site.a-1.>", "Site.a-1.Room.@:~2E.Größe")
	f.Add("Site.a-1.*", "Site.1.Pump")
	f.Add("*.*.*", "Site.1.Room.2.Pump")
	client := redis.NewClient(&redis.Options{Addr: miniredis.RunT(f).Addr()})
	f.Cleanup(func() { testkit.Check(f, client.Close()) })
	source := newScript("common.lua").source + `
		local topic, pattern = ARGV[1], ARGV[2]
		return {find(topic, pattern) and 1 or 0, shapeKey(topic)}`
	f.Fuzz(func(t *testing.T, patternText, topicText string) {
		pattern, patternErr := topicpath.ParsePattern(patternText)
		topic, topicErr := topicpath.Parse(topicText)
		if patternErr != nil || topicErr != nil {
			return
		}
		reply, err := client.Eval(t.Context(), source, nil, topic.String(), luaPattern(pattern)).Slice()
		testkit.Check(t, err)
		if matched := asInt(reply[0]) == 1; matched != pattern.Match(topic) {
			t.Errorf("in Lua, %s matching %s is %t", pattern, topic, matched)
		}
		if key := asString(reply[1]); key != storage.ShapeKey(topic) {
			t.Errorf("in Lua, the shape key of %s is %q", topic, key)
		}
	})
}
