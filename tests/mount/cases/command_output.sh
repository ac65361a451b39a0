# A command's stdout, stderr and log, in every stream dialect.
# backends of all: channel plain

output_is_exact() {
    program every_byte >bytes
    start_command job "echo $(base64 -w0 bytes) | base64 -d; printf 'a\r\n\n\nno newline' >&2"
    cmp bytes <(cat "$JOB/stdout")
    cmp <(printf 'a\r\n\n\nno newline') <(cat "$JOB/stderr")

    start_command job 'head -c 20971520 /dev/urandom | tee /tmp/blob; sha256sum < /tmp/blob >&2'
    cat "$JOB/stdout" >blob
    is 20971520 stat -c %s blob
    is "$(sha256sum <blob)" cat "$JOB/stderr"
    is 0 cat "$JOB/wait"
}

output_is_live() {
    start_command live 'echo line; printf partial >&2; sleep 300'
    is line dd if="$JOB/stdout" bs=5 count=1 iflag=fullblock status=none
    is partial dd if="$JOB/stderr" bs=7 count=1 iflag=fullblock status=none
    is running field "$JOB/status" state
}

in_dialect() {
    mount_fake
    fake set "$@"
    output_is_live
    output_is_exact
}

test_is_live_and_exact_in_lines() {
    in_dialect stream=lines
}

# backends: plain
test_is_live_and_exact_in_chunks() {
    in_dialect stream=chunks
}

# backends: plain
test_is_live_and_exact_in_chunks_called_lines() {
    in_dialect stream=line_chunks
}

test_is_live_and_exact_with_busybox_alone() {
    start_fake
    fake busybox demo
    in_dialect stream=lines
}

test_is_live_and_exact_on_local() {
    mount_local
    output_is_live
    output_is_exact
}

test_both_streams_may_be_busy_at_once() {
    mount_fake
    start_command job 'seq 300000 & seq 300001 600000 >&2; wait'
    cmp <(seq 300000) <(cat "$JOB/stdout")
    cmp <(seq 300001 600000) <(cat "$JOB/stderr")
}

test_is_whole_for_late_readers_and_spools_to_disk() {
    measure_memory
    mount_fake
    in_guest 'head -c 2000000 /dev/zero' >/dev/null
    before=$(daemon_peak_rss)
    start_command job 'head -c 50000000 /dev/zero'
    is 0 cat "$JOB/wait"
    for _ in 1 2; do
        cmp <(head -c 50000000 /dev/zero) <(cat "$JOB/stdout")
    done
    expect_growth "$before" 25000
    rmdir "$JOB"
    eventually is '' find "$STATE" -size +1M
    eventually lacks deleted ls -l "/proc/$(daemon_pid)/fd"
}

test_a_full_disk_ends_the_command_with_a_reason() {
    mkdir "$STATE"
    mount -t tmpfs -o size=2m,mode=700 none "$STATE"
    mount_fake
    start_command job 'head -c 8000000 /dev/zero; sleep 4321'
    is 137 cat "$JOB/wait"
    has 'No space' field "$JOB/status" reason
    eventually guest_lacks 'sleep 4321'
}

test_log_has_both_in_order_without_waiting() {
    mount_fake
    start_command job 'step() { until [ -e "/tmp/$1" ]; do sleep 0.05; done; }
        echo one; step a; echo two >&2; step b; echo three; sleep 300'
    eventually is one cat "$JOB/log"
    touch "$(guest_file /tmp/a)"
    eventually is $'one\ntwo' cat "$JOB/log"
    touch "$(guest_file /tmp/b)"
    eventually is $'one\ntwo\nthree' cat "$JOB/log"
}

test_log_is_the_last_mebibyte() {
    mount_fake
    start_command job 'seq 400000'
    is 0 cat "$JOB/wait"
    cmp <(seq 400000 | tail -c 1M) <(cat "$JOB/log")
}

test_stdout_honours_poll_and_nonblock() {
    mount_fake
    start_command job 'until [ -e /tmp/go ]; do sleep 0.05; done; echo woken'
    is woken program poll_stream "$JOB/stdout" touch "$(guest_file /tmp/go)"
}

# backends: plain
test_a_broken_stream_gives_the_rest_then_an_error() {
    mount_fake
    start_command job 'echo begun; sleep 4321'
    eventually has begun cat "$JOB/log"
    fake down refuse
    fake up
    expect_errno ECONNRESET cat "$JOB/stdout" >rest
    is begun cat rest
    is unknown cat "$JOB/wait"
    is lost field "$JOB/status" state
    noted exec/job
    rmdir "$JOB"
    eventually guest_lacks '^sleep 4321'
}

# backends: plain
test_a_stream_without_a_real_end_is_not_success() {
    mount_fake
    for events in ': nothing' $'event: exit\ndata: {}' \
        $'event: exit\ndata: {"exit_code": -2, "error": {"code": "BROKEN", "message": "gone"}}'; do
        fake fault reply route=stream count=1 "text=$events"$'\n\n'
        start_command job true
        has '^(unknown|125)$' cat "$JOB/wait"
        has . field "$JOB/status" reason
    done
}

# backends: plain
test_the_services_own_timeout_reads_124() {
    mount_fake
    fake fault reply route=stream \
        $'text=event: exit\ndata: {"exit_code": -1, "timed_out": true}\n\n'
    start_command job true
    is 124 cat "$JOB/wait"
}

# Nobody looks the name up again, so the kernel would keep it, and the output with it.
test_removing_by_ctl_frees_the_output() {
    mount_fake
    start_command job 'echo output'
    is output cat "$JOB/stdout"
    eventually has deleted ls -l "/proc/$(daemon_pid)/fd"
    remove_by_ctl "$JOB"
    eventually lacks deleted ls -l "/proc/$(daemon_pid)/fd"
}

test_finished_output_is_an_ordinary_file() {
    mount_fake
    start_command job 'until [ -e /tmp/go ]; do sleep 0.05; done; seq 5000'
    is $'4096\n4096' stat -c %s "$JOB"/{stdout,stderr}
    exec 4<"$JOB/stdout"
    touch "$(guest_file /tmp/go)"
    is 0 cat "$JOB/wait"
    seq 5000 >expected
    is "$(wc -c <expected)" stat -c %s "$JOB/stdout"
    is "$(wc -c <expected)" wc -c <&4
    cmp -s "$JOB/stdout" expected
    diff -q "$JOB/stdout" expected
    is 5000 tail -c 5 "$JOB/stdout"
    tar -C "$JOB" -c stdout | tar -xO | cmp - expected
    is 0 stat -c %s "$JOB/stderr"
    cp "$JOB/stdout" copy
    cmp copy expected
    busybox cat "$JOB/stdout" | cmp - expected
    is 5000 tail -n 1 "$JOB/stdout"
    is "$(wc -c <expected)" wc -c <"$JOB/stdout"
    exec 4<"$JOB/stdout"
    start_command job 'echo again >&2'
    is again busybox cat "$JOB/stderr"
    is 5000 tail -n 1 <&4
}
