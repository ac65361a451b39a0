# A connection that dies silently is replaced long before `timeout=`, and a live one is not.

PATIENT=timeout=80,reconnect=80,keepalive=80

test_a_save_a_command_and_a_keystroke_each_find_a_new_connection() {
    mount_served $PATIENT
    named_terminal work
    put "$PTY/data" 'echo rea""dy'
    eventually has '^ready' cat "$PTY/screen"
    fake cut in 0 how=silent on=open
    timeout 60 cp /usr/bin/bash "$WS/f"
    cmp /usr/bin/bash "$GUEST/f"
    fake cut out 0 how=silent on=open
    is ran timeout 60 miosafs run -n "$BOX" sh -c 'echo >>once; echo ran'
    ran_once once
    fake cut in 0 how=silent on=open
    put "$PTY/data" 'echo ty""ped'
    WAIT_MAX=60 eventually has '^typed' cat "$PTY/screen"
}

test_so_does_a_download_that_was_under_way() {
    mount_served $PATIENT
    head -c 3M /dev/urandom >"$GUEST/f"
    eventually is $((3 << 20)) stat -c %s "$WS/f"
    fake cut out 1000000 how=silent on=open
    timeout 60 cmp "$WS/f" "$GUEST/f"
    is 1 fake cuts
}

test_so_does_a_save_where_a_sandbox_has_one_terminal() {
    start_fake
    fake soma demo
    mount_served $PATIENT
    fake cut in 0 how=silent on=open
    timeout 60 mkdir "$WS/d"
    test -d "$GUEST/d"
}

test_a_request_that_waits_on_an_old_connection_is_sent_again() {
    mount_served $PATIENT
    fake fault stall route=get count=1
    put "$BOX/ctl" resume &
    eventually is 1 fake injected
    fake cut in 0 how=silent on=open
    timeout 60 mkdir "$WS/d"
    wait $!
}

test_a_channel_that_opens_on_an_old_connection_asks_again() {
    start_fake
    fake add name=other
    mount_served $PATIENT
    fake fault stall route=terminal sandbox=other count=1
    timeout 60 miosafs run -n "$MNT/other" sh -c 'echo >>once; grep -c "" once' >runs &
    eventually is 1 fake injected
    fake cut in 0 how=silent on=open
    timeout 60 mkdir "$WS/d"
    wait $!
    is 1 cat runs
    BOX=$MNT/other channel_is open
}

has_pinged() {
    has '^[3-9]' grep -c 'silence .*state=pinged' trace
}

test_a_busy_guest_keeps_its_connection() {
    mount_served $PATIENT "trace=$WORK/trace"
    kill -STOP "$(holder_pid)"
    mkdir "$WS/d" &
    eventually has_pinged
    kill -CONT "$(holder_pid)"
    wait $!
    requested 1 route=terminal
}

# The ping waits behind the input, so the connection is taken for dead.
test_a_guest_that_stops_reading_a_large_save_loses_none_of_it() {
    mount_served $PATIENT
    head -c 4M /dev/urandom >f
    holder=$(holder_pid)
    kill -STOP "$holder"
    dd if=f of="$WS/f" bs=1M status=none &
    eventually requested 2 route=terminal
    kill -CONT "$holder"
    wait $!
    cmp f "$GUEST/f"
    requested 2 route=terminal
}

test_a_daemon_that_was_stopped_keeps_its_connection() {
    mount_served $PATIENT "trace=$WORK/trace"
    kill -STOP "$(holder_pid)"
    mkdir "$WS/d" &
    eventually has_pinged
    kill -STOP "$(daemon_pid)"
    sleep 3 # longer than all the steps
    kill -CONT "$(daemon_pid)" "$(holder_pid)"
    wait $!
    requested 1 route=terminal
}
