# Checks. Those called expect_* end the case; the others only return a status, so they can also be
# waited for with `eventually`. No negative check is content with just any failure.

# refute COMMAND...: it answers no. Only for commands whose status 1 means nothing else.
refute() {
    local status=0
    [[ $1 =~ ^(grep|pgrep|cmp|mounted)$ ]] ||
        fail "refute $1 would pass for any failure: use differs, lacks, absent or an expect_*"
    "$@" || status=$?
    ((status != 1)) || return 0
    echo "status $status, not 1, from: $*" >&2
    return 1
}

keep_output() {
    printed=$("$@")
}

# capture COMMAND...: sets `printed` and `outcome`.
capture() {
    (($#)) || fail 'the check has no command'
    attempt keep_output "$@"
    ((outcome == 0)) || echo "status $outcome from: $*" >&2
}

# is TEXT COMMAND...: the command succeeds and prints TEXT, final newlines aside.
is() {
    local printed outcome
    capture "${@:2}"
    ((outcome == 0)) || return "$outcome"
    [[ $printed == "$1" ]] && return
    echo "${*:2} printed ${printed@Q}, not ${1@Q}" >&2
    return 1
}

# differs TEXT COMMAND...: the command succeeds and prints something, which is not TEXT.
differs() {
    local printed outcome
    capture "${@:2}"
    ((outcome == 0)) || return "$outcome"
    [[ $printed && $printed != "$1" ]] && return
    echo "${*:2} printed ${printed@Q}" >&2
    return 1
}

# has PATTERN COMMAND...: the command succeeds and a line of its output matches the ERE.
has() {
    local printed outcome
    [[ $1 ]] || fail "an empty pattern matches anything from: ${*:2}"
    capture "${@:2}"
    ((outcome == 0)) || return "$outcome"
    grep -aqE -- "$1" <<<"$printed" && return
    echo "${*:2} printed nothing like /$1/:" >&2
    tail -n 30 <<<"$printed" >&2
    return 1
}

# Bash would drop them, and they are control characters too.
showing_nuls() {
    "$@" | tr '\0' '\1'
}

# lacks PATTERN COMMAND...: the command succeeds and no line of its output matches.
lacks() {
    local printed outcome
    (($# > 1)) || fail 'the check has no command'
    capture showing_nuls "${@:2}"
    ((outcome == 0)) || return "$outcome"
    refute grep -aE -- "$1" <<<"$printed" >&2
}

# absent PATH: its directory is there, and it is not. `test ! -e` also passes on a broken mount.
absent() {
    local said
    said=$(stat -- "$1" 2>&1) || [[ $said != *"${ERRNO_TEXT[ENOENT]}" ]] || {
        test -d "$(dirname -- "$1")"
        return
    }
    echo "$said" >&2
    return 1
}

# eventually COMMAND...: repeats it until it succeeds, for at most $WAIT_MAX (20) seconds.
eventually() {
    local deadline=$((SECONDS + ${WAIT_MAX:-20})) pause=1 said=$HARNESS/eventually.$BASHPID outcome
    while :; do
        attempt "$@" >"$said" 2>&1
        ((outcome != 0)) || return 0
        ((SECONDS <= deadline)) || fail "never came true: $*"$'\n'"$(<"$said")"
        sleep "${pause}e-2"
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
    [[ $1 != 1 || ! $2 =~ ^(is|differs|has|lacks|absent|noted|requested|arrived|program)$ ]] ||
        fail "$2 gives 1 for any failure: use differs, lacks, expect_errno or expect_failure"
    "${@:2}" || status=$?
    expect_equal "$status" "$1" "status of ${*:2}"
}

# expect_failure PATTERN COMMAND...: it fails, and its stderr matches the ERE. Its stdout is kept.
expect_failure() {
    local said kept
    if { said=$("${@:2}" 2>&1 >&"$kept"); } {kept}>&1; then
        fail "succeeded, but should say /$1/: ${*:2}"
    fi
    exec {kept}>&-
    has "$1" echo "$said" 2>/dev/null || fail "should say /$1/: ${*:2}"$'\n'"$said"
}

declare -A ERRNO_TEXT=(
    [EADDRINUSE]='Address already in use'
    [ECONNREFUSED]='Connection refused'
    [EACCES]='Permission denied' [EAGAIN]='Resource temporarily unavailable'
    [EBUSY]='Device or resource busy' [ECONNRESET]='Connection reset by peer'
    [EDQUOT]='Disk quota exceeded' [EEXIST]='File exists' [EFBIG]='File too large'
    [EHOSTDOWN]='Host is down' [EHOSTUNREACH]='No route to host' [EINVAL]='Invalid argument'
    [EIO]='Input/output error' [ENOENT]='No such file or directory'
    [ENOSPC]='No space left on device' [ENOTEMPTY]='Directory not empty'
    [ENOTTY]='Inappropriate ioctl for device' [ENXIO]='No such device or address'
    [EPERM]='Operation not permitted' [EPIPE]='Broken pipe' [EROFS]='Read-only file system'
    [ETIMEDOUT]='Connection timed out' [ENAMETOOLONG]='File name too long'
    [E2BIG]='Argument list too long' [ENOTCONN]='Transport endpoint is not connected'
    [ENOTSUP]='Operation not supported' [ESTALE]='Stale file handle'
)

# expect_errno ERRNO[,ERRNO...] COMMAND...: expect_failure, with the text of one of them.
expect_errno() {
    local name texts=
    for name in ${1//,/ }; do
        texts+="|${ERRNO_TEXT[$name]}"
    done
    expect_failure "${texts#|}" "${@:2}"
}
