# A state_dir that is full, or slow.

mount_small() {
    use_unhurried_mount
    mkdir "$STATE"
    mount -t tmpfs -o size=2m,mode=700 none "$STATE"
    mount_workspace fake
    echo old >"$GUEST/file"
}

fill_disk() {
    expect_errno ENOSPC cp /dev/zero "$STATE/filler"
}

# random NAME KIB
random() {
    head -c "$2K" /dev/urandom >"$1"
}

# backends: plain
test_nothing_is_called_kept_that_is_not_whole() {
    mount_small
    random large 3000
    fill_disk
    expect_refused ENOSPC cp large "$WS/file"
    eventually noted 'none of the new data could be saved'
    rm "$STATE/filler"
    expect_refused ENOSPC dd if=large of="$WS/file" bs=64k
    eventually noted 'only a part of the new content, [0-9]+ bytes, is in'
    lacks kept cat "$BOX/errors" "$HARNESS/mnt.log"
    part=$(sed -n 's/.* is in \([^;]*\);.*/\1/p' "$BOX/errors")
    expect_failure "EOF on $part after byte [1-9]" cmp large "$part"
    is old cat "$GUEST/file"
}

# backends: plain
test_a_failed_store_is_kept_with_no_room_for_a_copy() {
    mount_small
    random large 1500
    fake fault status route=upload status=402
    expect_refused EDQUOT cp large "$WS/file"
    cmp large "$(kept_file)"
    is whole field "$(kept_file).about" holds
    rm "$(kept_file)"
    expect_refused EDQUOT dd if=large of="$WS/file" bs=64k oflag=append conv=notrunc
    cmp large "$(kept_file)"
    is old cat "$WS/file"
}

test_a_save_needs_no_room_here() {
    mount_small
    fill_disk
    random large 3000
    cp large "$WS/file"
    cmp large "$GUEST/file"

    # With no room for the journal, a change waits for the guest.
    put "$BOX/ctl" 'write_behind 1'
    put "$WS/file" new
    is new cat "$GUEST/file"
    noted 'writing the journal.*No space'
}

# backends: plain
test_a_file_that_cannot_fit_is_not_fetched() {
    mount_small
    random "$GUEST/large" 20000
    expect_refused ENOSPC cat "$WS/large"
    requested 0 route=download
}

# backends: plain
test_a_disk_that_fills_during_a_fetch_ends_it() {
    mkdir "$STATE"
    mount -t tmpfs -o size=30m,mode=700 none "$STATE"
    mount_workspace fake timeout=3600
    random "$GUEST/large" 20000
    fake fault stall route=download
    expect_errno ENOSPC cat "$WS/large" &
    eventually arrived route=download
    random "$STATE/filler" 28000
    fake clear
    wait $!
}

# backends: plain
test_closed_files_take_no_room() {
    mount_small
    random "$GUEST/first" 1500
    random "$GUEST/second" 1500
    random upload 1500
    cmp "$WS/first" "$GUEST/first"
    cmp "$WS/second" "$GUEST/second"
    cp upload "$WS/third"
    cmp "$WS/first" "$GUEST/first"
    start_command job 'cat second'
    cmp "$JOB/stdout" "$GUEST/second"
    rmdir "$JOB"
    eventually cmp "$WS/third" upload
}

test_a_command_that_fills_the_disk_is_killed() {
    mount_small
    start_command job 'exec yes'
    is 137 cat "$JOB/wait"
    has 'No space left' field "$JOB/status" reason
    is y sort -u "$JOB/stdout"
}

# The state is in another mount, whose daemon can be stopped.
test_a_stuck_disk_holds_up_only_the_output() {
    start_fake
    fake add name=disk
    MNT=$CASE/disk mount_fake
    STATE=$CASE/disk/disk/workspace/ mount_fake
    start_command job 'until [ -e gate ]; do sleep 0.05; done; head -c 30000000 /dev/zero'
    eventually is running field "$JOB/status" state
    disk_daemon=$(MNT=$CASE/disk daemon_pid)
    kill -STOP "$disk_daemon"
    touch "$(guest_file /workspace/gate)"
    eventually has '^([2-9][0-9]{6}|[0-9]{8})$' timeout -s KILL 5 sed -n 's/^stdout_bytes //p' "$JOB/status"
    has "^[0-9]" field "$BOX/metrics" mem_pct
    # The spool's 2 MiB, and the job's credit of 8 MiB at most.
    expect_between "$(field "$JOB/status" stdout_bytes)" 2000000 10600000 'what is held in memory'
    kill -CONT "$disk_daemon"
    is 0 cat "$JOB/wait"
    cmp "$JOB/stdout" <(head -c 30000000 /dev/zero)
    unmount
}

# backends: plain
test_a_change_of_unknown_outcome_says_to_look() {
    mount_workspace fake
    echo old >"$GUEST/file"
    echo line >line
    fake fault lost_reply route=exec 'body=conv=notrunc|mkdir -m'
    expect_refused EIO dd if=line of="$WS/file" oflag=append conv=notrunc
    is $'old\nline' cat "$GUEST/file"
    expect_refused EIO mkdir "$WS/directory"
    is 2 grep -c 'look before you repeat it' "$BOX/errors"
    lacks 'try again' cat "$BOX/errors"
}

# The holder stands still, so that the refusal comes while the command is starting.
test_run_does_not_end_input_that_was_refused() {
    mount_small
    cat "$WS/file" >/dev/null
    is open field "$BOX/status" channel
    fill_disk
    mkfifo input
    exec 4<>input
    kill -STOP "$(holder_pid)"
    miosafs run -c demo 'cat; touch whole' <input 4>&- 2>err &
    local run=$!
    eventually has 'state starting' sh -c 'cat "$0"/exec/*/status' "$BOX"
    until grep -q 'stdin.*No space' "$BOX/errors"; do
        echo more >&4
        sleep 0.1
    done
    sleep 0.3 # for it to look at the command's state
    kill -CONT "$(holder_pid)"
    expect_status 255 wait "$run"
    has 'stdin: No space' cat err
    eventually guest_lacks '^cat'
    absent "$GUEST/whole"
}
