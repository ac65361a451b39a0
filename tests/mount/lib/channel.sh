# The channel, and what it runs in a guest.

# Later mounts bring a miosafs-guest that has the build's sanitizers.
use_checked_guest() {
    cmp -s /usr/local/bin/miosafs-guest{-checked,} ||
        mount --bind /usr/local/bin/miosafs-guest{-checked,}
}

# mount_checked [OPTION...]
mount_checked() {
    use_checked_guest
    mount_fake "$@"
}

# Options of a mount that does not replace a silent connection, as it would have too little time.
export WAITS_OUT_SILENCE=timeout=60,reconnect=50

channel_is() {
    is "$1" field "$BOX/status" channel
}

holder_pid() {
    pgrep -fx 'miosafs-guest hold'
}

bridge_pid() {
    pgrep -f '^/[^ ]*/miosafs-guest-[0-9a-f]* bridge'
}

# A script's `await NAME` waits for the case's `release NAME`.
AWAIT='await() { until [ -e "/tmp/$1" ]; do sleep 0.05; done; };'

release() {
    touch "$(guest_file "/tmp/$1")"
}

# is_running DIRECTORY
is_running() {
    is running field "$1/status" state
}

# keep_command NAME SCRIPT: as start_command, and waits until it runs.
keep_command() {
    mkdir "$BOX/exec/$1"
    put "$BOX/exec/$1/ctl" keep
    start_command "$1" "$AWAIT $2"
    eventually lacks '^state (idle|starting)' cat "$JOB/status"
}

# saved_files: where demo's guest has its kept commands on disk.
saved_files() {
    find "$(guest_file /)" -path '*/.miosafs-guest-*/kept-[0-9a-f]*'
}

# ran_once NAME...: each of these scripts began with `echo >>/workspace/NAME`.
ran_once() {
    local name
    for name in "$@"; do
        is 1 grep -c '' "$(guest_file "/workspace/$name")"
    done
}

# is_quiet PID: that holder waits with no timer due within a minute, so it repairs nothing unasked.
is_quiet() {
    has '^[0-9]+ (0x[0-9a-f]+ ){3}0x[0-9a-f]{5,} ' cat "/proc/$1/syscall"
}

# saved_ends COUNT: so many of those files have the phase of a command that has exited.
saved_ends() {
    saved_files | xargs -r -n 1 od -An -tu1 -j 46 -N 1 >"$WORK/phases"
    is "$1" awk '$1 == 1 { count++ } END { print count + 0 }' "$WORK/phases"
}
