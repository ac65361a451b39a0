# What a command's children print after its script has ended.
# backends of all: channel plain

LEFT_OPEN='^miosafs: a background process still has'

# Each gap is far below the 3 s of silence, and together they are above it.
chatter_arrives() {
    expect_status 3 miosafs run -c demo '(for i in 1 2 3 4 5 6 7 8 9; do sleep 0.4; printf $i >&2;
        done; echo late) & echo early; exit 3' >output 2>said
    is $'early\nlate' cat output
    is 123456789 cat said
}

test_is_passed_on_while_it_keeps_coming() {
    mount_fake
    chatter_arrives
}

test_is_passed_on_by_local() {
    mount_local
    chatter_arrives
}

test_a_silent_child_is_given_up_with_a_line_and_lives_on() {
    mount_fake
    is early miosafs run -c demo "$AWAIT (await go; seq 50000 && touch alive) & echo early" 2>said
    has "$LEFT_OPEN" cat said
    release go
    eventually test -e "$(guest_file /workspace/alive)"
}

test_a_child_that_has_let_go_of_the_output_is_not_waited_for() {
    mount_fake
    is early miosafs run -c demo 'sleep 4321 >/dev/null 2>&1 & echo early' 2>said
    is '' cat said
    eventually guest_runs '^sleep 4321'
}

# Its child ignores signals, has left its session, and begins once the script has ended.
ENDLESS='setsid sh -c "trap \"\" INT TERM; while kill -0 $$; do sleep 0.05; done 2>/dev/null
    while echo tick; do sleep 0.1; done" & exit 3'

start_endless() {
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" pipe
    start_command job "$ENDLESS"
    cat "$JOB/stdout" >output &
    cat "$JOB/stderr" >/dev/null &
    eventually has tick tail -n +3 output
}

# After a kill the plain path waits only 2 s for the status, which a busy machine may miss.
ends_with_its_own_status() {
    eventually is exited field "$JOB/status" state
    if on_channel || [[ $1 == 'kill TERM' ]]; then
        is 3 cat "$JOB/wait"
    else
        has '^(3|124|137)$' cat "$JOB/wait"
    fi
    wait
    rmdir "$JOB"
}

test_a_signal_a_kill_or_the_timeout_ends_the_wait() {
    mount_fake
    for order in 'kill TERM' kill 'timeout 1'; do
        start_endless
        put "$JOB/ctl" "$order"
        ends_with_its_own_status "$order"
    done
}

# The child's end of file crosses the end of the wait.
test_a_signal_that_ends_the_child_too_leaves_the_status() {
    mount_fake
    for _ in {1..8}; do
        mkdir "$BOX/exec/job"
        put "$BOX/exec/job/ctl" pipe
        start_command job '(while kill -0 $$; do sleep 0.02; done; echo alone; exec sleep 601) & exit 3'
        eventually has alone cat "$JOB/log"
        put "$JOB/ctl" 'kill TERM'
        is 3 cat "$JOB/wait"
        rmdir "$JOB"
    done
}

test_a_slow_reader_is_no_silence() {
    mount_fake
    miosafs run -c demo '(sleep 0.3; head -c 20000000 /dev/zero) &' 2>said |
        { sleep 5 && wc -c; } >count
    is 20000000 cat count
    is '' cat said
}

test_a_command_that_is_no_pipe_does_not_follow_its_children() {
    mount_fake
    start_command job 'while echo tick; do sleep 0.1; done & exit 3'
    eventually is exited field "$JOB/status" state
    is 3 cat "$JOB/wait"
    is 1 field "$JOB/status" output_left_open
    start_command job 'echo alone'
    is 0 cat "$JOB/wait"
    lacks output_left_open cat "$JOB/status"
}
