# The system around a mount: its refusals, other users, devices and syslog. What these change is
# seen only in the case's own mount namespace.

# refused_mount PATTERN ARGUMENT...: miosafs fails with one line that matches, and mounts nothing.
refused_mount() {
    local status=0
    mkdir -p "$MNT"
    "${DAEMON_WRAPPER[@]}" miosafs "${@:2}" 2>said || status=$?
    expect_between "$status" 1 2 "status of miosafs ${*:2}"
    has "$1" cat said
    is 1 grep -c '' said
    refute mounted
}

# refused_by_fake PATTERN [OPTIONS]
refused_by_fake() {
    refused_mount "$1" "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,state_dir=$STATE${2:+,$2}"
}

# A /dev in which every user may open fuse, as on most machines.
private_dev() {
    [[ $(</proc/self/uid_map) == *4294967295 ]] || skip 'only the real root can make devices'
    local dev=$CASE/dev
    mkdir "$dev"
    mount -t tmpfs -o mode=755 none "$dev"
    cp -a /dev/{fuse,null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$dev"
    chmod 666 "$dev/fuse"
    mkdir "$dev"/{pts,shm}
    mount -t devpts -o ptmxmode=666 none "$dev/pts"
    ln -s pts/ptmx "$dev/ptmx"
    mount --rbind "$dev" /dev
}

# replace_file PATH: with standard input.
replace_file() {
    local copy=$CASE/replaced-${1##*/}
    cat >"$copy"
    mount --bind "$copy" "$1"
}

# The users `owner` (4001, home OWNER_HOME, also in group `team`) and `stranger` (4002). MNT
# becomes the owner's.
add_users() {
    private_dev
    export OWNER_HOME=$CASE/owner
    printf '%s\n' "$(</etc/passwd)" "owner:x:4001:4101::$OWNER_HOME:/bin/sh" \
        stranger:x:4002:4102::/nonexistent:/bin/sh | replace_file /etc/passwd
    printf '%s\n' "$(</etc/group)" owner:x:4101: stranger:x:4102: team:x:4200:owner |
        replace_file /etc/group
    install -d -o owner -g owner -m 700 "$OWNER_HOME" "$MNT"
    chmod 1777 "$HARNESS" # for the sanitizers' reports
}

# as USER COMMAND...
as() {
    setpriv --reuid="$1" --regid="$1" --init-groups env -u HOME "${@:2}"
}

# Collects what is sent to syslog in $WORK/syslog. Call it after private_dev.
start_syslog() {
    socat -u UNIX-RECV:/dev/log,mode=666 "OPEN:$WORK/syslog,creat" &
    eventually test -S /dev/log
}
