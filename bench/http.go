package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

// wrkScript builds its requests beforehand, as wrk shares the cores.
const wrkScript = `
local requests, n = {}, 0
function init()
  for i = 0, %d - 1 do
    requests[i] = wrk.format(%q, string.format(%q, i / %d, i %% %[4]d), {["Content-Type"] = "application/json"}, %s)
  end
end
function request()
  n = (n + 7919) %% %[1]d
  return requests[n]
end
function done(summary, latency)
  local e = summary.errors
  print("result", summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99), e.status + e.connect + e.read + e.write + e.timeout)
end`

// A site is a server under wrk. Its paths take the numbers of a site and a sensor.
type site struct{ name, url, getPath, putPath string }

func (r *rig) wrk(s site, method, path string, body []byte, against string, atLeast float64) entrant {
	luaBody := "nil"
	if body != nil {
		luaBody = "[==[" + string(body) + "]==]"
	}
	script := filepath.Join(r.newDir(), "wrk.lua")
	check(os.WriteFile(script, fmt.Appendf(nil, wrkScript, topicCount, method, path, sensorsPerSite, luaBody), 0o600))
	return entrant{name: s.name, against: against, atLeast: atLeast, turn: func() score {
		out := must(exec.CommandContext(r.ctx, "wrk", "-t1", fmt.Sprint("-c", manyCallers), fmt.Sprintf("-d%.0fs", max(turn.Seconds(), 1)), "-s", script, s.url).Output())
		var rate, p50, p99, failures float64
		_, result, _ := bytes.Cut(out, []byte("result"))
		if must(fmt.Sscan(string(result), &rate, &p50, &p99, &failures)); failures > 0 {
			panic(fmt.Sprintf("%s failed:\n%s", s.name, out))
		}
		return score{rate, time.Duration(p50) * time.Microsecond, time.Duration(p99) * time.Microsecond}
	}}
}

func (r *rig) webdis() site {
	addr, config := freeAddr(), filepath.Join(r.newDir(), "webdis.json")
	check(os.WriteFile(config, fmt.Appendf(nil, `{"redis_host":"127.0.0.1","redis_port":%s,"http_host":"127.0.0.1","http_port":%s,"threads":%d,"daemonize":false,"verbosity":0,"logfile":%q}`,
		portOf(r.redis("everysec")), portOf(addr), runtime.NumCPU(), config+".log"), 0o600))
	r.start(addr, exec.Command("webdis", config))
	return site{"Webdis", "http://" + addr, "/GET/Site.%d.Sensor.%d.Device.txt", "/SET/Site.%d.Sensor.%d.Device.txt"}
}

// overHTTP puts first, which fills every topic.
func overHTTP(r *rig) {
	const path = "/v1/state/Site.%d.Sensor.%d.Device"
	addr := freeAddr()
	r.startRole("empty", addr, addr)
	empty, webdis := site{"empty chi handler", "http://" + addr, path, path}, r.webdis()
	own := site{"statestored", r.statestored("redis://" + r.redis("everysec")), path, path}
	r.connect(own.url)
	body := must(json.Marshal(sample))

	r.race("wrk, 64 connections, JSON PUT", perSecond, r.wrk(own, "PUT", own.putPath, body, empty.name, 0.5),
		r.wrk(webdis, "PUT", webdis.putPath, body, empty.name, 0), r.wrk(empty, "PUT", path, body, "", 0))
	r.race("wrk, 64 connections, JSON GET", perSecond, r.wrk(own, "GET", own.getPath, nil, empty.name, 0.75),
		r.wrk(webdis, "GET", webdis.getPath, nil, empty.name, 0), r.wrk(empty, "GET", path, nil, "", 0))

	for _, s := range []site{own, webdis} {
		for topic := 0; topic < topicCount && !regexp.MustCompile(*without).MatchString(s.name); topic += 97 {
			resp, err := http.Get(s.url + fmt.Sprintf(s.getPath, topic/sensorsPerSite, topic%sensorsPerSite))
			check(err)
			got := must(io.ReadAll(resp.Body))
			if check(resp.Body.Close()); !bytes.Equal(bytes.TrimSpace(got), body) {
				panic(fmt.Sprintf("%s holds %s", s.name, got))
			}
		}
	}
}
