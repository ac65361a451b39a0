# The life of a numbered terminal.
# backends of all: channel plain

test_answers_while_a_reader_waits_on_the_same_descriptor() {
    mount_fake
    for shell in bash dash; do
        has hi42 $shell -c 'exec 3<>"$BOX/pty/new"
            cat <&3 & echo "echo hi\$((6*7)); exit" >&3; wait'
    done
}

test_starts_at_its_size_with_a_term() {
    mount_fake
    is '30 120 screen-256color' in_terminal 'echo $(stty size) $TERM'
}

test_new_names_an_unused_terminal_each_time() {
    mount_fake
    first=$(readlink "$BOX/pty/new")
    has '^[0-9]+/data$' echo "$first"
    differs "$first" readlink "$BOX/pty/new"
    is $'new\nresize' ls "$BOX/pty"
    requested 0 route=terminal
    exec 3<>"$BOX/pty/$first"
    is running field "$BOX/pty/${first%/*}/status" state
    has "^${first%/*}$" ls "$BOX/pty"
}

# backends: plain
test_simultaneous_opens_get_a_terminal_each() {
    mount_fake timeout=60
    fake set terminal=echo
    local users=()
    for number in {1..30}; do
        (
            open_terminal
            type_line "from $number"
            read -r line <&3
            expect_equal "$line" "from $number"
            echo "$PTY" >>used
        ) &
        users+=($!)
    done
    for pid in "${users[@]}"; do
        wait "$pid"
    done
    is 30 grep -c '' <(sort -u used)
}

test_an_open_that_could_not_use_it_starts_nothing() {
    mount_fake
    expect_refused ENXIO put "$BOX/pty/new" ls
    expect_errno ENXIO dd if="$BOX/pty/new" iflag=nonblock
    requested 0 route=terminal
}

test_exit_gives_the_rest_then_end_of_file() {
    mount_fake
    open_terminal
    type_line 'echo last$((1 + 1)); exit 3'
    is 3 cat "$PTY/wait"
    has last2 cat <&3
    is '' cat <&3
    is exited field "$PTY/status" state
    is 3 field "$PTY/status" exit_code
    expect_errno EPIPE type_line more
    eventually no_shell_left
}

# backends: plain
test_a_close_without_an_exit_frame_is_unknown() {
    mount_fake
    fake set exit_frame=false
    open_terminal
    type_line 'exit 0'
    is unknown cat "$PTY/wait"
    cat <&3
    lacks '^exit_code [0-9]' cat "$PTY/status"
}

# backends: plain
test_an_exit_frame_without_a_number_is_unknown() {
    mount_fake
    fake set terminal=script
    open_terminal
    fake frames 'text:{"type": "exit", "exit_code": "zero"}' close:1000
    is unknown cat "$PTY/wait"
}

# ends_as_lost STEP
ends_as_lost() {
    mount_fake
    fake set terminal=script
    open_terminal
    fake frames output:buffered
    eventually is buffered cat "$PTY/log"
    fake frames "$1"
    is unknown cat "$PTY/wait"
    expect_errno ECONNRESET cat <&3 >rest
    is buffered cat rest
    is lost field "$PTY/status" state
    has . field "$PTY/status" reason
    noted "pty/${PTY##*/}"
    eventually no_shell_left
}

# backends: plain
test_a_reset_gives_the_rest_then_an_error() {
    ends_as_lost reset
}

# backends: plain
test_an_upstream_fault_gives_the_rest_then_an_error() {
    ends_as_lost close:1011
}

test_the_last_close_hangs_up() {
    mount_fake
    open_terminal
    exec 4<"$PTY/data" 3>&-
    put "$PTY/data" 'sleep 300'
    eventually guest_runs '^sleep 300'
    exec 4<&-
    eventually no_shell_left
    eventually guest_lacks 'sleep 300'
    is closed field "$PTY/status" state
    is unknown cat "$PTY/wait"
}

# backends: plain
test_a_terminal_that_the_service_already_dropped_is_no_error() {
    mount_fake
    fake set pty_survives_close=false
    is ok in_terminal 'echo ok'
    eventually arrived route=terminal_delete
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
    is '' cat "$BOX/errors"
}

# backends: channel
test_an_ended_terminals_directory_stays_a_minute() {
    mount_fake
    open_terminal
    local closed=$SECONDS
    exec 3>&-
    WAIT_MAX=75 eventually absent "$PTY"
    expect_between $((SECONDS - closed)) 59 76 'seconds that it stayed'
}

# backends: plain
test_status_counts_bytes() {
    mount_fake
    fake set terminal=echo greeting=hello
    open_terminal
    type_line 123456789
    eventually is 15 field "$PTY/status" bytes_out
    for line in 'state running' 'cols 120' 'rows 30' 'bytes_in 10' 'bytes_dropped 0' \
        'held_back 0' 'started_at [0-9-]{10}T[0-9:]{8}Z'; do
        has "^$line$" cat "$PTY/status"
    done
    lacks ^exit_code cat "$PTY/status"
}

test_wait_blocks_in_read_until_the_end() {
    mount_fake
    open_terminal
    exec 4<"$PTY/wait"
    expect_errno EAGAIN dd if="$PTY/wait" iflag=nonblock
    in_background cat "$PTY/wait" >code
    type_line 'exit 7'
    wait $!
    is 7 cat code
    is 7 cat <&4
}

# backends: plain
test_data_honours_poll_and_nonblock() {
    mount_fake
    fake set terminal=echo
    open_terminal
    is woken program poll_stream "$PTY/data" sh -c 'echo woken > "$PTY/data"'
}

test_data_is_no_tty() {
    mount_fake
    open_terminal
    expect_status 1 test -t 3
    expect_errno ENOTTY stty size <&3
}

test_socat_and_busybox_can_use_it() {
    mount_fake
    has by42 socat -t 60 - "$BOX/pty/new" <<<'echo by$((6 * 7)); exit'
    open_terminal
    type_line 'echo by$((6 * 7)); exit'
    has by42 busybox cat <&3
}

# backends: plain
test_a_signal_frees_a_reader_and_loses_nothing() {
    mount_fake
    fake set terminal=echo
    open_terminal
    for signal in INT TERM KILL; do
        in_background cat "$PTY/data"
        interrupt $! $signal
        in_background cat "$PTY/wait"
        interrupt $! $signal
    done
    type_line 'still here'
    await_line '^still here$'
}

test_ctrl_c_reaches_the_foreground_job() {
    mount_fake
    open_terminal
    type_line 'sleep 300'
    eventually guest_runs '^sleep 300'
    printf '\003' >&3
    eventually guest_lacks '^sleep 300'
    type_line 'exit'
    is 130 cat "$PTY/wait"
}

test_opening_resumes_a_sleeping_sandbox() {
    start_fake
    fake change demo state=stopped
    fake set start_delay=0.5
    mount_fake
    expect_refused EHOSTDOWN cat "$BOX/pty/new"
    requested 0 route=resume
    is awake in_terminal 'echo awake'
    requested 1 route=resume
}

test_opening_resumes_a_sandbox_that_just_fell_asleep() {
    mount_fake
    is running field "$BOX/status" state
    fake change demo state=paused
    is awake in_terminal 'echo awake'
}

test_a_failed_sandbox_has_no_terminal() {
    start_fake
    fake change demo state=error
    mount_fake
    expect_refused EHOSTDOWN open_terminal
}
