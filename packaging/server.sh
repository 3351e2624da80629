# Sourced by the checks. Gives a scratch folder, $work, and one server at a time; both go when the script ends.

unset "${!STATESTORED_@}"
work=$(mktemp -d)
server=
trap 'stop || true; rm -rf "$work"' EXIT

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# expect WHAT WANT GOT
expect() {
  [[ $3 == "$2" ]] || fail "$1: got '$3', want '$2'"
  echo "ok: $1"
}

# start PROGRAM SCHEMAS serves a new store on a free loopback port, and exports STATESTORED_SERVER.
start() {
  local folder i
  folder=$(mktemp -d "$work/server.XXXXXX")
  : >"$folder/log"
  "$1" serve --listen 127.0.0.1:0 --store "$folder/statestored.db" --schemas "$2" 2>>"$folder/log" &
  server=$!
  for ((i = 0; i < 300; i++)); do
    if [[ $(<"$folder/log") =~ msg=listening\ url=([^ ]+)\  ]]; then
      export STATESTORED_SERVER=${BASH_REMATCH[1]}
      return
    fi
    kill -0 "$server" 2>/dev/null || break
    sleep 0.1
  done
  fail "the server did not start: $(<"$folder/log")"
}

# stop fails unless the server ends cleanly.
stop() {
  local pid=$server
  server=
  [[ -z $pid ]] || { kill "$pid" 2>/dev/null && wait "$pid"; }
}
