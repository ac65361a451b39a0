# Sessions of `ssh NAME.miosa`. ssh_files.sh has sftp, and ssh_ports.sh the forwarding.

# echoes_blob [FLAG...]
echoes_blob() {
    ssh "$@" demo.miosa cat <blob >echoed
    cmp blob echoed
}

commands() {
    append "$BOX/env" COLOR=green
    is $'/workspace\ngreen' ssh -n demo.miosa 'pwd; echo $COLOR'
    is "$(getent passwd "$(in_guest 'id -u')" | cut -d : -f 7)" ssh -n demo.miosa 'echo "$0"'
    expect_status 7 ssh -n someone@demo.miosa 'echo out; echo err >&2; exit 7' >out 2>err
    is out cat out
    is err cat err
    head -c 2M /dev/urandom >blob
    echoes_blob
    is $'it\'s\r\n\xff' ssh -n demo.miosa $'echo "it\'s\r\n\xff"'
    COLOR=$'a \'b\' $c é' is $'a \'b\' $c é' ssh -n demo.miosa 'echo "$COLOR"'
    is 42 ssh -T demo.miosa <<<'echo $((6 * 7))'
    eventually is '' ls "$BOX/exec"
}

# backends: channel plain
test_a_command_has_its_streams_variables_and_status() {
    mount_ssh
    commands
    eventually no_ssh_server_left
}

test_the_same_through_a_master() {
    mount_ssh
    start_master
    commands
    is 2 pgrep -cx miosafs-ssh
}

test_the_host_key_is_private_and_ssh_never_asks() {
    export XDG_STATE_HOME="$CASE/it's 100% state"
    mount_ssh
    local keys=$XDG_STATE_HOME/miosafs/ssh first
    is 600 stat -c %a "$keys/host_key"
    first=$(cat "$keys/known_hosts")
    is 'Host *.miosa' sh -c 'miosafs ssh-config | grep -i ^host'
    is "$first" cat "$keys/known_hosts"
    is '' sh -c 'ssh -o StrictHostKeyChecking=yes demo.miosa true 2>&1'
    rm -r "$keys"
    is '' sh -c 'for i in 1 2 3 4; do ssh demo.miosa true 2>&1 & done; wait'
    echo damaged >"$keys/host_key"
    expect_failure 'host_key is no host key; remove it' ssh demo.miosa true
}

test_the_daemon_does_not_load_libssh() {
    has 'libssh\.so' readelf -d /usr/local/bin/miosafs-ssh
    lacks 'libssh\.so' readelf -d /usr/local/bin/miosafs
}

test_names() {
    start_fake
    fake add name=Demo
    mount_ssh
    append "$MNT/Demo/env" WHICH=upper
    is upper ssh -n Demo.miosa 'echo $WHICH'
    is '' ssh -n demo.miosa 'echo $WHICH'
    is upper ssh -n "$(field "$MNT/Demo/status" id).miosa" 'echo $WHICH'
    expect_failure 'there is no sandbox "none"' ssh none.miosa true
    MNT=$CASE/second STATE=$CASE/state2 mount_fake
    append "$CASE/second/demo/env" WHICH=second
    expect_failure 'ambiguous.*MIOSAFS_MOUNT' ssh demo.miosa true
    MIOSAFS_MOUNT=$CASE/second is second ssh -n demo.miosa 'echo $WHICH'
}

# backends: channel plain
test_a_terminal_has_its_size_and_kind() {
    mount_ssh
    TERM=vt220 expect_status 3 ssh -tt demo.miosa 'stty size; echo $TERM; tty; exit 3' >said
    has $'^24 80\r$' cat said
    has $'^vt220\r$' cat said
    has '^/dev/' cat said
    is $'new\nresize' ls "$BOX/pty"
    TERM=vt220 has '^42 vt220 /workspace' ssh -tt demo.miosa \
        <<<'echo; echo $((6 * 7)) $TERM $PWD; exit'
}

test_paramiko() {
    mount_ssh
    program paramiko_client sessions
}

test_a_session_lasts_until_its_outputs_have_closed() {
    mount_ssh
    is late ssh -n demo.miosa '(sleep 4; echo late) &'
    ssh -n demo.miosa 'nohup sleep 601 >/dev/null 2>&1 &'
    eventually guest_runs '^sleep 601'
    pkill -fx 'sleep 601'
}

test_a_reader_that_leaves_ends_only_the_writer() {
    mount_ssh
    is y sh -c 'ssh -n demo.miosa "yes; sleep 4; echo \$? >after" | head -n 1'
    is 0 cat "$BOX/workspace/after"
}

# backends: plain
test_on_the_plain_path_a_reader_that_leaves_ends_the_command() {
    mount_ssh
    is y sh -c 'ssh -n demo.miosa yes | head -n 1'
    eventually guest_lacks '^yes'
}

test_start_up_files_are_read_as_with_sshd() {
    mount_ssh
    in_guest 'echo "export FROM=profile; PATH=/bin" >~/.profile; echo FROM=bashrc >~/.bashrc'
    is 'profile /bin' ssh -T demo.miosa <<<'echo $FROM $PATH'
    append "$BOX/env" PATH=/usr/bin:/own
    is 'profile /usr/bin:/own' ssh -T demo.miosa <<<'echo $FROM $PATH'
    is bashrc ssh -n demo.miosa 'exec bash -c "echo \$FROM"'
}

test_a_command_that_nobody_awaits_runs_after_a_slow_start() {
    mount_ssh
    fake fault stall route=terminal seconds=5 count=1
    program paramiko_client forget
}

test_a_killed_client_leaves_nothing_and_its_input_does_not_seem_whole() {
    mount_ssh
    mkfifo input
    exec 4<>input
    ssh demo.miosa 'cat >part; touch whole' <input &
    local reader=$!
    ssh -tt demo.miosa 'sleep 602' <input >/dev/null &
    eventually guest_runs '^cat'
    eventually guest_runs '^sleep 602'
    kill -KILL "$reader" $!
    eventually no_ssh_server_left
    eventually guest_lacks '^(cat|sleep 602)'
    absent "$BOX/workspace/whole"
    is '' ls "$BOX/exec"
}

test_a_killed_server_leaves_nothing() {
    mount_ssh
    ssh -n -R 3000:localhost:5000 demo.miosa 'sleep 603' &
    eventually guest_runs '^sleep 603'
    pkill -KILL -s "$(pgrep -P "$(pgrep -ox miosafs-ssh)")" -ox miosafs-ssh
    expect_status 255 wait $!
    eventually no_ssh_server_left
    eventually guest_lacks '^sleep 603'
    eventually is 0 listening 3000
}

test_connecting_and_keepalives_wake_nothing_but_a_session_does() {
    mount_ssh
    put "$BOX/ctl" pause
    start_master -v -v -v -E log -o ServerAliveInterval=1
    eventually has 'send packet: type 80' sed '1,/receive packet: type 81/d' log
    never_woken
    is awake ssh -n demo.miosa 'echo awake'
    stays_idle sleep 2
    put "$BOX/ctl" pause
    has 'Remote working directory: /workspace' sftp -b - demo.miosa <<<$'pwd\nls'
}

test_sessions_survive_breaks() {
    mount_ssh
    start_master
    head -c 3M /dev/urandom >blob
    mkfifo input
    exec 4<>input
    ssh -tt demo.miosa 'read line; echo "got $line"' <input >said &
    local terminal=$!
    eventually guest_runs 'read line'
    break_link
    echoes_blob
    is 4 fake cuts
    echo key >&4
    wait "$terminal"
    has '^got key' cat said
}

test_a_lost_session_fails_with_its_reason() {
    mount_ssh reconnect=0
    ssh -n demo.miosa 'sleep 604' 2>said &
    eventually guest_runs '^sleep 604'
    fake reset_all
    expect_status 255 wait $!
    has '^miosafs: ' cat said
}

server_memory() {
    pgrep -x miosafs-ssh | while read -r pid; do
        awk '$1 == "VmHWM:" { print $2 }' "/proc/$pid/status"
    done | sort -n | tail -n 1
}

test_stalled_sessions_hold_up_no_other_and_take_little_memory() {
    measure_memory
    mount_ssh
    start_master
    local before
    before=$(server_memory)
    mkfifo unread
    exec 4<>unread
    ssh -n demo.miosa 'exec cat /dev/zero' >unread &
    ssh demo.miosa 'exec sleep 605' </dev/zero &
    eventually guest_runs '^cat /dev/zero'
    eventually guest_runs '^sleep 605'
    is 104857600 sh -c 'head -c 100M /dev/zero | ssh demo.miosa cat | wc -c'
    seq 20 | xargs -P 20 -I @ ssh -n demo.miosa 'echo @' | sort -n | cmp - <(seq 20)
    expect_between "$(server_memory)" 1 $((before + 40000)) "the server's peak memory in KiB"
}

test_a_new_key_exchange_loses_nothing() {
    mount_ssh
    head -c 5M /dev/urandom >blob
    echoes_blob -o RekeyLimit=200K
}

test_rsync_and_git_survive_breaks() {
    mount_ssh
    mkdir src
    head -c 2M /dev/urandom >src/blob
    ln -s blob src/link
    git -C src init -q
    git -C src add .
    git -C src -c user.name=a -c user.email=a@example.org commit -qm one
    in_guest true
    fake cut in 200000,300000 on=open
    rsync -a src/ demo.miosa:repo
    diff -r src "$(guest_file /workspace/repo)"
    fake cut out 200000,300000 on=open
    git clone -q demo.miosa:repo copy
    cmp src/blob copy/blob
    is 4 fake cuts
    git -C copy push -q origin HEAD:refs/heads/pushed
    is one in_guest 'git -C repo log --format=%s pushed'
}

ansible_plays() {
    head -c 1M /dev/urandom >blob
    cat >play.yml <<'END'
- hosts: all
  tasks:
    - copy: {src: blob, dest: /workspace/blob, mode: "0640"}
    - shell: echo $COLOR >color
    - fetch: {src: /workspace/color, dest: fetched, flat: true}
END
    append "$BOX/env" COLOR=green
    ANSIBLE_SSH_ARGS='-o ControlMaster=auto -o ControlPersist=5s' ANSIBLE_SSH_TRANSFER_METHOD=sftp \
        ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3 ANSIBLE_REMOTE_TEMP=/tmp/ansible \
        ANSIBLE_SSH_CONTROL_PATH=$CASE/master ansible-playbook -i demo.miosa, play.yml | cat
    cmp blob "$BOX/workspace/blob"
    is 640 stat -c %a "$BOX/workspace/blob"
    is green cat fetched
}

test_ansible_survives_breaks() {
    mount_ssh
    in_guest true
    fake cut in 200000,300000 on=open
    ansible_plays
    is 2 fake cuts
}

test_on_local() {
    mount_local
    use_ssh
    is /workspace ssh -n demo.miosa pwd
    has '^/dev/pts/' ssh -tt demo.miosa tty
    echo text >file
    scp file demo.miosa:
    scp demo.miosa:/workspace/file back
    cmp file back
    serve_here
    serve
    start_master -L 4000:localhost:3000 -R 3001:localhost:5000
    eventually echoes
    guest_echoes TCP:127.0.0.1:3001
}
