# Kept work with the `local` source, whose server then outlives the mount.

# keep_sleeper NAME: prints `before`, and after `wake_sleeper` prints `after` and exits with 3.
keep_sleeper() {
    JOB=$BOX/exec/$1
    mkdir "$JOB"
    put "$JOB/ctl" keep
    put "$JOB/cmd" 'echo before; sleep 4001; echo after; exit 3'
    eventually pgrep -fx 'sleep 4001'
}

wake_sleeper() {
    kill "$(pgrep -fx 'sleep 4001')"
}

server_pid() {
    pgrep -of '^[^ ]*/miosafs-local '
}

no_local_process() {
    refute pgrep -af 'miosafs-local|miosafs-guest|bwrap|^sleep 400'
}

# Reads the kept command's result, removes it, and ends the mount and so all else.
collect_and_unmount() {
    is 3 cat "$JOB/wait"
    is $'before\nafter' cat "$JOB/stdout"
    rmdir "$JOB"
    unmount
    no_local_process
}

test_a_command_outlives_two_mounts() {
    mount_local
    keep_sleeper train
    put "$MNT/.miosa/ctl" 'create other'
    BOX=$MNT/other in_guest 'setsid sleep 4002 >/dev/null 2>&1 &'
    eventually pgrep -fx 'sleep 4002'
    unmount
    has "runs on for kept work, as process $(server_pid)$" cat "$HARNESS/mnt.log"
    eventually refute pgrep -fx 'sleep 4002'
    mount_local
    BOX=$MNT/other is ok in_guest 'echo ok'
    unmount
    wake_sleeper
    mount_local
    collect_and_unmount
}

test_a_command_outlives_killed_daemons() {
    mount_local
    keep_sleeper train
    crash_daemon
    mount_local
    crash_daemon
    mount_local
    wake_sleeper
    collect_and_unmount
}

test_a_terminal_outlives_the_mount() {
    mount_local
    named_terminal work
    put "$PTY/ctl" keep
    put "$PTY/data" 'word=remembered; echo se""t'
    eventually has 'set' cat "$PTY/log"
    unmount
    mount_local
    put "$PTY/data" 'echo "[$word]"'
    eventually has '\[remembered\]' cat "$PTY/log"
    rmdir "$PTY"
    unmount
    no_local_process
}

test_a_paused_sandbox_stays_paused() {
    mount_local
    keep_sleeper train
    put "$BOX/ctl" pause
    unmount
    mount_local
    is paused field "$BOX/status" state
    has '^T' ps -o stat= -p "$(pgrep -fx 'sleep 4001')"
    put "$BOX/ctl" resume
    wake_sleeper
    collect_and_unmount
}

test_unkept_work_ends_with_the_mount() {
    mount_local
    keep_sleeper train
    put "$JOB/ctl" unkeep
    unmount
    no_local_process
}

test_a_stopped_sandbox_holds_no_server() {
    mount_local
    keep_sleeper train
    put "$BOX/ctl" stop
    unmount
    no_local_process
}

test_the_server_holds_nothing_of_its_caller() {
    mkfifo pipe
    cat pipe >said &
    reader=$!
    mkdir "$MNT"
    miosafs local "$MNT" -f -o "state_dir=$STATE" >pipe 2>&1 7>&1 &
    daemon=$!
    eventually mounted
    keep_sleeper train
    kill -HUP "$daemon"
    wait "$daemon"
    wait "$reader"
    is / readlink "/proc/$(server_pid)/cwd"
    kill "$(server_pid)"
    eventually no_local_process
}

test_the_death_of_a_joined_server_is_explained() {
    mount_local
    keep_sleeper train
    unmount
    mount_local
    kill -KILL "$(server_pid)"
    eventually has 'miosafs-local has ended.*mount again' cat "$MNT/.miosa/errors"
    eventually no_local_process
    unmount
    mount_local
    is ok in_guest 'echo ok'
    unmount # with the record of work that died
    eventually no_local_process
}

# A pid namespace of its own is also what marks a guest.
test_another_namespace_gets_no_key() {
    mount_local
    keep_sleeper train
    unmount
    for namespace in --net --pid; do
        expect_status 1 unshare "$namespace" --fork --mount-proc \
            miosafs local "$MNT" -o "state_dir=$STATE" 2>said
        has '^miosafs: .*kept work in another container or namespace; mount it there' cat said
    done
    mount_local
    wake_sleeper
    collect_and_unmount
}
