# The holder in a guest whose disks are cleaned, full or read-only, or that runs out of resources.

PLACES=(/tmp /var/tmp /home/user /dev/shm)

# Starts the fake, with a file system of its own for each place.
small_disks() {
    local place
    start_fake
    for place in "${PLACES[@]}"; do
        mount -t tmpfs -o size=64m,nr_inodes=100 none "$(guest_file "$place")"
    done
}

clean() {
    local place
    for place in "${PLACES[@]}"; do
        # The holder may be putting its files back.
        eventually rm -rf "$(guest_file "$place")"/.miosafs-guest-*
    done
}

fill() {
    local place
    for place in "${PLACES[@]}"; do
        expect_errno ENOSPC dd if=/dev/zero of="$(guest_file "$place")/fill" bs=1M status=none
    done
}

# Not even a socket or a directory can be made then.
use_up_inodes() {
    local place
    for place in "${PLACES[@]}"; do
        expect_errno ENOSPC touch "$(guest_file "$place")"/fill{1..100}
    done
}

make_room() {
    local place
    for place in "${PLACES[@]}"; do
        rm -f "$(guest_file "$place")"/fill*
    done
}

# For scripts, in place of AWAIT, which needs room in /tmp.
GATE='gate() { until [ -e "/workspace/$1" ]; do sleep 0.05; done; };'

open_gate() {
    touch "$(guest_file "/workspace/$1")"
}

keep_shell() {
    named_terminal work
    put "$PTY/ctl" keep
    put "$PTY/data" 'word=remembered; echo se""t'
    eventually has set cat "$PTY/log"
}

is_same_shell() {
    put "$PTY/data" "echo \"[\$word $1]\""
    eventually has "\\[remembered $1\\]" cat "$PTY/log"
}

test_a_quiet_holder_is_found_after_its_files_are_cleaned() {
    mount_checked
    keep_shell
    holder=$(holder_pid)
    eventually is_quiet "$holder"
    clean
    fake reset_all
    is_same_shell 1
    unmount
    eventually is_quiet "$holder"
    clean
    mount_checked
    is_same_shell 2
    is "$holder" holder_pid
    rmdir "$PTY"
}

test_a_holder_is_found_where_nothing_can_be_written() {
    small_disks
    mount_fake
    keep_shell
    start_command other "$GATE gate go; echo other"
    keep_command job "$GATE echo >>job; echo before; gate go; echo after; exit 3"
    holder=$(holder_pid)
    kill -STOP "$holder"
    clean
    use_up_inodes
    kill -CONT "$holder"
    fake reset_all
    is_same_shell 1
    eventually has 'No space left' field "$JOB/status" save_error
    open_gate go
    is other cat "$BOX/exec/other/stdout"
    unmount
    mount_fake
    is 3 cat "$JOB/wait"
    is $'before\nafter' cat "$JOB/stdout"
    is "$holder" holder_pid
    ran_once job
    make_room
    eventually saved_ends 1
    rmdir "$JOB" "$PTY"
}

test_a_holder_starts_on_full_disks_and_runs_the_command_that_frees_them() {
    small_disks
    mount_fake
    in_guest true
    unmount
    eventually refute pgrep -x miosafs-guest
    rm "$(guest_file /tmp)"/.miosafs-guest-*/epoch
    fill
    use_up_inodes
    mount_fake channel=require
    has '^/proc/self/fd/' in_guest $'#!/bin/bash\necho "$0"'
    start_command job 'exec sleep 601'
    eventually guest_runs '^sleep 601'
    kill -KILL "$(holder_pid)"
    is unknown cat "$JOB/wait"
    eventually guest_lacks '^sleep 601'
    is '' miosafs run -n "$BOX" rm /tmp/fill
    absent "$(guest_file /tmp/fill)"
}

test_the_program_is_installed_where_there_is_room_for_all_of_it() {
    small_disks
    fill
    truncate -s -16K "$(guest_file /tmp/fill)"
    rm "$(guest_file /home/user/fill)"
    mount_fake channel=require
    is ran in_guest 'echo ran'
    guest_runs '^/home/user/\.miosafs-guest-'
}

test_a_tmp_that_is_read_only_for_a_while_gives_no_second_holder() {
    small_disks
    mount -o remount,ro "$(guest_file /tmp)"
    mount_checked
    keep_shell
    holder=$(holder_pid)
    unmount
    mount -o remount,rw "$(guest_file /tmp)"
    mount_checked
    is_same_shell 1
    is "$holder" holder_pid
    rmdir "$PTY"
}

test_disks_that_turn_read_only_under_a_job_stop_nothing() {
    small_disks
    mount_fake channel=require
    start_command other "$GATE gate go; echo other"
    eventually is_running "$JOB"
    for place in "${PLACES[@]}"; do
        eventually mount -o remount,ro "$(guest_file "$place")"
    done
    keep_command job "$GATE echo before; gate go; echo after"
    eventually has Read-only field "$JOB/status" save_error
    noted 'job: note: the guest cannot save .*Read-only'
    fake reset_all
    open_gate go
    is other cat "$BOX/exec/other/stdout"
    is $'before\nafter' cat "$JOB/stdout"
    mount -o remount,rw "$(guest_file /home/user)"
    eventually saved_ends 1
    rmdir "$JOB"
    eventually is '' saved_files
}

test_a_kept_command_waits_for_room_and_loses_nothing() {
    small_disks
    mount_checked
    keep_command job "$GATE seq 1000; gate go; seq 3000000; touch printed; exit 3"
    fill
    open_gate go
    WAIT_MAX=120 eventually has '^1[6-9][0-9]{6}$' field "$JOB/status" stdout_bytes
    is_running "$JOB"
    has 'No space left' field "$JOB/status" save_error
    noted 'note: the guest cannot save .*make room'
    unmount
    absent "$(guest_file /workspace/printed)"
    rm "$(guest_file /home/user/fill)"
    eventually test -e "$(guest_file /workspace/printed)"
    eventually saved_ends 1
    fake expire demo
    fake change demo state=running
    mount_checked
    is 3 cat "$JOB/wait"
    cmp "$JOB/stdout" <(seq 1000 && seq 3000000)
    rmdir "$JOB"
}

test_unkeep_frees_a_command_that_waits_for_room() {
    small_disks
    mount_fake
    in_guest true
    fill
    keep_command job 'head -c 20000000 /dev/zero'
    WAIT_MAX=120 eventually has '^167[0-9]{5}$' field "$JOB/status" stdout_bytes
    put "$JOB/ctl" unkeep
    is 0 cat "$JOB/wait"
    is 20000000 field "$JOB/status" stdout_bytes
}

test_a_status_is_saved_on_a_full_disk_and_says_that_output_is_not() {
    small_disks
    mount_checked
    keep_command job "$GATE echo before; gate go; seq 100000; exit 3"
    eventually is before cat "$JOB/log"
    fill
    open_gate go
    is 3 cat "$JOB/wait"
    put "$BOX/ctl" stop
    unmount
    make_room
    mount_checked
    put "$BOX/ctl" resume
    is 3 cat "$JOB/wait"
    is lost field "$JOB/status" state
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    has '^before$' cat so_far
    rmdir "$JOB"
}

test_kept_commands_are_saved_again_after_a_cleaning_at_each_stage() {
    mount_checked
    keep_command ended 'seq 100000; exit 3'
    is 3 cat "$JOB/wait"
    keep_command running "$GATE seq 50000; gate go; seq 50001 100000; exit 3"
    eventually has '^50000$' cat "$JOB/log"
    clean
    keep_command later 'seq 100000; exit 3'
    unmount
    clean
    open_gate go
    eventually saved_ends 3
    fake expire demo
    fake change demo state=running
    mount_checked
    for JOB in "$BOX"/exec/{ended,running,later}; do
        is 3 cat "$JOB/wait"
        cmp "$JOB/stdout" <(seq 100000)
        rmdir "$JOB"
    done
}

test_a_file_in_tmp_is_a_last_resort() {
    small_disks
    mount_checked
    keep_command early "$GATE gate go; seq 20000; gate end; exit 3"
    fill
    rm "$(guest_file /tmp/fill)"
    keep_command late "$GATE seq 20000; gate end; exit 3"
    open_gate go
    for JOB in "$BOX"/exec/{early,late}; do
        eventually has 'No space left' field "$JOB/status" save_error
    done
    is 1 grep -c /var/tmp/ <(saved_files)
    is 2 grep -c /tmp/.miosafs <(saved_files)
    rm "$(guest_file /var/tmp/fill)"
    for JOB in "$BOX"/exec/{early,late}; do
        eventually lacks ^save_error cat "$JOB/status"
    done
    open_gate end
    eventually saved_ends 2
    is 2 grep -c /var/tmp/ <(saved_files)
    rmdir "$BOX"/exec/*
}

test_loosened_modes_and_a_stale_twin_lose_nothing() {
    mount_checked
    keep_command job "$GATE echo before; gate go; echo after; exit 3"
    eventually is before cat "$JOB/log"
    file=$(saved_files)
    cp -p "$file" stale
    cp -p stale "$file.copy" && mv "$file.copy" "$file"
    open_gate go
    eventually saved_ends 1
    unmount
    fake expire demo
    eventually refute pgrep -x miosafs-guest
    cp -p stale "$(echo "$(guest_file /tmp)"/.miosafs-guest-*)/${file##*/}"
    chmod -R 777 "$(guest_file /var/tmp)"
    fake change demo state=running
    mount_checked
    is 3 cat "$JOB/wait"
    is $'before\nafter' cat "$JOB/stdout"
    is 700 stat -c %a "${file%/*}"
    rmdir "$JOB"
    eventually is '' saved_files
}

test_a_job_goes_on_after_its_holder_is_killed_with_output_unsaved() {
    small_disks
    mount_checked
    keep_command job "$GATE gate go; seq 20000; gate end; echo after"
    fill
    open_gate go
    eventually has '^20000$' cat "$JOB/log"
    kill -KILL "$(holder_pid)"
    eventually noted 'exec/job: .*miosafs-guest was killed'
    is_running "$JOB"
    open_gate end
    is unknown cat "$JOB/wait"
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    cmp so_far <(seq 20000 && echo after)
    rmdir "$JOB"
}

test_offsets_that_a_killed_holder_has_sent_are_not_used_again() {
    small_disks
    mount_checked
    named_terminal work
    keep_command job "$GATE gate go; seq 20000; gate end; seq 20001 90000; touch printed"
    fill
    open_gate go
    eventually has '^20000$' cat "$JOB/log"
    kill -KILL "$(holder_pid)"
    eventually noted 'exec/job: .*miosafs-guest was killed'
    open_gate end
    eventually test -e "$(guest_file /workspace/printed)"
    is unknown cat "$JOB/wait"
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    seq 20001 90000 >later
    cmp so_far <(seq 20000 && tail -c $(($(stat -c %s so_far) - $(seq 20000 | wc -c))) later)
    is 0 field "$JOB/status" stderr_bytes
    rmdir "$JOB"
    eventually is '' saved_files
}

test_a_file_that_is_emptied_costs_its_output_so_far_and_not_the_job() {
    mount_checked
    keep_command job "$GATE echo before; gate go; echo after; exit 3"
    eventually is before cat "$JOB/log"
    unmount
    truncate -s 0 "$(saved_files)"
    mount_checked
    is_running "$JOB"
    open_gate go
    is 3 cat "$JOB/wait"
    has 'lost a part of its output' field "$JOB/status" reason
    expect_errno ECONNRESET cat "$JOB/stdout" >so_far
    is after cat so_far
    rmdir "$JOB"
}

has_script() {
    has . find "$(guest_file /tmp)" -name 'cmd-*'
}

test_what_a_killed_holder_left_is_ended_although_tmp_was_cleaned() {
    mount_checked
    start_command job 'exec sleep 601'
    eventually guest_runs '^sleep 601'
    clean
    eventually has_script
    kill -KILL "$(holder_pid)"
    is unknown cat "$JOB/wait"
    eventually guest_lacks '^sleep 601'
}

# fails_to_start PATTERN: a new command does, with that cause and cure.
fails_to_start() {
    start_command "extra$((++STARTS))" 'exec sleep 601'
    eventually lacks '^state (idle|starting)' cat "$JOB/status"
    has "$1" field "$JOB/status" last_error
}
STARTS=0

test_a_holder_that_is_out_of_descriptors_can_still_be_reached() {
    mount_checked
    keep_command job 'echo before; await go; echo after'
    prlimit --pid "$(holder_pid)" --nofile=48:48
    until (fails_to_start 'Too many open files; .*out of descriptors') 2>/dev/null; do
        expect_between $((++STARTS)) 1 24 'commands that started'
    done
    socat TCP-LISTEN:3000,fork,bind=127.0.0.1 PIPE &
    expect_refused EIO eval 'exec 4<>"$BOX/tcp/3000"'
    noted 'tcp/3000: .*out of descriptors'
    fake reset_all
    release go
    is $'before\nafter' cat "$BOX/exec/job/stdout"
    rmdir "$BOX"/exec/*
    eventually guest_lacks '^sleep 601'
    is ran in_guest 'echo ran'
}

# Root is exempt from the limit, and a local guest never runs as root.
test_a_guest_that_is_out_of_processes_keeps_its_jobs() {
    mount_local
    keep_command job 'echo before; await go; echo after'
    start_command hog 'exec sleep 602'
    eventually is_running "$JOB"
    start_command limit 'usual=$(prlimit --nproc --noheadings --raw --output SOFT)
        prlimit --pid $PPID --nproc=1:; sleep 603; prlimit --pid $PPID --nproc=$usual:; >/tmp/go'
    eventually pgrep -fx 'sleep 603'
    fails_to_start 'temporarily unavailable; .*out of processes'
    put "$BOX/exec/hog/ctl" kill
    is 137 cat "$BOX/exec/hog/wait"
    kill "$(pgrep -fx 'sleep 603')"
    is $'before\nafter' cat "$BOX/exec/job/stdout"
    is ran in_guest 'echo ran'
    rmdir "$BOX"/exec/*
}

is_waiting_for_memory() {
    has nanosleep cat "/proc/$1/wchan"
}

test_a_holder_that_is_out_of_memory_waits_for_it() {
    mount_fake
    start_command job "$AWAIT await go; seq 1000000"
    eventually is_running "$JOB"
    holder=$(holder_pid)
    prlimit --pid "$holder" --as="$(awk '$1 == "VmSize:" { print $2 * 1024 + 200000 }' "/proc/$holder/status")":
    release go
    eventually is_waiting_for_memory "$holder"
    prlimit --pid "$holder" --as=unlimited:
    cmp <(cat "$JOB/stdout") <(seq 1000000)
    is 0 cat "$JOB/wait"
}

test_the_kernel_would_kill_a_job_for_memory_before_the_holder() {
    for source in fake local; do
        "mount_$source"
        job=$(in_guest 'cat /proc/self/oom_score_adj')
        expect_between $((job - $(cat "/proc/$(holder_pid)/oom_score_adj"))) 10 2000 'the margin'
        expect_between $((job - $(cat /proc/self/oom_score_adj))) 0 10 "a job's own change"
        unmount
        eventually refute pgrep -x miosafs-guest
    done
}
