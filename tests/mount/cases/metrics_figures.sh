# The figures, from guests whose /proc and df are made up.

# cpu BEFORE AFTER: the counters of /proc/stat, which change when the guest sleeps.
cpu() {
    local rest=$'\ncpu0 1 0 0 0 0 0 0 0 0 0\ncpu1 1 0 0 0 0 0 0 0 0 0\nbtime 1700000000\n'
    fake replace demo /proc/stat "cpu  $1$rest"
    fake replace demo /usr/bin/sleep "#!/bin/sh
        echo >> /tmp/slept; printf %s 'cpu  $2$rest' > /proc/stat"
}

memory() {
    fake replace demo /proc/meminfo "$(printf '%s kB\n' "$@")"$'\n'
}

disk() {
    fake replace demo /usr/bin/df "#!/bin/sh
        echo 'Filesystem 1024-blocks Used Available Capacity Mounted on'; echo '$1'"
}

mount_healthy_guest() {
    start_fake
    cpu '100 0 100 800 0 0 0 0 0 0' '110 0 115 875 0 0 0 0 0 0'
    memory 'MemTotal: 4194304' 'MemFree: 1024' 'MemAvailable: 3145728'
    disk '/dev/vda 1100000 400000 600000 40% /'
    fake replace demo /proc/loadavg $'0.42 0.10 0.05 1/100 999\n'
    mount_fake metrics_ttl=0
}

sample() {
    cat "$BOX/metrics" >sample
}

test_figures_follow_the_guest() {
    mount_healthy_guest
    sample
    for line in 'state running' 'health ok' 'cpu_pct 25.0' 'mem_pct 25.0' 'disk_pct 40.0' \
        'cpu_count 2' 'load1 0.42' 'mem_used_bytes 1073741824' 'mem_total_bytes 4294967296' \
        'disk_used_bytes 409600000'; do
        has "^$line$" cat sample
    done
    lacks ^reason cat sample
}

test_guest_time_is_not_counted_twice() {
    mount_healthy_guest
    cpu '100 0 0 100 0 0 0 0 100 0' '150 0 0 150 0 0 0 0 150 0'
    is 50.0 field "$BOX/metrics" cpu_pct
}

test_iowait_is_idle() {
    mount_healthy_guest
    cpu '0 0 0 0 0 0 0 0 0 0' '10 0 0 40 50 0 0 0 0 0'
    is 10.0 field "$BOX/metrics" cpu_pct
}

test_a_recent_sample_saves_the_wait() {
    mount_healthy_guest
    sample
    cpu '190 0 115 895 0 0 0 0 0 0' '0 0 0 0 0 0 0 0 0 0'
    sleep 0.3 # The last sample must be 0.2 s old.
    is 80.0 field "$BOX/metrics" cpu_pct
    is 1 grep -c '' "$(guest_file /tmp/slept)"
}

cpu_is_sane_or_left_out() {
    sample
    field sample mem_pct
    lacks 'nan|inf' cat sample
    if grep -q ^cpu_pct sample; then
        expect_between "$(field sample cpu_pct)" 0 100
    fi
}

test_iowait_may_run_backwards() {
    mount_healthy_guest
    cpu '100 0 0 100 90 0 0 0 0 0' '110 0 0 105 10 0 0 0 0 0'
    cpu_is_sane_or_left_out
}

test_counters_may_stand_still() {
    mount_healthy_guest
    cpu '100 0 0 100 0 0 0 0 0 0' '100 0 0 100 0 0 0 0 0 0'
    cpu_is_sane_or_left_out
    is ok field sample health
}

test_the_guest_may_reboot_between_samples() {
    mount_healthy_guest
    sample
    cpu '1 0 1 5 0 0 0 0 0 0' '2 0 2 9 0 0 0 0 0 0'
    sleep 0.3 # The last sample must be 0.2 s old.
    cpu_is_sane_or_left_out
}

test_missing_memavailable_is_not_a_full_memory() {
    mount_healthy_guest
    memory 'MemTotal: 4194304' 'MemFree: 1024'
    sample
    lacks '^mem_(pct|used)' cat sample
    is ok field sample health
    jq -e 'has("mem_pct") and .mem_pct == null' "$BOX/metrics.json"
}

test_no_memory_available_is_a_warning() {
    mount_healthy_guest
    memory 'MemTotal: 4194304' 'MemAvailable: 0'
    sample
    is 100.0 field sample mem_pct
    is warning field sample health
    is 'memory at 100% (4096/4096 MiB)' field sample reason
}

test_memory_and_disk_warn_only_over_their_limits() {
    mount_healthy_guest
    memory 'MemTotal: 1000000' 'MemAvailable: 100000'
    disk '/dev/vda 1000 950 50 95% /'
    is ok field "$BOX/metrics" health
    memory 'MemTotal: 1000000' 'MemAvailable: 90000'
    has 'memory at 91%' field "$BOX/metrics" reason
    memory 'MemTotal: 1000000' 'MemAvailable: 900000'
    disk '/dev/vda 1000 960 40 96% /'
    has 'disk at 96%' field "$BOX/metrics" reason
}

test_a_busy_cpu_is_a_warning() {
    mount_healthy_guest
    cpu '0 0 0 0 0 0 0 0 0 0' '96 0 0 4 0 0 0 0 0 0'
    sample
    is warning field sample health
    has '(CPU|cpu) at 96%' field sample reason
}

test_odd_device_names_give_the_right_disk() {
    mount_healthy_guest
    for device in "/dev/mapper/$(printf 'long%.0s' {1..30})" '//server/My Share 2 3'; do
        disk "$device 1000 250 750 25% /"
        sample
        is 25.0 field sample disk_pct
        is 256000 field sample disk_used_bytes
        is 1024000 field sample disk_total_bytes
    done
}

test_figures_that_make_no_sense_are_left_out() {
    mount_healthy_guest
    cpu 'a b c' 'd e f'
    memory 'MemTotal: 1000' 'MemAvailable: 99999999999999999999999'
    disk 'none 0 0 0 - /'
    fake replace demo /proc/loadavg $'nan\nhealth forged\n'
    sample
    lacks '_pct|^load1|forged' cat sample
    is running field sample state
}

test_a_guest_without_df_keeps_its_other_figures() {
    mount_healthy_guest
    fake replace demo /usr/bin/df $'#!/bin/sh\nexit 127'
    sample
    lacks '^disk_(pct|used)' cat sample
    is 25.0 field sample mem_pct
}
