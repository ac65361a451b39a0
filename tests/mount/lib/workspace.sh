# For the cases of workspace/. WS is demo's workspace, and GUEST where its files really are.

# mount_workspace fake|busybox|local [OPTION...]: `busybox` also has the 4096-byte command cap.
mount_workspace() {
    export WS=$BOX/workspace GUEST
    if [[ $1 == local ]]; then
        mount_local "${@:2}"
        GUEST=$STATE/local/sandboxes/$(field "$BOX/status" id)/workspace
        ls "$WS/" >/dev/null # the server makes it on first use
        return
    fi
    [[ -e $HARNESS/fake ]] || start_fake
    GUEST=$(guest_file /workspace)
    if [[ $1 == busybox ]]; then
        fake busybox demo
        fake change demo runtime=soma
    fi
    mount_fake "${@:2}"
}

# In later mounts a buffer leaves only when a call needs it to, and not after 0.8 s; and no walk
# ends for a pause.
use_unhurried_mount() {
    mount --bind /usr/local/bin/miosafs{-unhurried,}
}

# describe_tree DIRECTORY [TIME]: names, types, modes, times, targets and contents. TIME is a format
# of find's; the default has nanoseconds.
describe_tree() (
    cd "$1" || exit
    find . -mindepth 1 -printf "%p %y %m ${2:-%T@} %l\n" | LC_ALL=C sort
    find . -type f -print0 | LC_ALL=C sort -z | xargs -0r md5sum
)

# same_tree FIRST SECOND [TIME]
same_tree() {
    describe_tree "$1" "${3:-}" >"$HARNESS/first.tree"
    describe_tree "$2" "${3:-}" >"$HARNESS/second.tree"
    diff -a "$HARNESS/first.tree" "$HARNESS/second.tree" >&2
}

# guest_requests: how many calls have reached a guest of the fake.
guest_requests() {
    fake count route=exec,stream,download,upload
}

# kept_file: the file that the newest note in demo's errors names.
kept_file() {
    sed -n 's/.* kept in //p' "$BOX/errors" | tail -n 1 | grep .
}

no_staged_files() {
    is '' find "$GUEST" -name '.miosafs-*'
}

# make_files ROOT DIRECTORIES FILES: each is named by a number.
make_files() {
    local directory file
    for directory in $(seq "$2"); do
        mkdir -p "$1/$directory"
        for file in $(seq "$3"); do
            echo "$directory $file" >"$1/$directory/$file"
        done
    done
}

# moved in|out: how many bytes have passed the channel that way.
moved() {
    local -A columns=([in]=1 [out]=2)
    fake traffic | awk "{ sum += \$${columns[$1]} } END { print sum }"
}

has_fetched() {
    (($(moved out) >= $1))
}

# moves in|out LOW HIGH COMMAND...: so many bytes pass the channel that way meanwhile.
moves() {
    local before
    before=$(moved "$1")
    "${@:4}" >/dev/null
    expect_between $(($(moved "$1") - before)) "$2" "$3" "bytes $1 for ${*:4}"
}

# mount_served [OPTION...]: as `mount_workspace fake`, with a sanitized file server that is running.
mount_served() {
    use_checked_guest
    mount_workspace fake "$@"
    ls "$WS/" >/dev/null
}

server_pid() {
    pgrep -f '^miosafs-guest files /workspace'
}

# trace_server OPTION...: strace follows the file server, and writes to `calls`.
trace_server() {
    strace -o calls "$@" -p "$(server_pid)" 2>tracing &
    eventually has attached cat tracing
}

# unreported COMMAND...: runs it while the guest's reports cannot reach the mount. They follow a
# moment later, as over a slow link.
unreported() {
    local server
    on_channel || {
        "$@"
        return
    }
    server=$(server_pid)
    kill -STOP "$server"
    "$@"
    (sleep 0.2 && kill -CONT "$server") &
}

# stays_idle COMMAND...: it causes no activity. An earlier call's last acknowledgement may be late,
# so it gets a second try.
stays_idle() {
    local before
    for _ in 1 2; do
        sleep 1
        before=$(fake show demo activity)
        "$@"
        [[ $(fake show demo activity) != "$before" ]] || return 0
    done
    fail "it was activity: $*"
}
