# Tools that believe stat, write by rename, and cannot interrupt a read. programs/agent.py has them.

# say FILE LINE
say() {
    program agent write "$1" "$2"$'\n'
}

# stat_is_exact FILE
stat_is_exact() {
    local size
    size=$(stat -c %s "$1")
    cat "$1" >content
    is "$size" stat -c %s content
}

# read_result DIRECTORY
read_result() {
    program agent read "$1/result" | unwarned -
}

fix_a_failing_suite() {
    program agent write "$BOX/workspace/add.py" $'def add(a, b):\n    return a - b\n'
    say "$BOX/ctl" 'exec suite'
    job=$BOX/exec/suite
    say "$job/cmd" 'python3 -Bc "from add import add; assert add(1, 2) == 3"'
    eventually has '^exit_code 1$' program agent read "$job/result"
    is AssertionError program agent tail "$job/result" 2
    program agent edit "$BOX/workspace/add.py" 'a - b' 'a + b'
    program agent edit "$job/cmd" '== 3' '== 3; print(7)'
    eventually is $'state exited\nexit_code 0\nbytes_omitted 0\nnext 2\n\n7' read_result "$job"
    say "$job/ctl" remove
    absent "$job"
}

test_fixes_a_failing_suite() {
    mount_fake
    fix_a_failing_suite
}

test_fixes_a_failing_suite_on_local() {
    mount_local
    fix_a_failing_suite
}

test_a_running_commands_output_is_whole_as_far_as_it_goes() {
    mount_fake
    start_command job 'seq 20000; until [ -e gate ]; do sleep 0.05; done; seq 20001 30000'
    eventually is 108894 field "$JOB/status" stdout_bytes
    is 108894 stat -c %s "$JOB/log"
    is $'19999\n20000' program agent tail "$JOB/log" 3
    put "$JOB/ctl" 'deadline 10'
    is $'19999\n20000' program agent tail "$JOB/result" 3
    expect_between "$(stat -c %s "$JOB/stdout")" 108895 112990 'the size so far, in whole pages'
    is "$(seq 20000)" program agent read "$JOB/stdout"
    touch "$(guest_file /workspace/gate)"
    is 0 cat "$JOB/wait"
    is "$(seq 30000)" program agent read "$JOB/stdout"
}

test_no_read_stops_at_a_seam_in_a_buffer() {
    mkdir "$STATE"
    mount -t tmpfs -o size=1m,mode=700 none "$STATE" # so that a part stays in memory
    mount_fake scrollback=300K
    named_terminal work
    put "$PTY/data" 'seq 100000; exit'
    is 0 cat "$PTY/wait"
    program agent read "$PTY/data" | cmp - "$PTY/log"
    start_command job 'seq 300000'
    is 0 cat "$JOB/wait"
    program agent read "$JOB/stdout" | cmp - <(seq 300000)
}

test_stat_is_exact_for_what_is_in_memory() {
    mount_fake
    seq -f 'NAME_%g=some_value' 500 >"$BOX/env"
    unmount
    mount_fake
    stat_is_exact "$BOX/env"
    start_command job 'seq 3000; exit 12'
    is 12 cat "$JOB/wait"
    named_terminal work
    put "$PTY/data" 'seq 3000; exit'
    is 0 cat "$PTY/wait"
    for _ in {1..50}; do
        expect_errno EINVAL put "$BOX/ctl" nonsense
    done
    for file in "$JOB"/{log,status,wait,result,cmd} "$PTY"/{log,status,wait,resize} \
        "$BOX/errors" "$MNT"/.miosa/{errors,help}; do
        stat_is_exact "$file"
    done
}

test_the_tail_of_what_stat_cannot_know_is_right_or_an_error() {
    mount_fake
    named_terminal work
    say "$PTY/data" 'echo short'
    eventually is $'short\n$ ' program agent tail "$PTY/reply" 2
    say "$PTY/data" 'seq 3000'
    eventually is $'2999\n3000\n$ ' program agent tail "$PTY/reply" 3
    is $'3000\n$' program agent tail "$PTY/screen" 3
    expect_failure 'Value too large' program agent tail "$PTY/reply" 2500
    noted 'reply: it is longer than stat could know; read the whole file'
    has '^sampled_at .*Z$' program agent tail "$BOX/metrics" 2
}

test_a_rename_fails_on_what_is_known_here() {
    start_fake
    fake add name=sleeper state=paused
    fake add name=fleeting persistent=false
    mount_fake
    expect_refused EEXIST say "$MNT/.miosa/ctl" 'create demo'
    expect_refused EEXIST say "$MNT/.miosa/ctl" $'create one\ncreate one size=xs'
    expect_refused EEXIST say "$BOX/ctl" 'fork sleeper'
    expect_refused EHOSTDOWN say "$MNT/sleeper/ctl" 'fork twin'
    expect_refused EINVAL say "$MNT/fleeting/ctl" stop
    expect_refused EINVAL say "$BOX/ctl" 'destroy sleeper'
    start_command job 'exec sleep 600'
    expect_refused EBUSY say "$JOB/cmd" true
    expect_refused EEXIST say "$BOX/ctl" $'extend 60\nexec job'
    expect_refused EEXIST say "$BOX/ctl" $'extend 60\npty new'
    requested 0 route=create,fork,stop,destroy,extend
    eventually is_running "$JOB" # or a holder that was just starting could be left
    fake down refuse
    eventually eval 'ls "$MNT" && is down field "$MNT/.miosa/status" link'
    expect_refused EHOSTUNREACH say "$MNT/.miosa/ctl" 'create other'
    fake up # and the mount must know, or it would end without killing the job
    eventually is up field "$MNT/.miosa/status" link
}

test_a_rename_is_not_misled_by_an_old_listing() {
    start_fake
    fake add name=old
    fake add name=sleeper state=paused
    mount_fake
    fake change old state=destroyed
    say "$MNT/.miosa/ctl" 'create old'
    eventually arrived route=create answer=201
    say "$MNT/sleeper/ctl" $'resume\nfork twin'
    eventually test -d "$MNT/twin"
}

test_a_late_failure_shows_in_status_until_the_next_verb() {
    mount_fake
    fake set sandbox_limit=1
    say "$MNT/.miosa/ctl" 'create other'
    eventually has ' .miosa/ctl: create other: the plan allows no more' \
        field "$MNT/.miosa/status" last_error
    has 'create other: the plan' cat "$MNT/.miosa/errors"
    lacks last_error cat "$BOX/status"
    fake fault status route=pause status=402 count=1
    say "$BOX/ctl" pause
    eventually has ' demo/ctl: the account has no credit' field "$BOX/status" last_error
    has 'no credit' field "$MNT/.miosa/status" last_error
    put "$BOX/ctl" pause
    lacks last_error cat "$BOX/status" "$MNT/.miosa/status"
}

test_the_scrollback_is_not_typed_again() {
    mount_fake
    named_terminal work
    for line in 'echo $((6 * 7))' 'seq 3000'; do
        say "$PTY/data" "$line"
        eventually has '^(42|3000)$' cat "$PTY/reply"
        typed=$(field "$PTY/status" bytes_in)
        expect_refused EINVAL say "$PTY/data" "$(<"$PTY/log")ls"
        expect_refused EINVAL say "$PTY/data" "$(tr -d '\r' <"$PTY/log")ls"
        expect_refused EINVAL say "$PTY/data" "$(head -c 4096 "$PTY/log" | sed 's/42/43/')"
        is "$typed" field "$PTY/status" bytes_in
    done
    noted 'data: this holds the terminal.s own output'
}

# backends: plain
test_a_line_can_be_typed_again_but_not_edited() {
    mount_fake
    fake set terminal=script
    mkdir "$BOX/pty/work"
    eventually is running field "$BOX/pty/work/status" state
    fake frames $'output:make test-everything\r\n$ '
    eventually has everything cat "$BOX/pty/work/log"
    say "$BOX/pty/work/data" 'make test-everything'
    expect_refused EINVAL program agent edit "$BOX/pty/work/data" test build
    is 21 field "$BOX/pty/work/status" bytes_in
}

test_help_says_what_such_a_tool_needs() {
    mount_local
    has 'exec/j/result' head -n 8 "$MNT/.miosa/help"
    for words in 'keys Enter' ' workspace/ rootfs/ watch/ browser/$' 'ctl: open URL, click REF' \
        last_error '^These block'; do
        has "$words" cat "$MNT/.miosa/help"
    done
}

# task NUMBER: runs that line of $tasks at the top of the mount.
task() {
    (cd "$MNT" && sh -ec "${tasks[$1 - 1]}")
}

test_the_ten_lines_at_the_top_of_help_work() {
    mount_local
    mapfile -t tasks < <(sed -n '2,/^$/{/./p}' "$MNT/.miosa/help")
    expect_equal "${#tasks[@]}" 10
    box=$MNT/box
    has '^demo\s.*\srunning\s' task 1
    is '' task 2
    is running field "$box/status" state
    for number in 3 4 5; do
        is '' task "$number"
    done
    eventually has '^exit_code 0$' task 6
    has '^hello world$' task 6
    task 7 >answer
    eventually has '/workspace$' cat answer "$box/pty/t/result"
    has '^mem_pct [0-9]' task 8
    is '' task 9
    is paused field "$box/status" state
    expect_errno EHOSTDOWN cat "$box/workspace/hi.sh"
    has 'workspace.*paused' task 10
}
