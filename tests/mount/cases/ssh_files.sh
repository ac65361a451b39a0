# sftp, and the tools that use it.

make_tree() {
    mkdir -p 'tree/a b/empty'
    head -c 3M /dev/urandom >tree/large
    echo text >'tree/a b/é'
    : >tree/nothing
    chmod 750 tree/large
    touch -d 2020-01-01 tree/large
}

copies_both_ways() {
    scp -rp "$@" tree demo.miosa:
    diff -r tree "$(guest_file /workspace/tree)"
    scp -rp "$@" demo.miosa:tree back
    diff -r tree back
    is "$(stat -c '%a %Y' tree/large)" stat -c '%a %Y' back/large
    rm -r back "$(guest_file /workspace/tree)"
}

# backends: channel plain
test_scp_copies_a_tree() {
    mount_ssh
    make_tree
    copies_both_ways
    echo short >file
    scp tree/large demo.miosa:file
    scp file demo.miosa:file
    is short in_guest 'cat file'
    expect_errno ENOENT scp demo.miosa:missing .
}

test_scp_survives_breaks_with_a_master_and_in_its_old_protocol() {
    mount_ssh
    make_tree
    start_master
    in_guest true
    fake cut in 200000,300000 on=open
    copies_both_ways
    fake cut out 200000,300000 on=open
    in_guest 'head -c 2M /dev/urandom >theirs'
    scp demo.miosa:theirs .
    cmp theirs "$(guest_file /workspace/theirs)"
    is 4 fake cuts
    copies_both_ways -O
}

test_sftp_does_what_the_same_calls_do_in_the_guest() {
    mount_ssh
    echo text >file
    sftp -b - demo.miosa >said <<'END'
mkdir dir
put -f file dir/one
chmod 600 dir/one
rename dir/one dir/two
ln dir/two hard
ln -s /etc/passwd outside
ln -s /workspace/dir inside
cp dir/two copy
put file /tmp/temporary
cd inside
pwd
cd ../../..
pwd
ls -l /workspace/dir
df /workspace
get /tmp/temporary back
rm /workspace/hard
END
    has 'directory: /workspace/dir$' cat said
    has 'directory: /$' cat said
    has '^-rw------- .* 5 .*two$' cat said
    cmp file back
    is $'/etc/passwd\n/workspace/dir\ntext\ntext' \
        in_guest 'readlink outside inside; cat copy dir/two'
    expect_failure 'Permission denied|Failure' sftp -b - demo.miosa <<<'put file /usr/file'
    expect_failure Failure sftp -b - demo.miosa <<<'rmdir dir'
}

test_sftp_survives_breaks_with_and_without_a_master() {
    mount_ssh
    head -c 2M /dev/urandom >blob
    in_guest 'head -c 2M /dev/urandom >theirs'
    fake cut in 200000,300000 on=open
    sftp -b - demo.miosa <<<'put blob'
    cmp blob "$(guest_file /workspace/blob)"
    start_master
    fake cut out 200000,300000 on=open
    sftp -b - demo.miosa <<<'get theirs'
    cmp theirs "$(guest_file /workspace/theirs)"
    is 4 fake cuts
}

test_no_path_leaves_the_guest() {
    mount_ssh
    in_guest 'ln -s / root; ln -s ../../../.. up'
    local path
    for path in ../ctl /../ctl root/../ctl up/../env /../../.miosa/help; do
        expect_errno ENOENT scp "demo.miosa:$path" .
    done
    scp demo.miosa:root/../etc/passwd .
    cmp passwd /etc/passwd
}

test_paramiko() {
    mount_ssh
    in_guest true
    break_link
    program paramiko_client files
    is 4 fake cuts
}

test_sshfs_survives_breaks_beside_the_guests_own_writes() {
    mount_ssh
    make_tree
    mkdir there
    sshfs -f -o dir_cache=no,attr_timeout=0 demo.miosa: there &
    local sshfs=$!
    eventually mountpoint there
    start_command writer 'for i in $(seq 200); do echo guest >>log; sleep 0.01; done'
    eventually test -s there/log
    fake cut in 200000,300000 on=open
    cp -a tree there/
    for _ in {1..50}; do
        echo host >>there/log
    done
    diff -r tree there/tree
    is 2 fake cuts
    is 0 cat "$JOB/wait"
    is $'200\n50' in_guest 'grep -c guest log; grep -c host log'
    umount there
    wait "$sshfs"
}

test_a_session_that_outlasts_a_pause_wakes_nothing() {
    mount_ssh
    mkfifo input
    exec 4<>input
    sftp -b - demo.miosa <input >said 2>&1 4>&- &
    echo 'mkdir first' >&4
    eventually test -d "$(guest_file /workspace/first)"
    put "$BOX/ctl" pause
    echo 'mkdir second' >&4
    expect_status 1 wait $!
    has 'sftp: Host is down' cat said
    never_woken
    put "$BOX/ctl" resume
}

# backends: channel plain
test_a_session_wakes_a_sandbox_that_the_mount_takes_for_running() {
    mount_ssh
    echo text >file
    is running field "$BOX/status" state
    fake change demo state=paused
    scp file demo.miosa:
    cmp file "$(guest_file /workspace/file)"
}

test_a_block_costs_no_request_of_its_own() {
    mount_ssh "trace=$CASE/trace"
    head -c 8M /dev/urandom >blob
    sftp -B 4096 -b - demo.miosa <<<'put blob'
    cmp blob "$(guest_file /workspace/blob)"
    cp blob "$(guest_file /workspace/other)"
    sftp -B 4096 -b - demo.miosa <<<'get other'
    cmp blob other
    expect_between "$(grep -oE ' io=[0-9]+' "$CASE/trace" | sort -u | wc -l)" 2 500 'file calls'
}
