# What a killed daemon, a dead local server, a second mount and a full disk leave behind.
# backends of all: channel plain

# start_work NUMBER: a terminal, and a command that runs `sleep NUMBER`.
start_work() {
    local BOX=$MNT/demo
    named_terminal work
    start_command job "exec sleep $1"
    eventually pgrep -fx "sleep $1"
}

no_records_left() {
    is '' find "$STATE/live" -type f
}

test_the_next_mount_cleans_up_after_the_dead_and_spares_the_living() {
    MNT=$CASE/second mount_fake
    MNT=$CASE/second start_work 1111
    living=$(fake terminals)
    mount_fake
    start_work 2222
    crash_daemon
    is 2 grep -c '' <(fake terminals)

    # The clean-up is itself cut short, and a record is damaged.
    fake fault stall route=terminal_delete,exec
    mount_fake
    eventually is 2 field "$MNT/.miosa/status" pending_cleanups
    crash_daemon
    mkdir "$STATE/live/damaged"
    head -c 100 /dev/urandom >"$STATE/live/damaged/1"
    stalled=$(fake count route=terminal_delete)
    mount_fake
    eventually differs "$stalled" fake count route=terminal_delete
    fake clear

    eventually is "$living" fake terminals
    eventually guest_lacks 'sleep 2222'
    guest_runs 'sleep 1111'
    is running field "$CASE/second/demo/pty/work/status" state
    unmount "$CASE/second"
    rm -r "$STATE/live/damaged"
    eventually no_records_left
}

test_clean_up_wakes_no_sandbox() {
    mount_fake
    start_work 2222
    crash_daemon
    fake change demo state=paused
    mount_fake
    eventually no_terminals_left
    eventually is 1 field "$MNT/.miosa/status" pending_cleanups
    unmount
    is 0 fake show demo wakes
    fake change demo state=running
    mount_fake
    eventually guest_lacks 'sleep 2222'
}

# backends: plain
test_a_kill_that_had_to_queue_wakes_no_sandbox() {
    mount_fake
    start_command job 'exec sleep 2222'
    eventually guest_runs 'sleep 2222'
    fake fault 429 route=exec count=1 retry_after=6
    rmdir "$JOB"
    eventually arrived route=exec
    fake change demo state=paused
    looks=$(fake count route=get,exec)
    eventually differs "$looks" fake count route=get,exec
    unmount
    is 0 fake show demo wakes
}

test_an_unmount_that_cannot_clean_up_ends_and_leaves_it_to_the_next() {
    mount_fake timeout=3
    start_work 2222
    fake down black_hole
    unmount
    has '2 terminals or commands are left' cat "$HARNESS/mnt.log"
    fake up
    mount_fake
    eventually no_terminals_left
    eventually guest_lacks 'sleep 2222'
    eventually no_records_left
}

test_two_mounts_share_env_and_lose_no_update() {
    mount_fake
    MNT=$CASE/second mount_fake
    writers=()
    for mount in mnt second; do
        for number in {1..25}; do
            append "$CASE/$mount/demo/env" "$mount$number=1"
        done &
        writers+=($!)
    done
    wait "${writers[0]}"
    wait "${writers[1]}"
    is 50 grep -c '=1$' "$BOX/env"
    cmp "$BOX/env" "$CASE/second/demo/env"
    is 1 in_guest 'echo $second25'
}

# backends: plain
test_a_full_disk_refuses_env_and_keeps_the_old_value() {
    mkdir "$STATE"
    mount -t tmpfs -o size=256k,mode=700 none "$STATE"
    mount_fake
    put "$BOX/env" A=old
    expect_errno ENOSPC cp /dev/zero "$STATE/filler"
    expect_refused ENOSPC put "$BOX/env" A=new
    expect_refused ENOSPC append "$BOX/env" B=new
    is A=old cat "$BOX/env"
    is old in_terminal 'echo $A'
    noted 'clean-up after a crash.*No space'
    crash_daemon
    mount_fake
    is A=old cat "$BOX/env"
    rm "$STATE/filler"
    put "$BOX/env" A=new
    is new in_guest 'echo $A'
}

no_local_process() {
    refute pgrep -af 'miosafs-local|bwrap|^sleep 2222|bash -l'
}

test_a_dead_local_server_is_explained_and_leaves_no_guest() {
    mount_local
    start_work 2222
    kill -KILL "$(pgrep -P "$(daemon_pid)")"
    expect_errno ECONNRESET cat "$BOX/pty/work/data"
    is unknown cat "$BOX/exec/job/wait"
    eventually has 'miosafs-local has ended with signal 9; mount again' cat "$MNT/.miosa/errors"
    expect_refused EHOSTUNREACH open_terminal
    noted 'pty/.*miosafs-local has ended'
    eventually is unknown field "$BOX/metrics" health
    is demo ls "$MNT"
    eventually no_local_process
    unmount
    mount_local
    is ok in_guest 'echo ok'
    unmount
    no_records_left
}

test_a_dead_daemon_leaves_no_local_guest() {
    mount_local
    start_work 2222
    in_guest 'echo kept > file; setsid sleep 2222 >/dev/null 2>&1 &'
    crash_daemon
    eventually no_local_process
    mount_local
    is kept in_guest 'cat file'
    unmount
    no_records_left
}
