//go:build unix

package main

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/statestored/statestored/client"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// A step is a block of commands, and the block after it, if that shows their output.
var step = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:```text\n(.*?)```)?")

func TestBringYourOwn(t *testing.T) { testSteps(t, "README.md", "Bring your own schemas and data", 2) }

func TestQuickStart(t *testing.T) { testSteps(t, "README.md", "Quick start", 5) }

func TestWalkThrough(t *testing.T) { testSteps(t, "docs/definitions.md", "Walk-through", 5) }

func TestConfluentPage(t *testing.T) { testSteps(t, "docs/confluent.md", "Replace the registry", 3) }

// testSteps runs the commands in a section of a page. The first block starts the server. The commands
// run as written, but on a free port and a temporary store. In their output, … stands for any text.
func testSteps(t *testing.T, page, heading string, fewestSteps int) {
	testkit.Program(t, "curl")
	_, section, _ := strings.Cut(string(testkit.Read(t, testkit.Root(page))), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	steps := step.FindAllStringSubmatch(section, -1)
	if len(steps) < fewestSteps {
		t.Fatalf("found only %d steps", len(steps))
	}
	run := func(t *testing.T, store string) {
		// "go run" leaves its child running when it is killed, so both get a process group.
		cmd := exec.Command("sh", "-c", steps[0][1])
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		killGroup := func() {
			if cmd.Process != nil {
				_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			}
		}
		defer killGroup()
		s := start(t, cmd, store)
		for _, step := range steps[1:] {
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.ReplaceAll(step[1], client.DefaultURL, s.url))
			cmd.Dir = testkit.Root()
			cmd.Env = environment("STATESTORED_SERVER=" + s.url)
			out, err := cmd.Output()
			want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(step[2]), "…", ".*") + "$")
			if err != nil || !want.Match(out) {
				t.Fatalf("%s%v\ngot  %swant %s", step[1], err, out, step[2])
			}
		}
	}
	t.Run("embedded", func(t *testing.T) { run(t, tempStore(t)) })
	t.Run("redis", func(t *testing.T) { run(t, testkit.StartRedis(t).URL()) })
}
