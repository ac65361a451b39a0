# An unused channel: what it saves, that it costs nothing, and when it gives up its terminal.

# Lets the channel's last use cease to be recent, which no file shows.
rest() {
    sleep 31
}

file_servers() {
    is "$1" awk '/^miosafs-guest files/ { count++ } END { print count + 0 }' <(ps -eo args)
}

test_a_command_after_a_rest_waits_for_no_request() {
    mount_served
    is first in_guest 'echo first >f; cat f'
    is first cat "$WS/f"
    server=$(server_pid)
    sleep 1 # the closes
    requests=$(fake count) activity=$(fake show demo activity)
    rest
    is "$requests" fake count
    is "$activity" fake show demo activity
    fake fault stall route=list,get
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" nowake
    put "$BOX/exec/job/cmd" 'echo second'
    is second cat "$BOX/exec/job/stdout"
    is first cat "$WS/f"
    is "$server" server_pid
    requested 1 route=terminal
}

test_nor_does_a_first_file_call() {
    mount_fake timeout=60
    in_guest 'echo first >f'
    sleep 3 # until what the service has said is old
    fake fault stall route=list,get
    is first timeout 30 cat "$BOX/workspace/f"
}

test_its_end_is_no_activity() {
    mount_served linger=35
    activity=$(fake show demo activity)
    WAIT_MAX=60 eventually is '' fake processes demo
    eventually no_terminals_left
    is "$activity" fake show demo activity
}

test_it_does_not_reconnect_after_a_rest() {
    mount_served
    server=$(server_pid)
    rest
    fake reset_all
    eventually arrived route=terminal_delete
    channel_is closed
    requested 1 route=terminal
    put "$WS/f" saved
    is saved cat "$GUEST/f"
    eventually differs "$server" server_pid
    eventually file_servers 1
}

test_a_feed_does_not_make_its_clean_up_activity() {
    mount_served linger=70
    rest
    activity=$(fake show demo activity)
    fake reset_all
    eventually arrived route=terminal_delete
    channel_is closed
    cat "$BOX/watch/metrics" >samples &
    watcher=$!
    WAIT_MAX=120 eventually file_servers 0
    is "$activity" fake show demo activity
    kill "$watcher"
}

test_a_read_does_not_wake_a_sandbox_that_was_paused_meanwhile() {
    start_fake
    fake set also_wakes=terminal pause=frozen
    mount_served
    fake cut in 0 how=silent on=open
    fake change demo state=paused
    expect_errno EHOSTDOWN mkdir "$WS/d"
    expect_errno EHOSTDOWN ls "$WS/"
    never_woken
    fake change demo state=running
    eventually ls "$WS/"
}

# gives_way REFUSAL
gives_way() {
    start_fake
    fake add name=other
    fake set terminal_limit=1 "ws_refusal=$1"
    mount_served
    activity=$(fake show demo activity)
    BOX=$MNT/other is shell in_terminal 'echo shell'
    BOX=$MNT/other channel_is open
    channel_is closed
    is "$activity" fake show demo activity
    requested 1 route=terminal sandbox=demo
    is '' cat "$BOX/errors"
    eventually is shell in_terminal 'echo shell'
    channel_is open
    eventually file_servers 0
}

test_it_gives_way_at_close_4013() {
    gives_way close
}

test_it_gives_way_at_a_429() {
    gives_way status
}

test_unmounting_ends_the_file_server_of_one_that_gave_way() {
    start_fake
    fake add name=other
    fake set terminal_limit=1
    mount_served
    BOX=$MNT/other is ran in_guest 'echo ran'
    channel_is closed
    file_servers 1
    unmount
    eventually file_servers 0
}

test_a_sandboxs_only_terminal_is_given_up_early() {
    start_fake
    fake soma demo
    mount_fake
    is ran in_guest 'echo ran'
    WAIT_MAX=60 eventually no_terminals_left
}
