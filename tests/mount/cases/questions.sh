# What programs ask a terminal: who answers, and how often.
# backends of all: channel plain

# Defines `ask QUESTION LAST` in the terminal, which prints the answer up to its LAST character.
asking_terminal() {
    named_terminal work
    put "$PTY/data" 'stty -echo; ask() { printf "$1"; read -rd "$2" a; echo "<${a#?}$2>"; }; echo $((6 * 7))'
    eventually has '42' cat "$PTY/log"
}

# These read only log, so no answer can come of reading screen or reply.
are_answered() {
    asking_terminal
    put "$PTY/data" 'ask "\e[5;7H\e[6n\e[9H" R; ask "\e[5n" n; ask "\e[c" c'
    eventually has '<\[\?1;2c>' cat "$PTY/log"
    has '<\[5;7R>' cat "$PTY/log"
    has '<\[0n>' cat "$PTY/log"
    put "$PTY/resize" '90 20'
    put "$PTY/data" 'ask "\e[999;999H\e[6n" R'
    eventually has '<\[20;90R>' cat "$PTY/log"
}

test_are_answered() {
    mount_fake
    are_answered
}

test_are_answered_on_local() {
    mount_local
    are_answered
}

test_an_answer_does_not_start_a_new_reply() {
    mount_fake
    asking_terminal
    put "$PTY/data" 'echo before; ask "\e[5n" n; echo after'
    eventually has after cat "$PTY/log"
    has 'before <\[0n> after' tr '\n' ' ' <"$PTY/reply"
}

test_a_shell_that_asks_at_each_prompt_shows_no_answer() {
    mount_fake
    fake busybox demo
    named_terminal work
    eventually has '^[1-9]' field "$PTY/status" bytes_in
    cat "$PTY/reply" >/dev/null
    put "$PTY/data" 'echo $((6 * 7))'
    eventually has '^42$' cat "$PTY/reply"
    lacks '[0-9]R' cat "$PTY/log"
}

# A named terminal that gives back its input, so that log shows each answer.
echoing_terminal() {
    mount_fake
    fake set terminal=echo
    export PTY=$BOX/pty/work
    mkdir "$PTY"
    eventually is running field "$PTY/status" state
}

# backends: plain
test_a_reader_answers_instead_and_nothing_answers_twice() {
    echoing_terminal
    exec 3<"$PTY/data"
    fake frames $'output:\e[5nread\n'
    await_line read
    exec 3<&-
    eventually has read cat "$PTY/screen"
    fake frames $'output:\e' 'output:[' output:6 output:n
    eventually has R cat "$PTY/log"
    cat "$PTY/screen" "$PTY/reply" >/dev/null
    fake frames $'output:\e[c'
    eventually is $'\e[5nread\n\e[6n\e[2;5R\e[c\e[?1;2c' cat "$PTY/log"
}

test_asking_for_ever_does_not_keep_the_sandbox_awake() {
    mount_fake
    asking_terminal
    put "$PTY/data" 'n=0; while printf "\e[5n"; read -rd n a; do echo "<$((++n))>"; done'
    WAIT_MAX=60 eventually noted 'pty/work.*unanswered'
    local activity
    activity=$(fake show demo activity)
    has '<1000>' cat "$PTY/log"

    # A sweep is no sign of a user, but a read that waits is, and the program goes on.
    dd if="$PTY/screen" iflag=nonblock status=none >/dev/null
    lacks '<1001>' cat "$PTY/log"
    is "$activity" fake show demo activity
    cat "$PTY/screen" >/dev/null
    eventually has '<1001>' cat "$PTY/log"
}

# backends: plain
test_attach_passes_on_only_new_ones() {
    echoing_terminal
    # More than attach reads at once, with questions across every boundary.
    printf '\e[6n\e[c\e[>c\e]11;?\a%.0s.' {1..9000} >old
    echo old >>old
    exec 3<"$PTY/data"
    fake frames "file:$PWD/old"
    eventually cmp old "$PTY/log"
    exec 3<&-

    local window=(tmux -S "$WORK/tmux" -f /dev/null)
    "${window[@]}" new-session -d "miosafs attach $PTY"
    eventually has old "${window[@]}" capture-pane -p -J
    fake frames $'output:\e[5n'
    eventually has $'\e\\[0n' cat "$PTY/log"
    "${window[@]}" send-keys -l end
    eventually has end cat "$PTY/log"
    "${window[@]}" kill-server
    cmp "$PTY/log" <(cat old && printf '\e[5n\e[0nend')
}
