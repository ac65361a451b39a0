# Past a limit comes a clear refusal, and the mount goes on. Each file's own cases have the rest.

test_an_endless_reply_is_cut_off() {
    measure_memory
    start_fake
    echo content >"$(guest_file /workspace/file)"
    mount_fake timeout=300
    before=$(daemon_peak_rss)

    fake fault endless route=terminal
    expect_refused EIO open_terminal
    noted 'reply is over 32 MiB'

    fake fault endless route=stream 'text=data: '
    start_command job true
    is unknown cat "$JOB/wait"
    noted 'event of over 4 MiB'

    # A transfer has no deadline while bytes arrive.
    fake fault endless route=download status=403
    expect_refused EACCES cat "$BOX/workspace/file"

    expect_growth "$before" 150000
    fake clear
    is ok in_terminal 'echo ok'
}

# backends: plain
test_odd_frames_cost_no_memory_and_broken_ones_are_an_error() {
    measure_memory
    mount_fake
    fake set terminal=script
    open_terminal
    before=$(daemon_peak_rss)
    megabyte=$(head -c 1M /dev/zero | tr '\0' x)
    fake frames "text:$megabyte" output:$'after\n'
    await_line '^after$'
    # A frame that claims a terabyte, and ends with its connection.
    fake frames raw:827f0000010000000000616263 leave
    expect_errno ECONNRESET cat <&3
    expect_growth "$before" 8000

    open_terminal
    fake frames raw:8f00 # no such opcode
    expect_errno ECONNRESET cat <&3
    is unknown cat "$PTY/wait"
}

# backends: plain
test_an_overlong_url_or_token_is_refused_and_its_terminal_deleted() {
    mount_fake
    long=$(printf 'x%.0s' {1..8193})
    url=${FAKE_URL/http/ws}
    for fields in "\"ws_url\": \"$url/${long:0:1900}\"" \
        "\"ws_url\": \"$url\", \"stream_auth\": \"$long\""; do
        fake fault reply route=terminal count=1 "text={\"session_id\": \"s\", $fields}"
        expect_refused EIO open_terminal
        has 'too long' tail -n 1 "$BOX/errors"
        fake clear
    done
    requested 0 route=socket
    eventually requested 2 route=terminal_delete
}

test_terminals_and_commands_are_counted() {
    mount_fake
    cd "$BOX/exec" || return
    mkdir job{1..4096}
    expect_refused EDQUOT mkdir more
    rmdir job1
    mkdir more

    # They all wait for one resume, so none costs a socket.
    fake change demo state=paused
    eventually is paused field "$BOX/status" state
    fake fault stall route=resume
    cd "$BOX/pty" || return
    mkdir work{1..16384}
    expect_refused EDQUOT mkdir more
    rmdir work1
    mkdir more
    unmount
}

# shellcheck disable=SC2034 # the library reads both
# backends: plain
test_running_out_of_descriptors_is_no_outage() {
    ERRNO_TEXT[EMFILE]='Too many open files'
    DAEMON_WRAPPER=(prlimit --nofile=40:40)
    mount_fake
    fake set terminal=echo
    open_terminal
    held=()
    while exec {next}<>"$BOX/pty/new"; do
        held+=("$next")
    done 2>said
    has 'Too many open files' cat said
    noted 'ulimit'
    # The second needs a connection of its own.
    fake fault stall route=extend
    in_background sh -c 'echo extend 60 >"$BOX/ctl"'
    eventually arrived route=extend
    # A terminal takes several descriptors, so the refused one may have left some.
    prlimit --pid "$(daemon_pid)" --nofile=8:40
    expect_refused EMFILE put "$BOX/ctl" 'extend 70'
    prlimit --pid "$(daemon_pid)" --nofile=40:40
    is up field "$MNT/.miosa/status" link
    fake clear
    type_line alive
    await_line '^alive$'
    for next in "${held[@]}"; do
        exec {next}>&-
    done
    eventually open_terminal
}

# backends: channel plain
test_holes_stay_holes_however_many() {
    if on_channel; then mount_served; else mount_workspace fake; fi
    local count=17000
    on_channel || count=200
    program workspace_calls holes sparse $count
    cp --sparse=always sparse "$WS/file"
    cmp sparse "$GUEST/file"
    is "$(program workspace_calls extents sparse)" program workspace_calls extents "$GUEST/file"
    expect_between "$(du -k "$WS/file" | cut -f1)" $((count * 4)) $((count * 5)) KiB
    on_channel || return 0
    program workspace_calls holes "$GUEST/theirs" 50
    in_guest true
    is "50 $((49 * 16384 + 4))" program workspace_calls extents "$WS/theirs"
}
