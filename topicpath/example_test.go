package topicpath_test

import (
	"fmt"

	"github.com/statestored/statestored/topicpath"
)

func ExampleNew() {
	topic, _ := topicpath.New("Site", "berlin", "Host", "10.0.0.1", "Load")
	host := topic.Entity()
	site, _ := host.Parent()
	_, hasParent := site.Parent()

	fmt.Println(topic)
	fmt.Println(host.Kind(), host.ID(), topic.Attribute())
	fmt.Println(site, site == topic.Root(), hasParent)
	// Output:
	// Site.berlin.Host.10~2E0~2E0~2E1.Load
	// Host 10.0.0.1 Load
	// Site.berlin true false
}

func ExampleUnder() {
	site, _ := topicpath.Under("Site.1")
	fmt.Println(site)
	fmt.Println(site.Match(topicpath.MustParse("Site.1.Sensor.7.Reading")))
	fmt.Println(site.Match(topicpath.MustParse("Site.10.Sensor.7.Reading")))
	// Output:
	// Site.1.>
	// true
	// false
}
