# What a result says of the guest: its `warning`, and a kill for memory.

# The guest can rewrite these files, as its kernel would.
mount_with_own_figures() {
    start_fake
    fake replace demo /proc/meminfo $'MemTotal: 1048576 kB\nMemAvailable: 900000 kB\n'
    fake replace demo /proc/vmstat $'pgfault 1\noom_kill 7\n'
    fake replace demo /proc/stat $'cpu  100 0 0 0\ncpu0 100 0 0 0\n'
    fake replace demo /proc/loadavg $'0.00 0.00 0.00 1/100 999\n'
    mount_checked
}

# available KIB: a script that sets it.
available() {
    printf %s "printf 'MemTotal: 1048576 kB\\nMemAvailable: %06d kB\\n' $1 1<>/proc/meminfo"
}

COUNT_KILL="echo 'oom_kill 8' >/proc/vmstat"
SHORT='^memory at 95% \(972/1024 MiB\)'

test_a_command_warns_as_metrics_does_and_asks_nothing() {
    mount_with_own_figures
    start_command job true
    lacks '^warning memory' header_of "$JOB/result"
    execs=$(fake count route=exec,stream)
    start_command job "$(available 52428)"
    has "$SHORT" key "$JOB/result" warning
    requested "$execs" route=exec,stream
    is "$(key "$JOB/result" warning)" field "$BOX/metrics" reason
    short=$JOB
    start_command other "$(available 900000)"
    lacks '^warning memory' header_of "$JOB/result"
    has "$SHORT" key "$short/result" warning # as it ended
}

test_a_running_command_warns() {
    mount_with_own_figures
    start_command job "$(available 52428); sleep 600"
    put "$JOB/ctl" 'deadline 10'
    eventually has "$SHORT" key "$JOB/result" warning
}

test_a_terminal_warns_with_its_answer() {
    mount_with_own_figures
    named_terminal work
    put "$PTY/data" "$(available 52428)"
    has "$SHORT" key "$PTY/result" warning
    put "$PTY/data" "$(available 900000)"
    lacks '^warning memory' header_of "$PTY/result"
    put "$PTY/data" "$(available 52428)"
    has "$SHORT" key "$PTY/result" warning
    eventually lacks '^warning' header_of "$PTY/result" # it is old by now
}

# work_the_cpu: a command after which the CPU has been busy, and never idle.
work_the_cpu() {
    start_command job "sleep 0.3; echo 'cpu  ${EPOCHREALTIME/./} 0 0 0
cpu0 0' 1<>/proc/stat"
}

warns_of_the_cpu() {
    work_the_cpu
    has '^CPU at 100%' key "$JOB/result" warning
}

test_the_cpu_counts_only_while_it_is_still_busy() {
    mount_with_own_figures
    in_guest true
    work_the_cpu
    lacks '^warning CPU' header_of "$JOB/result"
    in_guest "echo '0.00 0.00 0.00 2/100 999' >/proc/loadavg"
    eventually warns_of_the_cpu
}

# A sample counts for a few seconds, so a machine under load gets further tries.
warns_after_metrics() {
    cat "$BOX/metrics"
    start_command job true
    has "$SHORT" key "$JOB/result" warning
}

# backends: plain
test_the_plain_path_warns_by_a_recent_sample() {
    mount_with_own_figures
    in_guest "$(available 52428)"
    eventually warns_after_metrics
}

test_a_command_that_was_killed_for_memory_says_so() {
    mount_with_own_figures
    start_command job 'kill -KILL $$'
    lacks '^reason' header_of "$JOB/result"
    start_command job "$COUNT_KILL; sh -c 'kill -KILL \$\$'"
    is 137 key "$JOB/result" exit_code
    has 'ran out of memory' key "$JOB/result" reason
    has 'ran out of memory' field "$JOB/status" reason
    noted 'exec/job: the kernel killed the command'
    start_command job 'kill -KILL $$' # that kill was another's
    lacks '^reason' header_of "$JOB/result"
    start_command job "echo 'oom_kill 9' >/proc/vmstat; exit 1"
    lacks '^reason' header_of "$JOB/result"
}

test_a_kill_by_the_user_is_not_put_down_to_memory() {
    mount_with_own_figures
    start_command job "$COUNT_KILL; echo counted; sleep 600"
    eventually has counted cat "$JOB/log"
    put "$JOB/ctl" kill
    is 'the command was killed' key "$JOB/result" reason
}

test_a_terminals_command_that_was_killed_for_memory_says_so() {
    mount_with_own_figures
    named_terminal work
    put "$PTY/data" true
    is 0 key "$PTY/result" last_exit_code
    put "$PTY/data" "$AWAIT (await go; $COUNT_KILL; kill -KILL \$BASHPID)"
    eventually lacks '^last_exit_code' cat "$PTY/status" # the holder has seen it run
    release go
    has 'ran out of memory' key "$PTY/result" reason
    is 137 key "$PTY/result" last_exit_code
    put "$PTY/data" 'sh -c "sleep 0.1; kill -KILL \$\$"'
    is 137 key "$PTY/result" last_exit_code
    lacks '^reason' header_of "$PTY/result"
}
