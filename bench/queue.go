package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/statestored/statestored/client/typed"
	"github.com/statestored/statestored/schemareg"
	"github.com/statestored/statestored/statestore"
	"github.com/statestored/statestored/topicpath"
)

// inFlight is how many messages a worker of either side has at once.
const inFlight = 256

// drain times work on a backlog of one message for each topic. Work is to return
// once its context has ended and the server has confirmed every completion.
func (r *rig) drain(c contender, work func(context.Context, func(device) error)) score {
	c.fill(topicCount)
	ctx, done := context.WithCancel(r.ctx)
	defer done()
	var count atomic.Int64
	seen, start := make([]atomic.Bool, topicCount), time.Now()
	work(ctx, func(d device) error {
		if seen[d.RSSI].Swap(true) {
			return fmt.Errorf("%s: topic %d came twice", c.name, d.RSSI)
		}
		if count.Add(1) == topicCount {
			done()
		}
		return d.check(int(d.RSSI))
	})
	return score{result: topicCount / time.Since(start).Seconds()}
}

func (r *rig) subscription(against string) entrant {
	server := r.connect(r.statestored("redis://" + r.redis("everysec")))
	c, devices := ours("client", server)
	_, _, err := server.Subscribe(r.ctx, schemareg.Subscription{Name: "work", Pattern: topicpath.MustParsePattern("Site.>")})
	check(err)
	return entrant{name: c.name, against: against, atLeast: 0.5, turn: func() score {
		s := r.drain(c, func(ctx context.Context, handle func(device) error) {
			err := devices.Work(ctx, "work", typed.WorkOptions{Concurrency: inFlight, OnError: check},
				func(_ context.Context, m typed.Message[device]) error { return handle(m.Value) })
			if !errors.Is(err, context.Canceled) {
				panic(err)
			}
		})
		if left := must(server.Receive(r.ctx, "work", statestore.ReceiveOptions{})); len(left) > 0 || must(server.Subscription(r.ctx, "work")).InFlight > 0 {
			panic("messages are left")
		}
		return s
	}}
}

// pullConsumer keeps the last message of each subject. A confirmed acknowledgement is
// what a completion is; an unconfirmed one is NATS's default, and may be lost.
func (r *rig) pullConsumer(name string, ack func(jetstream.Msg) error) entrant {
	js := r.jetStream()
	stream := must(js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "devices", Subjects: []string{"Site.>"}, MaxMsgsPerSubject: 1, Storage: jetstream.FileStorage}))
	consumer := must(stream.CreateConsumer(r.ctx, jetstream.ConsumerConfig{Durable: "work", AckPolicy: jetstream.AckExplicitPolicy}))
	c := contender{name: name, put: func(topic int, d device) error {
		_, err := js.Publish(background, topics[topic].String(), encode(&d))
		return err
	}}
	return entrant{name: name, turn: func() score {
		return r.drain(c, func(_ context.Context, handle func(device) error) {
			messages := must(consumer.Messages(jetstream.PullMaxMessages(inFlight)))
			defer messages.Stop()
			var handlers errgroup.Group
			handlers.SetLimit(inFlight)
			for range topicCount {
				m := must(messages.Next())
				handlers.Go(func() error { return cmp.Or(handle(must(decode(m.Data(), nil))), ack(m)) })
			}
			check(handlers.Wait())
			check(js.Conn().Flush())
		})
	}}
}

func queue(r *rig) {
	confirmed := r.pullConsumer("JetStream, confirmed acks", func(m jetstream.Msg) error { return m.DoubleAck(background) })
	r.race("Receive and complete", perSecond, r.subscription(confirmed.name), confirmed, r.pullConsumer("JetStream, unconfirmed acks", jetstream.Msg.Ack))
}
