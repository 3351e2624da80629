package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// heapFloor is the least memory that a server's garbage collector sees in use. The live heap is
// only a few megabytes, so without a floor it would be collected hundreds of times a second.
const heapFloor = 32 << 20

// raiseHeapFloor allocates a ballast of heapFloor bytes, and keeps it until release is called. Nothing
// touches the ballast, so it takes no physical memory. If the operator has tuned the
// garbage collector, raiseHeapFloor does nothing.
func raiseHeapFloor() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}

// limitHeap makes the garbage collector keep the process near its memory budget, until restore is called. By
// default the collector lets the heap grow to twice what is live. It does nothing if the operator has set a limit.
//
// Half as much again as the budget leaves room for garbage, so that a full budget does not keep the collector
// running, and for what the budget does not count, such as the registry and the connections.
func limitHeap(maxMemory int64) (restore func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	const minRoom = 256 << 20
	before := debug.SetMemoryLimit(maxMemory + max(maxMemory/2, minRoom))
	return func() { debug.SetMemoryLimit(before) }
}
