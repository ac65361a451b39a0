# Starting and steering tests/fake.

# detach LOG COMMAND...: starts a process that outlives the case's body, and prints its pid.
# Its exit status will appear in $HARNESS/exits/PID.
detach() {
    bash -c '
        for fd in /proc/self/fd/*; do fd=${fd##*/}; ((fd < 3)) || exec {fd}>&-; done
        env -C / --default-signal setsid "${@:2}" >>"$1" 2>&1 &
        echo $!' detach "$@"
}

# start_fake [--tls KIND] [--side-tls KIND]: sets FAKE_URL, FAKE_KEY and FAKE_CA.
start_fake() {
    local ready=$HARNESS/fake.ready port
    mkfifo "$ready"
    detach "$HARNESS/fake.log" sh -c 'exec "$@" >"$0"' "$ready" \
        /usr/bin/python3 "$TESTS/fake" "$CASE/fake" "$@" >"$HARNESS/fake.pid"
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
