# `miosafs attach`, with tmux as the user's terminal.
# backends of all: channel plain

window() {
    tmux -S "$WORK/tmux" -f /dev/null "$@"
}

enter() {
    window send-keys -l "$1"
    window send-keys Enter
}

# shows PATTERN...
shows() {
    local pattern
    for pattern; do
        eventually has "$pattern" window capture-pane -p
    done
}

settings() {
    stty -g -F "$(window display-message -p '#{pane_tty}')"
}

# The outer shell is dash, as bash would repair the terminal itself.
open_window() {
    window new-session -d -x 100 -y 20 'PS1=outer: dash -i'
    shows '^outer:'
    COOKED=$(settings)
}

# attach_in_window PATH
attach_in_window() {
    open_window
    enter "miosafs attach $1; echo \"status \$?\""
    eventually differs "$COOKED" settings
    ATTACH=$(pgrep -f '^miosafs attach')
    enter 'echo ready $((6 * 7))'
    shows 'ready 42'
}

# Alternate screen, cursor shown, application arrows, mouse.
modes() {
    window display-message -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}#{mouse_any_flag}'
}

start_full_screen_program() {
    enter 'printf "\033[?1049h\033[?25l\033[?1h\033[?1000h"; sleep 600'
    eventually is 1011 modes
}

# expect_restored STATUS
expect_restored() {
    shows "status $1\$"
    is "$COOKED" settings
    is 0100 modes
    window kill-server
}

test_follows_the_window_size() {
    mount_fake
    attach_in_window "$BOX"
    enter 'stty size'
    shows '^20 100$'
    enter 'until [ "$(stty size)" = "31 90" ]; do sleep 0.1; done; echo followed; exit'
    window resize-window -x 90 -y 31
    shows '^followed$'
    expect_restored 0
}

test_passes_ctrl_c_and_returns_the_status() {
    mount_fake
    attach_in_window "$BOX/pty/new"
    enter 'sh -c "echo asleep; exec sleep 600"'
    shows '^asleep$'
    window send-keys C-c
    shows '\^C'
    enter 'exit $(($? - 100))'
    expect_restored 30
}

# attach_to_a_program: in a fresh terminal, whose directory is PTY.
attach_to_a_program() {
    attach_in_window "$BOX"
    PTY=$(echo "$BOX"/pty/[0-9]*)
    start_full_screen_program
    eventually pgrep -fx 'sleep 600'
    if on_channel; then
        eventually is sleep field "$PTY/status" foreground
    fi
}

# The same shell answers once its program is interrupted.
runs_on() {
    eventually refute pgrep -f '^miosafs attach'
    put "$PTY/ctl" 'keys Ctrl+C'
    eventually refute pgrep -fx 'sleep 600'
    put "$PTY/data" 'exit 9'
    is 9 cat "$PTY/wait"
}

test_restores_the_terminal_on_sigterm_and_keeps_its_program() {
    mount_fake
    attach_to_a_program
    kill -TERM "$ATTACH"
    expect_restored 143
    runs_on
}

test_a_closed_window_keeps_its_program() {
    mount_fake
    attach_to_a_program
    window kill-server
    runs_on
}

leaves_a_program_and_comes_back() {
    attach_to_a_program
    window send-keys C-]
    shows "to come back: miosafs attach $PTY\$" "to end it: +rmdir $PTY\$" 'status 0$'
    is 0100 modes
    enter "miosafs attach $PTY; echo \"status \$?\""
    eventually is 1011 modes
    rmdir "$PTY"
    expect_restored 255
    eventually refute pgrep -fx 'sleep 600'
}

test_leaving_a_program_keeps_the_terminal() {
    mount_fake
    leaves_a_program_and_comes_back
}

test_leaving_a_program_keeps_the_terminal_on_local() {
    mount_local
    leaves_a_program_and_comes_back
}

# backends: channel
test_leaving_the_shell_ends_a_fresh_terminal() {
    mount_fake
    attach_in_window "$BOX"
    eventually is 1 field "$BOX"/pty/[0-9]*/status in_shell
    window send-keys C-]
    shows 'status 0$'
    lacks 'come back' window capture-pane -p
    expect_restored 0
    eventually no_shell_left
}

# tmux has no kitty keyboard, so the case sends the key's bytes, and records what the window gets.
test_leaves_by_the_kitty_key_and_undoes_that_mode() {
    mount_fake
    named_terminal work
    attach_in_window "$PTY"
    window pipe-pane "cat >$WORK/sent"
    enter 'stty raw -echo; printf "\033[>1u\033[?1049h\033[>31u\033[>4;2m\033[5 q"; cat >typed'
    eventually is 1100 modes
    window send-keys -l $'a\e[200~\x1d\e[201~\e[93;5:3u\e[A\e[93;69:1u'
    eventually has $'\e\\[<1u\e\\[\\?1049l\e\\[<1u.*\e\\[>4m\e\\[0 q' cat sent
    expect_restored 0
    eventually is $'a\e[200~\x1d\e[201~\e[93;5:3u\e[A' cat "$(guest_file /workspace/typed)"
}

attaches_in_its_old_modes() {
    lacks 1049h cat "$PTY/log"
    open_window
    enter "miosafs attach $PTY; echo \"status \$?\""
    shows '^30000$'
    is 1011 modes
    window send-keys C-]
    expect_restored 0
}

test_sets_the_modes_that_have_left_the_scrollback() {
    mount_fake scrollback=64K
    named_terminal work
    put "$PTY/data" 'printf "\033[?1049h\033[?25l\033[?1;1000h"; seq 30000; sleep 600'
    eventually has '^30000' cat "$PTY/log"
    attaches_in_its_old_modes
}

# backends: channel
test_so_it_does_for_a_terminal_that_an_earlier_mount_kept() {
    mount_checked scrollback=64K
    named_terminal work
    put "$PTY/ctl" keep
    put "$PTY/data" "$AWAIT await go; "'printf "\033[?2004l\033[?1049h\033[?1049l\033[?1049h\033[?25l\033[?1;1000h"
        seq 30000; touch /tmp/done; sleep 600'
    unmount
    release go
    eventually test -e "$(guest_file /tmp/done)"
    mount_checked scrollback=64K
    attaches_in_its_old_modes
    rmdir "$PTY"
}

test_the_start_of_a_key_is_passed_on_and_still_counts() {
    mount_fake
    named_terminal work
    attach_in_window "$PTY"
    enter 'stty raw -echo; exec cat >typed'
    eventually test -e "$(guest_file /workspace/typed)"
    window send-keys -l $'\e[27;5'
    eventually is $'\e[27;5' cat "$(guest_file /workspace/typed)"
    window send-keys -l ';93~'
    expect_restored 0
}

test_restores_the_terminal_while_suspended() {
    mount_fake
    attach_in_window "$BOX"
    start_full_screen_program
    kill -TSTP "$ATTACH"
    shows 'outer:'
    is "$COOKED" settings
    eventually is 0100 modes
    enter 'fg; echo "status $?"'
    eventually is 1011 modes
    window send-keys C-]
    expect_restored 0
}

test_reports_a_lost_connection() {
    mount_fake reconnect=0
    attach_in_window "$BOX"
    start_full_screen_program
    fake frames reset
    shows 'miosafs: the connection was lost'
    expect_restored 255
}

test_leaves_a_named_terminal_running() {
    mount_fake
    mkdir "$BOX/pty/work"
    attach_in_window "$BOX/pty/work"
    window send-keys C-]
    expect_restored 0
    is running field "$BOX/pty/work/status" state
    is '100 20' cat "$BOX/pty/work/resize"
}

test_ends_with_its_piped_input() {
    mount_fake
    expect_status 7 miosafs attach "$BOX" <<<'sleep 1; echo $((6 * 7))x; (exit 7)' >output
    has '42x' cat output
}

test_a_script_that_is_killed_leaves_no_terminal() {
    mount_fake
    miosafs attach "$BOX" <<<'sleep 601' >output 2>said &
    eventually guest_runs '^sleep 601'
    interrupt $! TERM
    eventually guest_lacks '^sleep 601'
    is '' cat said
}

test_takes_a_large_paste_that_is_echoed() {
    mount_fake
    mkdir "$BOX/pty/paste"
    put "$BOX/pty/paste/data" 'stty raw -echo; echo "RE""ADY"; exec head -c 8000000'
    eventually has READY cat "$BOX/pty/paste/log"
    head -c 8000000 /dev/urandom >sent
    miosafs attach "$BOX/pty/paste" <sent >received
    tail -c 8000000 received | cmp - sent
}

test_refuses_what_is_no_terminal() {
    echo kept >data
    for path in . ./data ./missing; do
        expect_status 255 miosafs attach "$path" <<<typed 2>said
        has 'give a sandbox' cat said
    done
    expect_failure 'no mount in which to look for "data"' miosafs attach data <<<typed
    is kept cat data
}
