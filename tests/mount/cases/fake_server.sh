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
    expect_status 56 call POST sandboxes -H 'Idempotency-Key: k' -d '{"name": "twin"}'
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
    call GET "$DEMO" >half
    expect_failure 'parse error: .* at EOF' jq . half
    call GET "$DEMO" | jq -e '.data.name == 7'
    expect_status 28 call GET "$DEMO" -m 1.5
    eventually is 3 fake injected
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

# backends: plain
test_serves_real_terminals() {
    start
    converse $'echo "$A $(stty size) $-"; exit 3\n' >frames
    has 'b 43 132 .*m' cat frames
    has '"exit_code": 3' cat frames
    has '^closed 1000 miosa-terminal-v1' cat frames
    fake busybox demo
    has '^43 132' converse $'echo; stty size; exit\n'
    fake set ws_subprotocol=silent terminal=echo greeting=hello- idle_cut=2
    has '^hello-typed' converse typed
    fake set ws_auth=key ws_refusal=close
    has '^closed 4001 None' converse ''
}

# new_terminal [SCRIPT]: sets TERMINAL, and SOCKET to the first words for socket_probe.
new_terminal() {
    call POST "$DEMO/terminal" >terminal \
        -d "$(jq -n --arg script "${1:-}" '{command: "/bin/sh", args: ["-c", $script]}')"
    mapfile -t SOCKET < <(jq -r '.ws_url, .stream_auth' terminal)
    TERMINAL=$DEMO/terminal/$(jq -r .session_id terminal)
}

# probe [SCRIPT [AWAITED]]: one terminal's whole life. Fills `output` and `end`.
probe() {
    new_terminal "${1:-}"
    program socket_probe "${SOCKET[@]}" "${2:-}" >output 2>end
    call DELETE "$TERMINAL" >/dev/null
}

# hold_terminal INPUT [SCRIPT]: the same, left running as PROBE.
hold_terminal() {
    new_terminal "${2:-}"
    printf %s "$1" >input
    : >output
    /usr/bin/python3 "$TESTS/mount/programs/socket_probe.py" "${SOCKET[@]}" <input >output 2>end &
    PROBE=$!
}

sorted_processes() {
    fake processes demo | sort
}

test_soma_sweeps_all_but_survivors() {
    start
    fake soma demo
    is 1 run_in_demo 'ls /run; echo $SOMA_SANDBOX; setsid sleep 300 &'
    eventually is '' fake processes demo
    run_in_demo 'mkdir /run/soma; cd /run/soma; printf "0\n1\nx\n" >survivors
        sleep 301 & echo $! >>survivors; sleep 302 &'
    run_in_demo 'echo $$ >>/run/soma/survivors; sleep 303 &'
    run_in_demo 'setsid -w bash -c "echo \$\$ >>/run/soma/survivors; set -m; sleep 304 &"'
    call POST "$DEMO/exec/stream" -d '{"command": "sleep 305 &"}'
    call POST "$DEMO/exec" -d '{"command": "echo $$ >>/run/soma/survivors; sleep 306", "timeout": 1}'
    eventually is $'sleep 301\nsleep 303\nsleep 304' sorted_processes
}

test_somas_terminal_is_swept_unless_listed() {
    start
    fake soma demo
    hold_terminal $'mkdir /run/soma; echo $$ >/run/soma/survivors; echo "<$PWD $SOMA_SANDBOX>"\n'
    eventually has '</ 1>' cat output
    run_in_demo true
    is '/bin/sh -i' fake processes demo
    kill -USR1 "$PROBE"
    eventually is pong cat end
    run_in_demo 'rm /run/soma/survivors'
    wait "$PROBE"
    is $'pong\n1000' cat end
    call DELETE "$TERMINAL"
}

test_soma_has_one_terminal_for_each_sandbox() {
    start
    fake soma demo
    fake set ws_refusal=close
    new_terminal
    local first=$TERMINAL
    probe <<<exit
    is 4013 cat end
    DEMO=sandboxes/$(fake add name=other)
    fake soma other
    probe <<<exit
    is 1000 cat end
    call DELETE "$first"
}

test_ends_a_terminal_at_its_lifetime() {
    start
    fake set terminal_lifetime=0.2
    probe 'sleep 300' </dev/null
    is 4008 cat end
}

# backends: plain
test_mangles_bytes() {
    start
    fake set terminal=echo
    printf 'a\0\n\21\23\303\251\377.' >input
    new_terminal
    mangled() {
        fake set "mangle=$1"
        fake cut out $((${#2} / 2))
        program socket_probe "${SOCKET[@]}" <input 2>end | od -An -tx1 | tr -d ' ' >output
        is "$2" cat output
    }
    mangled none 61000a1113c3a9ff2e
    mangled input_7bit 61000a111343297f2e
    mangled output_7bit 61000a111343297f2e
    mangled output_utf8 61000a1113c3a9efbfbd2e
    mangled crlf 61000d0a1113c3a9ff2e
    mangled xon_xoff 61000ac3a9ff2e
    mangled nul 610a1113c3a9ff2e
    call DELETE "$TERMINAL"
}

test_has_guests_that_cannot_execute() {
    start
    local places='/tmp /var/tmp /home/user /dev/shm'
    local try="for d in $places; do test -s \$d/true || echo lost; \$d/true && echo \$d; done"
    run_in_demo "for d in $places; do cp /bin/true \$d; done"
    is "${places// /$'\n'}" run_in_demo "$try"
    fake noexec demo /tmp /var/tmp
    is $'/home/user\n/dev/shm' run_in_demo "$try"
    fake noexec demo /home/user /dev/shm
    is '' run_in_demo "$try"
}

test_names_another_machine() {
    start
    fake machine demo riscv64
    is $'riscv64\nLinux' run_in_demo 'uname -m; uname'
    fake busybox demo
    is $'riscv64\nLinux' run_in_demo 'uname -m; uname'
}

test_cuts_successive_sockets_at_exact_bytes() {
    start
    head -c 9000000 /dev/urandom >"$(guest_file /tmp/blob)"
    fake cut out 0,8000001 count=2
    for size in 0 8000001 0 8000001 9000000; do
        probe 'stty raw; cat /tmp/blob' </dev/null
        cmp output <(head -c $size "$(guest_file /tmp/blob)")
        is $((size == 9000000 ? 1000 : 1006)) cat end
    done
    fake cut in 100001
    head -c 200000 /dev/urandom >input
    probe 'trap "" HUP; stty raw -echo; printf go; cat >/tmp/got' go <input
    is 1006 cat end
    truncate -s 100001 input
    eventually cmp "$(guest_file /tmp/got)" input
    is 5 fake cuts
    is $'0 0\n0 8000001\n0 0\n0 8000001\n0 9000000\n100001 2' fake traffic
}

# backends: plain
test_an_open_socket_falls_silent() {
    start
    hold_terminal '' 'printf abc; exec sleep 300'
    eventually is abc cat output
    fake cut out 2 on=open how=silent
    fake frames output:defg output:h
    eventually is abcde cat output
    is 1 fake cuts
    kill -USR1 "$PROBE"
    local silent=$TERMINAL
    mkdir second
    (cd second && probe 'printf other' </dev/null && is other cat output)
    is 'sleep 300' fake processes demo
    call DELETE "$silent"
    eventually is '' fake processes demo
    is '' cat end
    fake reset_all
    wait "$PROBE"
    is 1006 cat end
    is abcde cat output
}

remaining_is() {
    test "$(fake show demo timeout_remaining_ms)" "$@"
}

# has_restarted_since MICROSECONDS
has_restarted_since() {
    remaining_is -gt $((3600000 - (${EPOCHREALTIME/./} - $1) / 1000))
}

# restarts COMMAND...: it restarts the idle clock.
restarts() {
    eventually remaining_is -lt 3599700
    local before=${EPOCHREALTIME/./}
    "$@"
    eventually has_restarted_since "$before"
}

# backends: plain
test_has_an_idle_clock() {
    start
    fake set idle_clock=true terminal=echo
    new_terminal
    restarts run_in_demo true
    fake cut in 1
    restarts program socket_probe "${SOCKET[@]}" <<<x
    fake change demo timeout_sec=1
    eventually is stopped fake show demo state
    is 0 fake show demo timeout_remaining_ms
    call DELETE "$TERMINAL"
}

process_state() {
    ps -o state= -p "$(<"$(guest_file /tmp/pid)")"
}

test_a_pause_can_freeze_the_guest() {
    start
    run_in_demo 'setsid sleep 300 & echo $! >/tmp/pid'
    eventually is 'sleep 300' fake processes demo
    call POST "$DEMO/pause"
    eventually is S process_state
    call POST "$DEMO/resume"
    fake set pause=frozen
    call POST "$DEMO/pause"
    is T process_state
    call POST "$DEMO/resume"
    eventually is S process_state
}

test_a_copy_holds_the_disk_or_the_processes() {
    start
    run_in_demo 'mkfifo /tmp/fifo; touch /workspace/a /tmp/b /var/tmp/c ~/d /dev/shm/e
        setsid sleep 300 &'
    eventually is 'sleep 300' fake processes demo
    local files='ls /workspace /tmp /var/tmp ~ /dev/shm | grep -x "[a-z][a-z]*" | sort | xargs'
    local snapshot
    call POST "$DEMO/fork" -d '{"name": "disk"}'
    DEMO=sandboxes/$(fake show disk id) is 'a b c d' run_in_demo "$files"
    is '' fake processes disk
    fake set fork_holds=processes
    snapshot=$(call POST "$DEMO/snapshots" | jq -r .data.id)
    run_in_demo 'touch /tmp/later'
    call POST "$DEMO/restore/$snapshot" -d '{"name": "memory"}'
    is 'sleep 300' fake processes memory
    is '' fake processes demo
    DEMO=sandboxes/$(fake show memory id) is 'a b c d e fifo' run_in_demo "$files"
    is 'a b c d e later' run_in_demo "$files"
    fake expire demo
    is 'a b c d later' run_in_demo "$files"
    fake set tmp_on_stop=emptied idle_clock=true
    fake change demo idle_timeout_sec=1
    eventually is stopped fake show demo state
    fake set idle_clock=false
    is 'a c d' run_in_demo "$files"
}
