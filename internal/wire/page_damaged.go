package wire

import (
	"errors"
	"net/http"

	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/internal/errcode"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// AcceptDamagedHeader is "true" if a client understands how binary listings and watches name damaged values.
// For any other client they must fail: a Page_v1 would be short in silence, and a released mirror would pass
// over the event unreadable, and keep the value that it replaces.
const AcceptDamagedHeader = "Accept-Damaged"

// AcceptsDamaged reports whether a request or a handshake has [AcceptDamagedHeader].
func AcceptsDamaged(header http.Header) bool { return header.Get(AcceptDamagedHeader) == "true" }

// IsDamaged reports whether an event stands for a damaged value.
func IsDamaged(e *statestore.Event) bool {
	return e.Kind == EventUnreadable && errors.Is(e.Cause, errcode.Damaged)
}

// DamagedValue returns the error for a topic whose stored value is damaged.
func DamagedValue(topic topicpath.Topic) error {
	return errcode.Damaged.Errorf("the stored value of %s is damaged; put or delete it", topic)
}

var damagedPageMessage = newMessage("DamagedPage_v1")

// WrapPage returns a DamagedPage_v1 that holds a Page and the topics that it leaves out.
func WrapPage(page []byte, damaged []topicpath.Topic) []byte {
	dst := codec.AppendBytes(damagedPageMessage.start(nil), page)
	dst = startArray(dst, len(damaged))
	for _, topic := range damaged {
		dst = appendTopic(dst, topic)
	}
	return endArray(dst)
}

// ReadAnyPage reads a Page or a DamagedPage_v1. The page shares no memory with data.
func ReadAnyPage(data []byte) (statestore.Page, error) {
	if fp, _, _ := avroenv.ParseSingleObject(data); fp != damagedPageMessage.fingerprint {
		return ReadPage(data)
	}
	c, err := damagedPageMessage.open(data)
	if err != nil {
		return statestore.Page{}, err
	}
	page, err := ReadPage(c.Bytes())
	if err != nil {
		return statestore.Page{}, err
	}
	page.Damaged, err = readArray(&c, readTopic)
	return page, err
}
