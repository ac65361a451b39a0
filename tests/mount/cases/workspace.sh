# workspace/: what it shows, what it refuses, and what it costs.
# backends of all: channel plain

test_browsing_and_removing_a_sandbox_leave_the_guest_alone() {
    mount_workspace fake
    mkdir "$GUEST/dir"
    echo precious >"$GUEST/dir/file"
    ls -lR "$MNT" >/dev/null
    find "$MNT" >/dev/null
    du -a "$MNT" >/dev/null
    stat "$BOX/.workspace" "$WS" >/dev/null
    is 0 guest_requests
    expect_errno EPERM rm -rf "$BOX"
    expect_errno EPERM rm -rf "${MNT:?}/"*
    is 0 guest_requests
    requested 0 route=destroy
    is precious cat "$WS/dir/file"
}

# backends: plain
test_no_link_leads_out() {
    mount_workspace fake
    echo host >"$WORK/secret"
    mkdir -p "$GUEST/a/b"
    echo guest >"$GUEST/file"
    local target count=0
    for target in "$WORK/secret" / /workspace/../tmp /workspacex ../../../status .././../../status \
        ../b/../../file self/self/self/../../../status; do
        ln -s "$target" "$GUEST/a/b/bad$((++count))"
    done
    ln -s . "$GUEST/a/b/self"
    ln -s /workspace/file "$GUEST/a/b/absolute"
    ln -s /workspace "$GUEST/root"
    ln -s ../../file "$GUEST/a/b/relative"
    for ((; count > 0; count--)); do
        expect_errno EPERM readlink -v "$WS/a/b/bad$count"
        expect_errno EPERM cat "$WS/a/b/bad$count"
        expect_errno EPERM put "$WS/a/b/bad$count" overwritten
    done
    is host cat secret
    noted 'workspace/a/b/bad1: the link could lead out'
    is ../.././/./file readlink "$WS/a/b/absolute"
    is guest cat "$WS/root/a/b/self/absolute"
    is guest cat "$WS/a/b/relative"

    # Moved up, the same link would climb too far, even for a process that stands beside it.
    cd "$WS/a/b"
    mv "$WS/a/b" "$WS/b"
    expect_errno EPERM cat relative
    is guest cat absolute
    rm bad1
    ln -s /etc/passwd made
    is /etc/passwd readlink "$GUEST/b/made"
    expect_errno EPERM cat made
}

# backends: channel
test_a_link_that_leaves_leads_into_rootfs_and_no_further() {
    mount_workspace fake
    echo host >"$WORK/secret"
    mkdir -p "$GUEST/a/b"
    local target count=0
    for target in "$WORK/secret" /workspacex ../../../status "../../../../../../../../..$WORK/secret" \
        "/proc/self/root$WORK/secret" "/workspace/top$WORK/secret" \
        self/self/self/../../../status; do
        ln -s "$target" "$GUEST/a/b/out$((++count))"
    done
    ln -s / "$GUEST/top"
    ln -s . "$GUEST/a/b/self"
    for ((; count > 0; count--)); do
        has "^$BOX/\.rootfs/" realpath -m "$WS/a/b/out$count"
        expect_errno ENOENT cat "$WS/a/b/out$count"
    done
    expect_errno ENOENT put "$WS/a/b/out1" overwritten
    is host cat secret

    # Moved up, a link is rewritten anew, even for a process that stands beside it.
    cd "$WS/a/b"
    mv "$WS/a/b" "$WS/b"
    is ../../.rootfs/workspacex readlink out2
}

test_special_files_and_bits_are_harmless() {
    mount_workspace fake
    mkfifo "$GUEST/fifo"
    install -m 6755 /bin/true "$GUEST/setuid"
    is "socket 755 $(id -u)" echo "$(stat -c %F "$WS/fifo")" "$(stat -c '%a %u' "$WS/setuid")"
    expect_errno ENXIO cat "$WS/fifo"
    rm "$WS/fifo"
    expect_refused EPERM mkfifo "$WS/fifo"
    program workspace_calls mknod "$WS/plain"
    test -f "$GUEST/plain"
}

# backends: plain
test_a_file_over_500_mb_can_be_written_but_not_read() {
    mount_workspace fake
    truncate -s 500000001 "$GUEST/huge"
    expect_refused EFBIG cat "$WS/huge"
    echo tail >>"$WS/huge"
    is tail tail -c 5 "$GUEST/huge"
    printf X | dd of="$WS/huge" bs=1 seek=500000002 conv=notrunc status=none
    is tXil tail -c 5 "$GUEST/huge"
    requested 0 route=download,upload
}

test_the_guests_changes_show() {
    mount_workspace fake
    mkdir "$GUEST/dir"
    echo one >"$GUEST/dir/file"
    echo first >"$GUEST/replaced"
    is one cat "$WS/dir/file"
    exec 4<"$WS/replaced"
    tail -s 0.1 -f "$WS/dir/file" >followed &
    eventually is one cat followed

    echo two >>"$GUEST/dir/file"
    echo second >"$GUEST/new"
    mv "$GUEST/new" "$GUEST/replaced"
    eventually is $'one\ntwo' cat "$WS/dir/file"
    eventually is second cat "$WS/replaced"
    is first cat <&4
    eventually is $'one\ntwo' cat followed
    kill $!

    # A command's work shows at once, even with the same size and time.
    in_guest 'cp -p replaced time; echo SECOND >replaced; touch -r time replaced; rm -r dir; :>dir'
    is SECOND cat "$WS/replaced"
    is 'regular empty file' stat -c %F "$WS/dir"
    named_terminal shell
    absent "$WS/typed"
    put "$PTY/data" ': >typed; echo do""ne'
    eventually has 'done' cat "$PTY/log"
    test -e "$WS/typed"
}

test_a_stale_view_destroys_nothing() {
    mount_workspace fake
    mkdir "$WS/dir" "$WS/other"
    echo mine >"$WS/log"
    exec 4>>"$WS/log" 5>"$WS/kept-mode"
    echo one >&5

    echo theirs >>"$GUEST/log"
    chmod 751 "$GUEST/kept-mode"
    touch "$GUEST/dir/unseen"
    echo again >&4
    echo two >&5
    is $'mine\ntheirs\nagain' cat "$GUEST/log"
    is $'mine\ntheirs\nagain' cat "$WS/log"
    is 751 stat -c %a "$GUEST/kept-mode"
    expect_refused ENOTEMPTY rmdir "$WS/dir"
    expect_refused ENOTEMPTY mv -T "$WS/other" "$WS/dir"
    test -e "$GUEST/dir/unseen"

    # A directory that has become a link is not followed in the guest.
    touch "$WS/other/unseen"
    cd "$WS/other"
    rm -r "$GUEST/other"
    ln -s dir "$GUEST/other"
    expect_errno ENOENT rm unseen
    test -e "$GUEST/dir/unseen"
    cd "$WORK"

    for writer in 1 2 3 4 5 6 7 8; do
        echo "$writer" >>"$WS/shared" &
    done
    wait
    is "$(seq 8)" sort "$GUEST/shared"
}

test_a_file_is_stored_by_its_last_close_and_no_earlier() {
    use_unhurried_mount
    mount_workspace fake
    echo old | tee "$GUEST"/{redirected,read,silent} >/dev/null
    {
        /bin/true
        is old cat "$GUEST/redirected" >&2
        echo new
    } >"$WS/redirected"
    is new cat "$GUEST/redirected"

    # Nothing is written, and each store is slow: only a close that waits for it can pass.
    fake fault stall 'body=conv=notrunc' seconds=0.3
    exec 4<"$WS/read"
    : >"$WS/read"
    is '' cat "$GUEST/read"
    /bin/true >"$WS/silent"
    is '' cat "$GUEST/silent"
}

test_an_owner_who_is_not_root() {
    add_users
    mount_with miosafs local "$MNT" -o uid=owner
    WS=$BOX/workspace
    as owner sh -c 'cd "$0" && mkdir a && echo one >a/file && chmod 444 a/file' "$WS"
    is 'owner 444' stat -c '%U %a' "$WS/a/file"
    expect_errno EACCES as owner tee "$WS/a/file" </dev/null
    expect_errno EACCES as stranger cat "$WS/a/file"
    unmount

    # Without allow_other the kernel checks no mode.
    mount_with as owner miosafs local "$MNT"
    expect_errno EACCES as owner tee "$WS/a/file" </dev/null
    as owner test -r "$WS/a/file" -a ! -w "$WS/a/file" -a ! -x "$WS/a/file"
    is one as owner cat "$WS/a/file"
}

test_the_guests_refusals_are_explained() {
    mount_workspace local
    in_guest 'mkdir closed fixed; chmod 0 closed; chmod 555 fixed'
    expect_refused EACCES ls "$WS/closed"
    expect_refused EACCES mkdir "$WS/fixed/dir"
    echo data >file
    expect_refused EACCES cp file "$WS/fixed"
    noted 'workspace/fixed/file: the guest says: .*Permission denied'
    is '' ls -A "$WS/fixed"
}

test_a_sleeping_sandbox_is_not_woken() {
    mount_workspace fake
    echo content >"$WS/file"
    exec 4<"$WS/file" 5>>"$WS/late"
    put "$BOX/ctl" pause
    expect_refused EHOSTDOWN ls "$WS/"
    expect_errno EHOSTDOWN cat "$WS/file"
    expect_errno EHOSTDOWN mkdir "$WS/dir"
    expect_errno EHOSTDOWN put "$WS/new" text
    expect_errno EHOSTDOWN env echo unsent >&5
    is unsent cat "$(kept_file)"
    is content cat <&4
    exec 5>&-
    put "$BOX/ctl" resume
    is content cat "$WS/file"

    # Paused from elsewhere just now: a call that has had to queue must look again.
    fake fault 429 route=exec retry_after=3 count=1
    fake change demo state=paused
    expect_errno EHOSTDOWN mkdir "$WS/dir"
    fake clear
    put "$BOX/ctl" resume
    is content cat "$WS/file"

    sleep 2 # for as long as it counts as seen running
    fake change demo state=paused
    eventually differs open field "$BOX/status" channel # until then the cache may answer
    expect_errno EHOSTDOWN cat "$WS/file"
    is 0 fake show demo wakes
    put "$BOX/ctl" resume
}

# costs COUNT COMMAND...: it makes that many requests, apart from listings that have expired.
costs() {
    local before after listings='body=down\(\)'
    before=$(($(guest_requests) - $(fake count "$listings")))
    "${@:2}" >/dev/null
    after=$(($(guest_requests) - $(fake count "$listings")))
    expect_equal $((after - before)) "$1" "requests for ${*:2}"
}

# lists_once COMMAND...: after every listing has expired, it makes one request, unless it is so
# slow that they expire again.
lists_once() {
    local before
    in_guest true
    before=$(guest_requests)
    "$@" >/dev/null
    is $((before + 1)) guest_requests
}

# backends: plain
test_requests_per_operation() {
    use_unhurried_mount
    mount_workspace fake
    mkdir -p "$GUEST/a/b/c"
    touch "$GUEST/a/b/c/"{1..40}
    ln -s 1 "$GUEST/a/b/c/link"
    eventually lists_once ls -l "$WS/"
    eventually lists_once ls -l "$WS/a/b/c"

    echo small >small
    head -c 100000 /dev/urandom >large
    tar cf small.tar small
    costs 1 put "$WS/file" text
    costs 2 put "$WS/file" again
    costs 2 append "$WS/file" more
    costs 1 touch "$WS/empty"
    costs 2 touch "$WS/empty"
    costs 2 cp -a small "$WS/copy"
    costs 3 cp -a large "$WS"
    mkdir "$WS/fresh"
    costs 1 cp -a small "$WS/fresh/copy"
    costs 1 tar xf small.tar -C "$WS/fresh"
    costs 6 rsync -a small "$WS/synced"
    costs 4 sed -i s/small/edited/ "$WS/copy"
    echo theirs >"$GUEST/theirs"
    in_guest true
    costs 1 cat "$WS/theirs"
    costs 1 cat "$WS/theirs"
    costs 1 chmod 600 "$WS/file"
    costs 0 chown 12:34 "$WS/file"
    costs 1 mkdir "$WS/dir"
    costs 1 mv "$WS/file" "$WS/dir"
    costs 1 ln -s dir "$WS/link"
    costs 1 rm "$WS/dir/file"
    costs 1 rmdir "$WS/dir"
}

# backends: plain
test_calls_queue_for_the_rate_budget() {
    start_fake
    fake rate 24 1
    mount_workspace fake timeout=4
    mkdir source
    touch source/{1..8}
    rsync -a source/ "$WS/copy"
    if on_channel; then sync "$WS/"; fi
    same_tree source "$GUEST/copy"
    is 0 fake rate_refusals

    # The wait is longer than the timeout, and than a sandbox counts as seen running.
    fake rate 12 6
    for name in {1..10}; do
        mkdir "$WS/$name"
    done
    is 0 fake rate_refusals

    fake rate 4 60
    until is 1 field "$MNT/.miosa/status" rate_remaining 2>/dev/null; do
        # If a listing has expired and takes the last request, this waits for the next window.
        timeout 2 touch "$WS/1" || expect_equal $? 124
    done
    in_background mkdir "$WS/never"
    interrupt $!
    is 0 fake rate_refusals
}
