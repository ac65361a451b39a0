# A daemon unmounts only its own mount, whatever has come to be at its mount point.
# backends of all: channel plain

# detach_busy_mount: the daemon, whose pid is OLD, lives on for a process that stands in its mount.
detach_busy_mount() {
    OLD=$(daemon_pid)
    "${AS[@]}" sh -c 'cd "$MNT" && echo inside && exec sleep 300' >holder &
    eventually is inside cat holder
    "${AS[@]}" fusermount3 -uz "$MNT"
    refute mounted
}

# end_old_daemon SIGNAL STATUS
end_old_daemon() {
    kill "-$1" "$OLD"
    eventually is "$2" cat "$HARNESS/exits/$OLD"
}

# helper_has_ended PID: auto_unmount's, if there is one.
helper_has_ended() {
    [[ -z $1 ]] || absent "/proc/$1"
}

# spares_the_next_mount SIGNAL STATUS MOUNT_COMMAND...
spares_the_next_mount() {
    "${@:3}"
    "${AS[@]}" mkdir "$BOX/pty/old"
    eventually has . fake terminals
    local old_terminal helper
    helper=$(pgrep -x fusermount3 || true)
    old_terminal=$(fake terminals)
    detach_busy_mount
    "${@:3}"
    "${AS[@]}" mkdir "$BOX/pty/work"
    eventually has '^state running' "${AS[@]}" cat "$BOX/pty/work/status"
    end_old_daemon "$1" "$2"
    eventually helper_has_ended "$helper"
    mounted
    has '^state running' "${AS[@]}" cat "$BOX/pty/work/status"
    [[ $1 == KILL ]] || lacks "$old_terminal" fake terminals

    kill -TERM "$(daemon_pid)"
    expect_daemon_exit 0
    refute mounted
    if [[ $1 == KILL ]]; then
        mount_fake
        eventually no_terminals_left
    fi
}

test_the_next_mount_is_spared() {
    spares_the_next_mount TERM 0 mount_fake
}

test_the_next_mount_is_spared_with_auto_unmount() {
    spares_the_next_mount TERM 0 mount_fake auto_unmount
}

test_the_next_mount_is_spared_by_auto_unmount_after_a_kill() {
    spares_the_next_mount KILL 137 mount_fake auto_unmount
}

test_the_next_mount_is_spared_for_another_owner() {
    add_users
    start_fake
    spares_the_next_mount INT 0 mount_with miosafs "$FAKE_URL" "$MNT" \
        -o "key_file=$KEY_FILE,uid=owner"
}

test_the_next_mount_is_spared_by_an_ordinary_user() {
    add_users
    start_fake
    chown owner "$KEY_FILE"
    AS=(as owner)
    spares_the_next_mount HUP 0 mount_with as owner miosafs "$FAKE_URL" "$MNT" \
        -o "key_file=$KEY_FILE"
}

test_the_next_mount_is_spared_on_local() {
    mount_local
    detach_busy_mount
    refused_mount 'another local mount' local "$MNT" -o "state_dir=$STATE"
    STATE=$CASE/other mount_local
    named_terminal work
    end_old_daemon TERM 0
    is running field "$PTY/status" state
    is ok in_guest 'echo ok'
}

cover() {
    mount -t tmpfs cover "$MNT"
    put "$MNT/file" kept
}

test_a_filesystem_in_its_place_is_spared() {
    mount_fake
    detach_busy_mount
    rm "$HARNESS/mounts/mnt"
    cover
    end_old_daemon TERM 0
    is kept cat "$MNT/file"
}

test_a_filesystem_on_top_is_spared() {
    mount_fake
    named_terminal work
    cover
    kill -TERM "$(daemon_pid)"
    expect_daemon_exit 0
    is kept cat "$MNT/file"
    no_terminals_left
    umount "$MNT"
    expect_errno ENOTCONN ls "$MNT"
    fusermount3 -uz "$MNT"
}

test_a_filesystem_beneath_is_spared_also_by_a_failed_start() {
    start_fake
    mkdir "$MNT"
    cover
    refused_by_fake 'cannot mount' context=nonsense
    is kept cat "$MNT/file"
    mount_fake
    kill -TERM "$(daemon_pid)"
    expect_daemon_exit 0
    is kept cat "$MNT/file"
}

test_a_start_that_was_overtaken_spares_the_other_mount() {
    start_fake
    mkdir "$MNT"
    fake fault stall route=whoami count=1
    OLD=$(detach "$HARNESS/slow.log" miosafs "$FAKE_URL" "$MNT" -f -o "key_file=$KEY_FILE")
    eventually arrived route=whoami
    mount_fake
    fake clear
    eventually is 1 cat "$HARNESS/exits/$OLD"
    has 'mounted on .* meanwhile' cat "$HARNESS/slow.log"
    is 1 mount_count
    is demo ls "$MNT"
}

# What systemd runs when the unit has stopped or failed to start.
after_the_unit_stops() {
    local line
    line=$(sed -nz 's/\\\n/ /g; s/\$\$/$/g; s/.*\nExecStopPost=-\([^\n]*\).*/\1/p' \
        "$TESTS/../src/cli/miosafs.service.in")
    [[ $line ]]
    MOUNTPOINT=$MNT eval "$line" || true # as its `-` says
}

test_the_unit_clears_only_a_dead_miosafs() {
    mount_local
    after_the_unit_stops
    is demo ls "$MNT"
    kill -KILL "$(daemon_pid)"
    expect_daemon_exit 137
    cover
    after_the_unit_stops
    is kept cat "$MNT/file"
    umount "$MNT"
    ln -s "$CASE" link
    MNT=$WORK/link/mnt after_the_unit_stops
    refute mounted
    mount_local
    kill -KILL "$(daemon_pid)"
    expect_daemon_exit 137
    MNT=$MNT/ after_the_unit_stops
    refute mounted

    mount -i -t fuse -o subtype=other,fd=4,rootmode=40000,user_id=0,group_id=0 none "$MNT" 4<>/dev/fuse
    expect_errno ENOTCONN stat -f "$MNT"
    after_the_unit_stops
    is fuse.other findmnt -no FSTYPE --mountpoint "$MNT"
}
