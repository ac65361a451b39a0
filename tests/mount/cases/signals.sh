# Every kind of blocked call ends on a signal, and with the mount.
# backends of all: plain

declare -A CALLS=(
    [read_data]='cat $BOX/pty/work/data'
    [write_data]='dd if=/dev/zero of=$BOX/pty/deaf/data bs=1M'
    [wait_terminal]='cat $BOX/pty/work/wait'
    [reply]='cat $BOX/pty/deaf/reply'
    [read_stdout]='cat $BOX/exec/job/stdout'
    [read_before_a_run]='cat $BOX/exec/idle/stderr'
    [wait_command]='cat $BOX/exec/job/wait'
    [open_new]='cat $MNT/sick/pty/new'
    [open_starting]='cat $MNT/sick/pty/starting/data'
    [open_resuming]='socat -u $MNT/asleep/pty/new,rdwr -'
    [kill]='dd if=kill of=$MNT/sick/exec/job/ctl'
    [verb]='dd if=extend of=$MNT/sick/ctl'
    [second_verb]='dd if=extend of=$MNT/sick/ctl'
    [create]='dd if=create of=$MNT/.miosa/ctl'
    [list]='ls $MNT'
    [workspace_list]='ls $MNT/sick/workspace/'
    [workspace_lookup]='stat $MNT/sick/workspace/unknown'
    [fetch]='cat $MNT/slow/workspace/file'
    [store]='cp large $MNT/slow/workspace/copy'
    [workspace_mkdir]='mkdir $MNT/slow/workspace/within/new'
)
declare -A PIDS

prepare_calls() {
    start_fake
    fake add name=sick >/dev/null
    fake add name=slow >/dev/null
    fake add name=asleep state=paused >/dev/null
    echo kill >./kill
    echo 'extend 60' >extend
    echo 'create fresh' >create
    head -c 200K /dev/zero | tee large >"$(fake path slow /workspace/file)"
    mkdir "$(fake path slow /workspace/within)"
    mount_fake timeout=300 lifecycle_timeout=300

    named_terminal work
    named_terminal deaf
    put "$PTY/data" "stty raw -echo; echo RE''ADY; exec sleep 300"
    eventually has READY cat "$PTY/log"
    put "$PTY/ctl" $'deadline 300000\nquiet 300000'
    mkdir "$BOX/exec/idle"
    for box in "$BOX" "$MNT/sick"; do
        BOX=$box start_command job 'exec sleep 300'
        eventually is running field "$box/exec/job/status" state
    done

    fake fault stall sandbox=sick
    fake fault stall route=list,create,resume,download,upload
    fake fault stall route=exec 'body=mkdir -m 0'
    mkdir "$MNT/sick/pty/starting"
    eventually listing_is_stale
}

listing_is_stale() {
    test -e "$MNT/demo" && arrived route=list answer=None
}

start_calls() {
    local name
    for name in "${!CALLS[@]}"; do
        env --default-signal sh -c "exec ${CALLS[$name]}" >"$name.out" 2>"$name.said" &
        PIDS[$name]=$!
    done
    eventually all_are_held
}

# Twice in a row without having run, as a call may pass through several short waits first.
all_are_held() {
    local name statuses=() before
    for name in "${!PIDS[@]}"; do
        blocked "${PIDS[$name]}" || { echo "$name is not held: $(cat "$name.said")" && return 1; }
        statuses+=("/proc/${PIDS[$name]}/status")
    done
    before=$(grep ctxt_switches "${statuses[@]}")
    sleep 0.5
    is "$before" grep ctxt_switches "${statuses[@]}"
}

all_have_ended() {
    local pid
    for pid in "${PIDS[@]}"; do
        absent "/proc/$pid"
    done
}

# expect_failures NAME...: those calls ended by themselves, and not as if all were well.
expect_failures() {
    eventually all_have_ended
    for name; do
        if wait "${PIDS[$name]}"; then
            fail "$name reported success"
        fi
    done
}

# Else the fake would make terminals whose ids nobody can receive.
clean_up_with_a_new_mount() {
    fake change sick state=destroyed
    fake clear
    mount_fake
    eventually no_terminals_left
    eventually guest_lacks 'sleep 300'
}

test_a_signal_ends_every_call() {
    prepare_calls
    for signal in INT KILL; do
        start_calls
        kill "-$signal" "${PIDS[@]}"
        eventually all_have_ended
        for name in "${!PIDS[@]}"; do
            expect_status $((128 + $(kill -l $signal))) wait "${PIDS[$name]}"
        done
    done
    fake clear
    is ok in_terminal 'echo ok'
}

test_sigterm_ends_every_call_and_cleans_up() {
    prepare_calls
    start_calls
    kill -TERM "$(daemon_pid)"
    wait "${PIDS[read_data]}"
    fake clear
    expect_daemon_exit 0
    expect_failures write_data open_new open_starting open_resuming verb create
    is unknown cat wait_terminal.out
    is 137 cat wait_command.out
    no_terminals_left
    eventually guest_lacks 'sleep 300'
    eventually lacks 'sleep 300' fake processes sick
}

test_a_second_ctrl_c_does_not_wait_for_the_service() {
    prepare_calls
    start_calls
    kill -INT "$(daemon_pid)"
    wait "${PIDS[read_data]}"
    kill -INT "$(daemon_pid)"
    expect_daemon_exit 0
    expect_failures list workspace_list workspace_lookup fetch store workspace_mkdir
    clean_up_with_a_new_mount
}

test_a_forced_unmount_ends_every_call() {
    prepare_calls
    start_calls
    expect_failure 'target is busy' umount "$MNT"
    all_are_held
    umount -f "$MNT" || true # it is busy until the callers have gone
    expect_failures "${!PIDS[@]}"
    fake clear
    expect_daemon_exit 0
    ! mounted || umount "$MNT"
    no_terminals_left
}

test_the_daemons_death_ends_every_call() {
    prepare_calls
    start_calls
    crash_daemon
    expect_failures "${!PIDS[@]}"
    clean_up_with_a_new_mount
}

test_a_lazy_unmount_ends_with_the_last_call() {
    mount_fake
    named_terminal work
    in_background cat "$PTY/wait"
    umount -l "$MNT"
    blocked $!
    interrupt $!
    expect_daemon_exit 0
    no_terminals_left
}

# ends_early COMMAND...: killed in a call that has a short deadline, it is gone before that fails.
ends_early() {
    local before
    before=$(<"$MNT/.miosa/errors")
    in_background "$@"
    kill -KILL $!
    wait $! || true
    is "$before" cat "$MNT/.miosa/errors"
}

test_a_signal_also_ends_the_short_waits() {
    mount_fake timeout=300
    append "$BOX/env" A=1
    mkdir "$BOX"/workspace/{from,to}
    fake fault stall route=exec 'body=mv -f'
    eventually ends_early mv "$BOX/workspace/from" "$BOX/workspace/to/"
    fake fault stall route=list,get,exec
    eventually listing_is_stale
    eventually ends_early stat "$MNT/unknown"
    eventually ends_early cat "$BOX/metrics"
    locks=("$STATE"/env/*.lock)
    exec 4<"${locks[0]}"
    flock 4
    eventually ends_early sh -c 'echo B=2 >>"$BOX/env"'
}

test_a_child_that_ends_does_not_interrupt_an_open() {
    mount_fake
    fake fault stall route=terminal
    in_background bash -c 'trap : CHLD WINCH; exec 3<>"$BOX/pty/new"'
    eventually arrived route=terminal
    kill -CHLD $!
    kill -WINCH $!
    fake clear
    wait $!
    requested 1 route=terminal

    # The kernel tells of the first signal only.
    fake fault stall route=terminal
    in_background bash -c 'trap : WINCH; exec 3<>"$BOX/pty/new"'
    eventually requested 2 route=terminal
    kill -WINCH $!
    eventually has '^State:.D' cat /proc/$!/status
    interrupt $! KILL
}
