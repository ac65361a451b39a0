# screen, against tmux as the reference, and against hostile output.

# Blanks at the ends of lines and of the screen cannot be seen. tmux reports line drawing by the
# letters that select it.
visible() {
    "$@" | sed -e 's/ *$//' -e 'y/┌┐└┘─│/lkmjqx/' | sed -z 's/\n*$/\n/'
}

tmux() {
    command tmux -u -S "$WORK/tmux" -f /dev/null "$@"
}

agree() {
    has "$1" tmux capture-pane -p &&
        diff <(visible tmux capture-pane -p) <(visible cat "$PTY/screen")
}

# same_as_tmux COMMAND READY [KEYS READY]: runs COMMAND in both, at 100 by 28.
same_as_tmux() {
    mount_fake
    local shared
    shared=$(guest_file /workspace)
    cp "$TESTS/mount/programs/curses_demo.py" "$shared"
    for number in {1..200}; do
        printf 'line %d\tgröße 日本 %0*d\n' "$number" $((number % 7 * 20)) 0
    done >"$shared/text"

    tmux new-session -d -x 100 -y 28 -c "$shared" "TERM=screen-256color $1"
    named_terminal work
    put "$PTY/resize" '100 28'
    put "$PTY/data" "cd /workspace; clear; exec $1"

    eventually agree "$2"
    if (($# > 2)); then
        # shellcheck disable=SC2086 # KEYS is a list.
        tmux send-keys $3
        put "$PTY/ctl" "keys $3"
        eventually agree "$4"
    fi
}

test_vim_looks_as_in_tmux() {
    same_as_tmux 'vim -u NONE -N -n -i NONE text' '^line 1' 'C-f C-f Down d d O n e w' '^new'
}

test_less_looks_as_in_tmux() {
    same_as_tmux 'less text' '^line 1' 'Space Down Down Up G' END
}

test_an_ncurses_program_looks_as_in_tmux() {
    same_as_tmux 'python3 curses_demo.py' drawn
}

# backends: plain
test_shows_the_last_rows_of_a_numbered_terminal() {
    mount_fake
    fake set terminal=script
    open_terminal
    fake frames "output:$(seq 100 | sed 's/$/\r/')"
    eventually is "$(seq 71 100)" visible cat "$PTY/screen"
    fake frames $'output:\e[?1049h\e[2J\e[2;3Hfull\e[7m screen'
    eventually is $'\n  full screen' visible cat "$PTY/screen"
    fake frames $'output:\e[?1049l' close:1000
    cat "$PTY/wait"
    is "$(seq 71 100)" visible cat "$PTY/screen"
}

# backends: plain
test_reading_it_sends_nothing_to_the_guest() {
    mount_fake
    fake set terminal=script
    open_terminal
    fake frames $'output:\e[6n\e[c\005asked'
    eventually has asked cat "$PTY/screen"
    is 0 field "$PTY/status" bytes_in
}

# survives SCRIPT
survives() {
    named_terminal work
    put "$PTY/data" "$1; exec sh -c 'touch /tmp/printed; sleep 300'"
    eventually in_guest 'test -e /tmp/printed'
    put "$PTY/ctl" $'quiet 50\ndeadline 1000'
    for size in 2 1000; do
        put "$PTY/resize" "$size $size"
        cat "$PTY/screen" >shown
        expect_between "$(wc -l <shown)" 0 $size 'rows'
        cat "$PTY/reply" >>shown
        iconv -f UTF-8 -t UTF-8 shown >/dev/null
        lacks $'[\001-\010\013-\037\177]' cat shown
    done
    is well in_terminal 'echo well'
}

test_a_binary_file_leaves_the_mount_well() {
    mount_local
    survives 'cat /bin/ls'
}

test_random_bytes_leave_the_mount_well() {
    mount_fake
    head -c 1500000 /dev/zero |
        openssl enc -aes-128-ctr -K 01 -iv 01 2>/dev/null >"$(guest_file /tmp/noise)"
    survives 'cat /tmp/noise'
}

test_extreme_sequences_leave_the_mount_well() {
    mount_fake
    for final in @ A B C D E F G H I J K L M P S T X Z b d r; do
        printf 'x\e[2147483647%s\e[99999;99999%s\e[0;0%s' $final $final $final
    done >"$(guest_file /tmp/odd)"
    {
        printf '\e[%s' "$(printf '1;%.0s' {1..5000})m"
        printf 'e%s' "$(printf '\xcc\x81%.0s' {1..5000})"
        printf '\e]0;%0100000d' 0
    } >>"$(guest_file /tmp/odd)"
    survives 'cat /tmp/odd'
}

# prints OUTPUT: the scripted terminal prints it, and it has arrived.
prints() {
    local before
    before=$(field "$PTY/status" bytes_out)
    printf %s "$1" >output
    fake frames "file:$PWD/output"
    eventually is $((before + $(wc -c <output))) field "$PTY/status" bytes_out
}

# backends: plain
test_outlasts_the_scrollback() {
    mount_fake scrollback=64K
    fake set terminal=script
    local PTY=$BOX/pty/work ticks
    mkdir "$PTY"
    eventually is running field "$PTY/status" state
    ticks=$(printf '\e[2;1H%d' {10000..13999})
    prints $'shell\e[?1049h\e[Hheader'"$ticks"$'\xe6\x97'
    is $'header\n13999' visible cat "$PTY/screen"
    prints $'\xa5'
    is $'header\n13999日' visible cat "$PTY/screen"
    prints "$ticks"
    is $'header\n13999日' visible cat "$PTY/screen"
    prints $'\e[?1049l!'
    is 'shell!' visible cat "$PTY/screen"

    # Unread for too long, it has gaps, but shows nothing that was never there.
    prints $'\e[?1049h'"$ticks$ticks"$'\e[?1049l\rback'
    is back visible cat "$PTY/screen"
}

# backends: channel plain
test_modes_outlast_the_scrollback() {
    mount_fake scrollback=64K
    named_terminal work
    put "$PTY/data" 'stty -echo; printf "\033[?1h\033[1;5r"; seq 30000; head -n 1 | od -An -c'
    eventually has '^30000' cat "$PTY/log"
    is $'\e7\e[1;5r\e8\e[?1h' cat "$PTY/modes"
    has '^30000$' sed -n 4p "$PTY/screen"
    put "$PTY/ctl" 'keys ArrowUp Return'
    eventually has '033 +O +A' cat "$PTY/log"
}

# backends: channel plain
test_a_region_ends_with_a_resize_and_is_never_the_whole_screen() {
    mount_fake scrollback=64K
    named_terminal work
    put "$PTY/data" 'printf "\033[1;30r"; seq 30000; read; printf "\033[2;9r"; seq 30001; cat'
    eventually has '^30000' cat "$PTY/log"
    is '' cat "$PTY/modes"
    put "$PTY/data" ''
    eventually has '^30001' cat "$PTY/log"
    has '2;9r' cat "$PTY/modes"
    put "$PTY/resize" '80 24'
    put "$PTY/data" "$(seq 30002)"
    eventually is '' cat "$PTY/modes"
}
