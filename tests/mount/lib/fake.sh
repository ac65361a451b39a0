# Starting and steering tests/fake.

# detach LOG COMMAND...: starts a process that outlives the case's body, and prints its pid.
# Its exit status will appear in $HARNESS/exits/PID.
detach() {
    bash -c '
        for fd in /proc/self/fd/*; do fd=${fd##*/}; ((fd < 3)) || exec {fd}>&-; done
        env -C / --default-signal setsid "${@:2}" >>"$1" 2>&1 &
        echo $!' detach "$@"
}

# launch_fake OUTPUT LOG ARGUMENT...: as detach. tests/fake/forkserver.py does it far more cheaply,
# but a case that `isolate` runs by itself has none.
launch_fake() {
    if [[ $FAKE_FORKSERVER ]]; then
        printf '%s\0' "$@" | socat -t 300 - "UNIX-CONNECT:$FAKE_FORKSERVER"
    else
        detach "$2" sh -c 'exec "$@" >"$0"' "$1" /usr/bin/python3 "$TESTS/fake" "${@:3}"
    fi
}

# start_fake [--tls KIND] [--side-tls KIND]: sets FAKE_URL, FAKE_KEY and FAKE_CA.
start_fake() {
    local ready=$HARNESS/fake.ready port
    mkfifo "$ready"
    launch_fake "$ready" "$HARNESS/fake.log" "$CASE/fake" "$@" >"$HARNESS/fake.pid"
    [[ -s $HARNESS/fake.pid ]] || fail 'the fake server was not launched'
    read -r FAKE_URL port FAKE_KEY <"$ready" || fail 'the fake server did not start'
    export FAKE_URL FAKE_KEY FAKE_CA=$CASE/fake/ca.pem
    echo "$port" >"$HARNESS/fake"
    (umask 077 && echo "$FAKE_KEY" >"$KEY_FILE")
}

# fake VERB [WORD...]: see tests/fake/control.py.
fake() {
    local port link verdict text
    read -r port <"$HARNESS/fake"
    exec {link}<>"/dev/tcp/127.0.0.1/$port"
    printf '%s\0' $# "$@" >&"$link"
    read -r verdict <&"$link"
    IFS= read -rd '' text <&"$link" || true
    exec {link}>&-
    [[ $verdict == ok ]] || fail "fake $*: $text"
    printf %s "$text"
}

# requested COUNT [FILTER...]: exactly that many requests have arrived.
requested() {
    is "$1" fake count "${@:2}"
}

# arrived [FILTER...]: at least one has.
arrived() {
    has '^[1-9]' fake count "$@"
}

no_terminals_left() {
    is '' fake terminals
}

# guest_file PATH: where demo's file is kept on this machine.
guest_file() {
    fake path demo "$1"
}

# guest_runs PATTERN, guest_lacks PATTERN: about the command lines of demo's processes.
guest_runs() {
    has "$1" fake processes demo
}

guest_lacks() {
    lacks "$1" fake processes demo
}

# start_bystander: listens at BYSTANDER, an address of the case's own network that is not
# loopback. The file $WORK/contacted appears if anything connects.
start_bystander() {
    export BYSTANDER=192.0.2.1:8080
    ip address add "${BYSTANDER%:*}/32" dev lo
    socat "TCP-LISTEN:${BYSTANDER#*:},bind=${BYSTANDER%:*}" "SYSTEM:touch $WORK/contacted" &
    eventually has "$BYSTANDER" ss -ltn
}

# no_shell_left: on the channel, the service's terminal stays for a while after the last shell.
no_shell_left() {
    if on_channel; then
        guest_lacks 'sh -l'
    else
        no_terminals_left
    fi
}

# never_woken: neither by a resume, nor by a call that implies one.
never_woken() {
    requested 0 route=resume
    is 0 fake show demo wakes
}
