# https_proxy and no_proxy, with tinyproxy on the case's own loopback.

PROXY=127.0.0.1:3128

# start_proxy [CONFIG_LINE...]
start_proxy() {
    printf '%s\n' "Listen ${PROXY%:*}" "Port ${PROXY#*:}" 'LogLevel Connect' "$@" >tinyproxy.conf
    detach "$WORK/proxied" tinyproxy -d -c "$WORK/tinyproxy.conf" >/dev/null
    eventually has "$PROXY" ss -ltn
}

# tunnels HOST: how many the proxy was asked for.
tunnels() {
    grep -cF "CONNECT $1:" proxied || true
}

# The API is on 127.0.0.1 and the terminals on 127.0.0.2, so that the two can be told apart.
start_service() {
    start_fake --tls good
    fake set ws_at=other_host
}

# expect_tunnels API TERMINAL: whether (1 or 0) each goes through the proxy in a new mount.
expect_tunnels() {
    : >proxied
    mount_fake
    is 42 in_terminal 'echo 42'
    unmount
    expect_equal "$(($(tunnels 127.0.0.1) > 0)) $(tunnels 127.0.0.2)" "$*" 'use of the proxy'
}

test_calls_and_terminals_follow_the_same_variables() {
    start_proxy
    start_service
    https_proxy=http://$PROXY expect_tunnels 1 1
    ALL_PROXY=localhost:${PROXY#*:} no_proxy=example.org,127.0.0.2 expect_tunnels 1 0
    HTTPS_PROXY=$PROXY NO_PROXY=127.0.0.0/31 expect_tunnels 0 1
    https_proxy=$PROXY no_proxy='*' expect_tunnels 0 0
    http_proxy=http://$PROXY expect_tunnels 0 0
}

test_a_proxy_may_want_a_login() {
    start_proxy 'BasicAuth user pass.word'
    start_service
    https_proxy=http://user:pass%2Eword@$PROXY expect_tunnels 1 1
    https_proxy=http://user:mistyped@$PROXY refused_by_fake proxy "ca_file=$FAKE_CA,timeout=2"
    lacks mistyped cat said
}

test_a_certificate_is_checked_behind_a_proxy() {
    start_proxy
    start_fake --tls good --side-tls wrong_name
    fake set ws_at=other_port
    https_proxy=$PROXY mount_fake
    expect_refused EHOSTUNREACH open_terminal
    requested 0 route=socket
}

test_a_bad_proxy_is_named_and_local_needs_none() {
    start_service
    https_proxy=$PROXY refused_by_fake proxy timeout=2
    https_proxy=socks5://$PROXY refused_by_fake https_proxy
    requested 0
    https_proxy=socks5://$PROXY http_proxy=$PROXY mount_local
    is 42 in_terminal 'echo 42'
}
