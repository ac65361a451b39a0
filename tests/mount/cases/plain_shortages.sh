# Commands on the plain path, in a guest that is short of something.
# backends of all: plain

PLACES=(/tmp /var/tmp /dev/shm)

# fill PATH...: each becomes a small disk with no room for data.
fill() {
    local path
    for path; do
        mount -t tmpfs -o size=16k tmpfs "$(guest_file "$path")"
        head -c 16384 /dev/zero >"$(guest_file "$path")/fill"
    done
}

make_read_only() {
    local path
    for path; do
        mount -t tmpfs -o ro tmpfs "$(guest_file "$path")"
    done
}

nothing_is_left() {
    local path
    for path in "${PLACES[@]}"; do
        eventually is '' find "$(guest_file "$path")" -name '.miosafs-*'
    done
}

runs_exactly() {
    expect_status 7 miosafs run -c demo "printf 'a\\0\\377'; echo b >&2; exit 7" >output 2>said
    cmp output <(printf 'a\0\377')
    is b cat said
}

can_be_signalled_and_killed() {
    start_command job 'trap "echo caught" USR1; echo ready; while :; do sleep 4321 & wait; done'
    eventually has ready cat "$JOB/log"
    put "$JOB/ctl" 'kill USR1'
    eventually has caught cat "$JOB/log"
    put "$JOB/ctl" kill
    is 137 cat "$JOB/wait"
    eventually refute pgrep -fx 'sleep 4321'
}

test_a_full_tmp_is_passed_over() {
    mount_fake
    fill /tmp
    runs_exactly
    has '^/var/tmp/' in_guest 'echo $0'
    can_be_signalled_and_killed
    nothing_is_left
}

test_with_every_disk_full_a_short_script_can_make_room() {
    mount_fake
    fill "${PLACES[@]}"
    runs_exactly
    can_be_signalled_and_killed
    expect_status 125 miosafs run demo cat <<<input 2>said
    has "need room in the guest's /tmp" cat said
    miosafs run demo rm /tmp/fill
    is input miosafs run demo cat <<<input
    nothing_is_left
}

test_nothing_needs_a_disk_that_can_be_written() {
    mount_fake
    make_read_only "${PLACES[@]}"
    runs_exactly
    is 42 in_guest $'#!/usr/bin/env python3\nprint(6 * 7)'
    can_be_signalled_and_killed
    has . field "$BOX/metrics" mem_pct
    put "$BOX/workspace/file" text
    is text cat "$BOX/workspace/file"
    rm "$BOX/workspace/file"
}

test_busybox_needs_no_disk_either() {
    mount_fake
    fake busybox demo
    make_read_only "${PLACES[@]}"
    runs_exactly
    can_be_signalled_and_killed
}

test_local_runs_without_its_tmp() {
    mount_local
    in_guest 'chmod 500 /tmp'
    runs_exactly
    can_be_signalled_and_killed
    in_guest 'chmod 700 /tmp'
}

# fails_under COMMAND CURE: the guest's sh is started by that command.
fails_under() {
    cp /usr/bin/dash "$(guest_file /tmp/dash)"
    fake replace demo /usr/bin/dash $'#!/bin/bash\n'"exec $1"' /tmp/dash "$@"'
    expect_status 125 miosafs run demo true 2>said
    has "could not start: .*; $2" cat said
}

test_no_descriptors_has_its_own_cure() {
    mount_fake
    fails_under 'prlimit --nofile=12' 'the guest has no descriptors left'
}

test_a_missing_tool_has_its_own_cure() {
    mount_fake
    fake busybox demo
    rm "$(guest_file /busybox)/setsid"
    expect_status 125 miosafs run demo true 2>said
    has 'setsid is missing *; install it' cat said
}

# The limit does not hold for root.
test_no_processes_has_its_own_cure() {
    # The limit counts a user's processes on the whole machine, so no other test has this one.
    setpriv --reuid=54322 true || skip 'it needs the real root'
    mount_fake
    chmod 755 "$(guest_file /tmp)" "$(guest_file /workspace)"
    fails_under 'prlimit --nproc=2 setpriv --reuid=54322' 'the guest can start no more processes'
}
