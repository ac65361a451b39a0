# Servers and clients for connections. The guests share the case's network, so two ends that are
# joined have different ports. programs/server.py has what a connection's first line may say.

# serve [HOST [PORT]]: starts that server in the guest.
serve() {
    cp "$TESTS/mount/programs/server.py" "$BOX/workspace/"
    start_command "server${2:-3000}" "exec python3 server.py ${1:-127.0.0.1} ${2:-3000}"
    eventually has listening cat "$JOB/log"
}

# serve_here [HOST [PORT]]: starts it on this machine, by default at port 5000.
serve_here() {
    program server "${1:-127.0.0.1}" "${2:-5000}" >"said${2:-5000}" &
    eventually is listening cat "said${2:-5000}"
}

# ask HOST:PORT: sends its input, half-closes, and prints the answer.
ask() {
    socat -t 60 - "TCP:$1"
}

echoes() {
    is hello ask "${1:-127.0.0.1:4000}" <<<$'echo\nhello'
}

takes_input_after_its_half_close() {
    exec 4<>/dev/tcp/127.0.0.1/4000
    echo save >&4
    is '' cat <&4
    echo later >&4
    exec 4>&-
    eventually is later cat "$(guest_file /workspace/saved)"
}

# guest_echoes ADDRESS: the same from the guest, with an address of socat's.
guest_echoes() {
    is hello in_guest "printf 'echo\nhello\n' | socat -t 60 - $1"
}

# listening PORT: the number of sockets that listen there.
listening() {
    ss -Hltn "sport = $1" | wc -l
}
