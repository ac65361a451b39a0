# A command's stdin, and the verbs `kill SIGNAL`, `pipe` and `nowake`.
# backends of all: channel plain

new_job() {
    export JOB=$BOX/exec/job
    mkdir "$JOB"
}

early_input_serves_one_run() {
    new_job
    is '' cat "$JOB/stdin"
    head -c 6M /dev/urandom >data
    cat data >"$JOB/stdin"
    program every_byte | tee -a data >"$JOB/stdin"
    is '' cat "$JOB/stdin"
    start_command job 'sleep 0.2; cat'
    cmp data <(cat "$JOB/stdout")
    start_command job 'cat; readlink /dev/fd/0'
    is /dev/null cat "$JOB/stdout"
    put_by_rename "$JOB/stdin" renamed
    start_command job cat
    is renamed cat "$JOB/stdout"
    : >"$JOB/stdin"
    start_command job 'wc -c'
    is 0 cat "$JOB/stdout"
}

test_input_from_before_a_run_serves_that_run() {
    mount_checked
    early_input_serves_one_run
    eventually is '' ls -A -I '.miosafs-guest-*' "$(guest_file /tmp)"
}

test_input_from_before_a_run_serves_that_run_on_local() {
    mount_local
    early_input_serves_one_run
}

test_input_waits_for_a_sandbox_that_must_be_woken() {
    mount_fake
    new_job
    seq 100000 >"$JOB/stdin"
    fake change demo state=paused
    start_command job 'wc -l'
    is 100000 cat "$JOB/stdout"
}

# backends: channel
test_input_is_a_pipe_during_a_run_until_its_last_close() {
    mount_checked
    new_job
    exec 4>"$JOB/stdin"
    echo early >&4
    start_command job 'cat; echo end'
    eventually is early cat "$JOB/log"
    put "$JOB/stdin" second
    eventually is $'early\nsecond' cat "$JOB/log"
    is_running "$JOB"
    exec 4>&-
    is $'early\nsecond\nend' cat "$JOB/stdout"

    exec 4>"$JOB/stdin"
    start_command job true
    is 0 cat "$JOB/wait"
    expect_refused EPIPE eval 'echo late >&4'
}

# backends: channel
test_a_writer_waits_for_a_command_that_does_not_read() {
    measure_memory
    mount_checked
    new_job
    exec 4>"$JOB/stdin"
    start_command job "$AWAIT await go; head -c 30000000 | wc -c"
    eventually is_running "$JOB"
    before=$(daemon_peak_rss)
    expect_errno EAGAIN dd if=/dev/zero of="$JOB/stdin" bs=64K count=4000 oflag=nonblock
    in_background dd if=/dev/zero of="$JOB/stdin" bs=64K 2>said
    writer=$!
    in_background dd if=/dev/zero of="$JOB/stdin" bs=64K
    interrupt $! KILL
    release go
    is 30000000 cat "$JOB/stdout"
    expect_status 1 wait $writer
    has "${ERRNO_TEXT[EPIPE]}" cat said
    expect_growth "$before" 12000
}

# backends: channel
test_input_that_comes_too_late_is_for_the_next_run() {
    mount_fake
    start_command job "$AWAIT cat; await go"
    put "$JOB/stdin" late
    noted 'note: this input is for the next run'
    release go
    is '' cat "$JOB/stdout"
    start_command job cat
    is late cat "$JOB/stdout"
}

# backends: plain
test_live_input_needs_the_channel() {
    mount_fake
    new_job
    exec 4>"$JOB/stdin"
    start_command job 'touch ran'
    is 125 cat "$JOB/wait"
    noted 'needs the channel, which is off; close stdin before you write cmd'
    expect_refused ENOTSUP eval 'echo live >&4'
    exec 4>&-
    requested 0 route=stream
    start_command job 'exec sleep 600'
    eventually is_running "$JOB"
    expect_refused ENOTSUP put "$JOB/stdin" live
}

test_a_run_does_not_start_on_a_part_of_its_input() {
    mkdir "$STATE"
    mount -t tmpfs -o size=2m,mode=700 none "$STATE"
    mount_fake
    new_job
    expect_errno ENOSPC dd if=/dev/zero of="$JOB/stdin" bs=64K count=200
    start_command job 'touch ran'
    is 125 cat "$JOB/wait"
    has 'a part of its input was refused.*No space' field "$JOB/status" reason
    absent "$(guest_file /workspace/ran)"
}

test_kill_sends_a_signal_by_name_or_number() {
    mount_checked
    start_command job 'for s in 1 10 15 35; do trap "echo $s" $s; done; echo ready
        while :; do sleep 0.05; done 2>/dev/null'
    eventually is ready cat "$JOB/log"
    for pair in HUP=1 sigusr1=10 -15=15 RTMIN+1=35; do
        put "$JOB/ctl" "kill ${pair%=*}"
        eventually is "${pair#*=}" tail -n 1 "$JOB/log"
    done
    put "$JOB/ctl" 'kill 0'
    for words in 'kill 65' 'kill SIG' 'kill TERM now' 'kill RTMIN-1'; do
        expect_refused EINVAL put "$JOB/ctl" "$words"
    done
    put "$JOB/ctl" 'kill 9'
    is 137 cat "$JOB/wait"
    start_command job 'exec sleep 600'
    put "$JOB/ctl" 'kill INT' # it waits for the start
    is 130 cat "$JOB/wait"
    put "$JOB/ctl" 'kill TERM'
}

test_a_pipe_has_one_reader_no_spool_and_holds_the_command_back() {
    measure_memory
    mount_checked
    new_job
    put "$JOB/ctl" pipe
    in_guest 'head -c 2000000 /dev/zero' >/dev/null
    before=$(daemon_peak_rss)
    start_command job 'echo oops >&2; seq 5000000'
    eventually has '^[0-9]{6}' field "$JOB/status" stdout_bytes
    expect_errno EBUSY grep -r --include=stdout 1 "$JOB"
    exec 4<"$JOB/stdout"
    expect_refused EBUSY cat "$JOB/stdout"
    is_running "$JOB"
    eventually lacks deleted ls -l "/proc/$(daemon_pid)/fd"
    dd bs=1000 count=1 iflag=fullblock status=none <&4 >seen
    exec 4<&-
    cat "$JOB/stdout" >>seen
    cmp seen <(seq 5000000)
    is 0 cat "$JOB/wait"
    is oops cat "$JOB/stderr"
    is '' cat "$JOB/stdout" "$JOB/stderr"
    is 5000000 tail -n 1 "$JOB/result"
    expect_growth "$before" 25000
}

# backends: channel
test_a_pipe_has_no_cap() {
    mount_local
    is 1100000000 wc -c < <(miosafs run -n demo head -c 1100000000 /dev/zero)
}

test_a_pipe_that_nobody_reads_can_be_killed() {
    mount_fake
    new_job
    put "$JOB/ctl" pipe
    start_command job yes
    eventually has '^[0-9]{6}' field "$JOB/status" stdout_bytes
    put "$JOB/ctl" kill
    is 137 cat "$JOB/wait"
    start_command other 'exec sleep 600'
    expect_refused EBUSY put "$JOB/ctl" pipe
}

test_nowake_starts_nothing_in_a_sleeping_sandbox() {
    mount_fake
    new_job
    put "$JOB/ctl" nowake
    start_command job 'echo ran'
    is ran cat "$JOB/stdout"
    put "$BOX/ctl" pause
    start_command job 'touch ran'
    is 125 cat "$JOB/wait"
    has paused field "$JOB/status" reason
    never_woken
    put "$BOX/ctl" resume
    is '' in_guest ls
}

# backends: channel
test_a_command_that_closes_its_input_stops_the_writer() {
    mount_checked
    new_job
    exec 4>"$JOB/stdin"
    start_command job 'exec sleep 600 <&-'
    expect_errno EPIPE dd if=/dev/zero of="$JOB/stdin" bs=64K
    is_running "$JOB"
}

# backends: channel
test_a_script_that_signals_its_parent_harms_nothing() {
    mount_checked
    is fine in_guest 'for name in HUP INT QUIT USR1 USR2; do kill -$name $PPID; done; echo fine'
}
