# Snapshots, and the verbs that change a sandbox's settings.

names() {
    tail -n +2 "$BOX/snapshots" | cut -f 1
}

snapshot_and_restore() {
    put "$BOX/workspace/file" good
    append "$BOX/env" A=1
    put "$BOX/ctl" $'snapshot good\nsnapshot'
    is $'name\tid\tstate\tcreated_at\texpires_at' head -n 1 "$BOX/snapshots"
    has $'^good\t[-0-9a-f]{36}\tready\t20[-0-9]+T[:0-9]+Z\t-$' cat "$BOX/snapshots"
    has '^20[0-9]{6}-[0-9]{6}$' names
    expect_refused EEXIST put "$BOX/ctl" 'snapshot good'
    expect_refused EINVAL put "$BOX/ctl" 'snapshot two words'
    put "$BOX/workspace/file" bad
    put "$BOX/ctl" pause
    expect_refused EHOSTDOWN put "$BOX/ctl" 'snapshot asleep'

    put "$BOX/ctl" 'restore good again'
    is good cat "$MNT/again/workspace/file"
    has ^A=1 cat "$MNT/again/env"
    is paused field "$BOX/status" state
    expect_refused EEXIST put "$BOX/ctl" 'restore good again'
    expect_refused EEXIST put_by_rename "$BOX/ctl" 'restore good again'
    expect_refused ENOENT put "$BOX/ctl" 'restore missing other'

    put "$BOX/ctl" "unsnapshot $(awk 'NR == 3 { print $2 }' "$BOX/snapshots")"
    is good names
}

test_a_snapshot_is_restored_as_a_new_sandbox() {
    mount_fake write_behind
    fake set snapshot_delay=0.2 fork_name=ignored
    snapshot_and_restore
    put "$BOX/ctl" 'unsnapshot good'
    expect_refused ENOENT put "$BOX/ctl" 'unsnapshot good'
    put "$BOX/ctl" resume
}

test_notes_say_what_a_copy_holds_and_when_snapshots_go() {
    start_fake
    fake add name=unseen
    mount_fake
    put "$BOX/ctl" $'snapshot good\nfork twin\nrestore good again'
    local made
    for made in 'snapshot good' 'copy twin' 'copy again'; do
        noted "note: the $made holds the whole disk and perhaps the memory.*values in .env.*in both; "
    done
    put "$MNT/twin/ctl" 'destroy twin'
    lacks '24 hours' cat "$MNT/.miosa/errors"
    put "$MNT/unseen/ctl" 'destroy unseen'
    has 'unseen/ctl: note: any snapshots of it are deleted 24 hours' cat "$MNT/.miosa/errors"
    put "$BOX/ctl" 'destroy demo'
    has 'demo/ctl: note: its snapshots are deleted 24 hours' cat "$MNT/.miosa/errors"
}

test_snapshots_on_local_outlast_the_mount() {
    mount_local
    snapshot_and_restore
    unmount
    mount_local
    put "$BOX/ctl" $'restore good third\nunsnapshot good'
    is good cat "$MNT/third/workspace/file"
    noted 'note: the copy third holds the files and no process'
    is '' names
}

test_an_interrupted_snapshot_is_not_taken_twice() {
    mount_fake
    local line count=0
    for line in snapshot 'snapshot named'; do
        fake fault stall_reply route=snapshot
        in_background bash -c 'echo "$1" >"$2"' - "$line" "$BOX/ctl"
        eventually requested $((++count)) route=snapshot
        interrupt $!
        fake clear
        put "$BOX/ctl" "$line"
        requested "$count" route=snapshot
    done
}

test_a_snapshot_that_fails_says_so_and_frees_its_name() {
    mount_fake
    fake set snapshot_end=failed
    expect_refused EIO put "$BOX/ctl" 'snapshot good'
    expect_refused EIO put "$BOX/ctl" 'restore good new'
    fake set snapshot_end=ready
    put "$BOX/ctl" $'snapshot good\nrestore good new'
    fake fault status route=unsnapshot status=409 code=SNAPSHOT_IN_USE
    expect_refused EBUSY put "$BOX/ctl" 'unsnapshot good'
    requested 1 route=unsnapshot
}

test_a_restore_whose_reply_is_lost_makes_one_sandbox() {
    mount_fake
    put "$BOX/ctl" 'snapshot good'
    fake set fork_name=ignored restore_origin=true
    fake fault lost_reply route=restore
    put "$BOX/ctl" 'restore good known'
    test -d "$MNT/known"

    fake set restore_origin=false
    expect_refused EIO put "$BOX/ctl" 'restore good unknown'
    noted 'the new sandbox [0-9a-f]{8} may be the result'
    expect_refused EEXIST put "$BOX/ctl" 'restore good unknown'
    requested 2 route=restore
}

test_a_repeated_restore_takes_no_other_sandbox() {
    mount_fake
    put "$BOX/ctl" 'snapshot good'
    fake set restore_origin=true
    fake fault status route=restore status=502 count=1
    expect_refused EIO put "$BOX/ctl" 'restore good first'
    put "$BOX/ctl" $'restore good second\nrestore good first'
    is $'demo\nfirst\nsecond' ls "$MNT"
}

test_a_running_command_outlasts_a_shorter_idle_timeout() {
    mount_local
    start_command job 'echo begun; sleep 5'
    eventually has begun cat "$JOB/log"
    put "$BOX/ctl" 'idle 3'
    is 0 cat "$JOB/wait"
}

test_where_there_are_no_snapshots_the_table_is_empty() {
    start_fake
    fake soma demo
    fake set snapshots=false
    mount_fake
    is '' names
    expect_refused ENOTSUP put "$BOX/ctl" snapshot
}

rename_keeps_what_is_open() {
    put "$MNT/.miosa/ctl" 'create other'
    append "$BOX/env" A=1
    open_terminal
    start_command job 'until [ -e done ]; do sleep 0.05; done; echo ended'
    put "$BOX/ctl" 'forward 3000 4000'
    expect_refused EEXIST put "$BOX/ctl" 'rename other'
    expect_refused EINVAL put "$BOX/ctl" 'rename a/b'
    put "$BOX/ctl" $'rename new\nrename new'
    BOX=$MNT/new
    is $'new\nother' ls "$MNT"
    has ^A=1 cat "$BOX/env"
    has $'^3000\t-\t4000' cat "$BOX/ports"
    type_line 'touch done; echo $((6 * 7))'
    await_line '42$'
    is ended cat "$BOX/exec/job/stdout"
    exec 3>&-
}

test_a_rename_keeps_what_is_open() {
    mount_fake
    rename_keeps_what_is_open
}

test_always_on_and_idle() {
    mount_fake
    put "$BOX/ctl" $'always_on 1\nidle 600'
    is true fake show demo always_on
    is 600 field "$BOX/status" idle_timeout_sec
    noted 'note: .*about \$65.19 a month'
    put "$BOX/ctl" $'always_on 0\nidle 0'
    is 0 field "$BOX/status" always_on
    is 0 fake show demo idle_timeout_sec
    expect_refused EINVAL put "$BOX/ctl" 'always_on yes'
    fake set patch=ignored
    expect_refused EIO put "$BOX/ctl" 'always_on 1'
}

test_the_settings_on_local() {
    mount_local
    rename_keeps_what_is_open
    put "$BOX/ctl" 'always_on 0'
    is 3600 field "$BOX/status" timeout_sec
    put "$BOX/ctl" $'always_on 1\nidle 1'
    lacks month cat "$BOX/errors"
    unmount
    mount_local
    is 1 field "$BOX/status" always_on
    put "$BOX/ctl" 'always_on 0'
    eventually is stopped field "$BOX/status" state
}
