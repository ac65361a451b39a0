# since/OFFSET and `until`, of commands and terminals.
# backends of all: channel plain

# follow DIRECTORY PATTERN: prints each page's text, up to one that matches the ERE.
follow() {
    local next=0
    while :; do
        cat "$1/since/$next" >page
        is 0 key page bytes_omitted
        text_of page | tee text
        expect_between "$(stat -c %s text)" 0 16384
        ! grep -qE "$2" page || return 0
        next=$(key page next)
    done
}

job_that_waits() {
    start_command job "$AWAIT $1"
    put "$JOB/ctl" 'deadline 3600000'
}

terminal_that_waits() {
    named_terminal work
    put "$PTY/ctl" $'quiet 50\ndeadline 3600000'
    cat "$PTY/result"
}

check_following_a_command() {
    start_command job 'for i in $(seq 20); do seq -f "é\t$i %g" 500; sleep 0.02; done; echo end'
    put "$JOB/ctl" 'deadline 30'
    follow "$JOB" '^end$' >followed
    cmp followed "$JOB/stdout"
    is "$(field "$JOB/status" bytes_out)" key page next
    is '' text_of "$JOB/since/$(key page next)"
}

test_a_poller_gets_each_line_of_a_command_once() {
    mount_fake
    check_following_a_command
}

test_a_poller_gets_each_line_of_a_command_once_on_local() {
    mount_local
    check_following_a_command
}

test_a_poller_gets_each_line_of_a_terminal_once() {
    mount_fake
    terminal_that_waits
    put "$PTY/data" "seq -f $'\\e[1m%g\\e[m\\t\\t\\t.' 9000; echo \$((6 * 7))"
    follow "$PTY" '^42$' >followed
    sed -n 's/ *\.$//p' followed | cmp - <(seq 9000)
}

test_a_page_ends_at_a_line_and_comes_when_it_is_full() {
    mount_fake
    job_that_waits 'seq 5000; printf half; await go; echo " a line"'
    cat "$JOB/since/0" >page
    is running key page state
    is "$(seq 3498)" text_of page
    is "$(seq 3498 | wc -c)" key page next
    has '^[1-9]' key page bytes_left
    eventually has half cat "$JOB/log"
    waits_out_deadline "$JOB" "since/$(key page next)"
    is "$(seq 3499 5000)" text_of answer
    in_background cat "$JOB/since/$(key answer next)" >page
    release go
    wait $!
    is 'half a line' text_of page
    is 0 key page exit_code
    lacks '^bytes_left' header_of page
}

test_a_line_longer_than_a_page_is_cut_between_characters() {
    mount_fake
    start_command job "printf x; printf 'é%.0s' \$(seq 20000); printf '\\nend\\n'"
    follow "$JOB" '^end$' >followed
    cmp followed "$JOB/stdout"
}

test_what_is_no_longer_held_is_counted() {
    mount_fake
    start_command job 'seq 400000'
    is 0 cat "$JOB/wait"
    cat "$JOB/since/100" >page
    omitted=$(key page bytes_omitted)
    expect_between $((100 + omitted + 1048576 - $(field "$JOB/status" bytes_out))) 1 7
    is "$(head -c "$(key page next)" "$JOB/stdout" | tail -c +$((101 + omitted)))" text_of page
    has '^[0-9]{6}$' head -n 1 <(text_of page)
}

test_it_is_not_listed_and_takes_only_offsets() {
    mount_fake
    start_command job 'echo hello'
    is 0 cat "$JOB/wait"
    lacks since find "$BOX/exec"
    is '' ls -A "$JOB/since"
    is llo text_of "$JOB/since/2"
    is hello program agent tail "$JOB/since/0" 2
    for name in 01 -1 +1 1x 99999999999999999999; do
        absent "$JOB/since/$name"
    done
    expect_refused EINVAL cat "$JOB/since/7"
    noted 'exec/job/since/7: there are only 6 bytes of output'
    expect_errno EACCES put "$JOB/since/0" text
}

check_until_of_a_command() {
    job_that_waits "echo starting; await go; printf 'Liste'; sleep 0.1
        printf 'ning \033[1m on\033[m #1'; await end"
    put_by_rename "$JOB/ctl" 'until "Listening on #1"'
    eventually has starting cat "$JOB/log"
    waits_out_deadline "$JOB" result
    in_background cat "$JOB/since/0" >page
    release go
    wait $!
    is $'starting\nListening  on #1' text_of page
    is running key "$JOB/result" state
    waits_out_deadline "$JOB" "since/$(key page next)"
    put "$JOB/ctl" until
    waits_out_deadline "$JOB" result
    put "$JOB/ctl" 'until never'
    release end
    is 0 key "$JOB/result" exit_code
}

test_until_ends_the_wait_for_a_command() {
    mount_fake
    check_until_of_a_command
}

test_until_finds_text_that_began_in_the_page_before() {
    mount_fake
    job_that_waits "printf Listening; await go; echo ' on 80'; await end"
    put "$JOB/ctl" 'until Listening on'
    eventually has Listening cat "$JOB/log"
    waits_out_deadline "$JOB" since/0
    release go
    is ' on 80' text_of "$JOB/since/$(key answer next)"
}

test_until_finds_text_that_a_flood_has_pushed_out_of_the_result() {
    mount_fake
    job_that_waits 'echo ready; seq 100000; await end'
    eventually has '^100000$' cat "$JOB/log"
    put "$JOB/ctl" 'until ready'
    is running key "$JOB/result" state
}

test_until_ignores_the_echo_and_outlasts_quiet() {
    mount_fake
    terminal_that_waits
    put "$PTY/ctl" 'until Listening on'
    put "$PTY/data" "$AWAIT : $(printf '%090d' 0); echo first; await go; echo Listening on 80; await end"
    eventually has 'first.$' cat "$PTY/log"
    waits_out_deadline "$PTY" result
    release go
    has '^Listening on 80$' text_of "$PTY/result"
}

test_until_tells_each_kind_of_echo_from_output() {
    mount_fake
    terminal_that_waits
    put "$PTY/data" "$AWAIT ready() { echo ready to go; await end; rm /tmp/end; }; echo \$((6 * 7))"
    eventually has '^42$' text_of "$PTY/result"
    for line in ready 'sleep 0.2; printf ready; await end; rm /tmp/end' Up \
        $'cat >/dev/null <<END\nready\n'"$(seq 2000)"$'\nEND\nsleep 0.2; ready'; do
        put "$PTY/ctl" 'until ready'
        if [[ $line == Up ]]; then
            put "$PTY/ctl" 'keys Up Enter'
        else
            /bin/echo "$line" >"$PTY/data"
        fi
        has '^ready( to go)?$' tail -n 1 <(text_of "$PTY/result")
        put "$PTY/ctl" until
        release end
        eventually has '\$ $' tail -n 1 "$PTY/result"
    done
}

# backends: channel
test_until_waits_for_a_background_server_but_not_for_a_dead_one() {
    mount_fake
    terminal_that_waits
    put "$PTY/ctl" 'until Listening'
    put "$PTY/data" '(exit 3)'
    is 3 key "$PTY/result" last_exit_code
    put "$PTY/data" "$AWAIT (await go; echo Listening; await end) &"
    eventually is 0 field "$PTY/status" last_exit_code
    waits_out_deadline "$PTY" result
    release go
    has 'Listening$' text_of "$PTY/result"
}

# backends: channel
test_what_since_has_shown_is_not_in_the_next_result() {
    mount_fake
    terminal_that_waits
    next=$(key "$PTY/result" next)
    put "$PTY/data" 'sleep 0.3; echo $((6 * 7))'
    is $'sleep 0.3; echo $((6 * 7))\n42\n$ ' text_of "$PTY/since/$next"
    put "$PTY/data" 'echo $((6 * 8))'
    is $'echo $((6 * 8))\n48\n$ ' text_of "$PTY/result"
}
