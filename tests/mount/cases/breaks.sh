# A break of the channel loses and repeats nothing. ARGUMENTS=0 cuts at every byte.

test_a_reset_at_every_nth_byte_of_a_starts_input() {
    mount_fake
    program cuts start in reset "${ARGUMENTS:-16}"
}

test_a_reset_at_every_nth_byte_of_a_starts_output() {
    mount_fake
    program cuts start out reset "${ARGUMENTS:-16}"
}

test_a_reset_at_every_nth_byte_of_input() {
    mount_checked
    program cuts work in reset "${ARGUMENTS:-28}"
}

test_a_reset_at_every_nth_byte_of_output() {
    mount_checked
    program cuts work out reset "${ARGUMENTS:-28}"
}

test_silence_at_every_nth_byte_of_input() {
    mount_checked timeout=4 keepalive=1
    program cuts work in silent "${ARGUMENTS:-4}"
}

test_silence_at_every_nth_byte_of_output() {
    mount_checked timeout=4 keepalive=1
    program cuts work out silent "${ARGUMENTS:-4}"
}

test_silence_during_a_start() {
    mount_fake timeout=4 keepalive=1
    program cuts start in silent "${ARGUMENTS:-4}"
}

test_bulk_passes_both_ways_through_many_breaks() {
    mount_checked
    in_guest true
    head -c 24M /dev/urandom >data
    fake cut in 3000001,1500007,4100009 on=open
    fake cut out 2000003,100003,3500017
    miosafs run demo cat <data >back
    cmp data back
    is 6 fake cuts
}

# Each connection begins to compress anew, and these are cut before that can stop.
test_compressed_bulk_passes_both_ways_through_many_breaks() {
    mount_checked
    in_guest true
    for _ in {1..8}; do seq 100000 && head -c 20000 /dev/urandom; done >data
    fake cut in 30001,15007,41009 on=open count=2
    fake cut out 20003,1003,35017 count=2
    miosafs run demo cat <data >back
    cmp data back
    is 12 fake cuts
}

test_a_terminals_flood_passes_through_many_breaks() {
    mount_checked
    open_terminal
    fake cut out 300007,70001,600011 on=open count=2
    type_line 'echo; seq 1500000; exit'
    tr -d '\r' <&3 | grep -ax '[0-9]\+' | cmp - <(seq 1500000)
    is 6 fake cuts
}

start_work() {
    named_terminal work
    put "$PTY/data" "word=remembered; echo se''t"
    eventually has 'set' cat "$PTY/log"
    start_command job "$AWAIT echo before; await go; echo after; exit 3"
    eventually is before cat "$JOB/log"
}

work_goes_on() {
    release go
    is $'before\nafter' cat "$JOB/stdout"
    is 3 cat "$JOB/wait"
    put "$PTY/data" 'echo "[$word]"'
    eventually has '\[remembered\]' cat "$PTY/log"
    is up field "$PTY/status" link
    channel_is open
}

work_is_lost() {
    expect_errno ECONNRESET cat "$JOB/stdout" >rest
    is before cat rest
    is unknown cat "$JOB/wait"
    expect_errno ECONNRESET cat "$PTY/data" >/dev/null
    expect_errno ECONNRESET put "$PTY/data" ls
    is lost field "$PTY/status" state
    noted "exec/job: $1.*look before you repeat it"
}

test_reads_and_writes_wait_out_an_outage() {
    mount_checked
    start_work
    exec 4<"$BOX"
    fake down refuse
    eventually is reconnecting field /dev/fd/4/pty/work/status link
    is_running /dev/fd/4/pty/work
    is reconnecting field /dev/fd/4/exec/job/status link
    put /dev/fd/4/pty/work/resize '77 33'
    put /dev/fd/4/pty/work/data 'stty size'
    in_background cat /dev/fd/4/exec/job/wait >code
    fake up
    work_goes_on
    wait $!
    is 3 cat code
    is 1 grep -c '^33 77\|.33 77' "$PTY/log"
}

test_a_stopped_daemon_does_not_use_up_its_time() {
    mount_checked reconnect=5
    start_work
    fake down refuse
    eventually is reconnecting field "$JOB/status" link
    kill -STOP "$(daemon_pid)"
    fake up
    sleep 6 # as a laptop does
    kill -CONT "$(daemon_pid)"
    work_goes_on
}

test_a_killed_bridge_is_a_break() {
    mount_checked
    start_work
    kill -KILL "$(bridge_pid)"
    work_goes_on
    lacks 'demo/(pty|exec)' cat "$BOX/errors"
}

test_a_killed_bridge_is_a_break_on_local() {
    mount_local
    start_command job 'echo before; sleep 4001; echo after'
    eventually is before cat "$JOB/log"
    kill -KILL "$(bridge_pid)"
    eventually pkill -fx 'sleep 4001'
    is $'before\nafter' cat "$JOB/stdout"
}

test_a_killed_holder_is_an_error_and_never_an_end_of_file() {
    mount_checked
    start_work
    kill -KILL "$(holder_pid)"
    work_is_lost 'the guest no longer has it'
    is new in_guest 'echo new'
    eventually no_shell_left
    eventually guest_lacks 'miosafs-guest.*/cmd-'
}

test_a_start_whose_holder_is_killed_is_not_repeated() {
    mount_checked timeout=5
    in_guest true
    fake cut out 0 how=silent on=open
    start_command job 'echo ran >>runs; kill -KILL $PPID'
    is unknown cat "$JOB/wait"
    is ran in_guest 'cat runs'
}

test_gives_up_after_reconnect_and_cleans_up_later() {
    mount_checked reconnect=1
    start_work
    fake down refuse
    work_is_lost 'the channel was lost, and did not come back in 1 s'
    fake up
    eventually no_shell_left
    eventually guest_lacks 'cmd-'
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
}

test_reconnect_0_fails_at_once() {
    mount_checked reconnect=0
    start_work
    fake reset_all
    work_is_lost ''
    eventually no_shell_left
    is new in_guest 'echo new'
}

test_a_timeout_that_nobody_saw_is_not_made_up() {
    mount_checked timeout=4
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" 'timeout 5'
    start_command job "$AWAIT await go"
    eventually is_running "$JOB"
    fake down refuse
    release go
    is unknown cat "$JOB/wait"
    fake up
    eventually is 0 field "$MNT/.miosa/status" pending_cleanups
}

test_a_signal_ends_every_wait_for_the_channel() {
    mount_fake timeout=300
    keep_command kept 'await never'
    unmount
    mount_fake timeout=300
    named_terminal work
    mkdir "$BOX/exec/job"
    exec 4>"$BOX/exec/job/stdin"
    start_command job 'exec sleep 600'
    eventually is_running "$JOB"
    fake cut in 0 how=silent on=open
    echo 'kill USR1' >signal
    echo keep >keep
    echo adopt >adopt
    for call in "if=$BOX/exec/kept/stdout" "if=signal of=$JOB/ctl" "if=keep of=$PTY/ctl" \
        "if=adopt of=$BOX/ctl" "if=$BOX/pty/new" "if=/dev/zero bs=1M of=$JOB/stdin"; do
        # shellcheck disable=SC2086
        in_background dd $call
        interrupt $! TERM
    done
    fake reset_all
    exec 4>&-
    rmdir "$PTY" "$BOX/exec/kept"
}
