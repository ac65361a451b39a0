# Terminals that need no open descriptor, their log and their ctl.
# backends of all: channel plain

keeps_its_state_between_opens() {
    mkdir "$BOX/pty/work"
    put "$BOX/pty/work/data" 'word=kept'
    put "$BOX/pty/work/data" 'echo "[$word]"'
    eventually has '\[kept\]' cat "$BOX/pty/work/log"
    is running field "$BOX/pty/work/status" state
}

test_keeps_its_state_between_opens() {
    mount_fake
    keeps_its_state_between_opens
}

test_keeps_its_state_between_opens_on_local() {
    mount_local
    keeps_its_state_between_opens
}

test_mkdir_returns_at_once_and_the_files_wait() {
    mount_fake timeout=300
    fake fault stall route=terminal
    mkdir "$BOX/pty/work"
    is starting field "$BOX/pty/work/status" state
    is 'ctl data log modes reply resize result screen status wait' xargs < <(ls "$BOX/pty/work")
    (put "$BOX/pty/work/resize" '99 33' && put "$BOX/pty/work/data" 'stty size; exit') &
    in_background cat "$BOX/pty/work/data" >seen
    fake clear
    wait
    has '33 99' cat seen
}

test_the_sandboxs_ctl_makes_one() {
    mount_fake
    put "$BOX/ctl" 'pty work'
    eventually is running field "$BOX/pty/work/status" state
    expect_refused EEXIST put "$BOX/ctl" 'pty work'
    expect_errno EEXIST mkdir "$BOX/pty/work"
    requested 1 route=terminal
}

test_bad_names_are_refused() {
    mount_fake
    expect_refused EINVAL mkdir "$BOX/pty/7up"
    expect_refused EINVAL mkdir "$BOX/pty/.hidden"
    for words in pty 'pty 9' 'pty a/b' 'pty ..' 'exec a/b' 'ptty work'; do
        expect_refused EINVAL put "$BOX/ctl" "$words"
    done
    expect_refused EEXIST,EINVAL put "$BOX/ctl" 'pty new'
    requested 0 route=terminal
}

test_a_failed_start_is_told_by_every_file() {
    mount_fake
    fake fault status route=terminal status=402 code=INSUFFICIENT_CREDITS
    PTY=$BOX/pty/work
    mkdir "$PTY"
    is unknown cat "$PTY/wait"
    is failed field "$PTY/status" state
    has . field "$PTY/status" reason
    expect_errno EDQUOT cat "$PTY/data"
    expect_errno EDQUOT put "$PTY/data" ls
    noted pty/work
    rmdir "$PTY"
}

test_mkdir_resumes_a_sleeping_sandbox() {
    start_fake
    fake change demo state=paused
    fake set start_delay=0.5
    mount_fake
    named_terminal work
    requested 1 route=resume
}

test_runs_on_with_nobody_reading() {
    mount_fake scrollback=64K
    named_terminal work
    put "$PTY/data" 'seq 200000; exit 4'
    is 4 cat "$PTY/wait"
    cat "$PTY/log" >kept
    has '^200000' cat kept
    expect_between "$(wc -c <kept)" 32768 65536
    is $(($(field "$PTY/status" bytes_out) - $(wc -c <kept))) field "$PTY/status" bytes_dropped
    is "$(<kept)" cat "$PTY/data"
}

test_any_number_of_readers_get_every_byte() {
    mount_fake scrollback=64K
    named_terminal work
    for number in {1..8}; do
        exec {reader}<"$PTY/data"
        cat <&"$reader" >"seen$number" &
        exec {reader}<&-
    done
    put "$PTY/data" 'echo; seq 100000; exit'
    wait
    tr -d '\r' <seen1 | grep -ax '[0-9]\+' | cmp - <(seq 100000)
    for number in {2..8}; do
        cmp seen1 "seen$number"
    done
}

# backends: plain
test_log_is_raw_and_takes_nothing() {
    mount_fake
    fake set terminal=script
    open_terminal
    is '' cat "$PTY/log"
    fake frames $'output:\e[1mbold\r\n.'
    eventually is $'\e[1mbold\r\n.' cat "$PTY/log"
    fake frames close:1000
    is $'\e[1mbold\r\n.' cat <&3
}

test_rmdir_rm_and_remove_each_end_it() {
    mount_fake
    for how in rmdir 'rm -r' remove_by_ctl; do
        named_terminal work
        rm "$PTY/data"
        is running field "$PTY/status" state
        $how "$PTY"
        absent "$PTY"
        is $'new\nresize' ls "$BOX/pty"
        eventually no_shell_left
    done
}

test_removing_it_frees_those_who_wait() {
    mount_fake
    named_terminal work
    in_background cat "$PTY/data"
    in_background cat "$PTY/wait" >code
    eventually has '/wait$' find "/proc/$!/fd" -printf '%l\n' # a lookup blocks too
    rmdir "$PTY"
    wait
    is unknown cat code
}

test_hangup_ends_the_shell_and_keeps_the_files() {
    mount_fake
    named_terminal work
    put "$PTY/ctl" hangup
    is unknown cat "$PTY/wait"
    is closed field "$PTY/status" state
    has '\$' cat "$PTY/screen"
    expect_errno EPIPE put "$PTY/data" ls
    eventually no_shell_left
}

# backends: plain
test_keys_have_tmuxs_names() {
    mount_fake scrollback=64K
    fake set terminal=echo
    open_terminal
    put "$PTY/ctl" 'keys C-c C-d Enter Tab Escape Space BSpace Up Left F1 PageDown M-x q'
    eventually is $'\003\004\r\t\e \177\e[A\e[D\eOP\e[6~\exq' cat "$PTY/log"

    # Arrows follow a mode that was set in two frames, a whole scrollback ago.
    cat <&3 >/dev/null &
    printf '\e[?' >&3
    eventually has $'q\e\\[\\?$' cat "$PTY/log"
    printf '1h%070000d.' 0 >&3
    eventually has '0\.$' cat "$PTY/log"
    put "$PTY/ctl" 'keys Up'
    eventually is $'.\eOA' tail -c 4 "$PTY/log"
}

test_keys_steer_a_shell() {
    mount_fake
    named_terminal work
    put "$PTY/data" 'sleep 300'
    eventually guest_runs '^sleep 300'
    put "$PTY/ctl" 'keys C-c'
    eventually guest_lacks '^sleep 300'
    put "$PTY/ctl" 'keys Up Enter'
    eventually guest_runs '^sleep 300'
}

test_a_bad_verb_is_refused_and_sends_nothing() {
    mount_fake
    named_terminal work
    for words in hangupp 'hangup now' keys 'keys Enter C-NoSuchKey' quiet 'quiet -1' \
        'quiet soon' 'deadline 99999999999999999999'; do
        expect_refused EINVAL put "$PTY/ctl" "$words"
    done
    is running field "$PTY/status" state
    is 0 field "$PTY/status" bytes_in
}
