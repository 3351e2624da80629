package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A progress redraws one line on a terminal. Elsewhere it adds one now and then.
// If it cannot be shown, the work goes on.
type progress struct {
	out      io.Writer
	verb     string
	terminal bool
	shown    time.Time
}

func newProgress(out io.Writer, verb string) *progress {
	return &progress{out: out, verb: verb, terminal: isTerminal(out), shown: time.Now()}
}

func (p *progress) count(values int64) { p.show(values, -1) }

// show takes how much of the whole is done, or -1 if that is unknown.
func (p *progress) show(values int64, part float64) {
	interval, format := 5*time.Second, "%s\n"
	if p.terminal {
		interval, format = 100*time.Millisecond, "\r%s\x1b[K"
	}
	if time.Since(p.shown) < interval {
		return
	}
	line := fmt.Sprintf("%s %s", p.verb, plural(values, "value"))
	if part >= 0 {
		const width = 30
		part = min(part, 1)
		line = fmt.Sprintf("[%-*s] %3.0f%%  %s", width, strings.Repeat("=", int(part*width)), 100*part, line)
	}
	p.shown = time.Now()
	_, _ = fmt.Fprintf(p.out, format, line)
}

// clear makes room for a message.
func (p *progress) clear() {
	if p.terminal {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
	}
}

func (p *progress) say(format string, args ...any) {
	p.clear()
	_, _ = fmt.Fprintf(p.out, format+"\n", args...)
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
