# Work that outlives the mount. kept_local.sh has the `local` source.

no_records() {
    is '' find "$STATE" -path '*/kept/*' -type f
}

# other_machine: SECOND is demo's directory in a mount with a state_dir of its own.
other_machine() {
    MNT=$CASE/second STATE=$CASE/second-state mount_checked "$@"
    SECOND=$CASE/second/demo
}

test_a_command_that_is_started_and_left_at_once_runs_whole() {
    mount_checked
    mkdir "$BOX/exec/train"
    put "$BOX/exec/train/ctl" keep
    is 1 field "$BOX/exec/train/status" kept
    seq 200000 >"$BOX/exec/train/stdin"
    fake fault stall route=terminal
    start_command train "$AWAIT cat; await go; seq 3000000; echo oops >&2; touch /tmp/done; exit 3"
    is starting field "$JOB/status" state
    eventually umount "$MNT"
    fake clear
    expect_daemon_exit 0
    no_terminals_left
    release go
    eventually test -e "$(guest_file /tmp/done)"
    for _ in 1 2; do
        mount_checked
        is 3 cat "$JOB/wait"
        cmp "$JOB/stdout" <(seq 200000 && seq 3000000)
        is oops cat "$JOB/stderr"
        has 'exit 3$' cat "$JOB/cmd"
        is 1 field "$JOB/status" kept
        unmount
    done
    mount_checked
    rmdir "$JOB"
    unmount
    no_records
}

test_a_terminal_comes_back_with_its_scrollback_and_size() {
    mount_checked scrollback=64K
    named_terminal work
    put "$PTY/resize" '99 33'
    put "$PTY/ctl" keep
    put "$PTY/data" "$AWAIT word=remembered; await go; seq 100000; touch /tmp/done"
    unmount
    release go
    eventually test -e "$(guest_file /tmp/done)"
    mount_checked scrollback=64K
    has '^100000' cat "$PTY/log"
    has '^99999$' cat "$PTY/screen"
    is '99 33' cat "$PTY/resize"
    is 1 field "$PTY/status" kept
    put "$PTY/data" 'echo "[$word]"'
    eventually has '^\[remembered\]' cat "$PTY/reply"
    lacks 99999 cat "$PTY/reply"
    put "$PTY/data" 'exit 4'
    is 4 cat "$PTY/wait"
    unmount
    mount_checked
    is 4 cat "$PTY/wait"
    rmdir "$PTY"
}

test_outlives_a_crash_while_the_rest_is_ended() {
    mount_checked
    keep_command kept 'echo before; await go; echo after'
    start_command other 'exec sleep 602'
    eventually guest_runs '^sleep 602'
    crash_daemon
    mount_checked
    is kept ls "$BOX/exec"
    eventually guest_lacks '^sleep 602'
    release go
    is $'before\nafter' cat "$BOX/exec/kept/stdout"
    rmdir "$BOX/exec/kept"
}

test_outlives_an_outage_that_is_longer_than_reconnect() {
    mount_checked reconnect=1
    named_terminal work
    put "$PTY/ctl" keep
    keep_command job 'echo before; await go; echo after'
    eventually is before cat "$JOB/log"
    exec 4<"$JOB/stdout"
    fake down refuse
    expect_errno ECONNRESET cat <&4 >rest
    is before cat rest
    is detached field "$JOB/status" link
    lacks '^(state|exit_code)' cat "$JOB/status"
    expect_refused EHOSTUNREACH cat "$JOB/wait"
    release go
    fake up
    eventually is 0 cat "$JOB/wait"
    is $'before\nafter' cat "$JOB/stdout"
    put "$PTY/data" 'exit 4'
    is 4 cat "$PTY/wait"
    rmdir "$JOB" "$PTY"
}

# keep_reader NAME DESCRIPTOR: a kept `cat` that has had the line `one` from that descriptor.
keep_reader() {
    mkdir "$BOX/exec/$1"
    eval "exec $2>\"\$BOX/exec/\$1/stdin\""
    echo one >&"$2"
    put "$BOX/exec/$1/ctl" keep
    start_command "$1" cat
    eventually is one cat "$JOB/log"
    put "$JOB/ctl" 'kill CONT' # its answer confirms the input too
}

test_input_goes_on_after_a_long_outage_only_if_it_is_whole() {
    mount_checked reconnect=4
    keep_reader idle 4
    keep_reader closed 5
    keep_reader torn 6
    named_terminal work
    put "$PTY/ctl" keep
    fake down refuse
    eventually is reconnecting field "$JOB/status" link
    echo two >&6
    put "$PTY/data" 'cd /tmp'
    eventually is detached field "$JOB/status" link
    exec 5>&-
    fake up

    eventually is_running "$JOB"
    noted 'torn: a part of its input may have been lost'
    expect_errno ECONNRESET eval 'echo three >&6'
    exec 6>&-
    put "$JOB/stdin" anew
    is $'one\nanew' cat "$JOB/stdout"

    is one cat "$BOX/exec/closed/stdout"
    is_running "$BOX/exec/idle"
    echo two >&4
    exec 4>&-
    is $'one\ntwo' cat "$BOX/exec/idle/stdout"
    is_running "$PTY"
    noted 'work: a part of its input may have been lost'
    rmdir "$BOX"/exec/* "$PTY"
}

test_input_that_is_not_read_does_not_hold_up_the_mounts_end() {
    mount_checked timeout=4
    mkdir "$BOX/exec/job"
    head -c 20000000 /dev/zero >"$BOX/exec/job/stdin"
    put "$BOX/exec/job/ctl" keep
    start_command job "$AWAIT await never"
    eventually is_running "$JOB"
    unmount
    has 'exec/job: .*before the guest had .* all of its input' cat "$HARNESS/mnt.log"
    mount_checked
    is_running "$JOB"
    rmdir "$JOB"
}

test_outlives_a_pause_and_wakes_nothing() {
    mount_checked
    fake set pause=frozen
    named_terminal work
    put "$PTY/ctl" keep
    put "$BOX/ctl" pause
    eventually is reconnecting field "$PTY/status" link
    put "$PTY/data" 'word=typed'
    put "$BOX/ctl" resume
    put "$PTY/data" 'echo "[$word]"'
    eventually has '\[typed\]' cat "$PTY/log"
    put "$PTY/ctl" keep # its answer confirms the input, which the unmount would wait for
    put "$BOX/ctl" pause
    unmount
    mount_checked
    expect_refused EHOSTDOWN cat "$PTY/log"
    is detached field "$PTY/status" link
    is paused fake show demo state
    put "$BOX/ctl" resume
    has '\[typed\]' cat "$PTY/log"
    rmdir "$PTY"
}

test_browsing_attaches_nothing() {
    mount_fake
    keep_command job 'echo needle; await never'
    named_terminal work
    put "$PTY/ctl" keep
    unmount
    tries=$(fake count route=terminal)
    mount_fake ro
    expect_refused EROFS cat "$JOB/log"
    unmount
    mount_fake
    ls -lR "$BOX"/{exec,pty} >listing
    has '^\S*exec/job:$' cat listing
    expect_status 2 grep -rs needle "$BOX"/{exec,pty}
    has '^# keep' cat "$JOB/ctl"
    expect_refused EBUSY put_by_rename "$JOB/cmd" true
    expect_refused EBUSY put_by_rename "$JOB/stdin" input
    expect_refused EAGAIN put_by_rename "$PTY/data" true
    requested "$tries" route=terminal
    rmdir "$JOB" "$PTY"
    eventually guest_lacks 'cmd-|bash -l'
    eventually no_records
}

test_another_machine_adopts_it_and_the_last_to_attach_has_it() {
    mount_checked
    keep_command job 'echo before; await go; echo after'
    named_terminal work
    put "$PTY/ctl" keep
    named_terminal private
    other_machine
    is '' ls "$SECOND/exec"
    mkdir "$SECOND/pty/work"
    put "$SECOND/ctl" adopt
    put "$SECOND/ctl" adopt
    is job ls "$SECOND/exec"
    has '^new resize work work~[0-9a-f]{8}$' xargs < <(ls "$SECOND/pty")
    is_running "$JOB"
    in_background cat "$JOB/stdout" >rest 2>said
    is before cat "$SECOND/exec/job/log"
    expect_status 1 wait $!
    has "${ERRNO_TEXT[ECONNRESET]}" cat said
    has 'another mount has attached it' field "$JOB/status" reason
    is_running "$SECOND/exec/job"

    put "$BOX/ctl" adopt
    is_running "$JOB"
    eventually is lost field "$SECOND/exec/job/status" state
    rmdir "$SECOND/exec/job"
    release go
    is $'before\nafter' cat "$JOB/stdout"
    rmdir "$JOB" "$BOX/pty/work"
}

test_unkeep_ends_it_with_the_mount() {
    mount_checked
    keep_command finished true
    is 0 cat "$JOB/wait"
    keep_command job 'await never'
    named_terminal work
    put "$PTY/ctl" keep
    unmount
    mount_checked
    for directory in "$PTY" "$BOX"/exec/*; do
        put "$directory/ctl" unkeep
        is 0 field "$directory/status" kept
    done
    is_running "$JOB"
    unmount
    no_records
}

test_a_running_command_can_be_kept_while_its_output_is_whole() {
    mount_checked
    start_command loud 'head -c 12000000 /dev/zero; exec sleep 600'
    eventually is 12000000 field "$JOB/status" stdout_bytes
    expect_refused EFBIG put "$JOB/ctl" keep
    is 0 field "$JOB/status" kept
    start_command job "$AWAIT seq 500000; await go; echo after"
    put "$JOB/ctl" keep
    unmount
    mount_checked
    is job ls "$BOX/exec"
    release go
    cmp <(seq 500000 && echo after) <(cat "$JOB/stdout")
    rmdir "$JOB"
}

test_a_new_run_takes_the_old_ones_place_and_is_kept_too() {
    mount_checked
    keep_command job 'echo first'
    is first cat "$JOB/stdout"
    unmount
    mount_checked
    start_command job 'echo second'
    is second cat "$JOB/stdout"
    unmount
    mount_checked
    put "$BOX/ctl" adopt
    is job ls "$BOX/exec"
    is second cat "$JOB/stdout"
    rmdir "$JOB"
}

test_verbs_and_input_reach_it_from_a_later_mount() {
    mount_checked
    mkdir "$BOX/exec/reader"
    exec 4>"$BOX/exec/reader/stdin"
    echo first >&4
    put "$BOX/exec/reader/ctl" keep
    start_command reader cat
    eventually is first cat "$JOB/log"
    keep_command killed 'await never'
    keep_command timed 'await never'
    crash_daemon
    exec 4>&-
    mount_checked
    put "$BOX/exec/reader/stdin" second
    is $'first\nsecond' cat "$BOX/exec/reader/stdout"
    put "$BOX/exec/killed/ctl" 'kill TERM'
    is 143 cat "$BOX/exec/killed/wait"
    put "$BOX/exec/timed/ctl" 'timeout 1'
    is 124 cat "$BOX/exec/timed/wait"
    rmdir "$BOX"/exec/*
}

test_its_timeout_holds_with_no_mount() {
    mount_checked
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" $'keep\ntimeout 3'
    start_command job 'exec sleep 601'
    eventually guest_runs '^sleep 601'
    unmount
    eventually guest_lacks '^sleep 601'
    mount_checked
    is 124 cat "$JOB/wait"
    rmdir "$JOB"
}

test_a_terminal_that_died_is_lost_and_its_record_goes() {
    mount_fake
    named_terminal work
    put "$PTY/ctl" keep
    unmount
    fake change demo state=stopped
    fake change demo state=running
    mount_fake
    is unknown cat "$PTY/wait"
    is lost field "$PTY/status" state
    is 0 field "$PTY/status" kept
    expect_errno ECONNRESET cat "$PTY/data"
    eventually no_records
}

test_a_destroyed_sandbox_leaves_no_record() {
    mount_fake
    keep_command job 'await never'
    put "$BOX/ctl" 'destroy demo'
    unmount
    no_records
}

test_a_reader_hears_of_output_that_the_guest_could_not_hold() {
    mount_checked reconnect=1
    named_terminal work
    put "$PTY/ctl" keep
    put "$PTY/data" "$AWAIT await go; head -c 20000000 /dev/zero; echo EN''D; touch /tmp/done"
    eventually has 'touch /tmp' cat "$PTY/log"
    exec 4<"$PTY/data"
    fake down refuse
    fake reset_all
    pkill -f '/miosafs-guest-[0-9a-f]* bridge' || true
    release go
    eventually test -e "$(guest_file /tmp/done)"
    fake up
    eventually has END strings -n 3 "$PTY/log"
    expect_refused ECONNRESET cat <&4 >/dev/null
    noted 'output was lost'
    rmdir "$PTY"
}

test_what_cannot_be_kept_is_refused() {
    mount_fake
    open_terminal
    expect_refused EINVAL put "$PTY/ctl" keep
    named_terminal work
    put "$PTY/ctl" hangup
    expect_refused EPIPE put "$PTY/ctl" keep
    mkdir "$BOX"/exec/{piped,kept}
    expect_refused EINVAL put "$BOX/exec/piped/ctl" $'pipe\nkeep'
    expect_refused EINVAL put "$BOX/exec/kept/ctl" $'keep\npipe'
    start_command ended true
    is 0 cat "$JOB/wait"
    put "$JOB/ctl" keep
    noted 'note: only later runs are kept'
}

test_a_record_of_version_1_opens_and_odd_ones_do_no_harm() {
    start_fake
    records=$STATE/kept/$(fake show demo id)
    mkdir -p "$records" "$STATE/kept/another-accounts"
    record() {
        printf '[miosafs-kept]\nformat=%s\nkind=%s\nname=%s\nstarting=false\n' "${@:2}" >"$1"
    }
    record "$records/00000000000000a1" 1 command train
    record "$records/00000000000000a2" 1 terminal ../up
    record "$records/00000000000000a3" 2 command newer
    record "$STATE"/kept/another-accounts/00000000000000a4 1 command recent
    record "$STATE"/kept/another-accounts/00000000000000a5 1 command ancient
    head -c 100 /dev/urandom >"$records/00000000000000a6"
    touch -d '40 days ago' "$records"/*a[13] "$STATE"/kept/another-accounts/*a5
    chmod 700 "$STATE"
    mount_fake
    is train ls "$BOX/exec"
    is $'kept-00000000000000a2\nnew\nresize' ls "$BOX/pty"
    is 00000000000000a4 ls "$STATE/kept/another-accounts"
    is 4 grep -c '' <(ls "$records")
}

test_what_a_later_mount_unkeeps_is_ended_after_its_crash() {
    mount_fake
    keep_command job 'exec sleep 603'
    unmount
    mount_fake
    put "$JOB/ctl" unkeep
    eventually has kind=jobs grep -r . "$STATE/live"
    crash_daemon
    mount_fake
    eventually guest_lacks '^sleep 603'
}
