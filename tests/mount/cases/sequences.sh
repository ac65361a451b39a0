# Cursor and repeat sequences in screen and reply, with tmux as the reference; and readline's echo.

# Each follows four lines of text, with the cursor in the second, and is followed by a mark.
MOVES=(
    '\e[A' '\e[9A' '\e[B' '\e[3B' '\e[0C' '\e[4C' '\e[99C' '\e[D' '\e[99D'
    '\e[E' '\e[0E' '\e[2E' '\e[F' '\e[2E\e[3F' '\e[99F' '\e[G' '\e[9G' '\e[`' '\e[7`' '\e[99`'
    '\e[4d' '\e[3;5H' '\e[;5H' '\e[4f' '\eD' '\eE' '\eM' '\b' '\t' '\t\t\e[Z'
    '\e[s\e[4;1Hx\e[u' '\e7\r\nx\e8' '\e[3g\e[6G\eH\r\t'
    'x\e[b' 'x\e[0b' '\e[1m=\e[8b' '\e[3b' '\e[4hx\e[2b\e[4l'
    '\e[2@' '\e[2P' '\e[3X' '\e[K' '\e[1K' '\e[2K' '\e[J' '\e[1J' '\r\e[L' '\r\e[2M'
    '\e[20Gx\e[A' '\e[20Gx\e[B' '\e[?7l\e[18Gabcde\e[?7h\r'
    '\e[?1049l' '\e[?1;1S' '\e[?2026$p' '\e[>4;2m' '\e[?u' '\e[2 q'
    '\xf0\x9f\xab\xa0x\e[7G' '\xf0\x9f\x98\x80x\e[7G' '\xe2\x8c\x9ax\e[7G'
)

# reply keeps what these scroll or clear away, and knows no bottom row.
SCROLLS=(
    '\e[S' '\e[2T' '\e[99B' '\e[99E' '\e[99;99H' '\e[2J' '\eM\eM' '\ec' '\e[?1049hx\e[?1049l'
    '\e[2;3r' '\e[2;3r\e[3H\n' '\e[3r\e[6H\n\n' '\e[;3r\e[3H\n' '\e[3;2r' '\e[2;4r\e[2H\eM'
    '\e[2;4r\e[3H\e[9E' '\e[3;5r\e[?6h' '\e[3;5r\e[?6h\e[2;2H\e[5G' '\e[3;5r\e[?6h\e[?6l'
)

reference() {
    tmux -u -S "$WORK/tmux" -f /dev/null "$@"
}

trimmed() {
    "$@" | sed 's/ *$//'
}

# compare SEQUENCE FILE...: in a new terminal of each kind, 20 by 6.
compare() {
    local name=t$((++COUNT)) file expected
    printf '11111\r\n2222222\r\n333\r\n4444\e[2A\e[3G%b#' "$1" >"$name"
    reference new-session -d -s "$name" -x 20 -y 6 "stty raw -echo; exec cat $name -"
    mkdir "$BOX/pty/$name"
    put "$BOX/pty/$name/resize" '20 6'
    put "$BOX/pty/$name/ctl" 'quiet 10'
    cat "$name" >"$BOX/pty/$name/data"
    eventually cmp "$name" "$BOX/pty/$name/log"
    eventually has '#' reference capture-pane -p -t "$name:"
    expected=$(trimmed reference capture-pane -p -t "$name:")
    for file in "${@:2}"; do
        is "$expected" trimmed dd if="$BOX/pty/$name/$file" iflag=nonblock status=none ||
            WRONG+=" $file:$1"
    done
}

# backends: plain
test_act_as_in_tmux() {
    local sequence COUNT=0 WRONG=
    mount_fake
    fake set terminal=echo
    for sequence in "${MOVES[@]}"; do
        compare "$sequence" screen reply
    done
    for sequence in "${SCROLLS[@]}"; do
        compare "$sequence" screen
    done
    expect_equal "$WRONG" '' 'sequences that differ'
}

# echoes INPUT LINE: after bash is given INPUT and Enter, reply is LINE and the next prompt.
echoes() {
    put "$PTY/data" "$1"
    eventually is "$2"$'\nprompt$ ' cat "$PTY/reply"
}

test_reply_shows_a_redrawn_line_once() {
    local locale length line
    mount_fake
    named_terminal work
    put "$PTY/ctl" 'quiet 30'
    put "$PTY/resize" '40 30'
    for locale in C C.UTF-8; do
        put "$PTY/data" "LC_ALL=$locale PS1='prompt\$ ' exec bash --norc"
        eventually has '^prompt\$ $' cat "$PTY/reply"
        for length in 31 32 33 72 300; do
            line=": $(seq -s , 200)"
            line=${line:0:length}
            echoes "$line" "$line"
            echoes $'\cP' "$line"
            echoes $'\e[200~'"$line"$'\e[201~' "$line"
            echoes $'\cP\cA: ' ": $line"
        done
    done
    line=": a$(printf '日本%.0s' {1..30})"
    echoes "$line" "$line"
}
