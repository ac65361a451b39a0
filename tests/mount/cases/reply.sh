# reply: the answer to the latest input.
# backends of all: channel plain

# A terminal that echoes input, and says nothing else unless told to.
scripted_terminal() {
    mount_fake
    fake set terminal=echo
    open_terminal
    put "$PTY/ctl" $'quiet 100\ndeadline 60000'
}

# say TEXT: the terminal prints it.
say() {
    local total
    total=$(($(field "$PTY/status" bytes_out) + ${#1}))
    fake frames "output:$1"
    eventually is $total field "$PTY/status" bytes_out
}

# ask LINE: types it, and waits for the echo.
ask() {
    type_line "$1"
    eventually has "$1" cat "$PTY/log"
}

answers_in_plain_text() {
    named_terminal work
    put "$PTY/data" 'printf "\033[31mre%s\033[0m\n" d'
    cat "$PTY/reply" >answer
    has '^red$' cat answer
    lacks $'\e|\r' cat answer
}

test_answers_in_plain_text() {
    mount_fake
    answers_in_plain_text
}

test_answers_in_plain_text_on_local() {
    mount_local
    answers_in_plain_text
}

test_answers_input_sent_before_the_prompt() {
    mount_fake
    mkdir "$BOX/pty/work"
    put "$BOX/pty/work/ctl" 'quiet 2000'
    put "$BOX/pty/work/data" 'echo $((6 * 7))'
    has '42$' cat "$BOX/pty/work/reply"
}

test_the_echo_is_not_the_answer() {
    mount_fake
    named_terminal work
    cat "$PTY/reply"
    put "$PTY/data" 'sleep 2; echo $((6 * 7))'
    has '^42$' cat "$PTY/reply"
    # In one write, so that the second line waits unechoed for the first.
    /bin/echo $'sleep 1; echo $((6 * 8))\necho next' >"$PTY/data"
    has '^48$' cat "$PTY/reply"
}

# backends: plain
test_reading_twice_is_harmless_and_nothing_is_skipped() {
    scripted_terminal
    ask question1
    say $'first\r\n'
    has first cat "$PTY/reply"
    has first cat "$PTY/reply"
    say $'late\r\n'
    ask question2
    say $'second\r\n'
    cat "$PTY/reply" >answer
    has late cat answer
    has second cat answer
    lacks first cat answer
    is "$(<answer)" cat "$PTY/reply"
}

# backends: plain
test_an_unread_answer_is_part_of_the_next() {
    scripted_terminal
    ask question1
    say $'first\r\n'
    ask question2
    say $'second\r\n'
    is 2 grep -cE 'first|second' "$PTY/reply"
}

test_waits_for_quiet() {
    mount_fake
    named_terminal work
    put "$PTY/ctl" 'quiet 3000'
    put "$PTY/data" 'for i in 1 2 3; do echo tick$i; sleep 0.8; done'
    has '^tick3$' cat "$PTY/reply"
}

test_the_deadline_ends_silence_and_chatter() {
    mount_fake
    named_terminal work
    put "$PTY/ctl" $'quiet 60000\ndeadline 1500'
    put "$PTY/data" 'read -r line; while :; do echo ti""ck; sleep 0.05; done'
    lacks tick timeout 8 cat "$PTY/reply"
    put "$PTY/data" go
    eventually has '^tick' cat "$PTY/log"
    has '^tick$' timeout 8 cat "$PTY/reply"
}

# backends: plain
test_nonblock_gives_what_is_there() {
    scripted_terminal
    put "$PTY/ctl" 'quiet 60000'
    ask question
    say $'so far\r\n'
    has 'so far' timeout 20 dd if="$PTY/reply" iflag=nonblock status=none
}

# backends: plain
test_a_signal_or_the_end_frees_it() {
    scripted_terminal
    put "$PTY/ctl" $'quiet 60000\ndeadline 60000'
    ask question
    in_background cat "$PTY/reply"
    interrupt $!
    in_background cat "$PTY/reply" >answer
    fake frames output:farewell close:1000
    eventually has farewell cat answer
}

# backends: plain
test_progress_bars_and_titles_leave_no_trace() {
    scripted_terminal
    ask question
    say $'\r\e]0;title\a10%\r100%\r\nabX\bc\e[K\r\n'
    cat "$PTY/reply" >answer
    has '100%$' cat answer
    has '^abc$' cat answer
    lacks 'title|[[:cntrl:]]' cat answer
}

test_a_long_answer_is_whole() {
    mount_fake
    named_terminal work
    put "$PTY/data" 'echo; seq 5000; printf "%0500d\n" 7; exit'
    cat "$PTY/wait"
    grep -x '[0-9]\+' "$PTY/reply" | cmp - <(seq 5000 && printf '%0500d\n' 7)
}
