# Which errno a failure gives, what errors says, and outages.

TIME='[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}Z'

# gives ERRNO STATUS CODE
gives() {
    fake fault status route=terminal "status=$2" "code=$3"
    expect_refused "$1" open_terminal
    fake clear
}

test_each_refusal_has_its_errno() {
    mount_fake timeout=5
    gives EACCES 403 insufficient_scope
    gives EDQUOT 402 INSUFFICIENT_CREDITS
    gives EDQUOT 429 SANDBOX_LIMIT_REACHED
    gives EIO 500 INTERNAL_ERROR
    gives EIO 502 AGENT_UNAVAILABLE
    gives EIO 418 NOVEL
    is up field "$MNT/.miosa/status" link
    gives ENOENT 404 NOT_FOUND
}

test_every_error_body_is_understood() {
    mount_fake timeout=5
    for shape in object auth text flat detail errors plain empty; do
        fake set error_body=$shape
        gives EDQUOT 402 INSUFFICIENT_CREDITS
        has 'request req-[0-9]+' tail -n 1 "$BOX/errors"
    done
    for shape in object auth text flat; do
        fake set error_body=$shape error_codes=lower
        gives EDQUOT 429 SANDBOX_LIMIT_REACHED
    done
    requested 12 route=terminal
}

test_a_rate_limit_is_waited_out() {
    mount_fake
    fake fault 429 route=terminal count=1
    open_terminal
    requested 2 route=terminal
}

test_a_rate_limit_past_the_deadline_is_busy() {
    mount_fake timeout=2
    fake fault 429 route=terminal retry_after=5 # so that no try is under way at the deadline
    expect_refused EBUSY open_terminal
    expect_between "$(fake count route=terminal)" 1 3 'tries'
}

test_no_answer_by_the_deadline_is_a_timeout() {
    mount_fake timeout=3
    fake fault stall route=terminal
    expect_refused ETIMEDOUT open_terminal
    # Else the fake would make a terminal whose id nobody can receive.
    fake change demo state=destroyed
}

test_a_line_has_time_path_cause_cure_and_request() {
    mount_fake
    fake fault status route=terminal status=402 code=INSUFFICIENT_CREDITS
    expect_errno EDQUOT open_terminal
    id=$(fake log route=terminal | jq -r .request_id)
    noted "^$TIME [^ ]*pty/[^ ]+: .+; .+ \(request $id\)$"
}

test_the_mount_has_every_sandboxs_lines() {
    start_fake
    fake add name=other
    mount_fake
    expect_errno EINVAL append "$BOX/env" bad
    expect_errno EINVAL append "$MNT/other/env" bad
    is 1 grep -c '' "$BOX/errors"
    has "^$TIME demo/env: .+; " head -n 1 "$MNT/.miosa/errors"
    has "^$TIME other/env: .+; " tail -n 1 "$MNT/.miosa/errors"
}

test_the_last_64_lines_are_kept_newest_last() {
    mount_fake
    for number in {1..70}; do
        append "$BOX/env" "AGENT_BROWSER_NOVEL${number}X=1"
    done
    for file in "$BOX/errors" "$MNT/.miosa/errors"; do
        is 64 grep -c '' "$file"
        has NOVEL7X head -n 1 "$file"
        has NOVEL70X tail -n 1 "$file"
    done
}

test_the_services_text_adds_no_line() {
    mount_fake
    fake fault status route=terminal status=500 'message="one\ntwo\u001b[2J"'
    expect_errno EIO open_terminal
    lacks '^two|[[:cntrl:]]' cat "$BOX/errors"
    noted one
}

# backends: plain
test_no_key_or_token_is_ever_shown() {
    mount_fake
    fake fault status route=terminal count=1 status=500 "message=bad key $FAKE_KEY"
    expect_errno EIO open_terminal
    fake fault status route=socket status=401
    expect_errno EACCES open_terminal
    noted 'bad key'
    lacks "$FAKE_KEY|stream_[0-9a-f]{24}" cat "$MNT"/.miosa/{errors,status} "$HARNESS/mnt.log"
    lacks "$FAKE_KEY" ps -eo args
}

test_a_revoked_key_is_reported_as_such() {
    mount_fake
    fake key msk_u_replaced
    expect_refused EACCES open_terminal
    is key_refused field "$MNT/.miosa/status" link
    is demo ls "$MNT"
    fake key "$FAKE_KEY"
    WAIT_MAX=40 eventually is ok in_terminal 'echo ok'
    is up field "$MNT/.miosa/status" link
}

link_is_down() {
    (open_terminal) || true
    is down field "$MNT/.miosa/status" link
}

# outage HOW
outage() {
    mount_fake timeout=4
    named_terminal work
    append "$BOX/env" KEPT=1
    fake down "$1"
    expect_refused EHOSTUNREACH,ETIMEDOUT open_terminal
    eventually link_is_down

    local began=$SECONDS
    for _ in {1..20}; do
        expect_errno EHOSTUNREACH open_terminal
    done
    expect_between $((SECONDS - began)) 0 15 'seconds for 20 calls, of which each may wait 4'

    is demo ls "$MNT"
    has KEPT=1 cat "$BOX/env"
    noted .
    has '\$' cat "$PTY/log" "$PTY/screen"
    rmdir "$PTY"
    fake up
    WAIT_MAX=40 eventually is ok in_terminal 'echo ok'
    is up field "$MNT/.miosa/status" link
    WAIT_MAX=40 eventually no_shell_left
}

test_a_refusing_service_fails_calls_at_once_and_comes_back() {
    outage refuse
}

test_a_silent_service_fails_calls_at_once_and_comes_back() {
    outage black_hole
}

# backends: plain
test_a_waiting_read_fails_when_the_link_dies() {
    mount_fake
    open_terminal
    start_command job 'echo begun; sleep 300'
    eventually has begun cat "$JOB/log"
    in_background cat "$PTY/data" 2>said
    fake down refuse
    expect_status 1 wait $!
    has "${ERRNO_TEXT[ECONNRESET]}" cat said
    is unknown cat "$JOB/wait"
}

test_one_sick_sandbox_delays_no_other() {
    start_fake
    fake add name=well
    mount_fake timeout=300
    fake fault stall sandbox=demo
    local stalled=()
    for _ in {1..20}; do
        in_background bash -c 'exec 3<>"$BOX/pty/new"'
        stalled+=($!)
    done
    eventually arrived sandbox=demo
    mkdir "$BOX/pty/work" "$BOX/exec/job"
    ls -lR "$MNT" >/dev/null
    rmdir "$BOX/pty/work" "$BOX/exec/job"
    BOX=$MNT/well is ok in_terminal 'echo ok'
    has '^mem_pct' cat "$MNT/well/metrics"
    for pid in "${stalled[@]}"; do
        interrupt "$pid" KILL
    done
    is up field "$MNT/.miosa/status" link
}
