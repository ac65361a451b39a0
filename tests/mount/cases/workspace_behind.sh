# write_behind: its verb, its guards, and its journal.

# Each is one step, in the directory $1.
STEPS=(
    'echo saved >old'
    'echo line >>log'
    'mkdir dir'
    'echo draft >dir/draft'
    'chmod 600 dir/draft'
    'mv dir/draft replaced'
    'echo again >>log'
    'ln -s ../log dir/link'
    'seq 250000 >dir/large'
    'mv dir moved'
    'rm removed'
)

lay_out() {
    mkdir "$1"
    for name in old log replaced removed; do
        echo "$name" >"$1/$name"
    done
}

no_journal() {
    is '' find "$STATE" -path '*/journal/*'
}

# killed_after_each_step FAULT...: the fault begins before the first step.
killed_after_each_step() {
    local count step
    mount_served "write_behind,$WAITS_OUT_SILENCE"
    for count in $(seq ${#STEPS[@]}); do
        lay_out "model$count"
        lay_out "$GUEST/$count"
        in_guest true
        cat "$WS/$count"/* >/dev/null # or a step could wait for a fetch ahead
        "$@"
        for step in "${STEPS[@]:0:count}"; do
            env -C "model$count" sh -c "$step"
            env -C "$WS/$count" sh -c "$step"
        done
        crash_daemon
        mount_served "write_behind,$WAITS_OUT_SILENCE"
        same_tree "model$count" "$WS/$count" -
        same_tree "model$count" "$GUEST/$count" -
        absent "$STATE/unsaved"
    done
    eventually no_journal
}

test_a_killed_daemon_loses_nothing_that_had_not_left() {
    killed_after_each_step fake cut in 0 how=silent on=open
    noted 'an earlier mount ended with [0-9]+ changes .* 0 are not'
}

test_nor_what_had_left_in_part() {
    killed_after_each_step eval 'fake clear; fake cut in $((count * 170)) how=silent on=open'
}

test_and_repeats_nothing_that_had_arrived() {
    killed_after_each_step eval 'fake clear; fake cut out $((count * 200)) how=silent on=open'
}

test_files_that_were_moved_in_survive_a_killed_daemon() {
    mount_served "write_behind,$WAITS_OUT_SILENCE"
    make_files source 1 50
    cp -a source model
    fake cut in 0 how=silent on=open
    mv source "$WS/"
    crash_daemon
    mount_served
    same_tree model "$GUEST/source"
}

test_what_an_open_file_has_written_survives_too() {
    mount_served "write_behind,$WAITS_OUT_SILENCE"
    fake cut in 0 how=silent on=open
    mkfifo feed
    cat feed >"$WS/file" &
    exec 4>feed
    head -c 200000 /dev/zero >&4
    eventually has '^wchar: 200000$' cat "/proc/$!/io"
    crash_daemon
    kill $!
    mount_served
    cmp "$GUEST/file" <(head -c 200000 /dev/zero)
}

conflicting_changes() {
    echo mine >"$WS/dir/old"
    echo mine >"$WS/dir/new"
    echo mine >"$WS/dir/draft"
    mv "$WS/dir/draft" "$WS/dir/replaced"
    rm "$WS/dir/removed"
    echo newer | tee "$GUEST"/dir/{old,new,replaced,removed} >/dev/null
}

the_guest_has_kept_its_own() {
    is newer sort -u "$GUEST"/dir/{old,new,replaced,removed}
    is newer sort -u "$WS"/dir/{old,new,replaced,removed}
    is mine cat "$GUEST/dir/draft"
    for name in old new; do
        about=$(grep -lx "path /workspace/dir/$name" "$STATE"/unsaved/*.about)
        is mine cat "${about%.about}"
    done
}

test_the_next_mount_overwrites_nothing_newer() {
    use_unhurried_mount
    mount_served "write_behind,$WAITS_OUT_SILENCE"
    lay_out "$GUEST/dir"
    in_guest true
    ls "$WS/dir"
    fake cut in 0 how=silent on=open
    conflicting_changes
    crash_daemon
    mount_served
    the_guest_has_kept_its_own
    has '^change remove$' cat "$STATE"/unsaved/*.about
    has '^change rename to /workspace/dir/replaced$' cat "$STATE"/unsaved/*.about
    has '1 are in the guest, and 4 are not' field "$BOX/status" last_error
}

test_nor_does_a_change_that_comes_late() {
    use_unhurried_mount
    mount_served write_behind
    lay_out "$GUEST/dir"
    in_guest true
    ls "$WS/dir"
    kill -STOP "$(server_pid)"
    conflicting_changes
    kill -CONT "$(server_pid)"
    expect_errno EBUSY put "$BOX/ctl" 'write_behind 0'
    the_guest_has_kept_its_own
}

test_nor_does_a_save_that_is_slow() {
    mount_served write_behind
    echo old >"$GUEST/file"
    in_guest true
    is old cat "$WS/file"
    kill -STOP "$(server_pid)"
    echo theirs >"$GUEST/file"
    exec 4>"$WS/file"
    kill -CONT "$(server_pid)"
    eventually noted 'the guest has changed the file since'
    is theirs cat "$GUEST/file"
}

test_the_journal_keeps_what_unsaved_cannot() {
    use_unhurried_mount
    mount_served write_behind
    echo old >"$GUEST/file"
    in_guest true
    is old cat "$WS/file"
    touch "$STATE/unsaved" # so that no directory can be made there
    kill -STOP "$(server_pid)"
    echo theirs >"$GUEST/file"
    echo mine >"$WS/file"
    kill -CONT "$(server_pid)"
    expect_errno EBUSY put "$BOX/ctl" 'write_behind 0'
    unmount
    rm "$STATE/unsaved"
    mount_fake
    eventually noted 'kept in'
    is mine cat "$(kept_file)"
    is theirs cat "$GUEST/file"
}

test_a_journal_wakes_no_sandbox() {
    mount_served "write_behind,$WAITS_OUT_SILENCE"
    fake cut in 0 how=silent on=open
    echo mine >"$WS/file"
    crash_daemon
    fake change demo state=paused
    mount_fake
    eventually noted 'kept in'
    is mine cat "$(kept_file)"
    never_woken
    put "$BOX/ctl" resume
}

test_a_running_mounts_journal_is_left_alone() {
    mount_served write_behind
    kill -STOP "$(server_pid)"
    echo line >>"$WS/log"
    MNT=$CASE/second mount_fake
    kill -CONT "$(server_pid)"
    sync "$WS/"
    is '' cat "$CASE/second/demo/errors"
    is line cat "$GUEST/log"
    eventually no_journal
    eventually is '' find "$(guest_file /tmp)" -name 'journal-*'
}

test_the_verb_switches_it() {
    mount_served
    is 0 field "$BOX/status" write_behind
    put "$BOX/ctl" 'write_behind 1'
    is 1 field "$BOX/status" write_behind
    kill -STOP "$(server_pid)"
    echo text >"$WS/file"
    in_background sh -c 'echo write_behind 0 >"$0"' "$BOX/ctl"
    kill -CONT "$(server_pid)"
    wait $!
    is text cat "$GUEST/file"
    is 0 field "$BOX/status" write_behind
    expect_refused EINVAL put "$BOX/ctl" 'write_behind 2'
}

test_an_exclusive_create_still_waits() {
    mount_served write_behind
    unreported touch "$GUEST/lock"
    expect_failure 'cannot overwrite' bash -Cc ': >"$0"' "$WS/lock"
    wait
}

test_a_busy_log_can_be_emptied_and_removed() {
    use_unhurried_mount
    mount_served write_behind
    start_command server 'exec >>app.log; while :; do echo line; sleep 0.002; done'
    eventually has '^[0-9]{4}' stat -c %s "$WS/app.log"
    : >"$WS/app.log"
    echo mark >>"$WS/app.log"
    sync "$WS/"
    has '^mark$' cat "$GUEST/app.log"
    eventually sh -c 'rm -f "$0/app.log" && sync "$0/"' "$WS" # a lull would let it go behind
    absent "$GUEST/app.log"
}
