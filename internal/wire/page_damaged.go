package wire

import (
	"github.com/statestored/statestored/avroenv"
	"github.com/statestored/statestored/internal/avro/codec"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// AcceptDamagedHeader is "true" in a listing's request if the client can read a DamagedPage_v1.
// Page_v1 has no field for damaged topics, and released clients refuse any other message.
const AcceptDamagedHeader = "Accept-Damaged"

var damagedPageMessage = newMessage("DamagedPage_v1")

// WrapPage returns a DamagedPage_v1 that holds a Page_v1 and the topics that it leaves out.
func WrapPage(page []byte, damaged []topicpath.Topic) []byte {
	dst := codec.AppendBytes(damagedPageMessage.start(nil), page)
	dst = startArray(dst, len(damaged))
	for _, topic := range damaged {
		dst = appendTopic(dst, topic)
	}
	return endArray(dst)
}

// ReadAnyPage reads a Page_v1 or a DamagedPage_v1. The page shares no memory with data.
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
