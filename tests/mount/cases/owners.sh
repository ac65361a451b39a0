# Whose a mount is, with real other users.

TERMINAL_SESSION='exec 3<>"$BOX/pty/new"; echo 132 43 >"$BOX/pty/resize"
    echo "stty size; exit" >&3; cat <&3'

# owner_logs_in: as with the vendor's CLI.
owner_logs_in() {
    printf '%s\n' "api_key = '$FAKE_KEY'" "api_url = '$FAKE_URL'" |
        as owner sh -c 'cd "$OWNER_HOME"; umask 077; mkdir .miosa; cat >.miosa/config.toml'
}

# ids_of PID
ids_of() {
    awk '/^(Uid|Gid|Groups|CapPrm):/ { $1 = $1; print }' "/proc/$1"/task/*/status | sort -u
}

expect_only_the_owner() {
    is 'CapPrm: 0000000000000000
Gid: 4101 4101 4101 4101
Groups: 4101 4200
Uid: 4001 4001 4001 4001' ids_of "$1"
}

test_sudo_mount_belongs_to_the_user() {
    add_users
    start_fake
    owner_logs_in
    SUDO_UID=4001 XDG_STATE_HOME=$HOME mount_with mount -t fuse.miosafs miosa "$MNT"
    expect_only_the_owner "$(daemon_pid)"
    is owner:owner stat -c %U:%G "$BOX/env"
    as owner sh -c 'echo KEPT=yes >>"$BOX/env"'
    has '43 132' as owner dash -c "$TERMINAL_SESSION"
    grep -rq KEPT "$OWNER_HOME/.local/state/miosafs"
    is '' find "$OWNER_HOME" -ignore_readdir_race ! -user owner
    is '' ls -A "$HOME"

    # No longer root, it can still take its mount away.
    as owner kill -TERM "$(daemon_pid)"
    expect_daemon_exit 0
    refute mounted
}

test_others_see_the_names_and_the_figures_only() {
    add_users
    start_fake
    mount_with miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,uid=owner,gid=team"
    is owner:team stat -c %U:%G "$MNT"
    named_terminal work
    start_command job 'echo private'
    is 0 cat "$JOB/wait"
    is demo as stranger ls "$MNT"
    has 'sandbox="demo"' as stranger cat "$MNT/.miosa/metrics.prom"
    local sent file
    sent=$(fake count route=exec,stream,terminal,download,create)
    while read -r file; do
        expect_errno EACCES as stranger cat "$file"
        expect_errno EACCES as stranger tee -a "$file" </dev/null
    done < <(find "$MNT" -type f ! -name metrics.prom; printf '%s\n' "$BOX"/{pty/new,workspace/a})
    expect_errno EACCES as stranger mkdir "$BOX/exec/theirs"
    expect_errno EACCES as stranger rmdir "$PTY"
    expect_errno EACCES as stranger touch "$MNT/.miosa/ctl.tmp"
    expect_errno EPERM as stranger chmod 777 "$BOX"
    requested "$sent" route=exec,stream,terminal,download,create
    expect_failure 'not found in' as stranger fusermount3 -u "$MNT"
}

test_root_writes_nothing_through_the_owners_paths() {
    add_users
    start_fake
    owner_logs_in
    mkdir -m 755 roots
    as owner ln -s "$WORK/roots" "$OWNER_HOME/.local"
    refused_mount 'cannot keep state.*Permission denied' miosa "$MNT" -o uid=4001
    refused_mount 'cannot keep state' local "$MNT" -o "uid=4001,state_dir=$OWNER_HOME/.local"
    as owner mkdir "$OWNER_HOME/state"
    as owner ln -s "$WORK/roots" "$OWNER_HOME/state/local"
    refused_mount 'belongs to another user' local "$MNT" -o "uid=4001,state_dir=$OWNER_HOME/state"
    is '' ls -A roots
    is root:755 stat -c %U:%a roots
}

test_root_reads_no_key_through_the_owners_links() {
    add_users
    start_fake
    as owner ln -s "$KEY_FILE" "$OWNER_HOME/key"
    as owner ln -s "$CASE" "$OWNER_HOME/keys"
    for path in key keys/key; do
        refused_mount 'symbolic link' "$FAKE_URL" "$MNT" -o "uid=4001,key_file=$OWNER_HOME/$path"
    done
    printf '%s\n' "api_key = '$FAKE_KEY'" "api_url = '$FAKE_URL'" | install -m 600 /dev/stdin roots
    as owner mkdir "$OWNER_HOME/.miosa"
    as owner ln -s "$WORK/roots" "$OWNER_HOME/.miosa/config.toml"
    refused_mount 'config.toml: Permission denied' miosa "$MNT" -o uid=4001
    requested 0
}

test_local_sandboxes_run_as_the_owner() {
    add_users
    mount_with miosafs local "$MNT" -o uid=owner
    expect_only_the_owner "$(pgrep -P "$(daemon_pid)")"
    has '43 132' as owner dash -c "$TERMINAL_SESSION"
    is '' find "$OWNER_HOME" -ignore_readdir_race ! -user owner
}

test_an_ordinary_user_mounts_for_themselves_alone() {
    add_users
    mount_with as owner miosafs local "$MNT"
    has '43 132' as owner dash -c "$TERMINAL_SESSION"
    test -d "$OWNER_HOME/.local/state/miosafs/local"
    expect_errno EACCES as stranger ls "$MNT"
    as owner fusermount3 -u "$MNT"
    expect_daemon_exit 0
}

test_what_a_user_may_not_do_is_explained() {
    add_users
    start_fake
    owner_logs_in
    refused_mount 'uid=nobody-here' miosa "$MNT" -o uid=nobody-here
    refused_mount 'gid=nobody-here' miosa "$MNT" -o uid=owner,gid=nobody-here
    refused_mount '4003.*gid=' miosa "$MNT" -o uid=4003

    # shellcheck disable=SC2034 # refused_mount reads it
    local DAEMON_WRAPPER=(as owner)
    replace_file /etc/fuse.conf </dev/null
    refused_mount 'only root' miosa "$MNT" -o uid=stranger
    refused_mount user_allow_other miosa "$MNT" -o allow_other
    refused_mount 'a directory of your own' miosa "$WORK"
    chmod 600 "$CASE/dev/fuse"
    refused_mount 'open /dev/fuse' miosa "$MNT"
    chmod 666 "$CASE/dev/fuse"

    echo user_allow_other >"$CASE/replaced-fuse.conf"
    mount_with as owner miosafs miosa "$MNT" -o allow_other
    is demo as stranger ls "$MNT"
    expect_errno EACCES as stranger cat "$BOX/env"
}
