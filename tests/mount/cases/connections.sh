# Connections that close, break or cannot be made, while the service is up.

never_down() {
    is up field "$MNT/.miosa/status" link
    lacks 'cannot reach|unreachable' cat "$HARNESS/mnt.log" "$MNT/.miosa/errors"
}

# Leaves four idle connections.
run_four_at_once() {
    for name in a b c d; do
        start_command $name "touch $name; until [ -e a -a -e b -a -e c -a -e d ]; do sleep 0.05; done"
    done
    is $'0\n0\n0\n0' cat "$BOX"/exec/{a,b,c,d}/wait
    rm "$(guest_file /workspace)"/{a,b,c,d}
}

# every_call_works_after COMMAND...
every_call_works_after() {
    for call in 'is ran in_guest "echo ran"' 'has ^[0-9] field "$BOX/metrics" mem_pct' \
        'is 42 in_terminal "echo 42"' 'cp /etc/passwd "$BOX/workspace/"'; do
        run_four_at_once
        "$@"
        eval "$call"
    done
    never_down
}

test_a_connection_that_the_server_has_closed_is_not_used() {
    start_fake --tls good
    mount_fake
    every_call_works_after fake close_all
}

test_a_connection_that_was_reset_is_not_used() {
    start_fake --tls good
    mount_fake
    every_call_works_after fake reset_all
}

test_the_first_terminal_is_trusted_after_several_handshakes() {
    start_fake --tls good
    mount_fake metrics_ttl=0
    for _ in 1 2 3; do
        fake close_all
        cat "$BOX/metrics" >/dev/null
    done
    exec 3<>"$BOX/pty/new"
    echo 'echo $((6 * 7)); exit' >&3
    grep -q 42 <&3
}

all_closed_by_nginx() {
    eventually is '' ss -Htn state established dport = :8443
}

# backends: plain
test_behind_nginx_with_a_short_keep_alive() {
    start_fake
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy \
        -addext subjectAltName=IP:127.0.0.1 -keyout proxy.key -out proxy.pem 2>/dev/null
    cat >nginx.conf <<-EOF
		daemon off; master_process off; user root; pid $WORK/nginx.pid; events {}
		http {
		    access_log off; keepalive_timeout 1;
		    $(printf "%s_temp_path $WORK/temporary; " client_body proxy fastcgi uwsgi scgi)
		    server {
		        listen 127.0.0.1:8443 ssl;
		        ssl_certificate $WORK/proxy.pem; ssl_certificate_key $WORK/proxy.key;
		        location / {
		            proxy_pass ${FAKE_URL%/api/v1}; proxy_http_version 1.1; proxy_buffering off;
		            proxy_set_header Upgrade \$http_upgrade;
		            proxy_set_header Connection \$http_connection;
		        }
		    }
		}
	EOF
    detach "$WORK/nginx.log" nginx -e stderr -c "$WORK/nginx.conf" >/dev/null
    eventually has :8443 ss -ltn
    fake set ws_origin=wss://127.0.0.1:8443
    mount_source https://127.0.0.1:8443 "key_file=$KEY_FILE" "ca_file=$WORK/proxy.pem"
    every_call_works_after all_closed_by_nginx
}

test_a_service_that_refuses_for_a_moment_is_no_outage() {
    mount_fake
    mkdir "$BOX/exec/job"
    exec 4<"$BOX/exec/job"
    fake down refuse
    put /dev/fd/4/cmd 'echo ran'
    fake up_after_refusal
    is ran cat "$BOX/exec/job/stdout"
    never_down
}

test_a_terminals_host_may_refuse_for_a_moment() {
    mount_fake
    fake fault then_refuse route=terminal
    is 42 in_terminal 'echo 42'
    never_down
}

# backends: plain
test_a_check_that_is_reset_is_no_outage() {
    mount_fake
    fake fault reset route=whoami count=2
    fake fault reset route=terminal count=1
    expect_errno EIO open_terminal
    eventually requested 4 route=whoami # the mount's own, and the check's three
    never_down
}

streams_at_least() {
    (($(fake count route=stream) >= $1))
}

# backends: plain
test_resets_fail_only_calls_that_are_under_way() {
    start_fake --tls good
    mount_fake metrics_ttl=0
    for shell in {1..8}; do
        while [[ ! -e enough ]]; do
            in_guest "echo $shell" || true
            cat "$BOX/metrics"
        done >>seen 2>&1 &
    done
    endings=(reset_all close_all)
    for round in {1..10}; do
        eventually streams_at_least $((round * 8))
        fake "${endings[round % 2]}"
    done
    touch enough
    wait
    lacks 'No route to host' cat seen
    never_down
}

# backends: plain
test_a_writer_wakes_whoever_sends_its_backlog() {
    mount_fake
    fake set terminal=script
    mkdir "$BOX/pty/work"
    eventually is running field "$BOX/pty/work/status" state
    program queued_writes "$(daemon_pid)" "$BOX/pty/work"
}
