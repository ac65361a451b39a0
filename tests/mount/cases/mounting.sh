# Sources, options, and what the command leaves behind.

the_example() {
    cd "$BOX"
    expect_between "$(field metrics cpu_pct)" 0 100
    expect_between "$(field metrics mem_pct)" 0.1 100
    expect_between "$(field metrics disk_pct)" 0 100
    echo AGENT_BROWSER_IDLE_TIMEOUT_MS=60000 >>./env
    exec 3<>pty/new
    echo 132 43 >pty/resize
    echo 'stty size; echo $AGENT_BROWSER_IDLE_TIMEOUT_MS; exit' >&3
    cat <&3 >"$WORK/seen"
    has '43 132' cat "$WORK/seen"
    has '^60000' cat "$WORK/seen"
}

test_the_example_works_on_local() {
    mount_with mount -t fuse.miosafs local "$MNT" -o "state_dir=$STATE"
    the_example
}

test_the_example_works_on_a_service() {
    start_fake
    MIOSA_API_KEY=$FAKE_KEY MIOSA_BASE_URL=$FAKE_URL \
        mount_with mount -t fuse.miosafs miosa "$MNT" -o "state_dir=$STATE"
    the_example
}

test_the_example_works_over_tls() {
    start_fake --tls good
    mount_fake
    the_example
}

test_help_and_version() {
    miosafs --help >usage
    for option in key_file ca_file state_dir timeout metrics_ttl scrollback keepalive local; do
        has "$option" cat usage
    done
    mount_fake
    has "miosafs.* $(field "$MNT/.miosa/status" version)$" miosafs --version
}

test_missing_arguments_show_the_usage() {
    expect_status 2 miosafs local 2>said
    has 'SOURCE|[Uu]sage|--help' cat said
}

test_every_name_for_the_account_works() {
    start_fake
    export MIOSA_API_KEY=$FAKE_KEY MIOSA_BASE_URL=$FAKE_URL
    for source in miosa none miosafs; do
        mount_source "$source"
        is demo ls "$MNT"
        unmount
    done
}

test_a_url_works_with_or_without_its_suffix() {
    start_fake
    for url in "$FAKE_URL/" "${FAKE_URL%/api/v1}" "${FAKE_URL%api/v1}"; do
        MIOSA_API_KEY=$FAKE_KEY mount_source "$url"
        is demo ls "$MNT"
        unmount
    done
    requested 0 route=unknown
}

test_the_key_file_beats_the_variable() {
    MIOSA_API_KEY=msk_u_stale mount_fake
    is demo ls "$MNT"
    requested 0 credential=other
}

test_a_key_file_works_as_people_save_it() {
    start_fake
    for saved in "$FAKE_KEY" "$FAKE_KEY"$'\r\n' " $FAKE_KEY "$'\n\n' $'\xef\xbb\xbf'"$FAKE_KEY"; do
        printf %s "$saved" >"$KEY_FILE"
        mount_fake
        unmount
    done
}

test_relative_paths_survive_going_to_the_background() {
    start_fake --tls good
    mount_with miosafs "$FAKE_URL" "$MNT" -o key_file=../key,state_dir=here,ca_file=../fake/ca.pem
    append "$BOX/env" KEPT=yes
    is yes in_terminal 'echo $KEPT'
    grep -rq KEPT here
}

test_state_goes_under_xdg_state_home() {
    start_fake
    XDG_STATE_HOME=$WORK/xdg mount_with miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE"
    append "$BOX/env" KEPT=yes
    grep -rq KEPT xdg/miosafs
}

test_a_bad_key_is_refused_and_a_retry_works() {
    start_fake
    put "$KEY_FILE" msk_u_mistyped
    refused_by_fake key
    lacks mistyped cat said
    put "$KEY_FILE" "$FAKE_KEY"
    mount_fake
    is demo ls "$MNT"
}

test_a_missing_key_is_explained() {
    start_fake
    refused_mount 'key_file|MIOSA_API_KEY' "$FAKE_URL" "$MNT" -o "state_dir=$STATE"
    : >"$KEY_FILE"
    refused_by_fake "$KEY_FILE"
    rm "$KEY_FILE"
    refused_by_fake "$KEY_FILE"
    requested 0
}

test_a_key_cannot_add_a_header() {
    start_fake
    printf '%s\r\nX-Added: 1\n' "$FAKE_KEY" >"$KEY_FILE"
    refused_by_fake key
    requested 0
}

test_the_key_is_never_an_option() {
    start_fake
    refused_by_fake key "key=$FAKE_KEY"
    lacks "$FAKE_KEY" cat said
}

test_a_bad_option_is_named() {
    start_fake
    for option in frobnicate colour=red timeout=soon timeout=-1 timeout= metrics_ttl=x \
        scrollback=lots keepalive=never; do
        refused_by_fake "${option%=*}" "$option"
    done
}

test_a_bad_source_is_named() {
    start_fake
    export MIOSA_API_KEY=$FAKE_KEY MIOSA_BASE_URL=$FAKE_URL
    refused_mount locla locla "$MNT" -o "state_dir=$STATE"
    refused_mount 'ftp|http' "${FAKE_URL/http/ftp}" "$MNT" -o "state_dir=$STATE"
}

test_a_missing_mount_point_is_named() {
    refused_mount nowhere local "$WORK/nowhere" -o "state_dir=$STATE"
}

test_an_unreachable_service_is_explained() {
    start_fake
    fake down refuse
    refused_by_fake '127\.0\.0\.1|reach|connect' timeout=1
    fake down black_hole
    refused_by_fake '127\.0\.0\.1|reach|answer|time' timeout=1
}

test_a_server_that_is_not_the_service_is_refused() {
    start_fake
    fake fault html
    refused_by_fake .
}

test_plain_http_goes_only_to_loopback() {
    start_bystander
    MIOSA_API_KEY=msk_u_unused refused_mount 'https|loopback' "http://$BYSTANDER" "$MNT" \
        -o "state_dir=$STATE"
    absent contacted
}

test_an_untrusted_certificate_is_refused() {
    start_fake --tls wrong_ca
    refused_by_fake certificate "ca_file=$FAKE_CA"
    refused_by_fake 'certificate.*ca_file'
    refused_by_fake absent.pem ca_file=absent.pem
    requested 0
}

test_a_certificate_for_another_name_is_refused() {
    start_fake --tls wrong_name
    refused_by_fake certificate "ca_file=$FAKE_CA"
    requested 0
}

test_ctrl_c_during_the_start_leaves_no_mount() {
    start_fake
    fake fault stall
    mkdir "$MNT"
    env --default-signal miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,state_dir=$STATE" &
    eventually arrived
    kill -INT $!
    expect_status 1 wait $!
    fake clear
    eventually refute pgrep -x miosafs
    refute mounted
    mount_fake
}

test_fstab_options_work_with_no_environment() {
    start_fake
    local options=defaults,_netdev,nofail,noauto,user,relatime,x-systemd.automount
    options+=,key_file=$KEY_FILE,state_dir=$STATE
    local bare=(env -i "ASAN_OPTIONS=$ASAN_OPTIONS" "UBSAN_OPTIONS=$UBSAN_OPTIONS")
    mount_with "${bare[@]}" /usr/local/bin/miosafs "$FAKE_URL" "$MNT" -o "$options"
    is demo ls "$MNT"
    unmount
    mount_with "${bare[@]}" /bin/mount -t fuse.miosafs "$FAKE_URL" "$MNT" -o "$options"
    is demo ls "$MNT"
}

test_the_first_listing_is_never_empty() {
    start_fake
    mkdir "$MNT"
    for _ in {1..100}; do
        miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,state_dir=$STATE"
        is demo ls "$MNT"
        umount "$MNT"
    done
}

test_a_read_only_mount_changes_nothing() {
    mount_fake ro
    is running field "$BOX/metrics" state
    expect_errno EROFS append "$BOX/env" A=1
    expect_errno EROFS mkdir "$BOX/exec/job"
    expect_errno EROFS open_terminal
    requested 0 route=terminal
}

# backends: plain
test_unmounting_deletes_the_terminals() {
    mount_fake
    named_terminal one
    named_terminal two
    fake fault status route=terminal_delete status=503 count=1
    unmount
    no_terminals_left
    requested 2 route=terminal_delete answer=200
}

test_sigterm_deletes_the_terminals_and_unmounts() {
    mount_fake
    named_terminal one
    open_terminal
    cat <&3 >/dev/null 2>&1 &
    kill -TERM "$(daemon_pid)"
    expect_daemon_exit 0
    refute mounted
    no_terminals_left
    wait
}

test_a_mount_point_in_use_is_refused() {
    mount_fake
    expect_status 1 miosafs local "$MNT" -o "state_dir=$STATE" 2>said
    has 'already mounted.*fusermount3 -u' cat said
    is 1 mount_count
}

test_what_the_daemon_needs_cannot_be_inside_the_mount() {
    start_fake --tls good
    mkdir "$MNT"
    ln -s "$MNT" link
    cp "$KEY_FILE" "$FAKE_CA" "$MNT"
    for option in state_dir={"$MNT",link/new/deeper,new/../link/x} key_file=link/key \
        "ca_file=$MNT/ca.pem"; do
        refused_by_fake 'inside the mount point' "$option"
    done
    is $'ca.pem\nkey' ls "$MNT"
}

test_values_may_hold_commas_and_a_tilde() {
    start_fake
    cp "$KEY_FILE" "$HOME/a,b"
    mount_with miosafs -o 'key_file=~/a\,b' "$FAKE_URL" "$MNT" -o 'state_dir="c, d",dev,suid' \
        -o timeout=2.5,scrollback=2MiB,ro,rw
    test -d 'c, d'
    is "$FAKE_URL" findmnt -no SOURCE "$MNT"
    has '^rw,nosuid,nodev' findmnt -no OPTIONS "$MNT"
}

test_the_daemon_lets_go_of_its_caller() {
    start_fake
    mkdir "$MNT"
    # The substitution ends only when nobody holds its pipe.
    is '' bash -c 'miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,state_dir=$STATE" 7>&1 2>&1'
    mount_with true
    is / readlink "/proc/$(daemon_pid)/cwd"
    has "^ *$(daemon_pid)$" ps -o sid= "$(daemon_pid)"
}

test_libfuses_options_reach_the_kernel() {
    mount_fake noexec fsname=work max_read=8192
    has '^work +rw,nosuid,nodev,noexec.*max_read=8192' findmnt -no SOURCE,OPTIONS "$MNT"
}

test_a_second_ctrl_c_leaves_the_clean_up_to_the_next_mount() {
    mount_fake timeout=60
    named_terminal one
    fake fault reset route=terminal_delete
    kill -INT "$(daemon_pid)"
    eventually arrived route=terminal_delete
    kill -INT "$(daemon_pid)"
    expect_daemon_exit 0
    refute mounted
    has . fake terminals
    fake clear
    mount_fake
    eventually no_terminals_left
}

test_auto_unmount_clears_the_mount_of_a_killed_daemon() {
    for _ in 1 2 3; do
        mount_fake auto_unmount
        kill -KILL "$(daemon_pid)"
        expect_daemon_exit 137
        eventually refute mounted
    done
}
