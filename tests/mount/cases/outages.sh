# What counts as an outage. errors.sh has how one looks.

link_is() {
    is "$1" field "$MNT/.miosa/status" link
}

test_a_gateway_with_nothing_behind_it_is_an_outage() {
    mount_fake
    fake fault html status=502
    eventually eval 'ls "$MNT" && link_is down'
    before=$(fake count route=terminal,get,exec)
    for _ in {1..20}; do
        expect_errno EHOSTUNREACH open_terminal
    done
    requested "$before" route=terminal,get,exec
    fake clear
    eventually link_is up # with no call to prompt it
    is ok in_terminal 'echo ok'
}

test_a_stuck_check_is_no_outage_while_other_calls_are_answered() {
    mount_fake timeout=6
    fake fault stall route=whoami
    fake fault reset route=terminal
    until requested 3 route=whoami; do # the mount's own, and two checks: the first has ended
        expect_errno EIO open_terminal
        put "$BOX/ctl" 'extend 60'
        sleep 0.2
    done 2>/dev/null
    is '' cat "$HARNESS/mnt.log"
}

# backends: plain
test_a_changed_key_file_is_picked_up() {
    mount_fake
    named_terminal work
    fake key msk_u_renewed
    rmdir "$PTY"
    expect_refused EACCES open_terminal
    noted "refused the key.*put a valid key in .*$KEY_FILE"
    : >"$KEY_FILE" # as an editor leaves it for a moment
    expect_refused EACCES open_terminal
    echo msk_u_renewed >"$KEY_FILE"
    is ok in_terminal 'echo ok'
    link_is up
    eventually no_terminals_left
}
