# Real ssh clients.

# use_ssh: ssh, scp and sftp get what `miosafs ssh-config` prints, and no other config.
use_ssh() {
    local name
    export SSH_CONFIG=$CASE/ssh_config
    printf 'SendEnv COLOR\nBatchMode yes' >"$SSH_CONFIG"
    miosafs ssh-config >>"$SSH_CONFIG"
    mkdir "$CASE/bin"
    for name in ssh scp sftp; do
        printf '#!/bin/sh\nexec /usr/bin/%s -F "%s" "$@"\n' "$name" "$SSH_CONFIG" >"$CASE/bin/$name"
        chmod +x "$CASE/bin/$name"
    done
    PATH=$CASE/bin:$PATH
}

# mount_ssh [OPTION...]
mount_ssh() {
    mount_checked "$@"
    use_ssh
}

# start_master [FLAG...]: later clients share its connection. Its pid is in $!.
start_master() {
    echo "    ControlPath $CASE/master" >>"$SSH_CONFIG"
    ssh -MN "$@" demo.miosa &
    eventually ssh -O check demo.miosa
}

# break_link: cuts the channel twice in each direction, in the next 1 MB of each.
break_link() {
    fake cut in 200000,300000 on=open
    fake cut out 200000,300000
}

no_ssh_server_left() {
    refute pgrep -x miosafs-ssh
}
