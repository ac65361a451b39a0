# Kept commands on the guest's disk: stops, copies, a killed holder, and an earlier release's.

# The guest's /tmp does not outlast it.
stop_and_resume() {
    fake set tmp_on_stop=emptied
    fake expire demo
    eventually refute pgrep -x miosafs-guest
    fake change demo state=running
}

# was_cut_short PATTERN OUTPUT: JOB's run is lost for that reason, with that output so far.
was_cut_short() {
    is unknown cat "$JOB/wait"
    is lost field "$JOB/status" state
    has "$1" field "$JOB/status" reason
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    is "$2" cat so_far
    is 1 field "$JOB/status" kept
}

test_a_finished_command_outlasts_stops_until_rmdir() {
    mount_checked
    keep_command job 'echo >>job; await go; seq 500000; echo oops >&2; exit 3'
    unmount
    release go
    eventually saved_ends 1
    for _ in 1 2; do
        stop_and_resume
        mount_checked
        is 3 cat "$JOB/wait"
        is exited field "$JOB/status" state
        cmp "$JOB/stdout" <(seq 500000)
        is oops cat "$JOB/stderr"
        has 'exit 3$' cat "$JOB/cmd"
        unmount
    done
    ran_once job
    is 600 stat -c %a "$(saved_files)"
    fake expire demo
    mount_checked
    rmdir "$JOB"
    never_woken
    put "$BOX/ctl" resume
    eventually is '' saved_files
}

test_a_run_that_a_stop_ended_shows_its_output_so_far() {
    mount_checked
    start_command other "$AWAIT echo >>other; echo begun; await never"
    keep_command job 'echo >>job; echo before; await never'
    eventually is before cat "$JOB/log"
    eventually is begun cat "$BOX/exec/other/log"
    put "$BOX/ctl" stop
    is unknown cat "$BOX/exec/other/wait"
    has 'stop' field "$BOX/exec/other/status" reason
    expect_refused EHOSTDOWN cat "$JOB/wait"
    put "$BOX/ctl" resume
    was_cut_short 'sandbox stopped' before
    unmount
    mount_checked
    was_cut_short 'sandbox stopped' before
    has '^before$' cat "$JOB/result"
    ran_once job other
    start_command job 'echo again'
    is again cat "$JOB/stdout"
    put "$JOB/ctl" unkeep
    eventually is '' saved_files
}

test_a_local_sandbox_has_them_after_a_stop_and_its_copy_does_not_run_them() {
    mount_local
    keep_command finished 'echo whole; exit 3'
    is 3 cat "$JOB/wait"
    keep_command job 'echo >>job; echo before; await never'
    eventually is before cat "$JOB/log"
    put "$BOX/ctl" 'fork copy'
    put "$MNT/copy/ctl" adopt
    JOB=$MNT/copy/exec/job was_cut_short 'copy of' before
    is_running "$JOB"
    put "$BOX/ctl" stop
    unmount
    mount_local
    put "$BOX/ctl" resume
    was_cut_short 'sandbox stopped' before
    is 3 cat "$BOX/exec/finished/wait"
    is whole cat "$BOX/exec/finished/stdout"
    is 1 grep -c '' "$BOX/workspace/job"
    rmdir "$BOX"/exec/*
    put "$MNT/copy/ctl" 'destroy copy'
}

test_a_copy_of_the_disk_leaves_the_sources_work_alone() {
    mount_checked
    start_command other "$AWAIT await go; echo other"
    keep_command job 'echo before; await go; echo after'
    eventually is before cat "$JOB/log"
    put "$BOX/ctl" 'fork copy'
    put "$MNT/copy/ctl" adopt
    JOB=$MNT/copy/exec/job was_cut_short 'copy of' before
    rmdir "$MNT/copy/exec/job"
    release go
    is $'before\nafter' cat "$JOB/stdout"
    is other cat "$BOX/exec/other/stdout"
    rmdir "$JOB"
}

# The server for rootfs does that.
test_the_disk_is_synced_for_a_command_that_is_silent_or_not_attached() {
    mount_fake
    start_command job 'exec sleep 601'
    put "$JOB/ctl" keep
    for name in first second; do
        eventually guest_lacks 'miosafs-guest files'
        put "$BOX/ctl" "snapshot $name"
        guest_runs 'miosafs-guest files /$'
        lacks 'not synced' cat "$BOX/errors"
        unmount
        mount_fake
    done
    rmdir "$JOB"
}

copy_lacks_jobs() {
    lacks 'sleep 60[12]|bash -l' fake processes copy
}

# The fake moves the processes to the copy, as it cannot have them in both.
test_a_copy_of_the_memory_ends_the_jobs_in_it_unasked() {
    mount_checked
    fake set fork_holds=processes
    is '' in_guest 'sleep 603 >/dev/null 2>&1 &'
    named_terminal work
    put "$PTY/ctl" keep
    start_command other 'sleep 601; touch twice'
    keep_command job 'echo before; sleep 602; touch twice'
    eventually guest_runs '^sleep 601'
    eventually guest_runs '^sleep 602'
    put "$BOX/ctl" 'fork copy'
    eventually copy_lacks_jobs
    has 'sleep 603' fake processes copy
    absent "$(fake path copy /workspace/twice)"
    put "$MNT/copy/ctl" adopt
    is job ls "$MNT/copy/exec"
    is $'new\nresize' ls "$MNT/copy/pty"
    JOB=$MNT/copy/exec/job was_cut_short 'copy of' before
    rmdir "$MNT/copy/exec/job" "$JOB" "$PTY"
}

test_so_does_a_restore_of_the_memory() {
    mount_checked
    fake set fork_holds=processes
    start_command other 'exec sleep 601'
    eventually guest_runs '^sleep 601'
    put "$BOX/ctl" 'snapshot busy'
    rmdir "$JOB"
    pgrep -fx 'sleep 601'
    put "$BOX/ctl" 'restore busy copy'
    eventually refute pgrep -fx 'sleep 601'
}

test_a_command_outlives_its_holder() {
    mount_checked
    keep_command killed 'await never'
    keep_command removed 'exec sleep 601'
    keep_command job 'echo >>job; echo before; await go; echo after; exit 3'
    eventually is before cat "$JOB/log"
    kill -KILL "$(holder_pid)"
    eventually noted 'exec/job: .*miosafs-guest was killed'
    is_running "$JOB"
    release go
    was_cut_short 'its status is not known' $'before\nafter'
    ran_once job
    guest_runs '^sleep 601'
    put "$BOX/exec/killed/ctl" kill
    is 137 cat "$BOX/exec/killed/wait"
    rmdir "$BOX"/exec/*
    eventually guest_lacks '^sleep 601|cmd-'
}

test_rmdir_ends_the_children_of_a_shell_that_died_with_its_holder() {
    mount_checked
    keep_command job 'sleep 601 & await go; echo fatal; wait'
    eventually guest_runs '^sleep 601'
    unmount
    kill -KILL "$(holder_pid)"
    eventually refute pgrep -x miosafs-guest
    release go
    eventually guest_lacks cmd-
    mount_checked
    was_cut_short 'miosafs-guest was killed' ''
    guest_runs '^sleep 601'
    rmdir "$JOB"
    eventually guest_lacks '^sleep 601'
}

# On a very slow machine the first holder applies it, which this cannot tell.
test_a_timeout_outlives_the_holder() {
    mount_checked
    keep_command job 'exec sleep 601'
    eventually guest_runs '^sleep 601'
    put "$JOB/ctl" $'timeout 8\nkeep' # the answer to the second confirms the first
    unmount
    kill -KILL "$(holder_pid)"
    mount_checked
    in_guest true
    eventually guest_lacks '^sleep 601'
    is 124 cat "$JOB/wait"
    rmdir "$JOB"
}

test_a_file_that_a_power_cut_has_spoilt_is_told_as_such() {
    mount_checked
    keep_command torn 'echo first; echo second; exit 3'
    is 3 cat "$JOB/wait"
    torn=$(saved_files)
    keep_command empty 'echo lost'
    is 0 cat "$JOB/wait"
    unmount
    fake expire demo
    eventually refute pgrep -x miosafs-guest
    saved_files | grep -vF "$torn" | xargs truncate -s 0
    truncate -s -7 "$torn"
    fake change demo state=running
    mount_checked
    is unknown cat "$JOB/wait"
    has 'no longer has it' field "$JOB/status" reason
    JOB=$BOX/exec/torn
    is 3 cat "$JOB/wait"
    has 'lost a part of its output' field "$JOB/status" reason
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    is first cat so_far
    rmdir "$JOB"
    eventually is '' saved_files
}

test_a_file_of_version_1_opens() {
    mount_fake
    home=$(guest_file /var/tmp)/.miosafs-guest-$(in_guest 'id -u')
    unmount
    eventually refute pgrep -x miosafs-guest
    install -D -m 600 "$TESTS/mount/fixtures/kept-format-1" "$home/kept-00000000000000a1"
    chmod 700 "$home"
    mount_checked
    put "$BOX/ctl" adopt
    JOB=$BOX/exec/stored
    is 3 cat "$JOB/wait"
    is 'to stdout' cat "$JOB/stdout"
    is 'to stderr' cat "$JOB/stderr"
    has 'exit 3$' cat "$JOB/cmd"
    rmdir "$JOB"
}

# The frames and records are those of a mount of that commit, which left a terminal `work` and the
# commands `done` and `job`.
start_work_of_752c7ed() {
    local fixtures=$TESTS/mount/fixtures/752c7ed
    mount_fake channel=off
    cp "$fixtures/frames" /usr/local/bin/miosafs-guest-752c7ed "$(guest_file /workspace)"
    start_command old "$AWAIT { cat frames; await unplug; } |
        /workspace/miosafs-guest-752c7ed bridge 0 | cat >answers"
    eventually grep -qa remembered "$(guest_file /workspace/answers)"
    release unplug
    is 0 cat "$JOB/wait"
    unmount
    install -D -m 600 -t "$STATE/kept/$(fake show demo id)" "$fixtures"/kept/*
    OLD_HOLDER=$(holder_pid)
}

collect_work_of_752c7ed() {
    mount_checked
    is $'done\njob' ls "$BOX/exec"
    is 3 cat "$BOX/exec/done/wait"
    cmp "$BOX/exec/done/stdout" <(seq 100000)
    is oops cat "$BOX/exec/done/stderr"
    PTY=$BOX/pty/work JOB=$BOX/exec/job
    is '99 33' cat "$PTY/resize"
    put "$PTY/data" 'echo "[$word]"'
    eventually has '\[typed\]' cat "$PTY/log"
    has '\[typed\]' text_of "$PTY/result"
    is_running "$JOB"
    put "$BOX/workspace/file" new
    is new in_guest 'cat file'
    fake reset_all
    release go
    is $'remembered\nafter' cat "$JOB/stdout"
    is 5 cat "$JOB/wait"
    is "$OLD_HOLDER" holder_pid
    rmdir "$BOX"/exec/* "$PTY"
}

test_work_of_752c7ed_attaches_with_its_own_holder() {
    start_work_of_752c7ed
    collect_work_of_752c7ed
}

test_the_holder_of_752c7ed_is_found_after_tmp_is_cleaned() {
    start_work_of_752c7ed
    eventually is_quiet "$OLD_HOLDER"
    rm -r "$(guest_file /tmp)"/.miosafs-guest-*
    collect_work_of_752c7ed
}
