# What a terminal outlasts: its last close, and a pause. And what it says when it is lost.

answers() {
    put "$PTY/data" 'echo "answer $((++asked))"'
    eventually has "answer $1" cat "$PTY/log"
}

# backends: channel plain
test_stay_outlasts_the_last_close() {
    mount_fake
    open_terminal
    answers 1
    put "$PTY/ctl" stay
    exec 3<&-
    answers 2
    rmdir "$PTY"
    eventually no_shell_left
}

# backends: channel plain
test_stay_is_refused_after_the_end() {
    mount_fake
    open_terminal
    type_line 'exit 4'
    is 4 cat "$PTY/wait"
    expect_refused EPIPE put "$PTY/ctl" stay
}

# backends: channel plain
test_status_names_the_foreground_where_it_is_known() {
    mount_fake
    named_terminal work
    if on_channel; then
        eventually is 1 field "$PTY/status" in_shell
        put "$PTY/data" 'sleep 600'
        eventually is sleep field "$PTY/status" foreground
        is 0 field "$PTY/status" in_shell
        put "$PTY/ctl" hangup
    fi
    lacks '^(foreground|in_shell)' cat "$PTY/status"
}

test_a_suspended_program_counts_as_more_than_the_shell() {
    mount_fake
    named_terminal work
    put "$PTY/data" 'sleep 600'
    eventually is sleep field "$PTY/status" foreground
    put "$PTY/ctl" 'keys C-z'
    eventually is bash field "$PTY/status" foreground
    answers 1
    is 0 field "$PTY/status" in_shell
    put "$PTY/data" 'kill -KILL %1; wait'
    eventually is 1 field "$PTY/status" in_shell
}

outlasts_a_pause() {
    answers 1
    put "$BOX/ctl" pause
    eventually is reconnecting field "$PTY/status" link
    lacks '^in_shell' cat "$PTY/status"
    put "$BOX/ctl" resume
    answers 2
    lacks pty/ cat "$BOX/errors"
}

test_a_named_one_is_the_same_shell_after_a_pause() {
    mount_fake
    fake set pause=frozen
    named_terminal work
    outlasts_a_pause
}

test_a_named_one_is_the_same_shell_after_a_pause_on_local() {
    mount_local
    named_terminal work
    outlasts_a_pause
}

test_one_that_stays_is_the_same_shell_after_a_pause() {
    mount_fake
    fake set pause=frozen
    open_terminal
    put "$PTY/ctl" stay
    exec 3<&-
    outlasts_a_pause
}

test_one_goes_on_when_another_client_resumes() {
    mount_fake
    fake set pause=frozen
    named_terminal work
    answers 1
    put "$BOX/ctl" pause
    eventually is reconnecting field "$PTY/status" link
    never_woken
    fake change demo state=running
    eventually is running field "$BOX/status" state
    answers 2
}

test_one_in_a_paused_sandbox_is_removed_without_waking_it() {
    mount_fake
    fake set pause=frozen
    named_terminal work
    put "$BOX/ctl" pause
    eventually is reconnecting field "$PTY/status" link
    rmdir "$PTY"
    never_woken
    put "$BOX/ctl" resume
    eventually no_shell_left
}

# says_to_remove_it VERB
says_to_remove_it() {
    local cure='; remove it and make a new one'
    named_terminal "$1"
    put "$BOX/ctl" "$1"
    eventually is lost field "$PTY/status" state
    put "$BOX/ctl" resume
    expect_refused ECONNRESET put "$PTY/data" ls
    has "$cure\$" field "$PTY/status" last_error
    grep "pty/$1" "$BOX/errors" >lines
    refute grep -v "$cure" lines
    lacks 'resume|sandbox is ' cat lines "$PTY/status"
}

# backends: channel plain
test_a_lost_one_says_to_remove_it() {
    mount_fake
    says_to_remove_it stop
    on_channel || says_to_remove_it pause
}

# backends: channel plain
test_a_lost_one_says_to_remove_it_on_local() {
    mount_local
    says_to_remove_it stop
}
