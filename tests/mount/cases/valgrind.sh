# Every way in which a terminal's socket ends, under valgrind: ASan cannot see libwebsockets use
# memory that it has freed.
# backends of all: plain

# ends_by STEP...: the fake plays them on a new terminal.
ends_by() {
    open_terminal
    fake frames output:last "$@"
    cat <&3 &>/dev/null || true
    has '^(exited|closed|lost)$' field "$PTY/status" state
    exec 3>&-
}

end_sockets_in_every_way() {
    ends_by 'text:{"type": "exit", "exit_code": 0}' close:1000
    ends_by 'text:{"type": "exit", "exit_code": 0}' output:more reset
    ends_by close:4008
    ends_by raw:8f00
    ends_by leave
    ends_by reset

    for fault in reset html 'status status=401' 'status status=302 location=/' 'close code=4013'; do
        read -ra words <<<"$fault"
        fake fault "${words[@]}" route=socket
        expect_errno EIO,EACCES,EDQUOT open_terminal
        fake clear
    done

    local sockets
    sockets=$(fake count route=socket)
    fake fault stall route=socket
    in_background cat "$BOX/pty/new"
    eventually requested $((sockets + 1)) route=socket
    interrupt $! KILL
    fake clear

    # Hung up by this side: idle, in a flood, and held back with input waiting.
    open_terminal
    open_terminal
    fake frames "file:$WORK/blob"
    dd bs=1 count=1 status=none <&3 >/dev/null
    open_terminal
    fake frames "file:$WORK/blob"
    eventually is 1 field "$PTY/status" held_back
    type_line late
    exec 3>&-
    eventually no_terminals_left
}

# The mount ends with a socket open, one closing and one connecting.
unmount_with_sockets() {
    mkdir "$BOX"/pty/{open,closing}
    : <"$BOX/pty/open/data" 3<"$BOX/pty/closing/data"
    local sockets
    sockets=$(fake count route=socket)
    fake fault stall route=socket
    mkdir "$BOX/pty/connecting"
    eventually requested $((sockets + 1)) route=socket
    rmdir "$BOX/pty/closing"
    unmount
    fake clear
}

# time limit: 600
test_no_ending_of_a_socket_touches_freed_memory() {
    # valgrind cannot run beside ASan. Unoptimised is the quickest to build.
    "$TESTS/mount/build-plain" "$BUILD/plain" debug src/cli/miosafs >build.log ||
        fail "$(<build.log)"
    export WAIT_MAX=90 PATH=$BUILD/plain/src/cli:$PATH
    # shellcheck disable=SC2034 # mount_fake reads it
    DAEMON_WRAPPER=(valgrind --quiet --error-exitcode=99 --undef-value-errors=no)
    head -c 500K /dev/urandom >blob
    start_fake --tls none --side-tls good
    mount_fake timeout=90 scrollback=64K
    for place in same other_port; do
        fake set terminal=script ws_at=$place
        end_sockets_in_every_way
    done
    unmount_with_sockets
}
