# `miosafs attach`, with tmux as the user's terminal.
# ways of all: channel plain

window() {
    tmux -S "$WORK/tmux" -f /dev/null "$@"
}

enter() {
    window send-keys -l "$1"
    window send-keys Enter
}

shows() {
    eventually has "$1" window capture-pane -p
}

settings() {
    stty -g -F "$(window display-message -p '#{pane_tty}')"
}

# attach_in_window PATH: the outer shell is dash, as bash would repair the terminal itself.
attach_in_window() {
    window new-session -d -x 100 -y 20 'PS1=outer: dash -i'
    shows '^outer:'
    COOKED=$(settings)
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

test_restores_the_terminal_on_sigterm() {
    mount_fake
    attach_in_window "$BOX"
    start_full_screen_program
    kill -TERM "$ATTACH"
    expect_restored 143
    eventually no_shell_left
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
    eventually differs "$COOKED" settings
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
    for path in . data missing; do
        expect_status 255 miosafs attach "$path" <<<typed 2>said
        has 'give a mounted sandbox' cat said
    done
    is kept cat data
}
