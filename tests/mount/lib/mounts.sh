# Mounting, unmounting and looking at the daemon. Each function works on $MNT, so
# `MNT=$CASE/second mount_fake` makes a second mount.

on_channel() {
    [[ $BACKEND == channel ]]
}

mounted() {
    [[ $(</proc/self/mounts) == *" $MNT fuse.miosafs "* ]]
}

# mount_count: how many are stacked on $MNT.
mount_count() {
    grep -cF " $MNT fuse.miosafs " /proc/self/mounts
}

daemon_pid() {
    cat "$HARNESS/mounts/${MNT##*/}"
}

daemon_ended() {
    [[ -s $HARNESS/exits/$1 ]]
}

mounted_or_ended() {
    mounted || daemon_ended "$1"
}

# mount_source SOURCE [OPTION...]: mounts in the foreground, logging to $HARNESS/mnt.log.
# The array DAEMON_WRAPPER, if set, comes before the command.
mount_source() {
    local pid options=state_dir=$STATE option
    on_channel || options+=,channel=off
    for option in "${@:2}"; do
        options+=,$option
    done
    mkdir -p "$MNT"
    pid=$(detach "$HARNESS/${MNT##*/}.log" "${DAEMON_WRAPPER[@]}" \
        miosafs "$1" "$MNT" -f -o "$options")
    eventually mounted_or_ended "$pid"
    mounted || fail 'the daemon ended without mounting'
    echo "$pid" >"$HARNESS/mounts/${MNT##*/}"
    test -d "$MNT/.miosa"
}

# mount_fake [OPTION...]: starts the fake first, unless the case has.
mount_fake() {
    [[ -e $HARNESS/fake ]] || start_fake
    [[ ! -e $FAKE_CA ]] || set -- "ca_file=$FAKE_CA" "$@"
    mount_source "$FAKE_URL" "key_file=$KEY_FILE" "$@"
}

# mount_local [OPTION...]
mount_local() {
    mount_source local "$@"
}

# mount_with COMMAND...: mounts $MNT with a command that leaves the daemon in the background.
mount_with() {
    mkdir -p "$MNT"
    "$@"
    mounted || fail "nothing is mounted after: $*"
    pgrep -n -f "^[^ ]*miosafs .*$MNT( |$)" >"$HARNESS/mounts/${MNT##*/}"
}

# expect_daemon_exit STATUS: waits for the daemon to end, and takes it off the harness's hands.
expect_daemon_exit() {
    local pid
    pid=$(daemon_pid)
    rm "$HARNESS/mounts/${MNT##*/}"
    WAIT_MAX=30 eventually daemon_ended "$pid"
    expect_equal "$(<"$HARNESS/exits/$pid")" "$1" "the daemon's exit status"
}

# unmount [DIRECTORY]: unmounts, and expects the daemon to exit with 0.
unmount() {
    local MNT=${1:-$MNT}
    [[ $PWD != "$MNT"* ]] || cd "$WORK"
    WAIT_MAX=10 eventually umount "$MNT"
    expect_daemon_exit 0
}

# crash_daemon: kills it outright, and clears the dead mount.
crash_daemon() {
    kill -KILL "$(daemon_pid)"
    expect_daemon_exit 137
    cd "$WORK"
    umount -l "$MNT"
}

# In KiB. Under ASan, mount after `measure_memory`, or freed blocks count too.
daemon_rss() {
    awk '$1 == "VmRSS:" { print $2 }' "/proc/$(daemon_pid)/status"
}

daemon_peak_rss() {
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$(daemon_pid)/status"
}

# expect_growth EARLIER_PEAK KIB: at most that. The kernel's count is rough, so a peak may also fall.
expect_growth() {
    expect_between "$(daemon_peak_rss)" 1 $(($1 + $2)) "the daemon's peak memory in KiB"
}

measure_memory() {
    ASAN_OPTIONS+=:quarantine_size_mb=1
}

daemon_descriptors() {
    local descriptors=("/proc/$(daemon_pid)/fd/"*)
    test -L "/proc/$(daemon_pid)/fd/0"
    echo "${#descriptors[@]}"
}

# descriptors_at_most COUNT
descriptors_at_most() {
    local count
    count=$(daemon_descriptors)
    ((count > $1)) || return 0
    ls -l "/proc/$(daemon_pid)/fd"
    return 1
}
