//go:build unix

package main

import (
	"context"
	"fmt"
	"go/build"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/statestored/statestored/internal/server/auth"
	"github.com/statestored/statestored/internal/testing/testkit"
)

// These tests run other projects' MQTT clients against a server process.

var acceptingMQTT = regexp.MustCompile(`mqtt=mqtts?://(\S+)`)

// serveMQTT starts a server with the example schemas, and also returns its address for MQTT.
func serveMQTT(t *testing.T, store string, args ...string) (s server, address string) {
	s = serve(t, store, append(args, "--schemas", "schemas/examples", "--mqtt-listen", "127.0.0.1:0")...)
	return s, acceptingMQTT.FindStringSubmatch(s.log.String())[1]
}

// An mqttLogin is what a client needs to connect over TLS. The token may read and write only the site.
type mqttLogin struct {
	version, port, certFile, token, site string
}

func (l mqttLogin) battery() string { return "Site/" + l.site + "/Battery" }

// either returns the text for the login's version.
func (l mqttLogin) either(in311, in5 string) string {
	if l.version == "5" {
		return in5
	}
	return in311
}

// mosquitto returns a command of mosquitto_pub or mosquitto_sub. It is killed if it hangs.
func (l mqttLogin) mosquitto(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	login := []string{"-V", l.version, "-h", "127.0.0.1", "-p", l.port, "--cafile", l.certFile, "-u", "any", "-P", l.token}
	cmd := exec.CommandContext(ctx, testkit.Program(t, program), slices.Concat(login, args)...)
	cmd.Env = []string{} // The programs would read default options from the user's home.
	return cmd
}

// publish runs mosquitto_pub, which must succeed, and returns what it printed.
func (l mqttLogin) publish(t *testing.T, qos, topic, payload string) string {
	t.Helper()
	output, err := l.mosquitto(t, "mosquitto_pub", "-q", qos, "-t", topic, "-m", payload).CombinedOutput()
	if err != nil {
		t.Fatalf("mosquitto_pub: %v\n%s", err, output)
	}
	return string(output)
}

// subscribe starts mosquitto_sub for the site. Each call of the result waits for one more line of output.
func (l mqttLogin) subscribe(t *testing.T) (wantNext func(line string)) {
	var output testkit.Buffer
	cmd := l.mosquitto(t, "mosquitto_sub", "-q", "1", "-t", "Site/"+l.site+"/#", "-F", "%t retain=%r [%p]")
	cmd.Stdout = &output
	cmd.Stderr = &output
	process := testkit.Start(t, cmd)
	var want string
	return func(line string) {
		t.Helper()
		want += line + "\n"
		testkit.Eventually(t, "mosquitto_sub prints "+line, func() bool {
			return strings.Count(output.String(), "\n") >= strings.Count(want, "\n") || process.Exited()
		})
		if got := output.String(); !strings.HasPrefix(got, want) {
			t.Fatalf("mosquitto_sub printed:\n%swant:\n%s", got, want)
		}
	}
}

func TestMQTTClientsWithTLSAndTokens(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for other programs; package mqtt has the tests for the race detector")
	}
	t.Run("embedded", func(t *testing.T) { testMQTTClients(t, tempStore(t)) })
	t.Run("redis", func(t *testing.T) { testMQTTClients(t, testkit.StartRedis(t).URL()) })
}

func testMQTTClients(t *testing.T, store string) {
	cert := testkit.Certify(t, t.TempDir())
	tokenFile := filepath.Join(t.TempDir(), "tokens.jsonl")
	testkit.Check(t, os.WriteFile(tokenFile, nil, 0o600))
	_, address := serveMQTT(t, store, "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--token-file", tokenFile)
	_, port, err := net.SplitHostPort(address)
	testkit.Check(t, err)

	for name, test := range map[string]func(*testing.T, mqttLogin){"mosquitto": testMosquitto, "paho": testPaho} {
		for _, version := range []string{"311", "5"} {
			site := name + version
			scopes := []string{"read:Site." + site + ".>", "write:Site." + site + ".>"}
			token := testkit.Must(auth.NewToken(tokenFile, auth.Token{Identity: site, Scopes: scopes}))
			t.Run(site, func(t *testing.T) {
				t.Parallel()
				test(t, mqttLogin{version: version, port: port, certFile: cert.CertFile, token: token, site: site})
			})
		}
	}
}

func testMosquitto(t *testing.T, l mqttLogin) {
	l.publish(t, "1", l.battery(), `{"percent": 87}`)
	wantNext := l.subscribe(t)
	wantNext(l.battery() + ` retain=1 [{"percent":87}]`)
	for _, qos := range []string{"0", "1", "2"} {
		l.publish(t, qos, l.battery(), fmt.Sprintf(`{"percent": %s}`, qos))
		wantNext(fmt.Sprintf(`%s retain=0 [{"percent":%s}]`, l.battery(), qos))
	}

	for _, refused := range []struct{ topic, payload, reason string }{
		{l.battery(), `{"percent": "full"}`, "field percent"},
		{"Site/other/Battery", `{"percent": 1}`, "Not authorized"},
	} {
		// MQTT 3.1.1 cannot give a reason, but there too the program must end.
		if got := l.publish(t, "1", refused.topic, refused.payload); !strings.Contains(got, l.either("", refused.reason)) {
			t.Errorf("mosquitto_pub printed %q, want %q", got, refused.reason)
		}
	}
	stranger := l
	stranger.token = "wrong"
	output, err := stranger.mosquitto(t, "mosquitto_pub", "-t", l.battery(), "-m", `{"percent": 3}`).CombinedOutput()
	if err == nil || !strings.Contains(strings.ToLower(string(output)), "bad user name or password") {
		t.Errorf("with a wrong token, mosquitto_pub ended with %v: %s", err, output)
	}

	l.publish(t, "1", l.battery(), "")
	wantNext(l.battery() + " retain=0 []") // So no refused publish was stored.
}

func testPaho(t *testing.T, l mqttLogin) {
	python := filepath.Join(build.Default.GOPATH, "tools", "paho-mqtt-2.1", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		testkit.Missing(t, python+" is not installed; .ci/run installs it")
	}
	l.publish(t, "1", l.battery(), `{"percent": 87}`)
	current := l.battery() + ` retain=1 [{"percent":87}]`
	wantNext := l.subscribe(t)
	wantNext(current)

	change := func(payload string) string { return l.battery() + " retain=0 [" + payload + "]" }
	changes := []string{change(`{"percent":0}`), change(`{"percent":1}`), change(`{"percent":2}`), change("")}
	want := []string{
		"connect: Success",
		"subscribe: Granted QoS 1", current,
		"publish: Success", changes[0],
		"publish: Success", changes[1],
		"publish: Success", changes[2],
		l.either("publish: Success", "publish: Payload format invalid"),
		"publish: Success", changes[3],
	}
	device := exec.CommandContext(t.Context(), python, "testdata/paho_device.py",
		l.version, l.port, l.certFile, l.token, l.site)
	output, err := device.CombinedOutput()
	if want := strings.Join(want, "\n") + "\n"; err != nil || string(output) != want {
		t.Fatalf("Paho ended with %v, and printed:\n%swant:\n%s", err, output, want)
	}
	for _, line := range changes {
		wantNext(line)
	}
	wantNext(change(`{"percent":9}`)) // the will
}
