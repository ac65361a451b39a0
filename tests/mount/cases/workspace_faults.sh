# workspace/ with a service that fails, on the plain path.
# backends of all: plain

COMMIT='body=conv=notrunc'

# fails_whole SOURCE FAULT...: the copy fails, the old file is whole and the new data is kept.
fails_whole() {
    fake fault "${@:2}"
    expect_errno "${ERRNO:-EIO}" cp "$1" "$WS/file"
    is old cat "$GUEST/file"
    cmp "$1" "$(kept_file)"
    rm "$(kept_file)"
    fake clear
    eventually is old cat "$WS/file"
    is file ls -A "$WS/"
    eventually no_staged_files
}

prepare_stores() {
    mount_workspace fake "$@"
    echo old >"$GUEST/file"
    echo small >small
    head -c 600000 /dev/urandom >large
}

test_a_failed_upload_loses_nothing() {
    use_unhurried_mount
    prepare_stores
    fails_whole large status route=upload status=500
    noted 'workspace/file: .*request req-'
    ERRNO=EFBIG fails_whole large status route=upload status=413
    fails_whole large cut route=upload after=300000
    fails_whole large lost_reply route=upload
    # Each says that all is well, and has stored nothing.
    fails_whole large html route=upload
    fails_whole small html "$COMMIT"
    fails_whole small reply "$COMMIT" 'text={"exit_code":0,"stdout":""}'
}

test_a_failed_commit_loses_nothing() {
    use_unhurried_mount
    prepare_stores
    for source in small large; do
        fails_whole $source reset "$COMMIT"
        fails_whole $source status "$COMMIT" status=502
    done
    has '^format 1$' cat "$STATE"/unsaved/*.about
    has '^path /workspace/file$' cat "$STATE"/unsaved/*.about
    is 700 stat -c %a "$STATE/unsaved"

    # The outcome is unknown, so it is a failure; the file is whole all the same.
    fake fault lost_reply "$COMMIT" count=1
    expect_errno EIO cp large "$WS/file"
    cmp large "$(kept_file)"
    eventually cmp large "$WS/file"
    fake fault lost_reply "$COMMIT" count=1
    expect_errno EIO tee -a "$WS/log" <small >/dev/null
    is small cat "$GUEST/log"
    cmp small "$(kept_file)"
}

test_a_guest_that_fails_at_each_step_loses_nothing() {
    prepare_stores
    local tool source
    for tool in tail chmod touch; do
        for source in small large; do
            fake replace demo "/usr/bin/$tool" "#!/bin/sh
echo '$tool: No space left on device' >&2; exit 1"
            expect_errno ENOSPC cp -p $source "$WS/file"
            cmp $source "$(kept_file)"
            eventually no_staged_files
        done
        cp "/usr/bin/$tool" "$(guest_file /tmp)"
        fake replace demo "/usr/bin/$tool" "#!/bin/sh
exec /tmp/$tool \"\$@\""
    done
    noted 'workspace/file: the guest says: chmod: No space'
}

# The mount deletes the upload of a store that it has given up, though that may just have begun.
test_a_store_that_has_begun_outlasts_its_upload() {
    use_unhurried_mount
    prepare_stores
    cp /usr/bin/tail "$(guest_file /tmp)"
    fake replace demo /usr/bin/tail $'#!/bin/sh\nrm /workspace/.miosafs-*; exec /tmp/tail "$@"'
    cp large "$WS/file"
    cmp large "$GUEST/file"
}

test_a_full_disk_here_replaces_nothing() {
    use_unhurried_mount
    mkdir "$STATE"
    mount -t tmpfs -o size=400k none "$STATE"
    prepare_stores
    expect_refused ENOSPC cp large "$WS/file"
    is old cat "$GUEST/file"
    eventually is old cat "$WS/file"
    cp large "$GUEST"
    eventually test -e "$WS/large"
    expect_refused ENOSPC cat "$WS/large"
}

test_fsync_never_reports_what_failed_as_stored() {
    use_unhurried_mount
    prepare_stores
    fake fault status "$COMMIT" status=500 count=1
    is $'EIO\nEIO\nEIO' program workspace_calls sync_twice "$WS/file"
    is old cat "$GUEST/file"
    is new cat "$(kept_file)"
    expect_equal "$(find "$STATE/unsaved" -type f | wc -l)" 2 'kept files, with descriptions'
    is $'stored\nstored\nstored' program workspace_calls sync_twice "$WS/file"
    is new cat "$GUEST/file"
    arrived 'body=sync ..\$f'
}

test_a_spoilt_download_or_listing_is_an_error() {
    prepare_stores
    cp large "$GUEST"
    for action in truncated html cut; do
        fake fault $action route=download
        expect_refused EIO cat "$WS/large" >/dev/null
        fake clear
    done
    fake fault cut route=download after=300000 count=1
    eventually cmp large "$WS/large"
    for action in truncated wrong_type html; do
        in_guest true
        fake fault $action route=exec
        expect_refused EIO ls "$WS/"
        fake clear
    done
    fake fault reply route=exec \
        'text={"exit_code":0,"stdout":"@miosafs@\nLzgx","stderr":"./..?*: No such file or directory"}'
    expect_refused EIO stat "$WS/file"
    fake clear
    fake fault reply route=exec 'text={"exit_code":0,"stderr":"sh: stat: Argument list too long"}'
    expect_errno E2BIG ls "$WS/"
    noted 'the directory is too large'
    fake clear
    fake replace demo /usr/bin/dash $'#!/bin/bash\necho Welcome to the guest; exec bash --posix "$@"'
    is $'file\nlarge' ls "$WS/"
}

test_stalled_calls_end_and_hold_up_nothing_else() {
    start_fake
    fake add name=other >/dev/null
    prepare_stores timeout=60
    cp large "$GUEST"
    mkdir "$GUEST/dir"
    fake fault stall route=download
    in_background cat "$WS/large"
    eventually arrived route=download
    put "$WS/beside" text
    interrupt $!

    # A store goes on without its caller.
    fake fault stall route=upload
    in_background cp large "$WS/file"
    eventually arrived route=upload
    is $'beside\ndir\nfile\nlarge' ls "$WS/"
    interrupt $!
    fake clear
    eventually cmp large "$GUEST/file"

    fake fault stall 'body=\$v ..\$s'
    expect_refused ETIMEDOUT program workspace_calls rename "$WS/beside" "$WS/dir/beside"
    in_guest true
    in_background ls "$WS/dir"
    put "$MNT/other/workspace/file" text
    interrupt $!
    fake clear
    eventually is text cat "$WS/dir/beside"
    absent "$WS/beside"
}

test_a_stalled_lookup_does_not_lock_its_directory() {
    mount_workspace fake timeout=60
    fake fault stall route=exec,stream # before anything is listed
    in_background stat "$WS/first"
    first=$!
    in_background stat "$WS/second"
    # It waits for the daemon, which a signal can end, and not for the kernel's lock.
    eventually is request_wait_answer cat "/proc/$!/wchan"
    interrupt $!
    interrupt $first
}

test_a_stalled_store_times_out() {
    use_unhurried_mount
    prepare_stores timeout=3
    eventually ls "$WS/file"
    fake fault stall route=upload
    expect_errno ETIMEDOUT cp large "$WS/file"
    cmp large "$(kept_file)"
    is old cat "$GUEST/file"
}

test_the_end_of_the_mount_delivers_what_was_written() {
    prepare_stores
    fake fault stall route=upload
    cp large "$WS/closing" &
    eventually arrived route=upload
    mkfifo feed
    cat feed >"$WS/file" &
    exec 4>feed
    echo half >&4
    eventually is 5 stat -c %s "$WS/file"
    kill -TERM "$(daemon_pid)"
    fake clear
    expect_daemon_exit 0
    cmp large "$GUEST/closing"
    is half cat "$GUEST/file"
}

# Each attempt outlasts the proof that the sandbox is running.
test_a_transfer_that_fails_slowly_is_given_up() {
    prepare_stores
    fake fault slow_error route=upload seconds=2.1
    expect_refused EIO cp large "$WS/file"
    noted 'HTTP 502'
    cmp large "$(kept_file)"
    requested 4 route=upload
    eventually no_staged_files
}
