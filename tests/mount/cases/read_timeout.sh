# The option read_timeout, for tools that cannot interrupt a read.

test_each_blocked_read_fails_and_loses_nothing() {
    mount_fake read_timeout=0.2
    start_command job "$AWAIT await go; echo done"
    named_terminal work
    eventually is_running "$JOB"
    put "$PTY/data" 'sleep 600'
    exec 4<"$JOB/stdout"
    for file in "$JOB"/{stdout,wait,result,since/0} "$PTY"/{data,wait,result} "$BOX/watch/events"; do
        expect_refused ETIMEDOUT cat "$file"
    done
    noted 'exec/job/stdout: the read was blocked for the 0.2 s of the option read_timeout'
    expect_errno ETIMEDOUT cat <&4
    release go
    eventually is 0 cat "$JOB/wait"
    eventually is 'done' cat <&4
}

test_a_read_of_a_guests_file_fails_too() {
    mount_fake read_timeout=0.2 "$WAITS_OUT_SILENCE"
    head -c 20M /dev/zero >"$(guest_file /workspace/large)"
    exec 4<"$BOX/workspace/large"
    kill -STOP "$(holder_pid)"
    expect_errno ETIMEDOUT dd bs=4096 skip=4000 count=1 of=/dev/null <&4
    kill -CONT "$(holder_pid)"
    noted 'workspace/large: the read was blocked'
}

test_it_limits_neither_run_nor_an_open_for_writing() {
    mount_local read_timeout=0.1
    open_terminal
    is $'late\nlater' miosafs run "$BOX" sh -c 'sleep 0.3; echo late; sleep 0.3; echo later'
    expect_status 3 miosafs run "$BOX" sh -c 'exec >&- 2>&-; sleep 0.3; exit 3'
}
