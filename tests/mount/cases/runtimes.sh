# SOMA, and the other ways in which a guest's runtime differs.
# backends of all: channel plain

mount_soma() {
    start_fake
    fake soma demo
    mount_fake "$@"
}

test_commands_metrics_and_files_work_on_soma() {
    mount_soma
    is $'out\né' in_guest 'printf "out\né"'
    expect_status 3 in_guest 'exit 3'
    has '^[0-9]' field "$BOX/metrics" mem_pct
    seq 5000 | tee lines >"$BOX/workspace/lines"
    cmp lines "$(guest_file /workspace/lines)"
}

# backends: plain
test_somas_sweep_ends_background_children_and_terminals() {
    mount_soma
    is started in_guest 'sleep 300 & setsid sleep 301 & echo started'
    eventually is '' fake processes demo
    named_terminal shell
    eventually guest_runs '^/bin/sh -i'
    ls "$BOX/workspace/"
    is 137 cat "$PTY/wait"
}

# backends: plain
test_a_timeout_is_one_that_soma_takes() {
    mount_soma
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" 'timeout 7200'
    start_command job true
    is 0 cat "$JOB/wait"
    requested 1 route=stream 'body="timeout":3600'
    for errors in event status; do
        fake set stream_errors=$errors
        fake fault status route=stream status=504 code=EXEC_TIMEOUT count=1
        start_command job true
        is 124 cat "$JOB/wait"
        noted 'timed out after 3600 s; this runtime allows no longer'
    done
}

# backends: plain
test_a_busy_sandbox_runs_commands_in_turn() {
    mount_soma
    start_command first 'until [ -e gate ]; do sleep 0.05; done'
    eventually is running field "$JOB/status" state
    start_command killed 'touch killed'
    start_command second 'echo ran >>runs'
    eventually has "^[2-9]" fake count route=stream answer=409
    put "$BOX/exec/killed/ctl" kill
    is starting field "$JOB/status" state
    touch "$(guest_file /workspace/gate)"
    is 0 cat "$JOB/wait"
    is $'gate\nruns' ls "$BOX/workspace/"
    is ran cat "$BOX/workspace/runs"
}

# backends: plain
test_every_wait_for_a_busy_sandbox_ends() {
    mount_fake timeout=3
    # With these delays no retry is under way at a deadline, where its outcome would be in doubt.
    fake fault status route=stream status=409 code=SANDBOX_BUSY retry_after=20
    fake fault status route=exec status=409 code=SANDBOX_BUSY retry_after=2
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" 'timeout 2'
    start_command job true
    is 125 cat "$JOB/wait"
    has 'one command at a time' field "$JOB/status" reason
    expect_refused EBUSY ls "$BOX/workspace/"
    is unknown field "$BOX/metrics" health
    is up field "$MNT/.miosa/status" link
}

# backends: plain
test_an_error_event_is_explained_or_retried() {
    mount_fake
    fake fault reply route=stream count=1 \
        text=$'event: error\ndata: {"error": {"code": "SANDBOX_BUSY"}}\n\n'
    is ran in_guest 'echo ran'
    fake fault reply route=stream count=1 \
        text=$'event: error\ndata: {"error": {"code": "GUEST_OOM", "message": "out of memory"}}\n\n'
    start_command job true
    is unknown cat "$JOB/wait"
    noted 'GUEST_OOM: out of memory.*look before you repeat it'
}

# backends: plain
test_too_much_output_is_explained() {
    mount_soma
    for errors in event status; do
        fake set stream_errors=$errors
        start_command job 'seq 1000000'
        is unknown cat "$JOB/wait"
        has 'killed the command for printing too much' field "$JOB/status" reason
        expect_errno ECONNRESET cat "$JOB/stdout" >/dev/null
        eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    done
    fake set exec_output_limit=2000
    touch "$(guest_file /workspace)"/{1..100}
    expect_refused E2BIG ls "$BOX/workspace/"
}

# backends: plain
test_a_denied_path_is_blamed_and_not_the_key() {
    mount_fake
    install -m 0 /etc/passwd "$(guest_file /workspace/private)"
    expect_refused EACCES cat "$BOX/workspace/private"
    noted 'workspace/private: the guest denies access to this path'
    lacks 'key' cat "$BOX/errors"
}

test_a_missing_workspace_is_made() {
    mount_fake
    fake no_workspace demo
    is /workspace in_guest pwd
    rmdir "$(guest_file /workspace)"
    put "$BOX/workspace/file" text
    is text cat "$(guest_file /workspace/file)"
}

test_a_workspace_that_cannot_be_made_is_explained() {
    mount_fake
    fake no_workspace demo
    touch "$(guest_file /workspace)"
    start_command job 'touch /tmp/ran'
    is 125 cat "$JOB/wait"
    noted 'could not start: mkdir.*/workspace.*the guest needs /workspace'
    expect_refused EIO ls "$BOX/workspace/"
    noted 'no /workspace, and it cannot be made'
}

test_the_sandboxs_timeout_is_named() {
    start_fake
    fake add name=fleeting persistent=false
    mount_fake
    for name in demo fleeting; do
        BOX=$MNT/$name start_command job 'exec sleep 600'
        eventually is running field "$JOB/status" state
        fake expire $name
        is unknown cat "$JOB/wait"
        has 'the sandbox was (stopped|destroyed).* its timeout .*passed.*`extend`' \
            field "$JOB/status" reason
    done
    noted 'timeout of 3600 s passed'
}
