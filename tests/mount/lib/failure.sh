# How a failure ends a case, also from where bash would lose it.

# fail MESSAGE: ends the case, naming the lines of the case that led here. The record counts even
# if the status is lost, as that of a $(…), a <(…) or a background job may be.
fail() {
    local frame
    {
        echo "FAILED: $*"
        for ((frame = 1; frame < ${#FUNCNAME[@]}; frame++)); do
            if [[ ${BASH_SOURCE[frame]} == */cases/* ]]; then
                echo "  at ${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]}"
            fi
        done
    } >>"$HARNESS/failures"
    exit 1
}

# skip REASON
skip() {
    echo "$*"
    exit 77
}

# attempt COMMAND...: sets `outcome` to its status. In a condition, bash would let a function run
# on past a failure; here the first one ends it, and counts.
attempt() {
    local - stumbles=$HARNESS/attempt.$BASHPID.${#FUNCNAME[@]}
    set +e
    : >"$stumbles"
    in_own_frame "$@"
    outcome=$?
    [[ $outcome != 0 || ! -s $stumbles ]] || outcome=1
}

in_own_frame() {
    "$@"
}

# stumble STATUS COMMAND: fails if the function in which that happened must return.
stumble() {
    [[ ${stumbles:-} ]] || fail "status $1 from: ${2/#return*/the check above}"
    echo "$2" >"$stumbles"
    [[ ${FUNCNAME[1]} == attempt ]] || return "$1"
}

# Pairs of an ERE and its cure, for what no status would show.
REFUSED_FORMS=(
    '^ *! [^|]*$' 'bash ignores a failed "!": use a negative check'
    '(test|\[) ! -[a-z] "?\$\{?(MNT|BOX|WS|PTY|JOB)'
    'this also passes on a broken mount: use absent or is'
    '[^|]\| *(head|grep( -\w+)* -\w*[qm])' 'the writer may die of SIGPIPE: use has, or sed -n'
    '^( +|function +)test_\S* *[({]|^test_\w*[^(_[:alnum:] ]'
    'this case would not be found: write test_NAME() {'
)

# check_forms FILE: leaves out comments and quoted text, which may be a guest's script. Every case
# pays for this, so it is one process.
check_forms() {
    local search found
    printf -v search '/%s/{=;p;a %s\n}\n' "${REFUSED_FORMS[@]}"
    found=$(LC_ALL=C sed -nE "s/^ *#.*//; s/'[^']*'//g; s/\"[^\"\$]* [^\"]*\"//g; $search" "$1")
    [[ -z $found ]] || fail "${1##*/}:$found"
}

catch_failures() {
    set -eEu -o pipefail
    shopt -s inherit_errexit
    trap 'stumble $? "$BASH_COMMAND" || return $?' ERR
}
