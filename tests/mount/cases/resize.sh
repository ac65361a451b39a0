# N/resize and pty/resize.
# backends of all: channel plain

test_takes_every_spelling() {
    mount_fake
    open_terminal
    for text in '132 43' 132x43 'cols 132 rows 43' 'rows 43 cols 132' 'cols=132 rows=43' \
        'rows=43 cols=132' $' 132\t43 \r'; do
        put "$PTY/resize" '80 24'
        put "$PTY/resize" "$text"
        is '132 43' cat "$PTY/resize"
    done
    printf '# wide\n200 50\n\n' >"$PTY/resize"
    is '200 50' cat "$PTY/resize"
    printf '1000 2' >"$PTY/resize"
    is '1000 2' cat "$PTY/resize"
    is 1000 field "$PTY/status" cols
    is 2 field "$PTY/status" rows
    is '' cat "$BOX/errors"
}

test_refuses_bad_sizes() {
    mount_fake
    open_terminal
    for text in 132 '1 43' '132 1' '1001 43' '0 0' '-80 24' '80 24 1' '80.5 24' 'wide tall' \
        'cols 80 cols 24' '4294967376 24' ' '; do
        expect_refused EINVAL put "$PTY/resize" "$text"
    done
    is '120 30' cat "$PTY/resize"
    type_line 'stty size; exit'
    has '30 120' cat <&3
}

test_a_bare_pair_taller_than_wide_leaves_a_note() {
    mount_fake
    open_terminal
    put "$PTY/resize" 'cols 24 rows 80'
    is '' cat "$BOX/errors"
    put "$PTY/resize" '43 132'
    is '43 132' cat "$PTY/resize"
    noted resize
}

is_ordered_with_input() {
    open_terminal
    for cols in {81..100}; do
        put "$PTY/resize" "$cols 25"
        type_line 'echo "size $(stty size)"'
        await_line 'size [0-9]+ [0-9]+$'
        expect_equal "${BASH_REMATCH[0]}" "size 25 $cols"
    done
}

test_is_ordered_with_input() {
    mount_fake
    is_ordered_with_input
}

test_is_ordered_with_input_on_local() {
    mount_local
    is_ordered_with_input
}

test_the_shared_file_finds_the_writers_terminal() {
    start_fake
    fake add name=other
    mount_fake
    named_terminal bystander
    open_terminal
    exec 4<>"$MNT/other/pty/new" 5<"$PTY/data"
    put "$BOX/pty/resize" '100 40'
    is '100 40' cat "$PTY/resize"
    /bin/echo 101 41 >"$BOX/pty/resize"
    is '101 41' cat "$PTY/resize"
    is '120 30' cat "$BOX/pty/bystander/resize"
    is '120 30' cat "$MNT"/other/pty/[0-9]*/resize
}

test_the_shared_file_needs_exactly_one_terminal() {
    mount_fake
    expect_refused EINVAL put "$BOX/pty/resize" '100 40'
    open_terminal
    expect_refused EINVAL eval 'exec 3>&-; put "$BOX/pty/resize" "100 40"'
    exec 4<>"$BOX/pty/new"
    expect_refused EINVAL put "$BOX/pty/resize" '100 40'
    has '(N|[0-9]+)/resize' tail -n 1 "$BOX/errors"
    is $'120 30\n120 30' cat "$BOX"/pty/[0-9]*/resize
}

# Readline reads the size and writes it back at each prompt. Here the resize always falls between.
test_a_program_that_writes_the_old_size_back_does_not_undo_it() {
    mount_local
    cat >"$BOX/workspace/prompt.py" <<'END'
import termios
old = termios.tcgetwinsize(0)
print("has read it", flush=True)
while termios.tcgetwinsize(0) == old:
    pass
termios.tcsetwinsize(0, old)
input()
print("size", *termios.tcgetwinsize(0))
END
    open_terminal
    type_line 'python3 prompt.py'
    await_line 'has read it$'
    put "$PTY/resize" '132 43'
    type_line ''
    await_line 'size [0-9]+ [0-9]+$'
    expect_equal "${BASH_REMATCH[0]}" 'size 43 132'
}

test_input_behind_it_reaches_a_program_that_never_rests() {
    mount_local
    open_terminal
    type_line "sh -c 'echo bu\"\"sy; while :; do :; done'"
    await_line 'busy$'
    for cols in {81..100}; do
        put "$PTY/resize" "$cols 25"
    done
    put "$PTY/ctl" 'keys C-c'
    await_line '\^C'
    type_line 'echo "size $(stty size)"'
    await_line 'size [0-9]+ [0-9]+$'
    expect_equal "${BASH_REMATCH[0]}" 'size 25 100'
}
