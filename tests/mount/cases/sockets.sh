# Pings, dead peers, and what a reader that holds a terminal back must still get.
# backends of all: plain

# held_terminal NAME DESCRIPTOR SIZE [STEP...]: the fake sends the file NAME, and nobody reads it.
held_terminal() {
    head -c "$3" /dev/urandom >"$1"
    mkdir "$BOX/pty/$1"
    eval "exec $2<>\$BOX/pty/$1/data"
    fake frames "file:$WORK/$1" "${@:4}"
    eventually is 1 field "$BOX/pty/$1/status" held_back
}

each_was_pinged() {
    fake log route=socket | jq -se "length > 0 and all(.socket.pings >= $1)"
}

# expect_lost NAME DESCRIPTOR: without a read; then it gives a part of the file NAME, and an error.
expect_lost() {
    WAIT_MAX=40 eventually is lost field "$BOX/pty/$1/status" state
    is unknown cat "$BOX/pty/$1/wait"
    noted "pty/$1.*connection was lost"
    expect_errno ECONNRESET cat <&"$2" >got
    cmp -n "$(stat -c %s got)" got "$1"
}

test_pings_keep_terminals_alive_and_find_a_mute_peer() {
    mount_fake keepalive=2 scrollback=64K
    fake set terminal=script idle_cut=5
    held_terminal held 4 1M
    : >idle
    mkdir "$BOX/pty/idle"
    exec 5<"$BOX/pty/idle/data"
    eventually each_was_pinged 5
    is running field "$BOX/pty/idle/status" state
    is running field "$BOX/pty/held/status" state

    fake set pongs=false
    expect_lost idle 5
    expect_lost held 4
    cmp got held
    is 2 grep -c 'stopped answering pings' "$BOX/errors"
}

has_read() {
    (($(field "$BOX/pty/$1/status" bytes_out) >= $2))
}

test_a_vanished_network_is_found_behind_any_backlog() {
    measure_memory
    mount_fake keepalive=2 scrollback=64K
    fake set terminal=script
    held_terminal flooded 4 48M
    eventually has_read flooded $((8 << 20)) # no ping can follow
    held_terminal pasted 5 1M
    trap 'ip link set lo up' EXIT # a failure is reported through the fake
    ip link set lo down # the case's own
    head -c 100K /dev/zero >&5 # a ping now waits behind input
    expect_lost pasted 5
    expect_lost flooded 4
    expect_between "$(stat -c %s got)" $((8 << 20)) $((47 << 20)) 'bytes that were taken in'
    ip link set lo up
    WAIT_MAX=40 eventually no_terminals_left
}

# libwebsockets 4.3 ends a connection whose route is gone, and the channel then reconnects.
# backends: channel
test_a_terminal_survives_a_short_loss_of_its_route() {
    mount_fake
    open_terminal
    type_line 'echo before$((1 + 1))'
    await_line before2
    trap 'ip link set lo up' EXIT
    ip link set lo down
    sleep 1 # the outage
    ip link set lo up
    type_line 'echo after$((1 + 1))'
    await_line after2
    channel_is open
    in_terminal true
}

EXIT_FRAME='text:{"type": "exit", "exit_code": 7}'

# The peer says its last and closes while the mount does not read. Input, a resize or a ping
# would then draw a reset.
final_output_is_kept() {
    mount_fake keepalive=3 scrollback=64K
    fake set terminal=script
    for disturbance in typing resizing pinging; do
        held_terminal $disturbance 4 700K "$EXIT_FRAME" raw:880203e8 leave
        eventually has . ss -Htn state fin-wait-1 state close-wait
        case $disturbance in
        typing) echo late >&4 || true ;;
        resizing) put "$BOX/pty/resizing/resize" '90 30' || true ;;
        esac
        is 7 cat "$BOX/pty/$disturbance/wait"
        cmp - $disturbance <&4
    done
    held_terminal cut 4 100K
    fake frames reset
    expect_lost cut 4
    cmp got cut

    # The last output and a reset arrive together.
    head -c 30K /dev/urandom >last
    open_terminal
    kill -STOP "$(daemon_pid)"
    fake frames "file:$WORK/last" "$EXIT_FRAME" reset
    eventually requested 5 route=socket answer=101 # logged as it ends
    kill -CONT "$(daemon_pid)"
    cmp - last <&3
    is 7 cat "$PTY/wait"
}

test_final_output_survives_a_peer_that_leaves() {
    final_output_is_kept
}

test_final_output_survives_a_peer_that_leaves_over_tls() {
    start_fake --tls good
    final_output_is_kept
}

test_a_guest_that_reads_no_input_is_not_taken_for_dead() {
    mount_fake keepalive=2
    open_terminal
    type_line "stty raw -echo; echo RE''ADY; sleep 7; head -c 200K | wc -c; exit"
    await_line 'READY$'
    head -c 200K /dev/zero >&3
    has 204800 cat <&3
}

test_a_quiet_command_outlives_its_deadlines_and_a_mute_stream_does_not() {
    mount_fake keepalive=1 timeout=4
    start_command job 'sleep 7; echo awake; exec sleep 300'
    eventually is awake cat "$JOB/log"
    fake down black_hole
    is unknown cat "$JOB/wait"
    expect_errno ECONNRESET cat "$JOB/stdout"
    fake up
    eventually guest_lacks 'sleep 300'
}

test_a_ping_that_follows_a_drain_is_the_last_one() {
    mount_fake keepalive=3 scrollback=64K
    fake set terminal=script pongs=false
    held_terminal held 4 1M
    expect_lost held 4
    is 2 jq .socket.pings <(fake log route=socket) # the first greets the server
}

test_headers_about_a_body_do_not_spoil_an_upgrade() {
    mount_fake
    fake set terminal=echo greeting=early
    for header in 'Content-Length: 0' 'Content-Length: 3' 'Transfer-Encoding: chunked'; do
        fake set "upgrade_header=$header"
        open_terminal
        type_line ' and late'
        await_line '^early and late$'
    done
}

last_close_code() {
    fake log route=socket | jq -s '.[-1].socket.close'
}

# sends FRAMES: in hex, after the output `ok`, to a new terminal.
sends() {
    open_terminal
    fake frames "raw:82026f6b$1"
}

# fails_with CODE FRAMES...: each ends a terminal after what came before, and is answered so.
fails_with() {
    local frames
    for frames in "${@:2}"; do
        sends "$frames"
        expect_errno ECONNRESET cat <&3 >rest
        is ok cat rest
        eventually is "$1" last_close_code
    done
}

test_a_malformed_frame_is_an_error_after_what_came_before() {
    mount_fake
    fake set terminal=script
    # Reserved bits, a mask, no such opcode, a stray continuation, a long ping, a negative length.
    fails_with 1002 c20161 828100000000 830161 800161 897e0080 827f8000000000000000
    noted 'connection was lost: its server broke the WebSocket protocol'
}

test_a_malformed_close_is_a_protocol_error() {
    mount_fake
    fake set terminal=script
    # Half a code; 999; 1005, which stands for none; 5000.
    fails_with 1002 880103 880203e7 880203ed 88021388
}

test_text_that_is_not_utf8_is_an_error() {
    mount_fake
    fake set terminal=script
    # In a message, and in the reason for a close.
    fails_with 1007 8101ff 880303e8ff
}

test_a_close_is_answered_with_its_own_code() {
    mount_fake
    fake set terminal=script
    fails_with 1001 880203e9
    fails_with 4008 88050fa8627965
    for pair in 880203e8:1000 8800:0; do
        sends "${pair%:*}"
        is ok cat <&3
        eventually is "${pair#*:}" last_close_code
    done
}
