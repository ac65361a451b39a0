# What workspace/ gains over the channel.

test_files_cost_no_request() {
    mount_served
    make_files source 3 20
    head -c 3M /dev/urandom >source/large
    cp -a source "$WS/copy"
    in_guest 'cp -a copy again'
    cp -a "$WS/again" back
    same_tree source back
    is 0 guest_requests
    requested 1 route=terminal
}

test_reading_a_part_fetches_about_that_part() {
    mount_served
    for megabyte in 0 4766 6140; do # where it reads, as zeros would shrink
        dd if=/dev/urandom of="$GUEST/huge" bs=1M seek=$megabyte count=4 conv=notrunc status=none
    done
    printf marker | dd of="$GUEST/huge" bs=1 seek=5000000000 conv=notrunc status=none
    in_guest true
    moves out 1 200000 is marker dd if="$WS/huge" bs=1 skip=5000000000 count=6 status=none
    moves out 1 200000 head -c 4096 "$WS/huge"
    moves out 1 200000 tail -c 10 "$WS/huge"
    echo tail >>"$WS/huge"
    is tail tail -c 5 "$GUEST/huge"
}

test_writing_a_part_sends_about_that_part() {
    mount_served
    head -c 8M /dev/urandom | tee model >"$GUEST/file"
    in_guest true
    exec 4<"$GUEST/file"
    printf middle >piece
    dd if=piece of=model bs=1 seek=4000000 conv=notrunc status=none
    moves in 1 10000 dd if=piece of="$WS/file" bs=1 seek=4000000 conv=notrunc status=none
    truncate -s 5000000 model
    moves out 1 10000 truncate -s 5000000 "$WS/file"
    cmp model "$GUEST/file"
    cmp model "$WS/file"
    cmp model - <&4
}

test_a_large_file_that_is_open_outlasts_its_replacement() {
    mount_served
    head -c 2M /dev/urandom | tee old >"$GUEST/file"
    in_guest true
    exec 4<"$WS/file"
    in_guest 'seq 500000 >new; mv new file'
    cmp <(seq 500000) "$WS/file"
    cmp old - <&4
}

test_a_small_file_outlasts_a_new_one_with_its_inode_number() {
    mount_served
    head -c 250000 /dev/urandom | tee old >"$GUEST/file"
    in_guest true
    exec 4<"$WS/file"
    in_guest 'rm file; head -c 250000 /dev/zero >file'
    cmp old - <&4
}

# patched_around SCRIPT: writes X at the start of a large file, runs that, and closes.
patched_around() {
    in_guest 'head -c 1000000 /dev/zero >file'
    program workspace_calls patch_then "$WS/file" "cd $GUEST && $1"
}

test_a_patch_goes_into_the_file_that_was_opened() {
    use_unhurried_mount
    mount_served
    patched_around 'printf bbbb >file'
    is Xbbb cat "$GUEST/file"
    patched_around 'printf tail >>file'
    cmp "$GUEST/file" <(printf X; head -c 999999 /dev/zero; printf tail)
    patched_around 'ln file old; seq 300000 >new; mv new file'
    cmp "$GUEST/file" <(seq 300000)
    cmp "$GUEST/old" <(printf X; head -c 999999 /dev/zero)
}

test_a_copy_never_has_new_content_at_the_old_size() {
    mount_served
    mkdir "$GUEST/dir" "$WORK/copy"
    echo old | tee "$GUEST"/dir/{1..200} >/dev/null
    in_guest true
    ls "$WS/dir" >/dev/null
    echo 'new and longer' | tee "$GUEST"/dir/{1..200} >/dev/null
    cp -a "$WS/dir/." copy
    is 'new and longer' sort -u copy/*
}

test_a_walk_fetches_ahead_and_a_look_does_not() {
    use_unhurried_mount
    mount_served
    mkdir "$GUEST/tree"
    for name in {1..120}; do
        head -c 100000 /dev/urandom >"$GUEST/tree/$name"
    done
    in_guest true
    moves out 1 100000 ls -lR "$WS/"
    moves out 200000 300000 cat "$WS/tree/1" "$WS/tree/2"
    in_guest true
    before=$(moved out)
    cat "$WS"/tree/{3..8} >/dev/null
    eventually has_fetched $((before + 2000000))
    in_guest true
    expect_between $(($(moved out) - before)) 2000000 6000000
    diff -r "$GUEST/tree" "$WS/tree"
}

test_a_directory_of_60000_names_is_listed() {
    mount_served
    mkdir "$GUEST/many"
    (cd "$GUEST/many" && seq 60000 | xargs touch)
    in_guest true
    ls "$WS/many" >names
    sort -n names | cmp - <(seq 60000)
}

test_what_is_cached_lasts_and_changes_cause_no_activity() {
    use_unhurried_mount
    mount_served
    mkdir "$GUEST/dir"
    echo one >"$GUEST/dir/file"
    eventually is one cat "$WS/dir/file"
    sleep 1 # until a change could no longer hide behind the same time
    is one cat "$WS/dir/file"
    before=$(fake show demo activity)
    sleep 2 # longer than the plain path trusts anything
    is one cat "$WS/dir/file"
    for name in {1..2000}; do
        echo two >"$GUEST/dir/$name"
    done
    echo two >"$GUEST/dir/file"
    sleep 2 # for an acknowledgement, if there were one
    is "$before" fake show demo activity
    eventually is two cat "$WS/dir/file"
}

test_changes_show_when_the_queue_of_events_overflows() {
    mount_served
    mkdir "$GUEST/"{busy,quiet}
    echo one >"$GUEST/quiet/file"
    in_guest true
    ls "$WS/busy"
    is one cat "$WS/quiet/file"
    server=$(server_pid)
    kill -STOP "$server"
    (cd "$GUEST/busy" && seq "$(</proc/sys/fs/inotify/max_queued_events)" | xargs touch)
    echo two >"$GUEST/quiet/file"
    kill -CONT "$server"
    eventually is two cat "$WS/quiet/file"
}

test_changes_show_when_the_watches_run_out() {
    start_fake
    fake replace demo /proc/sys/fs/inotify/max_user_watches 8
    mount_served
    make_files "$GUEST/tree" 5 1
    in_guest true
    diff -r "$GUEST/tree" "$WS/tree"
    is 2 sh -c 'cat /proc/$0/fdinfo/* | grep -c ^inotify' "$(server_pid)"
    echo changed | tee "$GUEST"/tree/*/1 >/dev/null
    eventually diff -r "$GUEST/tree" "$WS/tree"
}

test_df_and_fallocate_work() {
    mount_served
    is "$(stat -fc '%S %b %c' "$GUEST")" stat -fc '%S %b %c' "$WS/"
    fallocate -l 3M "$WS/file"
    is $((3 << 20)) stat -c %s "$GUEST/file"
    expect_between "$(stat -c %b "$GUEST/file")" $((3 << 11)) $((4 << 11)) blocks
    cmp "$WS/file" <(head -c 3M /dev/zero)
    fallocate -p -l 2M "$WS/file"
    expect_between "$(stat -c %b "$WS/file")" $((1 << 11)) $((2 << 11)) blocks
}

test_in_place_is_still_accepted() {
    mount_served in_place
    seq 1000 >"$GUEST/file"
    ln "$GUEST/file" "$GUEST/hard"
    in_guest true
    exec 4<"$GUEST/file"
    echo new >"$WS/file"
    echo more >>"$WS/file"
    is $'new\nmore' cat <&4
    is $'new\nmore' cat "$GUEST/hard"
    eventually is $'new\nmore' cat "$WS/hard"
}

test_rootfs_is_the_guests_whole_filesystem() {
    mount_workspace local
    in_guest 'echo guest >/tmp/file; mkfifo /tmp/fifo; ln -s /tmp/file /tmp/link
        mkdir -p venv/bin; ln -s /bin/sh venv/bin/python; ln -s ../../../tmp/file venv/bin/up
        ln -s /proc/self/root/tmp venv/proc'
    is .rootfs readlink "$BOX/rootfs"
    is guest cat "$BOX/rootfs/tmp/link"
    is guest cat "$WS/venv/bin/up"
    is guest cat "$WS/venv/proc/file"
    is "$BOX/.rootfs/usr/bin/dash" realpath "$WS/venv/bin/python"
    ls -lR "$WS/" >/dev/null
    tar cf venv.tar -C "$WS" venv
    ln -s bin/../../../tmp/file "$WS/venv/climbing"
    is guest cat "$WS/venv/climbing"
    mkdir "$WS/copy"
    cp -a "$WS/venv/bin" "$WS/copy"
    is /bin/sh readlink "$GUEST/copy/bin/python"

    has '^MemTotal' cat "$BOX/rootfs/proc/meminfo"
    is demo cat "$BOX/rootfs/proc/sys/kernel/hostname"
    expect_errno ENXIO cat "$BOX/rootfs/dev/zero"
    expect_errno ENXIO cat "$BOX/rootfs/tmp/fifo"
    echo written >"$BOX/rootfs/tmp/new"
    is written in_guest 'cat /tmp/new'
    mv "$BOX/rootfs/tmp/new" "$WS/moved"
    is written cat "$BOX/rootfs/workspace/moved"
    expect_errno EPERM rm -rf "$BOX"
    is guest cat "$BOX/rootfs/tmp/file"
}

test_rootfs_needs_the_channel() {
    mount_fake channel=off
    expect_refused ENOTSUP ls "$BOX/rootfs/"
    noted 'needs the channel'
}

test_files_fall_back_to_the_plain_path() {
    start_fake
    fake machine demo sparc64
    mount_workspace fake write_behind
    echo text >"$WS/file"
    is text cat "$GUEST/file"
    channel_is unavailable
    expect_refused ENOTSUP ls "$BOX/rootfs/"
}

copies_through_breaks() {
    make_files source 3 20
    head -c 6M /dev/urandom >source/2/large
    fake cut in 30011,1500007,2100009 on=open
    cp -a source "$WS/copy"
    sync "$WS/"
    same_tree source "$GUEST/copy"
    in_guest 'cp -a copy again'
    fake cut out 20003,1000003,2500017 on=open
    cp -a "$WS/again" back
    same_tree source back
    is 6 fake cuts
    no_staged_files
}

test_a_break_in_mid_copy_loses_nothing() {
    mount_served
    copies_through_breaks
}

test_nor_does_it_with_write_behind() {
    mount_served write_behind
    copies_through_breaks
}

# fill_disk [OPTION...]: mounts a guest whose workspace has room for `file` and not for `large`.
fill_disk() {
    use_unhurried_mount
    start_fake
    mount -t tmpfs -o size=512K none "$(guest_file /workspace)"
    mount_served "$@"
    echo old >"$WS/file"
    head -c 1000K /dev/urandom >large
}

test_a_full_guest_disk_replaces_nothing() {
    fill_disk
    expect_refused ENOSPC cp large "$WS/file"
    cmp large "$(kept_file)"
    is old cat "$GUEST/file"
    is old cat "$WS/file"
    no_staged_files
    expect_errno ENOSPC fallocate -l 2M "$WS/reserved"
}

test_write_behind_reports_a_full_disk_at_the_sync() {
    fill_disk write_behind
    cp large "$WS/file"
    expect_errno ENOSPC sync "$WS/"
    cmp large "$(kept_file)"
    is old cat "$WS/file"
    sync "$WS/"

    # A save by rename must not put what failed in the old file's place.
    cp large "$WS/new"
    mv "$WS/new" "$WS/file" || true
    expect_errno ENOSPC sync "$WS/"
    in_guest 'rm -f new'
    ls "$WS/"
    cat large >"$WS/newer"
    eventually noted 'newer: .*kept in'
    expect_refused EIO mv "$WS/newer" "$WS/file"
    start_command job 'touch /tmp/ran'
    is 125 cat "$JOB/wait"
    has 'No space' field "$JOB/status" reason
    absent "$(guest_file /tmp)/ran"
    is old cat "$GUEST/file"
    no_staged_files

    # What is made anew under such a name is sound.
    echo small | tee small >"$WS/newer"
    mv "$WS/newer" "$WS/file"
    cp small "$WS/new"
    mv "$WS/new" "$WS/other"
    is $'small\nsmall' in_guest 'cat file other'
}

test_write_behind_returns_at_once_and_work_waits_behind_it() {
    mount_served write_behind
    named_terminal work
    in_guest true
    ls "$WS/"
    server=$(server_pid)
    kill -STOP "$server"
    mkdir "$WS/dir"
    echo first >"$WS/dir/new"
    mv "$WS/dir/new" "$WS/dir/file"
    echo second >>"$WS/dir/file"
    in_background sync "$WS/"
    syncing=$!
    start_command job 'cat dir/file'
    put "$PTY/data" 'cat /workspace/dir/file' &
    kill -CONT "$server"
    wait "$syncing"
    is $'first\nsecond' cat "$GUEST/dir/file"
    is $'first\nsecond' cat "$JOB/stdout"
    eventually has '^second' cat "$PTY/log"
}

test_a_rename_that_fails_behind_costs_no_file() {
    mount_workspace local write_behind
    in_guest 'mkdir closed; echo precious | tee one two'
    echo new >"$WS/draft"
    ls -R "$WS/"
    server=$(server_pid)
    kill -STOP "$server"
    chmod 555 "$GUEST/closed"
    program workspace_calls rename "$WS/one" "$WS/closed/one"
    echo new >"$WS/one"
    program workspace_calls rename "$WS/two" "$WS/closed/two"
    program workspace_calls rename "$WS/draft" "$WS/two"
    kill -CONT "$server"
    expect_errno EACCES sync "$WS/"
    is $'precious\nprecious\nnew' cat "$GUEST"/{one,two,draft}
    is new cat "$(kept_file)"
}

test_rootfs_does_not_overtake_what_is_behind() {
    mount_served write_behind
    ls "$BOX/rootfs/workspace"
    head -c 10M /dev/zero >"$WS/large"
    echo first >"$WS/file"
    is first cat "$BOX/rootfs/workspace/file"
    echo second >"$BOX/rootfs/workspace/file"
    sync "$WS/"
    is second cat "$GUEST/file"
}

test_the_end_of_the_mount_finishes_what_is_behind() {
    mount_served write_behind
    make_files source 3 50
    cp -a source "$WS/copy"
    unmount
    same_tree source "$GUEST/copy"
}

test_a_pause_meanwhile_keeps_the_data() {
    mount_served timeout=5
    echo old >"$WS/file"
    exec 4>>"$WS/file"
    fake cut in 0 how=silent on=open
    fake change demo state=paused
    expect_errno EHOSTDOWN env echo new >&4
    is new cat "$(kept_file)"
    is old cat "$GUEST/file"
    exec 4>&-
    never_woken
    put "$BOX/ctl" resume
    is old cat "$WS/file"
}

test_a_pause_meanwhile_keeps_what_is_behind() {
    mount_served timeout=4 write_behind
    server=$(server_pid)
    kill -STOP "$server"
    echo new >"$WS/file"
    fake change demo state=paused
    expect_errno EHOSTDOWN sync "$WS/"
    eventually kept_file
    is new cat "$(kept_file)"
    never_woken
    kill -CONT "$server"
    put "$BOX/ctl" resume
}

test_a_file_server_that_dies_or_hangs_is_an_error_and_is_replaced() {
    mount_served timeout=5
    echo old >"$WS/file"
    echo new >new
    server=$(server_pid)
    exec 4>>"$WS/file"
    kill -STOP "$server"
    expect_errno ETIMEDOUT cat new >&4
    kill -KILL "$server" || true
    cmp new "$(kept_file)"
    is old cat "$WS/file"
    kill -KILL "$(server_pid)"
    eventually cp new "$WS/file"
    cat new >&4
    is $'new\nnew' cat "$GUEST/file"
}

test_a_file_server_that_sends_rubbish_costs_only_its_calls() {
    mount_served
    named_terminal work
    server=$(server_pid)
    kill -STOP "$server"
    in_background mkdir "$WS/dir"
    head -c 1000 /dev/zero | tr '\0' '\377' >"/proc/$server/fd/1"
    expect_status 1 wait $!
    noted 'file server sends rubbish'
    kill -KILL "$server" || true
    mkdir "$WS/other"
    put "$PTY/data" 'exit 4'
    is 4 cat "$PTY/wait"
}

# check_tools [OPTION...]
check_tools() {
    mount_workspace local "$@"
    make_files source 3 10
    git -C source init -q
    git -C source add .
    git -C source -c user.name=test -c user.email=test@localhost commit -qm first
    git clone -q --no-local source "$WS/clone"
    git -C "$WS/clone" fsck --strict
    git -C "$WS/clone" gc -q
    is '' git -C "$WS/clone" status --short
    in_guest 'cd clone && git fsck --strict && git diff --exit-code'

    chmod 555 source/1
    # rsync leaves alone a time that is right to the second.
    find source -type d -exec touch -d @1000000000.5 {} +
    rsync -a source/ "$WS/synced"
    is '' rsync -aic source/ "$WS/synced"
    sync "$WS/"
    same_tree source "$GUEST/synced"

    local job=(--filename="$WS/fio" --size=2M --bsrange=1k-64k --verify=crc32c --output=fio.log)
    fio "${job[@]}" --name=calls --rw=randwrite --fsync=16 --stonewall
    in_guest 'cp fio copy; mv copy fio'
    fio "${job[@]}" --name=calls --rw=randwrite --verify_only
    fio "${job[@]}" --name=mapped --rw=randrw --ioengine=mmap --bsrange=4k-64k
    sync "$WS/"
    cmp "$WS/fio" "$GUEST/fio"
    lacks 'guest says|kept in' cat "$BOX/errors"
}

test_git_rsync_and_fio_work() {
    check_tools
}

test_git_rsync_and_fio_work_behind() {
    check_tools write_behind
}

# agrees_with_the_model SEED [OPTION...]
agrees_with_the_model() {
    mount_served "${@:2}"
    mkdir model
    fake cut in 700001,1900007 on=open count=0
    program workspace_model "${ARGUMENTS:-$1}" 600 model "$WS" "$GUEST" "$BOX"
    has '^[1-9]' fake cuts
    no_staged_files
}

test_both_sides_agree_with_a_model_through_breaks() {
    agrees_with_the_model 2
}

test_so_they_do_with_write_behind() {
    agrees_with_the_model 4 write_behind
}
