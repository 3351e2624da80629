package redisstore

import (
	"fmt"
	"strconv"
	"time"
	"unsafe"

	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/internal/storage"
)

// go-redis gives a reply as a []any, a string, an int64 or nil. Each function here whose name
// starts with "as" returns its zero value for a reply of another kind, and so also for nil.

func asList(reply any) []any {
	list, _ := reply.([]any)
	return list
}

func asString(reply any) string {
	text, _ := reply.(string)
	return text
}

func asStrings(reply any) (texts []string) {
	for _, element := range asList(reply) {
		texts = append(texts, asString(element))
	}
	return texts
}

func asInt(reply any) int64 {
	n, _ := reply.(int64)
	return n
}

// asBytes returns the bytes of a string without copying them, so nobody may change them.
// It returns nil for an empty string.
func asBytes(reply any) []byte {
	text := asString(reply)
	if text == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// asRecord reads a stored record, which may be damaged. An empty string is damage, and not an absent value.
func asRecord(reply any) storage.Record {
	if text, isString := reply.(string); isString && text == "" {
		return storage.Record{Damaged: []byte{}}
	}
	return storage.ReadRecord(asBytes(reply))
}

// parseDecimal reads a number that Redis holds as a string.
func parseDecimal(reply any) (int64, error) { return parseDecimalText(asString(reply)) }

func parseDecimalText(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, storage.Damaged("number", []byte(text))
	}
	return n, nil
}

// parseTime reads a reply to TIME, which is {seconds, microseconds}.
func parseTime(reply any) (time.Time, error) {
	fields := asList(reply)
	if len(fields) != 2 {
		return time.Time{}, unexpectedReply("TIME", reply)
	}
	seconds, err := parseDecimal(fields[0])
	if err != nil {
		return time.Time{}, err
	}
	micros, err := parseDecimal(fields[1])
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(seconds, 0).Add(time.Duration(micros) * time.Microsecond), nil
}

// unexpectedReply returns the error for a reply that does not have the layout of its command or script.
func unexpectedReply(request string, reply any) error {
	return errcode.Internal.Errorf("Redis gave an unexpected reply to %s: %s",
		request, errcode.Quote(fmt.Sprint(reply)))
}
