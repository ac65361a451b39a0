# ssh's -L, -D, -W, -R and -A.

test_a_local_forward_half_closes_and_survives_breaks() {
    mount_ssh
    serve
    start_master -L 4000:localhost:3000
    eventually echoes
    head -c 3M /dev/urandom >blob
    break_link
    { echo echo && cat blob; } | ask 127.0.0.1:4000 | cmp - blob
    is 4 fake cuts
    { echo digest && cat blob; } | is "$(sha256sum <blob | cut -d ' ' -f 1)" ask 127.0.0.1:4000
    takes_input_after_its_half_close
    eventually is 2 pgrep -cx miosafs-ssh
    is '' sh -c 'ss -Hltnp | grep miosafs-ssh || true'
}

test_another_host_is_reached_and_a_refusal_is_explained() {
    mount_ssh
    serve 127.0.0.2
    is hello ssh -W 127.0.0.2:3000 demo.miosa <<<$'echo\nhello'
    expect_failure 'tcp/localhost:3001: Connection refused' ssh -W localhost:3001 demo.miosa
    expect_failure 'open failed' ssh -W '[../ctl]:1' demo.miosa
    put "$BOX/ctl" pause
    expect_failure 'paused' ssh -W localhost:3000 demo.miosa
    never_woken
    put "$BOX/ctl" resume
}

test_a_server_that_has_gone_is_refused_again() {
    mount_ssh
    serve
    start_master -L 4000:localhost:3000 2>said
    eventually echoes
    echoes
    rmdir "$JOB"
    eventually is 0 listening 3000
    ask 127.0.0.1:4000 </dev/null
    has 'tcp/localhost:3000: Connection refused' cat said
    eventually is 2 pgrep -cx miosafs-ssh
    expect_failure 'refused by peer' ssh -W localhost:3000 demo.miosa
}

test_a_stalled_connection_holds_up_no_other() {
    mount_ssh
    serve
    start_master -L 4000:localhost:3000
    eventually echoes
    { echo deaf && cat /dev/zero; } >/dev/tcp/127.0.0.1/4000 &
    exec 4<>/dev/tcp/127.0.0.1/4000
    echo flood >&4
    head -c 20M /dev/urandom >blob
    { echo echo && cat blob; } | ask 127.0.0.1:4000 | cmp - blob
    exec 4>&-
    eventually has Error cat "$(guest_file /workspace/failure)"
}

# poll refuses a set that is larger than the limit, however few of its descriptors are open.
test_many_connections_work_under_a_low_descriptor_limit() {
    local connection line
    mount_ssh
    serve
    (ulimit -n 128 && exec ssh -N -L 4000:localhost:3000 demo.miosa) &
    eventually echoes
    for _ in {1..33}; do
        exec {connection}<>/dev/tcp/127.0.0.1/4000
        printf 'echo\nhello\n' >&"$connection"
        read -r -t 30 -u "$connection" line
        is hello echo "$line"
    done
}

# What an editor's remote mode does.
test_a_piped_script_starts_a_server_that_socks_reaches_across_a_break() {
    mount_ssh
    head -c 3M /dev/urandom >"$(guest_file /workspace/blob)"
    mkfifo input
    exec 4<>input
    ssh -T -D 1080 demo.miosa bash <input >said 4>&- &
    local editor=$!
    echo 'python3 -u -m http.server -b 127.0.0.1 0 2>/dev/null & server=$!' >&4
    eventually has 'port [0-9]+' cat said
    fake cut out 200000,300000 on=open
    curl -sS --socks5-hostname 127.0.0.1:1080 "localhost:$(awk '{ print $6 }' said)/blob" |
        cmp - "$(guest_file /workspace/blob)"
    is 2 fake cuts
    echo 'kill $server; exit 5' >&4
    expect_status 5 wait "$editor"
}

test_a_remote_forward_is_there_for_the_command_and_ends_with_its_ssh() {
    mount_ssh
    serve_here
    head -c 3M /dev/urandom >"$(guest_file /workspace/blob)"
    in_guest true
    break_link
    ssh -n -R 3000:localhost:5000 demo.miosa \
        '{ echo echo; cat blob; } | socat -t 60 - TCP:127.0.0.1:3000 | cmp - blob'
    is 4 fake cuts
    eventually is 0 listening 3000
    is 1 grep -c '' "$BOX/reverses"
    put "$BOX/ctl" pause
    is "$(sha256sum </dev/null | cut -d ' ' -f 1)" ssh -n -R '*:3000:localhost:5000' \
        demo.miosa 'echo digest | socat -t 60 - TCP:127.0.0.1:3000'
}

test_a_taken_port_is_refused_also_in_a_sleeping_sandbox_and_beside_keepalives() {
    mount_ssh
    serve_here
    put "$BOX/ctl" pause
    fake fault stall route=terminal seconds=4.5 count=1
    expect_failure 'forwarding failed for listen port 5000' ssh -n -o ServerAliveInterval=2 \
        -o ExitOnForwardFailure=yes -R 5000:localhost:5001 demo.miosa 'sleep 20'
    put "$BOX/ctl" pause
    has 'Allocated port' sh -c 'ssh -n -R 0:localhost:5000 demo.miosa true 2>&1'
    put "$BOX/ctl" pause
    start_master -R 3000:localhost:5000
    eventually has ^3000 cat "$BOX/reverses"
    requested 2 route=resume
    guest_echoes TCP:127.0.0.1:3000
}

test_a_master_adds_and_cancels_remote_forwards() {
    mount_ssh
    serve_here
    start_master -R 3000:localhost:5000
    local master=$! port
    port=$(ssh -O forward -R 0:localhost:5000 demo.miosa)
    guest_echoes "TCP:127.0.0.1:$port"
    expect_failure 'cannot listen at 3000' \
        ssh -S none -o ExitOnForwardFailure=yes -R 3000:localhost:5001 demo.miosa true
    guest_echoes TCP:127.0.0.1:3000
    ssh -O cancel -R 3000:localhost:5000 demo.miosa
    eventually is 0 listening 3000
    ssh -O forward -R 3000:localhost:5001 demo.miosa
    is '' in_guest 'socat -t 60 - TCP:127.0.0.1:3000'
    kill -KILL "$master"
    eventually is 0 listening "$port"
    eventually no_ssh_server_left
}

test_the_agent_is_reached_only_when_it_is_forwarded() {
    mount_ssh
    export SSH_AUTH_SOCK=$CASE/agent
    ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null &
    ssh-keygen -q -t ed25519 -N '' -C the-key -f key
    eventually ssh-add key
    start_master -A
    fake fault status route=terminal status=403 count=1
    is '' ssh -n -A demo.miosa 'echo $SSH_AUTH_SOCK'
    is '' ssh -n demo.miosa 'echo $SSH_AUTH_SOCK'
    has the-key ssh -n -A demo.miosa 'ssh-add -l'
    has the-key ssh -tt -A demo.miosa 'ssh-add -l'
    ssh -O exit demo.miosa
    eventually is '' find "$(guest_file /tmp)" -name 'miosafs-agent-*'
}

test_another_user_cannot_use_a_remote_forwards_socket() {
    add_users
    mount_ssh
    serve_here
    start_master -R 3000:localhost:5000
    eventually has @ cat "$BOX/reverses"
    local socket
    socket=ABSTRACT:$(grep -o 'miosafs-ssh-[0-9a-f]*' "$BOX/reverses")
    is hello socat -t 60 - "$socket" <<<$'echo\nhello'
    as stranger socat -t 60 - "$socket" <<<$'echo\nhello' >said || true
    is '' cat said
}

# backends: plain
test_the_plain_path_says_why_it_forwards_nothing() {
    mount_ssh
    expect_failure 'needs the channel' ssh -W localhost:3000 demo.miosa
    is ran ssh -n -R 3000:localhost:5000 demo.miosa 'echo ran' 2>said
    has 'needs the channel' cat said
}

test_paramiko() {
    mount_ssh
    serve
    program paramiko_client ports
}
