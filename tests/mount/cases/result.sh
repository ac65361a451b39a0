# exec/NAME/result: one read that always ends.
# backends of all: channel plain

# start_gated SCRIPT: the command runs SCRIPT, and then waits for open_gate.
start_gated() {
    start_command job "$1; until [ -e gate ]; do sleep 0.05; done; echo last; exit 3"
}

open_gate() {
    touch "$(guest_file /workspace/gate)"
}

check_a_failing_suite() {
    start_command suite "printf '\033[31mFAIL\033[0m\tadd\r\n\377\n'; exit 1"
    is $'state exited\nexit_code 1\nbytes_omitted 0\nnext 21\n\nFAIL\tadd\n\xef\xbf\xbd' \
        unwarned "$JOB/result"
    start_command suite 'echo complaint >&2'
    is $'state exited\nexit_code 0\nbytes_omitted 0\nnext 10\n\ncomplaint' unwarned "$JOB/result"
}

test_gives_the_status_and_plain_text() {
    mount_fake
    check_a_failing_suite
}

test_gives_the_status_and_plain_text_on_local() {
    mount_local
    check_a_failing_suite
}

test_has_the_last_16_kib_and_counts_the_rest() {
    mount_fake
    start_command job 'seq 400000'
    is 0 cat "$JOB/wait"
    seq 400000 >all
    tail -c 16384 all | sed 1d >last # it begins at a line
    is $(($(stat -c %s all) - $(stat -c %s last))) key "$JOB/result" bytes_omitted
    is "$(<last)" text_of "$JOB/result"
}

test_a_progress_bar_shows_its_last_state() {
    mount_fake
    start_command job "echo fetching; printf '%s%%\r' \$(seq 100); printf '\ndone\n'"
    is $'fetching\n100%\ndone' text_of "$JOB/result"
}

test_waits_for_the_end() {
    mount_fake
    start_gated 'echo first'
    put "$JOB/ctl" 'deadline 3600000'
    in_background cat "$JOB/result" >seen
    reader=$!
    in_background cat "$JOB/result"
    interrupt $!
    open_gate
    wait "$reader"
    is $'state exited\nexit_code 3\nbytes_omitted 0\nnext 11\n\nfirst\nlast' unwarned seen
}

test_ends_at_its_deadline() {
    mount_fake
    start_gated 'echo first'
    put_by_rename "$JOB/ctl" 'deadline 50'
    eventually is $'state running\nbytes_omitted 0\nnext 6\n\nfirst' unwarned "$JOB/result"
    expect_refused EINVAL put "$JOB/ctl" 'deadline 5s'
}

test_does_not_wait_before_the_first_run_or_when_told_not_to() {
    mount_fake
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" 'deadline 3600000'
    is $'state idle\nbytes_omitted 0\nnext 0' unwarned "$BOX/exec/job/result"
    start_gated 'echo first'
    eventually has '^first$' dd if="$JOB/result" iflag=nonblock status=none
    has '/result:first' expect_status 2 grep -rs first "$JOB" # its streams give EAGAIN
}

test_a_waiting_read_sees_a_removal() {
    mount_fake
    start_gated 'echo first'
    put "$JOB/ctl" 'deadline 3600000'
    in_background cat "$JOB/result" >seen
    rmdir "$JOB"
    wait $!
    is closed field seen state
}

test_explains_a_command_that_could_not_start() {
    mount_fake
    fake fault status route=stream,terminal status=402 code=INSUFFICIENT_CREDITS
    start_command job true
    has '^state failed exit_code 125 reason the account has no credit' paste -sd ' ' "$JOB/result"
    has 'no credit.*; add credit' field "$JOB/status" last_error
}
