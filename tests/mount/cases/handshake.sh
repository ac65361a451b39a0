# Connecting a terminal in every dialect, and cleaning up when that fails.
# backends of all: plain

connects() {
    is ok in_terminal 'echo ok'
}

# open_is_refused ERRNO: and nothing stays on the service.
open_is_refused() {
    expect_refused "$1" open_terminal
    eventually no_terminals_left
}

test_the_token_comes_first() {
    mount_fake
    fake set ws_auth=token
    connects
    requested 1 route=socket credential=token path=region=test
    requested 1 route=terminal
}

test_a_url_without_a_query_and_no_subprotocol_in_reply() {
    mount_fake
    fake set ws_query=false ws_subprotocol=silent
    connects
    requested 1 route=socket 'path=cols=120'
}

test_the_key_is_used_when_there_is_no_token() {
    mount_fake
    fake set ws_token=false
    connects
    requested 1 route=socket credential=key
}

falls_back_to_the_key() {
    mount_fake
    fake set ws_auth=key "ws_refusal=$1"
    connects
    requested 2 route=terminal
    requested 1 route=socket credential=key
}

test_a_token_refused_by_status_gives_way_to_the_key() {
    falls_back_to_the_key status
}

test_a_token_refused_by_close_code_gives_way_to_the_key() {
    falls_back_to_the_key close
}

test_the_key_never_goes_to_another_host_or_port() {
    mount_fake
    for place in other_host other_port; do
        fake set ws_at=$place ws_auth=either ws_token=true
        connects
        arrived at=$place credential=token
        fake set ws_auth=key
        open_is_refused EACCES
        fake set ws_token=false
        open_is_refused EACCES,EIO
    done
    lacks "$FAKE_KEY" fake log at=other_host,other_port
}

test_a_plain_socket_goes_only_to_loopback() {
    mount_fake
    start_bystander
    fake set "ws_origin=ws://$BYSTANDER"
    open_is_refused EIO
    absent contacted
}

test_redirects_are_not_followed() {
    mount_fake
    local elsewhere=${FAKE_URL/127.0.0.1/127.0.0.2}/whoami
    for route in terminal socket; do
        fake fault status route=$route status=307 "location=$elsewhere"
        open_is_refused EIO
        fake clear
    done
    requested 0 at=other_host
}

socket_certificate_is_refused() {
    start_fake --tls good --side-tls "$1"
    mount_fake
    fake set ws_at=other_port
    open_is_refused EIO,EHOSTUNREACH
    noted 'certificate|TLS'
    requested 0 route=socket
}

test_the_sockets_authority_is_verified() {
    socket_certificate_is_refused wrong_ca
}

test_the_sockets_name_is_verified() {
    socket_certificate_is_refused wrong_name
}

test_a_refused_upgrade_gives_its_errno() {
    mount_fake timeout=5
    for pair in 401:EACCES 403:EACCES 500:EIO; do
        fake fault status route=socket "status=${pair%:*}"
        open_is_refused "${pair#*:}"
        fake clear
    done
    fake fault html route=socket
    open_is_refused EIO
}

test_a_refusal_after_the_upgrade_gives_its_errno() {
    mount_fake timeout=5
    for pair in 4001:EACCES 4003:EACCES 4013:EDQUOT 4009:EHOSTDOWN 4004:ENOENT; do
        fake fault close route=socket "code=${pair%:*}"
        open_is_refused "${pair#*:}"
        fake clear
    done
}

test_a_stalled_upgrade_times_out_and_is_deleted() {
    mount_fake timeout=3
    fake fault stall route=socket
    open_is_refused ETIMEDOUT
    arrived route=terminal_delete answer=200
}

test_a_create_with_an_unusable_url_is_deleted() {
    mount_fake
    fake set ws_origin=nonsense
    open_is_refused EIO
    requested 1 route=terminal_delete answer=200
}

test_an_interrupted_open_detaches_from_its_create() {
    mount_fake
    fake fault stall_reply route=terminal
    in_background bash -c 'exec 3<>"$BOX/pty/new"'
    eventually has . fake terminals
    interrupt $! KILL
    fake clear
    eventually no_terminals_left
}

test_unmounting_waits_for_a_create_that_was_sent() {
    mount_fake
    fake fault stall_reply route=terminal seconds=1
    mkdir "$BOX/pty/work"
    eventually has . fake terminals
    unmount
    no_terminals_left
}

test_a_failed_delete_is_retried() {
    mount_fake
    fake fault reset route=terminal_delete count=1
    fake fault status route=terminal_delete nth=2 count=2 status=500
    connects
    WAIT_MAX=40 eventually no_terminals_left
    is 3 fake injected
}

mishaps() {
    fake fault status route=socket status=500
    expect_errno EIO open_terminal
    fake clear

    local sockets
    sockets=$(fake count route=socket)
    fake fault stall route=socket
    (open_terminal) &
    eventually requested $((sockets + 1)) route=socket
    interrupt $! KILL 2>/dev/null
    fake clear

    expect_status 137 bash -c 'exec 3<>"$BOX/pty/new"; kill -KILL $$' 2>/dev/null

    mkdir "$BOX/pty/brief"
    rmdir "$BOX/pty/brief"
}

test_two_hundred_mishaps_leak_nothing() {
    mount_fake
    fake set terminal=echo greeting=hello
    mishaps
    eventually no_terminals_left
    before=$(daemon_descriptors)
    for _ in {1..50}; do
        mishaps
    done
    eventually no_terminals_left
    # The HTTP connection pool may have filled meanwhile.
    eventually descriptors_at_most $((before + 8))
    mkdir "$BOX"/pty/last{1..10}
}

use_curl_with_gnutls() {
    local libraries
    libraries=$(readelf --dynamic /usr/local/bin/miosafs-gnutls)
    [[ $libraries == *libcurl-gnutls* ]] || skip 'there is no libcurl with GnuTLS'
    lacks 'libcurl\.so' echo "$libraries"
    mount --bind /usr/local/bin/miosafs{-gnutls,}
}

test_a_libcurl_with_gnutls_works() {
    use_curl_with_gnutls
    start_fake --tls good
    mount_fake metrics_ttl=0
    for ending in close_all reset_all; do
        fake $ending
        eventually has '^mem_pct' cat "$BOX/metrics"
    done
    is 42 in_guest 'echo $((6 * 7))'
    is hello in_terminal 'echo hello'
}

test_with_gnutls_a_terminals_certificate_is_still_checked() {
    use_curl_with_gnutls
    socket_certificate_is_refused wrong_ca
}
