package cli

import (
	"os"
	"runtime"
)

// heapFloor is what the garbage collector takes to be in use at the least. A
// server's own heap is a few megabytes, and it would else be collected hundreds of
// times a second.
const heapFloor = 32 << 20

// raiseHeapFloor holds memory that is never touched, and so takes none of the
// machine's. It leaves an operator's own settings alone.
func raiseHeapFloor() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
