# forward, tcp/PORT and ports. The guests share the case's network, so LOCAL differs from PORT.

forwarded() {
    mount_checked "$@"
    serve
    put "$BOX/ctl" 'forward 3000 4000'
}

# column PORT NAME
column() {
    awk -F '\t' -v port="$1" -v name="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
        $1 == port { print $at[name] }' "$BOX/ports"
}

test_a_forward_carries_every_byte_with_no_request() {
    forwarded
    head -c 5M /dev/urandom >blob
    local requests
    requests=$(fake count route=get,terminal,socket,exec)
    { echo echo && cat blob; } | ask 127.0.0.1:4000 | cmp - blob
    { echo digest && cat blob; } | is "$(sha256sum <blob | cut -d ' ' -f 1)" ask '[::1]:4000'
    requested "$requests" route=get,terminal,socket,exec
}

test_input_goes_on_after_the_servers_half_close() {
    forwarded
    takes_input_after_its_half_close
}

test_a_server_on_ipv6_alone_is_reached() {
    mount_checked
    serve ::1
    put "$BOX/ctl" 'forward 3000 0'
    echoes "localhost:$(column 3000 local)"
    is python3 column 3000 process
}

test_a_connection_survives_breaks() {
    forwarded
    head -c 3M /dev/urandom >blob
    # The input's cuts come first, as all of it may have passed before the output's are made.
    fake cut in 400000,700000 on=open
    fake cut out 300000,500000
    { echo echo && cat blob; } | ask 127.0.0.1:4000 | cmp - blob
    is 4 fake cuts
}

test_a_reset_is_an_error_at_the_other_end() {
    mount_checked
    program server 127.0.0.1 3000 >said &
    eventually is listening cat said
    put "$BOX/ctl" 'forward 3000 4000'
    exec 4<>/dev/tcp/127.0.0.1/4000 3<>"$BOX/tcp/3000"
    local fd
    for fd in 3 4; do
        echo reset >&"$fd"
        is some head -n 1 <&"$fd"
        echo >&"$fd"
        expect_errno ECONNRESET cat <&"$fd"
    done
    exec 4<>/dev/tcp/127.0.0.1/4000
    printf 'save\na part' >&4
    is '' cat <&4
    exec 3>&-
    unmount
    eventually is ConnectionResetError cat failure
}

test_stalled_connections_hold_up_nothing_and_take_little_memory() {
    measure_memory
    forwarded
    local before
    before=$(daemon_rss)
    python3 - <<'END' >stalled &
import socket, time
links = [socket.create_connection(("127.0.0.1", 4000)) for _ in range(40)]
for number, link in enumerate(links):
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.sendall(b"flood\n" if number % 8 else b"deaf\n")
for link in links[::8]:
    link.settimeout(0.5)
    try:
        while True:
            link.send(bytes(65536))
    except TimeoutError:
        pass
print("stalled", flush=True)
time.sleep(600)
END
    WAIT_MAX=60 eventually is stalled cat stalled
    echoes
    is hello in_terminal 'echo hello'
    expect_between "$(daemon_rss)" 1 $((before + 150000)) "the daemon's memory in KiB"
}

test_another_user_cannot_connect() {
    add_users
    chown root "$MNT"
    forwarded
    local address
    for address in 127.0.0.1/4000 ::1/4000; do
        expect_failure 'reset|Broken pipe' as stranger bash -c "exec 3<>/dev/tcp/$address && cat <&3"
    done
    is 1 grep -c 'tcp/3000: a connection from user 4002 was refused' "$BOX/errors"
    is $'127.0.0.1:4000\n[::1]:4000' awk '{ print $4 }' <(ss -Hltn 'sport = 4000')
    echoes
}

# echoes_for USER
echoes_for() {
    is hello as "$1" socat -t 60 - TCP:127.0.0.1:4000 <<<$'echo\nhello'
}

test_any_admits_every_user_until_it_is_taken_back() {
    add_users
    chown root "$MNT"
    forwarded
    put "$BOX/ctl" 'forward 3000 4000 any'
    echoes_for stranger
    put "$BOX/ctl" 'forward 3000 0'
    is 4000 column 3000 local
    expect_failure 'reset|Broken pipe' as stranger bash -c 'exec 3<>/dev/tcp/127.0.0.1/4000 && cat <&3'
}

# send_and_close COUNT USER: numbers for the server to note. Each sender has closed before the mount
# can look at it.
send_and_close() {
    kill -STOP "$(daemon_pid)"
    as "$2" bash -c 'for n in $(seq "$0"); do echo note "$n" >/dev/tcp/127.0.0.1/4000; done' "$1"
    kill -CONT "$(daemon_pid)"
}

test_root_is_admitted_but_not_a_sender_that_has_closed() {
    add_users
    start_fake
    mount_with miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,uid=owner"
    serve
    put "$BOX/ctl" 'forward 3000 4000'
    echoes_for owner
    echoes_for root
    # The kernel gives root as the user of these.
    send_and_close 50 stranger
    echoes_for owner
    is 1 grep -c 'tcp/3000: a client closed .*`forward 3000 4000 any`' "$BOX/errors"
    absent "$(guest_file /workspace)/notes"
}

test_with_any_every_sender_that_has_closed_is_heard() {
    add_users
    chown root "$MNT"
    mount_checked
    serve
    put "$BOX/ctl" 'forward 3000 4000 any'
    send_and_close 50 stranger
    for number in {51..100}; do
        echo note "$number" >/dev/tcp/127.0.0.1/4000
    done
    eventually is "$(seq 100)" sort -n "$(guest_file /workspace)/notes"
    is '' cat "$BOX/errors"
}

test_forward_and_unforward() {
    mount_fake
    local line
    for line in forward 'forward 0' 'forward 65536' 'forward http' 'forward 1 2 3' 'forward 1 -1' \
        'forward 1 any' 'forward 1 2 all' 'forward 1 2 any 3'; do
        expect_refused EINVAL put "$BOX/ctl" "$line"
    done
    put "$BOX/ctl" $'forward 3000\nforward 3000 # again\nforward 80 4000'
    is $'port\tprocess\tlocal\turl\tvisibility\n80\t-\t4000\t-\t-\n3000\t-\t3000\t-\t-' cat "$BOX/ports"
    expect_refused EADDRINUSE put "$BOX/ctl" 'forward 81 4000'
    expect_refused EADDRINUSE put_by_rename "$BOX/ctl" 'forward 3000 4000'
    put "$BOX/ctl" $'forward 80 4001\nunforward 3000\nunforward 3000'
    is 4001 column 80 local
    lacks ':[34]000 ' ss -ltn
    requested 0 route=terminal
    fake change demo state=destroyed
    eventually is '' ls "$MNT"
    lacks ':4001 ' ss -ltn
}

test_connections_wake_nothing() {
    forwarded
    exec 3<>"$BOX/tcp/3000" 4<>/dev/tcp/127.0.0.1/4000
    echo echo >&4
    echo hello >&4
    is hello head -n 1 <&4
    fake change demo state=paused
    expect_errno ECONNRESET cat <&3
    expect_errno ECONNRESET cat <&4
    expect_refused EHOSTDOWN bash -c 'exec 3<>"$1"' - "$BOX/tcp/3000"
    expect_failure reset bash -c 'exec 3<>/dev/tcp/127.0.0.1/4000 && cat <&3'
    is 4000 column 3000 local
    never_woken
    put "$BOX/ctl" resume
    echoes
}

test_each_open_of_a_port_is_a_connection() {
    mount_checked
    expect_refused ECONNREFUSED bash -c 'exec 3<>"$1"' - "$BOX/tcp/3000"
    serve
    is '' ls -A "$BOX/tcp"
    exec 3<>"$BOX/tcp/3000" 4<>"$BOX/tcp/3000"
    printf 'echo\nthree\n' >&3
    printf 'echo\nfour\n' >&4
    is four head -n 1 <&4
    is three head -n 1 <&3
    expect_refused ENXIO cat "$BOX/tcp/3000"
    expect_refused ENXIO put "$BOX/tcp/3000" hello
    local name
    for name in 0 65536 080 +80 http; do
        absent "$BOX/tcp/$name"
    done

    head -c 3M /dev/urandom >blob
    { echo save && cat blob; } 1<>"$BOX/tcp/3000"
    eventually cmp blob "$(guest_file /workspace/saved)"
    { echo late && head -c 1M blob; } 1<>"$BOX/tcp/3000"
    eventually is 1048576 stat -c %s "$(guest_file /workspace/late)"
}

test_a_blocked_write_holds_up_no_other_open() {
    mount_fake
    serve
    exec 3<>"$BOX/tcp/3000" 4<>"$BOX/tcp/3000"
    echo deaf >&3
    in_background cat /dev/zero >&3
    local writer=$!
    printf 'echo\nfour\n' >&4
    is four head -n 1 <&4
    interrupt "$writer"
}

test_ports_need_the_channel() {
    mount_fake channel=off
    expect_refused ENOTSUP put "$BOX/ctl" 'forward 3000 4000'
    expect_refused ENOTSUP bash -c 'exec 3<>"$1"' - "$BOX/tcp/3000"
}

test_the_service_says_what_listens_only_while_it_runs() {
    mount_fake
    fake change demo 'ports=[{"port": 80, "process": {"name": "a\tb"}}, {"port": 53, "protocol": "udp"}]'
    is $'80\ta b\t-\t-\t-' tail -n +2 "$BOX/ports"
    put "$BOX/ctl" pause
    is 1 grep -c '' "$BOX/ports"
    requested 1 route=ports
    never_woken
}

test_publishing_is_private_unless_asked_and_can_be_undone() {
    mount_fake
    local shape
    for shape in data previews items; do
        fake set preview_list=$shape
        put "$BOX/ctl" $'publish 3000\npublish 3000'
        is private column 3000 visibility
    done
    requested 1 route=publish body='"visibility":"private"'
    has '^https://3000-' column 3000 url
    lacks wakes cat "$BOX/errors"
    put "$BOX/ctl" 'publish 3000 public'
    noted 'note: anyone who visits the URL of port 3000 wakes the sandbox.*billed.*unpublish 3000'
    is public column 3000 visibility
    expect_refused EINVAL put "$BOX/ctl" 'publish 3000 pubic'

    put "$BOX/ctl" pause
    expect_refused EHOSTDOWN put "$BOX/ctl" 'publish 80'
    expect_refused EHOSTDOWN put "$BOX/ctl" 'publish 3000'
    is public column 3000 visibility
    put "$BOX/ctl" $'unpublish 3000\nunpublish 3000'
    is 1 grep -c '' "$BOX/ports"
    lacks active fake show demo previews
    never_woken
}

test_a_preview_that_the_service_makes_public_unasked_is_removed() {
    mount_fake
    fake set preview_visibility=ignored
    expect_refused EIO put "$BOX/ctl" 'publish 3000'
    noted 'the service made the preview public, so it was removed'
    lacks active fake show demo previews

    fake fault stall_reply route=publish seconds=1
    put_by_rename "$BOX/ctl" 'publish 3000'
    eventually requested 2 route=publish
    unmount
    lacks active fake show demo previews
}

# backends: channel plain
test_on_local_a_port_is_here_already() {
    mount_local
    serve
    socat TCP-LISTEN:5000 /dev/null &
    eventually has :5000 ss -ltn
    put "$BOX/ctl" 'forward 3000'
    noted 'note: a local sandbox shares this machine.s network'
    is $'3000\tpython3\t3000\t-\t-' tail -n +2 "$BOX/ports"
    echoes 127.0.0.1:3000
    expect_refused ENOTSUP put "$BOX/ctl" 'publish 3000'
    noted 'use `forward`'
    on_channel || return 0
    put "$BOX/ctl" 'forward 3000 4000'
    echoes
}

test_a_host_is_reached_from_the_guest() {
    start_fake
    fake replace demo /etc/hosts '127.0.0.2 database'
    mount_checked
    serve 127.0.0.2
    serve ::1 3001
    local name
    for name in 127.0.0.2:3000 database:3000 '[::1]:3001'; do
        exec 3<>"$BOX/tcp/$name"
        printf 'echo\nhello\n' >&3
        is hello head -n 1 <&3
    done
    expect_refused ECONNREFUSED bash -c 'exec 3<>"$1"' - "$BOX/tcp/database:3001"
    expect_refused EIO bash -c 'exec 3<>"$1"' - "$BOX/tcp/nowhere.invalid:80"
    noted 'tcp/nowhere.invalid:80: the guest finds no host'
    is ECONNREFUSED python3 -c '
import errno, os, sys
file = os.open(sys.argv[1], os.O_RDWR | os.O_NONBLOCK)
os.set_blocking(file, True)
try:
    os.read(file, 1)
except OSError as error:
    print(errno.errorcode[error.errno])' "$BOX/tcp/localhost:3002"
    for name in database :80 database:0 database:080 -a:80 'a b:80' ::1:80; do
        absent "$BOX/tcp/$name"
    done
}

test_a_truncation_ends_the_input_of_a_connection() {
    mount_checked
    serve
    exec 3<>"$BOX/tcp/3000"
    printf 'digest\nall' >&3
    python3 -c 'import os; os.ftruncate(3, 0)'
    is "$(printf all | sha256sum | cut -d ' ' -f 1)" cat <&3
}
