# Calls that overlap with each other, with a signal, or with a change in the guest.

# tamper_with_writes HOW: as for strace's `inject`, with the file server's writes to files.
tamper_with_writes() {
    trace_server -e "inject=pwrite64:$1" -e trace=pwrite64
}

# backends: channel plain
test_a_timer_fails_no_call() {
    mount_workspace fake
    ls "$WS/"
    if on_channel; then
        program overlaps under_a_timer "$WS" "$(server_pid)"
    else
        program overlaps under_a_timer "$WS"
    fi
    is lock ls "$GUEST"
}

test_a_close_that_is_killed_still_ends_the_lock() {
    mount_served
    mkdir "$WS/dir"
    touch "$WS/dir/file"
    coproc HOLDER { exec /usr/bin/python3 "$TESTS/mount/programs/locking.py" hold \
        "$WS/dir/file" lockf; }
    read -r _ <&"${HOLDER[0]}"
    local holder=$HOLDER_PID
    kill -STOP "$(server_pid)"
    in_background mv "$WS/dir" "$WS/moved" # the close has to wait for this
    echo >&"${HOLDER[1]}"
    eventually blocked "$holder"
    interrupt "$holder" KILL
    kill -CONT "$(server_pid)"
    eventually is free program locking probe "$GUEST/moved/file" lockf
}

test_a_server_that_dies_under_many_reads_fails_each_once() {
    mount_served
    head -c 30M /dev/urandom >"$GUEST/large"
    in_guest true
    program overlaps read_while_server_dies "$WS/large" "$(server_pid)"
    cmp "$GUEST/large" "$WS/large"
}

count_into() {
    for number in {1..60}; do
        echo "$number" >>"$1/$2"
        echo "$number" >"$1/$2$number"
    done
}

test_the_two_trees_never_wait_for_each_other() {
    mount_served
    ls "$BOX/rootfs/workspace"
    local writers=()
    for name in a b; do
        count_into "$WS" $name &
        writers+=($!)
        count_into "$BOX/rootfs/workspace" "${name^}" &
        writers+=($!)
    done
    wait "${writers[@]}"
    is "$(for _ in 1 2 3 4; do seq 60; done)" cat "$GUEST"/{a,b,A,B}
}

test_each_sharer_of_a_descriptor_hears_a_failure_at_its_close() {
    use_unhurried_mount
    mount_served
    echo old >"$WS/file"
    for flag in O_WRONLY O_APPEND; do
        is old cat "$WS/file"
        is $'EIO\nEIO' program overlaps close_beside_a_child "$WS/file" $flag "$(server_pid)"
    done
}

test_an_endless_upload_holds_up_no_other_call() {
    mount_workspace fake
    head -c 1M /dev/urandom >"$GUEST/large"
    ls "$WS/"
    tamper_with_writes delay_exit=30000 # so that the writer is always ahead
    program overlaps beside_an_upload "$WS/upload" "$WS/large" "$GUEST/large"
}

test_a_file_that_grows_has_no_false_end() {
    mount_served
    head -c 2200000 /dev/urandom >"$GUEST/log"
    in_guest true
    program overlaps read_while_it_grows "$WS/log" "$GUEST/log"
}

test_nor_is_it_fetched_again_for_each_line() {
    mount_served
    head -c 8M /dev/urandom >"$GUEST/log"
    start_command server 'exec >>log; while :; do echo line; sleep 0.005; done'
    eventually has line tail -c 5 "$WS/log"
    moves out 8000000 25000000 head -c 8M "$WS/log"
}

test_an_overwrite_that_grows_a_file_is_no_mere_growth() {
    mount_served
    head -c 1M /dev/zero >"$GUEST/file"
    in_guest true
    program overlaps overwritten_at_the_end "$WS/file" "$GUEST/file"
}

test_a_chmod_does_not_hide_what_the_guest_wrote() {
    mount_served
    echo old >"$GUEST/file"
    in_guest true
    program overlaps overwritten_before_chmod "$WS/file" "$GUEST/file"
}

test_nor_does_a_write_in_the_same_moment() {
    mount_workspace fake
    echo aaaa >"$WS/file"
    exec 4<"$WS/file"
    is aaaa cat "$WS/file"
    tamper_with_writes signal=STOP:when=1
    printf X | dd of="$WS/file" conv=notrunc status=none &
    eventually has 'stopped by SIGSTOP' cat calls
    printf Y | dd of="$GUEST/file" bs=1 seek=3 conv=notrunc status=none
    kill -CONT "$(server_pid)"
    wait $!
    is XaaY cat "$WS/file"
}

test_each_of_two_copies_waits_for_the_sync() {
    mount_workspace fake
    echo text >"$WS/file"
    kill -STOP "$(server_pid)"
    in_background sh -c 'echo snapshot one >"$0"' "$BOX/ctl"
    local first=$!
    in_background sh -c 'echo fork two >"$0"' "$BOX/ctl"
    cat "$BOX/usage" # a request that starts later than theirs would
    requested 0 route=snapshot,fork
    kill -CONT "$(server_pid)"
    wait $first $!
    requested 2 route=snapshot,fork
}

test_a_name_follows_a_rotation_that_an_overflow_hid() {
    mount_served
    mkdir "$GUEST/busy"
    echo old >"$GUEST/log"
    in_guest true
    ls "$WS/busy"
    exec 4>>"$WS/log"
    kill -STOP "$(server_pid)"
    (cd "$GUEST/busy" && seq "$(</proc/sys/fs/inotify/max_queued_events)" | xargs touch)
    mv "$GUEST/log" "$GUEST/rotated"
    echo new >"$GUEST/log"
    kill -CONT "$(server_pid)"
    env echo late >&4
    echo more >>"$WS/log"
    is $'new\nmore' cat "$GUEST/log"
    is $'old\nlate' cat "$GUEST/rotated"
}

test_every_name_of_a_file_shows_its_change() {
    mount_served
    echo one >"$GUEST/0"
    for name in {1..200}; do
        ln "$GUEST/0" "$GUEST/$name"
    done
    in_guest true
    ls -l "$WS/" >/dev/null
    echo two >>"$GUEST/0"
    eventually is 8 eval 'stat -c %s "$WS"/* | sort -u'
}

# ramfs has no generations that would tell a file from an earlier one with its number.
test_a_descriptor_follows_a_file_that_is_left_with_another_name() {
    start_fake
    mount -t ramfs none "$(guest_file /workspace)"
    mount_served
    in_guest 'echo one >kept'
    is one cat "$WS/kept"
    in_guest 'ln kept removed'
    exec 4<>"$WS/removed"
    in_guest 'rm removed'
    in_guest 'echo two >>kept'
    is $'one\ntwo' cat <&4
}

test_a_report_makes_no_workspace() {
    start_fake
    fake no_workspace demo
    mkdir "$(guest_file /workspace)" # now one that can be moved
    mount_workspace fake
    echo text >"$WS/file"
    channel_is open
    exec 4<>"$WS/file"
    mv "$GUEST" "$GUEST.moved"
    echo more >>"$GUEST.moved/file"
    eventually is 10 stat -c %s - <&4
    absent "$GUEST"
}

# backends: plain
test_a_store_that_fails_leaves_the_mode() {
    start_fake
    mount -t tmpfs -o size=16K none "$(guest_file /workspace)"
    mount_workspace fake
    head -c 40K /dev/zero >large
    expect_errno ENOSPC sh -c 'umask 222; cat large >"$0"' "$WS/file"
    is 444 stat -c %a "$GUEST/file"
}
