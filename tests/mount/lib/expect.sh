# Checks. Those called expect_* end the case; has, is and refute only return a status, so they
# can also be waited for with `eventually`.

# fail MESSAGE: ends the case, naming the lines of the case that led here.
fail() {
    local frame
    echo "FAILED: $*" >&2
    for ((frame = 1; frame < ${#FUNCNAME[@]}; frame++)); do
        if [[ ${BASH_SOURCE[frame]} == */cases/* ]]; then
            echo "  at ${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]}" >&2
        fi
    done
    exit 1
}

# skip REASON
skip() {
    echo "$*"
    exit 77
}

# refute COMMAND...: `! COMMAND`, which set -e would ignore.
refute() {
    if "$@"; then
        echo "should have failed: $*" >&2
        return 1
    fi
}

# is TEXT COMMAND...: the command succeeds and prints TEXT, final newlines aside.
is() {
    local printed
    printed=$("${@:2}") || return
    [[ $printed == "$1" ]] && return
    echo "${*:2} printed ${printed@Q}, not ${1@Q}" >&2
    return 1
}

# has PATTERN COMMAND...: the command succeeds and a line of its output matches the ERE.
has() {
    local printed
    printed=$("${@:2}") || return
    grep -aqE -- "$1" <<<"$printed" && return
    echo "${*:2} printed nothing like /$1/:" >&2
    tail -n 30 <<<"$printed" >&2
    return 1
}

# lacks PATTERN COMMAND...: the command succeeds and no line of its output matches.
lacks() {
    local printed
    printed=$("${@:2}") || return
    refute grep -aE -- "$1" <<<"$printed" >&2
}

# eventually COMMAND...: repeats it until it succeeds, for at most $PATIENCE (20) seconds.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-20})) pause=1 said=$HARNESS/eventually.$BASHPID
    until "$@" >"$said" 2>&1; do
        ((SECONDS <= deadline)) || fail "never came true: $*"$'\n'"$(<"$said")"
        sleep "0.$(printf %02d "$pause")"
        pause=$((pause < 20 ? pause + 2 : pause))
    done
}

# expect_equal ACTUAL EXPECTED [WHAT]
expect_equal() {
    [[ $1 == "$2" ]] || fail "${3:-value}: got ${1@Q}, expected ${2@Q}"
}

# expect_between NUMBER LOW HIGH [WHAT]
expect_between() {
    [[ $1 =~ ^-?[0-9]+(\.[0-9]+)?$ ]] || fail "${4:-value}: ${1@Q} is no number"
    awk "BEGIN { exit !($1 >= $2 && $1 <= $3) }" || fail "${4:-value}: $1 is not from $2 to $3"
}

# expect_status STATUS COMMAND...
expect_status() {
    local status=0
    "${@:2}" || status=$?
    expect_equal "$status" "$1" "status of ${*:2}"
}

declare -A ERRNO_TEXT=(
    [EACCES]='Permission denied' [EAGAIN]='Resource temporarily unavailable'
    [EBUSY]='Device or resource busy' [ECONNRESET]='Connection reset by peer'
    [EDQUOT]='Disk quota exceeded' [EEXIST]='File exists' [EFBIG]='File too large'
    [EHOSTDOWN]='Host is down' [EHOSTUNREACH]='No route to host' [EINVAL]='Invalid argument'
    [EIO]='Input/output error' [ENOENT]='No such file or directory'
    [ENOSPC]='No space left on device' [ENOTEMPTY]='Directory not empty'
    [ENOTTY]='Inappropriate ioctl for device' [ENXIO]='No such device or address'
    [EPERM]='Operation not permitted' [EPIPE]='Broken pipe' [EROFS]='Read-only file system'
    [ETIMEDOUT]='Connection timed out' [ENAMETOOLONG]='File name too long'
)

# expect_errno ERRNO[,ERRNO...] COMMAND...: it fails, and says so on stderr. Its stdout is kept.
expect_errno() {
    local said name kept
    if { said=$("${@:2}" 2>&1 >&"$kept"); } {kept}>&1; then
        fail "succeeded, but should give $1: ${*:2}"
    fi
    exec {kept}>&-
    for name in ${1//,/ }; do
        [[ $said != *"${ERRNO_TEXT[$name]}"* ]] || return 0
    done
    fail "should give $1: ${*:2}"$'\n'"$said"
}
