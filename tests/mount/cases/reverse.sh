# reverse and reverses.

reversed() {
    mount_checked "$@"
    serve_here
    put "$BOX/ctl" 'reverse 3000 5000'
}

rows() {
    tail -n +2 "$BOX/reverses"
}

test_nothing_is_reversed_at_first() {
    mount_fake
    is $'port\tlocal\tconnections' cat "$BOX/reverses"
    channel_is closed
}

test_every_byte_passes_and_each_direction_closes_by_itself() {
    reversed
    is $'3000\t5000\t0' rows
    head -c 5M /dev/urandom >"$(guest_file /workspace/blob)"
    in_guest '{ echo echo; cat blob; } | socat -t 60 - TCP:127.0.0.1:3000 | cmp - blob'
    is "$(sha256sum <"$BOX/workspace/blob" | cut -d ' ' -f 1)" \
        in_guest '{ echo digest; cat blob; } | socat -t 60 - TCP:[::1]:3000'
    in_guest "bash -c 'exec 3<>/dev/tcp/127.0.0.1/3000; echo save >&3; cat <&3; echo later >&3'"
    eventually is later cat saved
    eventually is $'3000\t5000\t0' rows
}

test_only_the_loopback_listens_and_unreverse_spares_connections() {
    reversed
    is $'127.0.0.1:3000\n[::1]:3000' sh -c "ss -Hltn 'sport = 3000' | awk '{ print \$4 }' | sort"
    exec 4<>/dev/tcp/127.0.0.1/3000
    eventually is $'3000\t5000\t1' rows
    put "$BOX/ctl" 'unreverse 3000'
    is '' rows
    eventually is 0 listening 3000
    printf 'echo\nstill\n' >&4
    is still head -n 1 <&4
}

test_either_end_may_be_a_unix_socket() {
    reversed
    socat "UNIX-LISTEN:$WORK/here,fork" TCP:127.0.0.1:5000 &
    socat ABSTRACT-LISTEN:name,fork TCP:127.0.0.1:5000 &
    eventually has @name ss -lx
    eventually test -S here
    printf '%s\n' "reverse /tmp/one $WORK/here" 'reverse /tmp/two 5000' 'reverse 0 @name' \
        >"$BOX/ctl"
    guest_echoes UNIX:/tmp/one
    guest_echoes UNIX:/tmp/two
    guest_echoes "TCP:127.0.0.1:$(rows | awk '$2 == "@name" { print $1 }')"
    is 600 stat -c %a "$(guest_file /tmp/one)"
    put "$BOX/ctl" 'unreverse /tmp/one'
    eventually absent "$(guest_file /tmp/one)"
}

test_a_stale_socket_is_replaced_and_any_other_file_stays() {
    reversed
    in_guest 'echo mine >/tmp/file; python3 -c "
import socket
socket.socket(socket.AF_UNIX).bind(\"/tmp/stale\")"'
    put "$BOX/ctl" 'reverse /tmp/stale 5000'
    guest_echoes UNIX:/tmp/stale
    expect_refused EADDRINUSE put "$BOX/ctl" 'reverse /tmp/file 5000'
    in_guest 'mv /tmp/file /tmp/stale'
    put "$BOX/ctl" 'unreverse /tmp/stale'
    is mine in_guest 'cat /tmp/stale'
}

test_bad_lines_and_a_taken_port_leave_nothing() {
    mount_fake
    local line
    for line in reverse 'reverse x' 'reverse 0' 'reverse 1 0' 'reverse 65536' 'reverse a/b 1' \
        'reverse 1 example.org:80' 'reverse @a 1' 'reverse 1 2 any' 'unreverse x'; do
        expect_refused EINVAL put "$BOX/ctl" "$line"
    done
    expect_refused ENAMETOOLONG put "$BOX/ctl" "reverse /$(printf 'x%.0s' {1..107})"
    expect_failure 'subdirectory|Invalid' put_by_rename "$BOX/ctl" 'reverse 3000 5000 tie'
    serve
    expect_refused EADDRINUSE put "$BOX/ctl" 'reverse 3000 5000'
    is '' rows
}

test_another_reverse_moves_it() {
    reversed
    put "$BOX/ctl" 'reverse 3000 5001'
    serve_here ::1 5001
    kill %1
    guest_echoes TCP:127.0.0.1:3000
    eventually is $'3000\t5001\t0' rows
}

test_a_missing_server_resets_and_is_told_once() {
    mount_checked
    put "$BOX/ctl" 'reverse 3000 5000'
    for _ in 1 2 3; do
        expect_errno ECONNRESET in_guest "bash -c 'cat </dev/tcp/127.0.0.1/3000'"
    done
    is 1 grep -c 'reverses: 3000: .*Connection refused' "$BOX/errors"
    serve_here
    guest_echoes TCP:127.0.0.1:3000
}

test_connections_survive_breaks() {
    reversed
    head -c 3M /dev/urandom >"$(guest_file /workspace/blob)"
    break_link
    in_guest '{ echo echo; cat blob; } | socat -t 60 - TCP:127.0.0.1:3000 | cmp - blob'
    is 4 fake cuts
    fake down refuse
    eventually channel_is reconnecting
    echoes 127.0.0.1:3000 &
    eventually has ':3000 ' ss -Htn state close-wait
    fake up
    wait $!
}

test_connections_beyond_the_limit_wait_their_turn() {
    reversed
    ulimit -n 2000
    local fds=() fd
    for _ in {1..300}; do
        exec {fd}<>/dev/tcp/127.0.0.1/3000
        fds+=("$fd")
    done
    eventually is $'3000\t5000\t256' rows
    eventually is 256 sh -c "ss -Htn state established 'dport = 5000' | wc -l"
    printf 'echo\nlast\n' >&"${fds[299]}"
    for fd in "${fds[@]::299}"; do
        exec {fd}>&-
    done
    is last head -n 1 <&"${fds[299]}"
}

test_an_idle_connection_lets_the_sandbox_sleep_and_it_listens_again_after() {
    start_fake
    fake set idle_clock=true
    reversed
    exec 4<>/dev/tcp/127.0.0.1/3000
    eventually is $'3000\t5000\t1' rows
    put "$BOX/ctl" 'extend 3'
    eventually differs running fake show demo state
    eventually is $'3000\t5000\t0' rows
    never_woken
    guest_echoes TCP:127.0.0.1:3000
}

test_a_sleeping_sandbox_listens_once_a_command_wakes_it() {
    start_fake
    fake set pause=frozen
    mount_checked
    serve_here
    put "$BOX/ctl" pause
    put "$BOX/ctl" 'reverse 3000 5000'
    expect_refused EHOSTDOWN put "$BOX/ctl" 'reverse 0 5000'
    never_woken
    guest_echoes TCP:127.0.0.1:3000
    put "$BOX/ctl" pause
    guest_echoes TCP:127.0.0.1:3000
    put "$BOX/ctl" stop
    guest_echoes TCP:127.0.0.1:3000
}

test_it_comes_back_after_a_long_outage_and_a_killed_holder() {
    reversed reconnect=1
    fake down refuse
    eventually noted 'reverses: 3000: '
    fake up
    eventually channel_is open
    eventually echoes 127.0.0.1:3000
    kill -KILL "$(holder_pid)"
    eventually echoes 127.0.0.1:3000
}

test_it_asks_less_and_less_often_in_an_outage() {
    reversed reconnect=0 "trace=$CASE/trace"
    fake down refuse
    eventually is 6 grep -c ' reverse .*state=starting' "$CASE/trace"
    grep ' reverse .*state=starting' "$CASE/trace" | cut -d ' ' -f 1 | date -f - +%s%3N >moments
    expect_between $(($(sed -n 6p moments) - $(sed -n 5p moments))) 3700 60000 'the fifth gap in ms'
    fake up
    eventually is up field "$MNT/.miosa/status" link
    guest_echoes TCP:127.0.0.1:3000
}

test_it_ends_with_the_mount_and_a_killed_mount_does_not_block_the_next() {
    reversed
    crash_daemon
    mount_checked
    put "$BOX/ctl" 'reverse 3000 5000'
    guest_echoes TCP:127.0.0.1:3000
    exec 4<>/dev/tcp/127.0.0.1/3000
    eventually is $'3000\t5000\t1' rows
    unmount
    eventually is 0 listening 3000
}

test_a_tied_one_ends_with_its_open_and_is_not_taken_over() {
    reversed
    exec 4>"$BOX/ctl"
    echo 'reverse 3001 5000 tie' >&4
    guest_echoes TCP:127.0.0.1:3001
    expect_refused EADDRINUSE put "$BOX/ctl" 'reverse 3001 5002'
    expect_refused EADDRINUSE put "$BOX/ctl" 'reverse 3000 5002 tie'
    exec 4>&-
    eventually is 0 listening 3001
    is $'3000\t5000\t0' rows
}

# Frames that claim connections, name another port in every way, and pose as the mount's own.
test_whatever_a_guest_sends_it_reaches_only_the_target() {
    mount_fake "trace=$CASE/trace"
    start_bystander
    socat TCP-LISTEN:5001 "SYSTEM:touch $WORK/contacted" &
    socat TCP-LISTEN:5000,fork "SYSTEM:touch $WORK/reached" &
    eventually is 1 listening 5000
    eventually is 1 listening 5001
    put "$BOX/ctl" 'reverse 3000 5000'
    eventually has 'kind=connection' cat "$CASE/trace"
    local listener
    listener=$(grep -m 1 -oP 'job=\K\w+(?=.*kind=connection)' "$CASE/trace")
    python3 - "$listener" "$BYSTANDER" >frames <<'END'
import struct, sys, zlib

def frame(kind, fields, data):
    head = struct.pack(f"<BBIQ{len(fields)}Q", kind, len(fields), len(data), int(sys.argv[1], 16),
                       *fields)
    sys.stdout.buffer.write(head + data + struct.pack("<I", zlib.crc32(head + data)))

text = f"5001\0{sys.argv[2]}\0".encode()
frame(0xc0, [0, 3] + [5001] * 16, text)
frame(0xe0, [1, 0, 0, 0, 0, 5001], text)
frame(0xe1, [0], b"".join(struct.pack("<BH", is_marks, len(data)) + data
                          for is_marks, data in ((0, text), (1, text), (1, b"A" * 5000))))
END
    fake frames "file:$WORK/frames"
    eventually test -e reached
    eventually noted 'reverses: '
    is $'3000\t5000' cut -f 1,2 <(rows)
    unmount
    absent contacted
}

test_a_target_inside_the_mount_does_not_hang_it() {
    mount_checked
    put "$BOX/ctl" "reverse 3000 $BOX/workspace/socket"
    expect_errno ECONNRESET in_guest "bash -c 'cat </dev/tcp/127.0.0.1/3000'"
}

test_another_users_abstract_socket_is_not_reached() {
    add_users
    mount_checked
    as stranger socat ABSTRACT-LISTEN:name,fork 'SYSTEM:echo stolen' &
    eventually has @name ss -lx
    put "$BOX/ctl" 'reverse 3000 @name'
    expect_errno ECONNRESET in_guest "bash -c 'cat </dev/tcp/127.0.0.1/3000'"
    noted 'Permission denied'
}

# backends: plain
test_the_plain_path_has_none() {
    mount_fake
    expect_refused ENOTSUP put "$BOX/ctl" 'reverse 3000 5000'
}

test_an_old_holder_refuses_what_it_does_not_know() {
    mount --bind /usr/local/bin/miosafs-guest{-752c7ed,}
    mount_fake
    keep_command old 'await end'
    unmount
    umount /usr/local/bin/miosafs-guest
    mount_fake
    serve_here 127.0.0.2
    expect_refused ENOTSUP put "$BOX/ctl" 'reverse 3000 5000'
    noted 'too old'
    expect_errno ENOTSUP bash -c 'exec 3<>"$1"' - "$BOX/tcp/127.0.0.2:5000"
    is ok in_guest 'echo ok'
    rmdir "$BOX/exec/old"
}

test_on_local() {
    mount_local
    serve_here
    printf 'reverse 5000\nreverse 3000 5000\nreverse /tmp/socket 5000\n' >"$BOX/ctl"
    is $'5000\t5000\t-\n3000\t5000\t0\n/tmp/socket\t5000\t0' rows
    noted 'has that port already'
    guest_echoes TCP:127.0.0.1:5000
    guest_echoes TCP:127.0.0.1:3000
    guest_echoes UNIX:/tmp/socket
}
