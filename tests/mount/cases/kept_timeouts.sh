# The sandbox's timeouts are raised for a kept command, and restored after it.

# start_with FIELD=VALUE...: a mount, in which demo has a timeout of 600 s and an idle one of 300 s.
start_with() {
    start_fake
    fake change demo timeout_sec=600 idle_timeout_sec=300 "$@"
    RECORD=$STATE/timeouts/$(fake show demo id)
    mount_fake
}

# timeouts [SANDBOX]
timeouts() {
    echo "$(fake show "${1:-demo}" timeout_sec) $(fake show "${1:-demo}" idle_timeout_sec)"
}

# keep_for NAME SECONDS: a kept command with that timeout, which ends at `release NAME`.
keep_for() {
    mkdir "$BOX/exec/$1"
    put "$BOX/exec/$1/ctl" "timeout $2"$'\nkeep'
    start_command "$1" "$AWAIT await $1; echo finished"
}

# raised_for NAME SECONDS: the same, and waits for the end of the raise.
raised_for() {
    keep_for "$@"
    eventually noted "idle timeout is raised from [0-9]+ s to $2 s"
}

no_record() {
    is '' ls "$STATE/timeouts"
}

restored() {
    eventually is "${1:-600 300}" timeouts
    eventually no_record
}

# end_all: the kept work of a mounted demo.
end_all() {
    rmdir "$BOX"/exec/*
}

test_a_run_that_is_left_at_once_outlives_the_sandboxs_timeouts() {
    start_with timeout_sec=2 idle_timeout_sec=1
    fake fault stall route=terminal
    keep_for job 86400
    eventually umount "$MNT"
    fake clear
    expect_daemon_exit 0
    fake add name=witness timeout_sec=3
    fake set idle_clock=true
    eventually is stopped fake show witness state
    is running fake show demo state
    is '86400 86400' timeouts
    fake set idle_clock=false

    local terminals
    terminals=$(fake count route=terminal)
    mount_fake
    unmount
    is '86400 86400' timeouts
    requested 2 route=extend,patch
    requested "$terminals" route=terminal

    release job
    mount_fake
    is finished cat "$JOB/stdout"
    restored '2 1'
    noted "note: the sandbox's timeout is restored from 86400 s to 2 s"
    end_all
}

test_the_longest_run_counts_and_each_way_to_end_one_lowers_them() {
    start_with
    raised_for killed 5000
    noted 'note: .* timeout is raised from 600 s to 5000 s .*up to \$0.12; a mount restores it'
    raised_for longest 86400
    noted 'raised from 5000 s to 86400 s .*up to \$2.14;'
    keep_for removed 9000
    keep_for unkept 7000
    eventually is 4 grep -c '^\[run ' "$RECORD"
    put "$BOX/exec/longest/ctl" 'timeout 20000'
    eventually has '^(19[0-9]{3}|20000) (19[0-9]{3}|20000)$' timeouts
    release longest
    eventually is '9000 9000' timeouts
    rmdir "$BOX/exec/removed"
    eventually is '7000 7000' timeouts
    put "$BOX/exec/unkept/ctl" unkeep
    is '5000 5000' timeouts
    put "$BOX/exec/killed/ctl" kill
    unmount
    is '600 300' timeouts
    no_record
    mount_fake
    end_all
}

test_only_what_is_too_short_is_raised() {
    start_with idle_timeout_sec=0
    keep_for short 600
    put "$JOB/ctl" keep
    fake change demo always_on=true
    keep_for endless 86400
    put "$JOB/ctl" keep
    requested 0 route=extend,patch
    no_record
    fake change demo always_on=false
    put "$JOB/ctl" keep
    has '^86[0-9]{3} 0$' timeouts
    end_all
    restored '600 0'
    keep_for long 601
    put "$JOB/ctl" keep
    is '601 0' timeouts
    end_all
    restored '600 0'
    requested 0 route=patch

    fake change demo idle_timeout_sec=300
    keep_for middling 500
    put "$JOB/ctl" keep
    is '600 500' timeouts
    unmount
    mount_fake
    end_all
    restored
    requested 4 route=extend
}

test_a_mount_without_a_record_asks_nothing() {
    start_with
    keep_for job 100
    put "$JOB/ctl" keep
    unmount
    local before
    before=$(fake count)
    mount_fake
    unmount
    requested $((before + 2))
    mount_fake
    end_all
}

test_keeping_a_running_command_waits_and_reports_a_failure() {
    start_with
    start_command job "$AWAIT await never"
    fake fault status route=extend status=403
    expect_refused EACCES put "$JOB/ctl" keep
    noted 'timeouts could not be raised for a kept command: .*it is kept all the same'
    is 1 field "$JOB/status" kept
    fake clear
    put "$JOB/ctl" keep
    has '^3[0-9]{3} 3[0-9]{3}$' timeouts
    end_all
    restored
}

test_a_failure_that_nobody_waits_for_is_noted_and_tried_again() {
    start_with
    fake fault status route=extend status=403 count=1
    keep_for job 5000
    eventually has 'could not be raised' field "$BOX/status" last_error
    eventually is '5000 5000' timeouts
    fake fault status route=extend status=403
    end_all
    eventually noted 'timeouts could not be restored'
    is '5000 300' timeouts
    unmount
    has 'timeouts could not be restored' cat "$HARNESS/mnt.log"
    fake clear
    mount_fake ro
    unmount
    is '5000 300' timeouts
    mount_fake
    restored
}

test_a_later_mount_makes_up_for_what_could_not_be_asked() {
    start_with
    start_command job "$AWAIT await never"
    eventually is_running "$JOB"
    fake fault status route=get status=403
    expect_refused EACCES put "$JOB/ctl" keep
    unmount
    fake clear
    mount_fake
    put "$JOB/ctl" keep
    has '^3[0-9]{3} 3[0-9]{3}$' timeouts

    fake fault status route=get status=403
    end_all
    unmount
    fake clear
    mount_fake
    restored
}

test_a_raise_that_the_service_caps_is_restored_too() {
    start_with
    fake set timeout_cap=4000
    raised_for job 5000
    eventually noted 'could not be raised'
    is '4000 5000' timeouts
    end_all
    restored
}

test_a_timeout_that_someone_has_changed_is_theirs() {
    start_with
    raised_for first 5000
    fake change demo timeout_sec=600
    put "$JOB/ctl" keep
    is '600 5000' timeouts
    keep_for second 700
    eventually is '700 5000' timeouts
    rmdir "$JOB"
    eventually is '600 5000' timeouts
    has '^idle_timeout_sec 5000' cat "$BOX/status"
    put "$BOX/ctl" 'idle 5000'
    eventually no_record
    end_all
    unmount
    is '600 5000' timeouts
}

test_a_crash_before_the_reply_loses_nothing() {
    start_with
    fake fault stall_reply route=extend
    keep_for job 5000
    eventually is '5000 300' timeouts
    crash_daemon
    fake clear
    mount_fake
    eventually is '5000 5000' timeouts
    end_all
    restored
}

test_a_sandbox_that_has_stopped_is_restored_asleep() {
    start_with
    raised_for job 5000
    unmount
    fake expire demo
    mount_fake
    restored
    requested 1 route=extend
    never_woken
    put "$BOX/ctl" resume
    end_all
}

test_what_is_refused_asleep_is_restored_at_the_resume() {
    start_with
    fake set patch_asleep=refused
    raised_for job 5000
    put "$BOX/ctl" stop
    eventually noted 'could not be restored'
    never_woken
    put "$BOX/ctl" resume
    restored
    end_all
}

test_a_destroyed_sandbox_leaves_no_record() {
    start_with
    raised_for job 5000
    put "$BOX/ctl" 'destroy demo'
    unmount
    no_record
}

test_mounts_that_share_a_state_dir_share_the_record() {
    start_with
    MNT=$CASE/second mount_fake
    fake fault stall_reply route=extend count=1
    keep_for first 9000
    eventually is '9000 300' timeouts
    BOX=$CASE/second/demo keep_for second 5000
    eventually is_running "$CASE/second/demo/exec/second"
    fake clear
    eventually is 2 grep -c '^\[run ' "$RECORD"
    end_all
    eventually is '5000 5000' timeouts
    BOX=$CASE/second/demo end_all
    restored
}

test_a_copy_gets_the_sources_own_timeouts() {
    start_with
    raised_for job 5000
    put "$BOX/ctl" $'fork twin\nsnapshot good\nrestore good again'
    is '600 300' timeouts twin
    is '600 300' timeouts again
    is '5000 5000' timeouts
    end_all
    restored
    lacks 'the copy times out' cat "$MNT/.miosa/errors"

    fake set snapshot_timeouts=saved
    put "$BOX/ctl" 'restore good later'
    has 'note: the copy times out after 5000 s, and its source after 300 s' cat "$MNT/later/errors"
}

# record SANDBOX FORMAT ENDS_AT: as version 1 writes it.
record() {
    printf '%s\n' '[miosafs-timeouts]' "format=$2" \
        '[timeout_sec]' original=600 set=5000 set_before=5000 \
        '[run 00000000000000a1]' "ends_at=$3" timeout_sec=5000 idle_timeout_sec=0 \
        >"$STATE/timeouts/$1"
}

test_a_record_of_version_1_opens_and_its_time_passes_with_nothing_attached() {
    start_fake
    local id
    mkdir -p "$STATE/timeouts"
    chmod 700 "$STATE"
    for id in soon later newer damaged; do
        fake add id=$id name=$id timeout_sec=5000
    done
    record later 1 $((EPOCHSECONDS + 5000))
    record newer 2 0
    record damaged 1 never
    record another-accounts 1 0
    record ancient 1 0
    touch -d '40 days ago' "$STATE/timeouts/ancient"
    record soon 1 $((EPOCHSECONDS + 3))
    mount_fake
    eventually is '600 0' timeouts soon
    eventually has 'of a newer miosafs' cat "$MNT/newer/errors"
    eventually has 'is damaged, so they may stay raised' cat "$MNT/damaged/errors"
    unmount
    is $'another-accounts\nlater\nnewer' ls "$STATE/timeouts"
    requested 1 route=extend,patch,terminal,exec
}

test_on_local() {
    mount_local
    put "$BOX/ctl" $'extend 600\nidle 300'
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" $'timeout 86400\nkeep'
    start_command job 'exec sleep 4001'
    unmount
    mount_local
    is 86400 field "$BOX/status" timeout_sec
    is 86400 field "$BOX/status" idle_timeout_sec
    put "$JOB/ctl" kill
    eventually no_record
    is 600 field "$BOX/status" timeout_sec
    is 300 field "$BOX/status" idle_timeout_sec
    end_all
}
