# The fake server itself, through curl: other cases are only as good as its faults.

# call METHOD PATH [CURL_OPTION...]
call() {
    curl --http1.1 -sS -m 20 -X "$1" -H "Authorization: Bearer $FAKE_KEY" "$FAKE_URL/$2" "${@:3}"
}

status_of() {
    call "$@" -o /dev/null -w '%{http_code}'
}

# run_in_demo SCRIPT: prints its stdout.
run_in_demo() {
    call POST "$DEMO/exec" -d "$(jq -n --arg command "$1" '{$command}')" | jq -j .data.stdout
}

start() {
    start_fake "$@"
    DEMO=sandboxes/$(fake show demo id)
}

test_checks_the_key_and_the_rate() {
    start
    fake rate 2 60
    is 200 status_of GET whoami
    FAKE_KEY=wrong is 401 status_of GET whoami
    has '^X-RateLimit-Remaining: 0' call GET whoami -i
    has '^Retry-After: [0-9]+' call GET whoami -i
    is 1 fake rate_refusals
    requested 1 answer=429
}

test_runs_real_guests_and_counts_wakes() {
    start
    fake change demo state=paused
    is '' run_in_demo 'echo kept > /workspace/f; setsid sleep 300 & echo $! > /tmp/pid'
    is 1 fake show demo wakes
    is kept call GET "$DEMO/fs/download?path=/workspace/f"
    eventually is 'sleep 300' fake processes demo
    run_in_demo 'kill -KILL -$(cat /tmp/pid)'
    eventually is '' fake processes demo
    fake replace demo /proc/stat 'cpu 1 2 3'
    fake busybox demo
    is 'cpu 1 2 3' run_in_demo 'command -v bash; cat /proc/stat'
}

test_streams_and_stores() {
    start
    head -c 3000000 /dev/urandom >blob
    is 200 status_of POST "$DEMO/fs/upload" -F file=@blob -F path=/tmp/a/blob
    cmp blob "$(fake path demo /tmp/a/blob)"
    call POST "$DEMO/exec/stream" -d '{"command": "base64 -w0 /tmp/a/blob; exit 3"}' >events
    sed -n 's/^data: //p' events | jq -r '.line // empty' | base64 -d | cmp - blob
    has '"exit_code": 3' tail -n 2 events
    has '"timed_out": true' call POST "$DEMO/exec" -d '{"command": "sleep 300", "timeout": 1}'
}

test_a_lost_reply_does_the_work_once() {
    start
    fake fault lost_reply route=create count=1
    refute call POST sandboxes -H 'Idempotency-Key: k' -d '{"name": "twin"}'
    is $'demo\ntwin' fake sandboxes
    is 201 status_of POST sandboxes -H 'Idempotency-Key: k' -d '{"name": "twin"}'
    is $'demo\ntwin' fake sandboxes
}

test_spoils_the_nth_reply() {
    start
    fake fault truncated nth=2 count=1
    fake fault wrong_type nth=3 count=1
    fake fault stall nth=4
    call GET "$DEMO" | jq -e '.data.name == "demo"'
    call GET "$DEMO" | refute jq .
    call GET "$DEMO" | jq -e '.data.name == 7'
    expect_status 28 call GET "$DEMO" -m 0.3
    is 3 fake injected
}

test_goes_down_and_comes_back() {
    start
    fake down refuse
    expect_status 7 call GET whoami
    fake down black_hole
    expect_status 28 call GET whoami -m 0.3
    fake up
    is 200 status_of GET whoami
}

test_has_good_and_bad_certificates() {
    start --tls good --side-tls wrong_name
    is 200 status_of GET whoami --cacert "$FAKE_CA"
    expect_status 60 call GET whoami
    fake set ws_at=other_port
    call POST "$DEMO/terminal" --cacert "$FAKE_CA" >terminal
    expect_status 60 curl --cacert "$FAKE_CA" "$(jq -r '.ws_url | sub("^ws"; "http")' terminal)"
    is "$(jq -r .session_id terminal)" fake terminals
    call DELETE "$DEMO/terminal/$(fake terminals)" --cacert "$FAKE_CA"
}

# converse INPUT: makes a terminal, types into it, prints what came back, and deletes it.
converse() {
    call POST "$DEMO/terminal" -d '{"env": {"A": "b"}}' >terminal
    program websocket_client "$(jq -r .ws_url terminal)" "$(jq -r .stream_auth terminal)" "$1"
    call DELETE "$DEMO/terminal/$(jq -r .session_id terminal)"
}

test_serves_real_terminals() {
    start
    converse $'echo "$A $(stty size) $-"; exit 3\n' >frames
    has 'b 43 132 .*m' cat frames
    has '"exit_code": 3' cat frames
    has '^closed 1000 miosa-terminal-v1' cat frames
    fake busybox demo
    has '^43 132' converse $'echo; stty size; exit\n'
    fake set ws_subprotocol=silent terminal=echo greeting=hello- idle_cut=0.3
    has '^hello-typed' converse typed
    fake set ws_auth=key ws_refusal=close
    has '^closed 4001 None' converse ''
}
