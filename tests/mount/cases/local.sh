# The `local` source as a user meets it.

test_starts_with_demo_and_ends_with_the_mount() {
    mount_local
    is demo ls "$MNT"
    is '30 120' in_terminal 'stty size'
    in_guest 'setsid sleep 4321 >/dev/null 2>&1 &'
    eventually pgrep -fx 'sleep 4321'
    unmount
    eventually refute pgrep -fx 'sleep 4321'
}

test_listens_on_loopback_and_wants_its_key() {
    mount_local
    address=$(ss -Hltn | awk '{ print $4 }')
    has '^127\.0\.0\.1:[0-9]+$' echo "$address"
    is 401 curl -s -o /dev/null -w '%{http_code}' -H 'Authorization: Bearer msk_u_wrong' \
        "http://$address/api/v1/sandboxes"
}

test_a_guest_has_none_of_the_users_files_or_variables() {
    touch "$HOME/private" "$WORK/private"
    PRIVATE_WORD=mine mount_local
    in_guest "test ! -e $HOME/private && test ! -e $WORK/private && test ! -e $STATE"
    in_guest 'test -d /usr/bin && test ! -w /usr/bin'
    in_guest 'touch /workspace/a /tmp/b ~/c'
    lacks PRIVATE_WORD in_guest 'env'
    lacks PRIVATE_WORD in_terminal 'env'
}

test_a_sandbox_survives_a_remount() {
    mount_local
    id=$(field "$BOX/status" id)
    in_guest 'echo kept > /workspace/file'
    append "$BOX/env" WORD=too
    unmount
    mount_local
    is "$id" field "$BOX/status" id
    is 'kept too' in_guest 'echo $(cat file) $WORD'
}

test_everyday_programs_work() {
    mount_local
    has '^[a-z]' in_guest whoami
    is 3 in_guest "echo 1 2 | awk '{ print \$1 + \$2 }'"
    has Running in_terminal 'sleep 300 & jobs; kill %1'
    open_terminal
    type_line 'exit 5'
    is 5 cat "$PTY/wait"
}

test_closing_a_terminal_ends_its_programs() {
    mount_local
    open_terminal
    type_line 'sleep 4321'
    eventually pgrep -fx 'sleep 4321'
    exec 3>&-
    eventually refute pgrep -fx 'sleep 4321'
}

test_without_bubblewrap_it_says_what_to_install() {
    # An overlay, in this case's mount namespace only, from which bwrap is missing.
    mkdir scratch "$MNT"
    mount -t tmpfs none scratch
    mkdir scratch/{upper,work}
    mknod scratch/upper/bwrap c 0 0
    mount -t overlay none -o lowerdir=/usr/bin,upperdir=scratch/upper,workdir=scratch/work /usr/bin
    expect_status 1 miosafs local "$MNT" -o "state_dir=$STATE" 2>said
    has bubblewrap cat said
    refute mounted
}

test_a_dead_server_is_explained_and_the_next_mount_works() {
    mount_local
    in_guest 'echo kept > file'
    kill -KILL "$(pgrep -P "$(daemon_pid)")"
    eventually has 'miosafs-local has ended.*mount again' cat "$MNT/.miosa/errors"
    expect_errno EHOSTUNREACH open_terminal
    umount "$MNT"
    MNT=$CASE/second mount_local
    BOX=$CASE/second/demo is kept in_guest 'cat file'
    expect_daemon_exit 0
}

test_a_missing_server_is_named() {
    cp /usr/local/bin/miosafs alone
    mkdir "$MNT"
    expect_status 1 ./alone local "$MNT" -o "state_dir=$STATE" 2>said
    has "^miosafs: cannot run $WORK/miosafs-local.*install" cat said
}

test_runs_from_the_build_directory() {
    mount_with "$BUILD/../../src/cli/miosafs" local "$MNT" -o "state_dir=$STATE"
    is ran in_guest 'echo ran'
}
