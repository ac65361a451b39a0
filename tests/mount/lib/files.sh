# Shorthand for the mount's files. These use bash's own printf, which ignores errors at close,
# so an error that they report came from open or write.

# put FILE TEXT, append FILE TEXT: TEXT and a newline.
put() {
    printf '%s\n' "$2" >"$1"
}

append() {
    printf '%s\n' "$2" >>"$1"
}

# put_by_rename FILE TEXT: as editors do.
put_by_rename() {
    put "$1.tmp" "$2" && mv "$1.tmp" "$1"
}

# field FILE KEY: the value on a `key value` line; fails if there is none.
field() {
    local key value content
    content=$(<"$1") || return
    while read -r key value; do
        if [[ $key == "$2" ]]; then
            echo "$value"
            return
        fi
    done <<<"$content"
    echo "no $2 in $1:"$'\n'"$content" >&2
    return 1
}

# noted PATTERN: a line of the sandbox's errors matches.
noted() {
    has "$1" cat "$BOX/errors"
}

# expect_refused ERRNO COMMAND...: it fails, and the last line of the mount's errors is new.
expect_refused() {
    local before
    before=$(<"$MNT/.miosa/errors")
    expect_errno "$@"
    differs "$before" cat "$MNT/.miosa/errors" || fail "nothing in errors explains: ${*:2}"
}

# open_terminal [SANDBOX_DIRECTORY]: opens pty/new on descriptor 3; PTY is its directory.
open_terminal() {
    exec 3<>"${1:-$BOX}/pty/new" || return
    PTY=$(readlink /dev/fd/3)
    export PTY=${PTY%/data}
}

# type_line TEXT: types on descriptor 3.
type_line() {
    printf '%s\n' "$1" >&3
}

# in_terminal SCRIPT: what a new terminal prints as it runs SCRIPT, without the echo and CRs.
in_terminal() (
    open_terminal || exit
    type_line "echo; echo BEGIN''NING; $1; echo EN''DING; exit" || exit
    tr -d '\r' <&3 | awk '
        begun && /ENDING$/ { ended = 1 }
        begun && !ended
        /^BEGINNING$/ { begun = 1 }
        END { exit !ended }'
)

# start_command NAME SCRIPT: JOB is its directory.
start_command() {
    export JOB=$BOX/exec/$1
    mkdir -p "$JOB"
    put "$JOB/cmd" "$2"
}

# in_guest SCRIPT: runs it through exec/, with its output and its exit status. A failure of the
# mount gives 255, so that it cannot pass for the script's.
in_guest() (
    start_command "job$BASHPID" "$1" || exit 255
    whole=true
    { cat "$JOB/stdout" && cat "$JOB/stderr" >&2; } || whole=false
    status=$(cat "$JOB/wait") && rmdir "$JOB" || exit 255
    [[ $status == 125 || ($whole == true && $status != unknown) ]] || exit 255
    exit "$status"
)

# blocked PID: the process is waiting for the mount's answer.
blocked() {
    grep -qE 'request_wait_answer|fuse' "/proc/$1/wchan"
}

# program NAME [ARGUMENT...]: runs programs/NAME.py.
program() {
    /usr/bin/python3 "$TESTS/mount/programs/$1.py" "${@:2}"
}

# await_line PATTERN: reads descriptor 3 up to the end of a line that matches the ERE.
await_line() {
    local line
    while IFS= read -r line <&3; do
        [[ ! ${line%$'\r'} =~ $1 ]] || return 0
    done
    fail "the terminal ended without a line like /$1/"
}

# named_terminal NAME: makes one, and waits for its prompt; PTY is its directory.
named_terminal() {
    export PTY=$BOX/pty/$1
    mkdir "$PTY"
    eventually has '[$#] ' cat "$PTY/log"
}

# in_background COMMAND...: starts a program that SIGINT can end, and waits until the mount
# holds it. Its pid is in $!.
in_background() {
    env --default-signal "$@" &
    eventually blocked $!
}

# interrupt PID [SIGNAL]: the signal (default INT) ends it.
interrupt() {
    kill "-${2:-INT}" "$1"
    expect_status $((128 + $(kill -l "${2:-INT}"))) wait "$1"
}

# remove_by_ctl DIRECTORY
remove_by_ctl() {
    put "$1/ctl" remove
}

# header_of FILE, text_of FILE: the two parts of a `result`, or of a file in since/.
header_of() {
    sed '/^$/Q' "$1"
}

text_of() {
    sed '1,/^$/d' "$1"
}

# key FILE KEY: as `field`, for such a header.
key() {
    header_of "$1" >"$WORK/header.$BASHPID" && field "$WORK/header.$BASHPID" "$2"
}

# unwarned FILE: without the `warning` that this machine's own load may cause.
unwarned() {
    sed '1,/^$/{/^warning /d}' "$1"
}

# waits_out_deadline DIRECTORY FILE: a read of that terminal's or command's file returns no sooner
# than the deadline. What it gave is in the file `answer`.
waits_out_deadline() {
    put "$1/ctl" 'deadline 400'
    local began=${EPOCHREALTIME/./}
    cat "$1/$2" >answer
    ((${EPOCHREALTIME/./} - began >= 390000)) || fail "$2 returned early:"$'\n'"$(<answer)"
    put "$1/ctl" 'deadline 3600000'
}
