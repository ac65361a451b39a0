# exec/: starting, ending and running again. command_output.sh has the streams.
# backends of all: channel plain

# Notes each run in the guest.
COUNTED='echo run >> /tmp/runs'

runs() {
    grep -c '' "$(guest_file /tmp/runs)"
}

runs_as_promised() {
    put "$BOX/env" $'WORD=\'pa$word `id` "q"\'\nlower="two\nlines"'
    start_command job 'pwd; echo "$WORD"; echo "$lower"; cat; echo oops >&2; exit 3'
    is $'/workspace\npa$word `id` "q"\ntwo\nlines' cat "$JOB/stdout"
    is oops cat "$JOB/stderr"
    is 3 cat "$JOB/wait"
    is exited field "$JOB/status" state
    is 3 field "$JOB/status" exit_code
    has '^pwd; ' cat "$JOB/cmd"
}

test_runs_in_the_workspace_with_env_and_no_input() {
    mount_fake
    runs_as_promised
}

test_runs_on_local() {
    mount_local
    # Neither the wrapper nor a past command's heartbeat is there for `pkill -f` to hit.
    append "$BOX/env" BROWSER=/usr/bin/chromium
    expect_status 1 in_guest 'pgrep -af "chromium|base64 dd"'
    expect_status 1 in_guest 'pgrep -fx "sleep 20" | tail -n +2 | grep .'
    runs_as_promised
}

test_runs_with_busybox_alone() {
    mount_fake
    fake busybox demo
    runs_as_promised
}

test_runs_whatever_path_env_sets() {
    mount_fake
    fake replace demo /etc/profile 'PATH=/usr/bin:/bin; export PROFILE=read'
    put "$BOX/env" PATH=/nowhere
    is /nowhere in_guest 'echo $PATH'
    is '/nowhere read' in_terminal 'echo $PATH $PROFILE'
}

test_a_shebang_chooses_the_program() {
    mount_fake
    is 42 in_guest $'#!/usr/bin/env python3\nprint(6 * 7)'
    is b in_guest $'#!/bin/bash -e\nwords=(a b); echo ${words[1]}'
    start_command job $'#!/no/such/program\ntrue'
    has '^12[5-7]$' cat "$JOB/wait"
}

test_a_script_stays_text() {
    mount_fake
    local text=$'\'"\\ $(id) `id` %s größe \xff\tEOF'
    is "$text" in_guest $'cat <<\'END\'\n'"$text"$'\nEND'
    expect_status 2 in_guest 'if then ('
    expect_status 137 in_guest 'kill -KILL $$'
}

test_starts_once_at_the_last_close() {
    mount_fake
    mkdir "$BOX/exec/job"
    exec 4>"$BOX/exec/job/cmd"
    /bin/echo "$COUNTED" >&4
    /bin/echo 'echo second line' >&4
    expect_errno EAGAIN dd if="$BOX/exec/job/wait" iflag=nonblock
    requested 0 route=stream,exec,terminal
    exec 4>&-
    is 'second line' cat "$BOX/exec/job/stdout"
    is 1 runs

    exec 4>"$BOX/exec/job/cmd"
    echo 'echo withdrawn' >&4
    python3 -c 'import os; os.ftruncate(4, 0)'
    echo 'echo meant' >&4
    exec 4>&-
    is meant cat "$BOX/exec/job/stdout"
}

test_an_empty_script_runs_nothing() {
    mount_fake
    put "$BOX/ctl" 'exec job'
    : >"$BOX/exec/job/cmd"
    touch "$BOX/exec/job/cmd"
    for name in stdout stderr wait; do
        expect_errno EAGAIN dd if="$BOX/exec/job/$name" iflag=nonblock
    done
    is '' cat "$BOX/exec/job/log"
    requested 0 route=stream,exec,terminal
}

test_readers_may_come_before_the_first_run() {
    mount_fake
    mkdir "$BOX/exec/job"
    for name in stdout stderr wait; do
        in_background cat "$BOX/exec/job/$name"
        interrupt $!
        in_background cat "$BOX/exec/job/$name" >"$name"
    done
    start_command job 'echo out; echo err >&2; exit 4'
    wait
    is $'out\nerr\n4' cat stdout stderr wait
}

test_writing_again_runs_again() {
    mount_fake
    for number in {1..10}; do
        start_command job "$COUNTED; echo $number; exit $number"
        is "$number" cat "$JOB/stdout"
        is "$number" cat "$JOB/wait"
    done
    exec 4<"$JOB/stdout"
    put_by_rename "$JOB/cmd" 'echo newer'
    is newer cat "$JOB/stdout"
    is 10 cat <&4
    is 10 runs
}

test_is_busy_while_it_runs() {
    mount_fake
    start_command job 'sleep 300'
    expect_refused EBUSY put "$JOB/cmd" "$COUNTED"
    expect_refused EBUSY put_by_rename "$JOB/cmd" "$COUNTED"
    is 'sleep 300' cat "$JOB/cmd"
    eventually is running field "$JOB/status" state
    is beside in_guest 'echo beside'
}

# long_script_runs RUNTIME
long_script_runs() {
    start_fake
    fake change demo "runtime=$1"
    mount_fake
    append "$BOX/env" "LONG=$(printf %020000d 0)"
    # Quotes are the worst case for a script that is sent inside quotes.
    script="$COUNTED; echo \${#LONG}; wc -c <<\"END\""$'\n'"$(printf "'%.0s" {1..65000})"$'\nEND'
    is $'20000\n65001' in_guest "$script"
    is 1 runs
    requested 0 answer=502
    eventually is runs ls -A -I '.miosafs-guest-*' "$(guest_file /tmp)"
    is '' ls -A "$(guest_file /workspace)"
}

test_a_long_script_runs() {
    long_script_runs firecracker
}

test_a_long_script_runs_where_commands_are_capped() {
    long_script_runs soma
}

test_a_script_over_64_kib_is_refused_and_no_part_runs() {
    mount_fake
    mkdir "$BOX/exec/job"
    expect_refused EFBIG put "$BOX/exec/job/cmd" "$COUNTED"$'\n'"#$(printf %065536d 0)"
    expect_errno EAGAIN dd if="$BOX/exec/job/wait" iflag=nonblock
    requested 0 route=stream,exec,terminal
}

child_outlives_its_command() {
    is started in_guest '(while [ ! -e go ]; do sleep 0.1; done; touch survived) & echo started'
    in_guest 'touch go'
    eventually in_guest 'test -e survived'
    is 2000 in_guest $'#!/bin/bash\nexec > >(sleep 0.1; tail -n 1)\nseq 2000'
}

test_a_background_child_outlives_it() {
    mount_fake
    child_outlives_its_command
}

test_a_background_child_outlives_it_on_local() {
    mount_local
    child_outlives_its_command
}

# All of it must go, whatever it ignores. `timeout` makes a process group of its own.
start_stubborn_command() {
    start_command job 'trap "" TERM HUP INT; sleep 4321 & echo begun; timeout 99 sleep 4321'
    eventually is 2 pgrep -cfx 'sleep 4321'
}

stubborn_command_is_gone() {
    eventually refute pgrep -fx 'sleep 4321'
}

kill_ends_the_group() {
    start_stubborn_command
    eventually has begun cat "$JOB/log"
    put "$JOB/ctl" kill
    is 137 cat "$JOB/wait"
    is begun cat "$JOB/stdout"
    stubborn_command_is_gone
    start_command job 'echo again'
    is again cat "$JOB/stdout"
}

test_kill_ends_the_process_group() {
    mount_fake
    kill_ends_the_group
}

test_kill_ends_the_process_group_on_local() {
    mount_local
    kill_ends_the_group
}

test_kill_ends_the_process_group_with_busybox_alone() {
    mount_fake
    fake busybox demo
    kill_ends_the_group
}

# backends: plain
test_a_kill_before_the_start_still_ends_it() {
    mount_fake
    fake fault stall route=stream seconds=1
    start_command job 'sleep 4321'
    eventually arrived route=stream
    put "$JOB/ctl" kill
    is 137 cat "$JOB/wait"
    eventually arrived route=stream answer=200
    stubborn_command_is_gone
}

test_removing_or_unmounting_kills_it() {
    mount_fake
    for how in rmdir 'rm -r' remove_by_ctl; do
        start_stubborn_command
        $how "$JOB"
        is '' ls "$BOX/exec"
        stubborn_command_is_gone
    done
    start_stubborn_command
    unmount
    stubborn_command_is_gone
}

test_a_timeout_kills_it_and_reads_124() {
    mount_fake
    mkdir "$BOX/exec/job"
    put "$BOX/exec/job/ctl" 'timeout 6'
    start_stubborn_command
    is 124 cat "$JOB/wait"
    has . field "$JOB/status" reason
    is begun cat "$JOB/stdout"
    stubborn_command_is_gone
}

# backends: plain
test_may_outlast_the_timeout_for_one_call() {
    mount_fake timeout=4 keepalive=1
    # The heartbeat's own sleep is ended, as `killall sleep` would.
    is finished in_guest 'until kill $(pgrep -fx "sleep 1") 2>&-; do :; done; sleep 7; echo finished'
    expect_between "$(fake log route=stream | jq '.body | fromjson.timeout')" 3600 86400
}

test_a_bad_verb_is_refused() {
    mount_fake
    mkdir "$BOX/exec/job"
    for words in stop timeout 'timeout -1' 'timeout soon' 'timeout 99999999999' 'kill all'; do
        expect_refused EINVAL put "$BOX/exec/job/ctl" "$words"
    done
}

test_resumes_a_sleeping_sandbox() {
    start_fake
    fake change demo state=stopped persistent=false
    fake set start_delay=0.5
    mount_fake
    mkdir "$BOX/exec/job"
    is stopped fake show demo state
    is awake in_guest "$COUNTED; echo awake"
    is 1 runs
}

test_a_refused_start_reads_125() {
    mount_fake
    fake fault status route=stream,terminal status=402 code=INSUFFICIENT_CREDITS
    start_command job true
    is 125 cat "$JOB/wait"
    is failed field "$JOB/status" state
    has . field "$JOB/status" reason
    noted exec/job
}

# backends: plain
test_is_retried_when_nothing_ran() {
    mount_fake
    fake fault status route=stream count=1 status=409 code=SANDBOX_STARTING
    fake fault 429 route=stream nth=2 count=1
    in_guest "$COUNTED"
    is 1 runs
    is 2 fake injected
}

# backends: plain
test_is_never_retried_when_it_may_have_run() {
    mount_fake
    # Warm, as HTTP libraries repeat a request on a reused connection that dies.
    in_guest true
    fake fault lost_reply route=stream count=1
    start_command job "$COUNTED"
    is unknown cat "$JOB/wait"
    is 1 runs
    fake fault status route=stream count=1 status=500
    start_command job "$COUNTED"
    has '^(unknown|125)$' cat "$JOB/wait"
    requested 3 route=stream
}
