# Changing, storing and delivering env. env_syntax.sh has what a write may hold.

DEFAULT=AGENT_BROWSER_IDLE_TIMEOUT_MS=900000
AWKWARD=$'pa$word `id` $(date) "q" \\n * ; é'

test_starts_with_the_idle_timeout() {
    mount_fake
    is $DEFAULT cat "$BOX/env"
    is 900000 in_terminal 'echo $AGENT_BROWSER_IDLE_TIMEOUT_MS'
}

test_appending_sets_one_and_keeps_the_rest_sorted() {
    mount_fake
    append "$BOX/env" Z=1
    append "$BOX/env" B=1
    dash -c 'echo Z=2 >> "$BOX/env"'
    is $DEFAULT$'\nB=1\nZ=2' cat "$BOX/env"
    append "$BOX/env" 'unset B'
    append "$BOX/env" 'unset NEVER_SET'
    is $DEFAULT$'\nZ=2' cat "$BOX/env"
}

test_every_tool_can_replace_it() {
    mount_fake
    echo BY=cp >file
    cp file "$BOX/env"
    is BY=cp cat "$BOX/env"
    echo BY=tee | tee "$BOX/env"
    is BY=tee cat "$BOX/env"
    sed -i s/tee/sed/ "$BOX/env"
    is BY=sed cat "$BOX/env"
    vim -u NONE -N -es -c 's/sed/vim/' -c wq "$BOX/env"
    is BY=vim cat "$BOX/env"
    { /bin/echo A=1 && /bin/echo B=2; } >"$BOX/env"
    is $'A=1\nB=2' cat "$BOX/env"
    lacks '^sed|\.sw|~$' ls -A "$BOX"
}

test_truncating_empties_it() {
    mount_fake
    : >"$BOX/env"
    is '' cat "$BOX/env"
    is unset in_terminal 'echo ${AGENT_BROWSER_IDLE_TIMEOUT_MS-unset}'
    unmount
    mount_fake
    is '' cat "$BOX/env"
}

test_opening_without_writing_changes_nothing() {
    mount_fake
    : >>"$BOX/env"
    : <>"$BOX/env"
    is $DEFAULT cat "$BOX/env"
}

test_no_reader_sees_it_empty_or_stale() {
    mount_fake
    put "$BOX/env" N=0
    (while [[ ! -e finished ]]; do
        read -r line <"$BOX/env"
        [[ $line == N=* ]]
    done) &
    for number in {1..100}; do
        put "$BOX/env" "N=$number"
        read -r line <"$BOX/env"
        expect_equal "$line" "N=$number"
    done
    touch finished
    wait $!
}

test_simultaneous_appends_all_count() {
    mount_fake
    for number in {1..50}; do
        append "$BOX/env" "V$number=$number" &
    done
    wait
    is 50 grep -c '^V' "$BOX/env"
}

test_a_rejection_undoes_only_that_opens_changes() {
    mount_fake
    exec 4>>"$BOX/env"
    /bin/echo MINE=1 >&4
    append "$BOX/env" THEIRS=1
    expect_refused EINVAL eval 'echo "not valid" >&4'
    exec 4>&-
    is $DEFAULT$'\nTHEIRS=1' cat "$BOX/env"
}

test_a_rejected_replacement_keeps_the_old_variables() {
    mount_fake
    expect_refused EINVAL put "$BOX/env" $'A=1\nnot valid\nB=2'
    is $DEFAULT cat "$BOX/env"
    expect_refused EINVAL bash -c '{ /bin/echo A=1; /bin/echo "not valid"; } > "$BOX/env"'
    is $DEFAULT cat "$BOX/env"
}

test_an_unterminated_line_is_checked_at_close() {
    mount_fake
    for text in 'not valid' $'A="never closed\n'; do
        printf %s "$text" >file
        expect_refused EINVAL cp file "$BOX/env"
        is $DEFAULT cat "$BOX/env"
    done
}

test_a_shell_ignores_an_open_quote_so_errors_has_it() {
    mount_fake
    append "$BOX/env" 'A="x'
    noted 'env: line 1: a quote is never closed'
    is $DEFAULT cat "$BOX/env"
}

test_holds_64_kib_and_no_more() {
    mount_fake
    put "$BOX/env" "A=$(printf %060000d 0)"
    is 60000 in_terminal 'echo ${#A}'
    is 60000 in_guest 'echo ${#A}'
    expect_refused EFBIG append "$BOX/env" "B=$(printf %06000d 0)"
    expect_refused EFBIG put "$BOX/env" "B=$(printf %0200000d 0)"
    is 60003 wc -c <"$BOX/env"
}

test_cannot_be_removed() {
    mount_fake
    expect_refused EPERM rm "$BOX/env"
    expect_errno EPERM mv "$BOX/env" "$BOX/aside"
    is $DEFAULT cat "$BOX/env"
}

test_belongs_to_one_sandbox_and_needs_no_service() {
    start_fake
    fake add name=other state=paused
    mount_fake
    append "$MNT/other/env" MINE=1
    is $DEFAULT cat "$BOX/env"
    has MINE=1 cat "$MNT/other/env"
    requested "$(fake count route=whoami,list,get)"
}

test_survives_a_remount_and_a_crash() {
    mount_fake
    put "$BOX/env" FIRST=1
    unmount
    mount_fake
    is FIRST=1 cat "$BOX/env"
    append "$BOX/env" SECOND=2
    crash_daemon
    mount_fake
    is $'FIRST=1\nSECOND=2' cat "$BOX/env"
}

test_is_stored_privately_by_id() {
    umask 0
    mount_fake
    append "$BOX/env" STORED=1
    stored=$(grep -rl STORED "$STATE")
    has "$(fake show demo id)" echo "$stored"
    is 600 stat -c %a "$stored"
    unmount
    fake change demo state=destroyed
    fake add name=demo
    mount_fake
    is $DEFAULT cat "$BOX/env"
}

reaches_terminals() {
    put "$BOX/env" "VALUE='$AWKWARD'"$'\nlower_case="two\nlines"\nEMPTY='
    is "$AWKWARD"$'\ntwo\nlines\nset' \
        in_terminal 'printf "%s\n" "$VALUE" "$lower_case" "${EMPTY+set}"'
}

test_reaches_terminals_that_ignore_the_env_field() {
    mount_fake
    fake set terminal_env=ignored
    reaches_terminals
}

test_reaches_terminals_that_ignore_the_command_field() {
    mount_fake
    fake set terminal_command=ignored
    reaches_terminals
}

test_reaches_terminals_with_busybox_alone() {
    mount_fake
    fake busybox demo
    fake set terminal_env=ignored
    reaches_terminals
}

test_reaches_terminals_on_local() {
    mount_local
    reaches_terminals
}

# backends: channel plain
test_is_never_typed_and_leaves_running_terminals_alone() {
    mount_fake
    put "$BOX/env" WORD=before
    named_terminal work
    lacks before cat "$PTY/log"
    is 0 field "$PTY/status" bytes_in
    on_channel || is 0 jq .socket.input <(fake log route=socket)
    put "$BOX/env" WORD=after
    put "$PTY/data" 'echo "[$WORD]"'
    eventually has '\[before\]' cat "$PTY/log"
    is after in_terminal 'echo $WORD'
}
