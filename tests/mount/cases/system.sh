# fstab, systemd, syslog, completion, quickstart and install-packages.

PROJECT=$TESTS/..

test_the_manuals_fstab_line_works_with_no_environment() {
    add_users
    start_fake
    grep ' fuse\.miosafs ' "$PROJECT/docs/miosafs.1.scd" |
        sed -e "s|^miosa /mnt/miosa|$FAKE_URL $MNT|" \
            -e "s|/etc/miosa.key|$KEY_FILE|; s|uid=1000|uid=4001|" >fstab
    mount_with env -i "ASAN_OPTIONS=$ASAN_OPTIONS" /bin/mount --fstab fstab --all
    is running as owner awk '$1 == "state" { print $2 }' "$BOX/metrics"
    mount --fstab fstab --all
    is 1 mount_count

    mount -t tmpfs none /run
    mkdir units
    SYSTEMD_FSTAB=$WORK/fstab SYSTEMD_PROC_CMDLINE='' \
        /lib/systemd/system-generators/systemd-fstab-generator "$WORK"/units{,,}
    test -L units/remote-fs.target.wants/*mnt.automount
    is '' sh -c 'systemd-analyze verify --man=no units/*mnt.mount units/*mnt.automount 2>&1'
}

test_the_user_unit_is_valid() {
    sed 's|@bindir@|/usr/local/bin|' "$PROJECT/src/cli/miosafs.service.in" >miosafs.service
    XDG_RUNTIME_DIR=$WORK is '' sh -c 'systemd-analyze verify --user --man=no miosafs.service 2>&1'
}

test_the_background_logs_to_syslog_and_the_foreground_does_not() {
    private_dev
    start_syslog
    start_fake
    outage() {
        fake down refuse
        expect_errno EHOSTUNREACH,EIO open_terminal
        eventually is down field "$MNT/.miosa/status" link
        fake up
        eventually is up field "$MNT/.miosa/status" link
    }
    mount_fake timeout=2
    outage
    has '^miosafs: the service answers again$' cat "$HARNESS/mnt.log"
    unmount
    mount_with miosafs "$FAKE_URL" "$MNT" -o "key_file=$KEY_FILE,state_dir=$STATE,timeout=2"
    outage
    eventually has "<29>[^<]* miosafs\[$(daemon_pid)\]: the service answers again" cat syslog
    has "mounted $FAKE_URL on $MNT" cat syslog
    is 1 sh -c 'grep -o "answers again" syslog | wc -l'
    lacks "$FAKE_KEY" cat syslog
}

# completes TYPED LINE: in a real bash, TYPED and a tab give LINE.
completes() {
    tmux -S tmux send-keys C-u "miosafs $1" Tab '|'
    eventually has "^> miosafs $2\|$" tmux -S tmux capture-pane -p
}

test_bash_completes_sources_options_and_paths() {
    mkdir boxes
    touch boxer my.key
    printf '%s\n' "PS1='> '" '. /usr/share/bash-completion/bash_completion' \
        ". '$PROJECT/src/cli/completion.sh'" >bashrc
    tmux -S tmux -f /dev/null new-session -d 'bash --rcfile bashrc'
    eventually has '^>' tmux -S tmux capture-pane -p
    completes lo 'local '
    completes '-o ro local box' '-o ro local boxes/'
    completes '--v' '--version '
    completes 'top --o' 'top --once '
    completes ssh 'ssh-config '
    completes 'attach --e' 'attach --escape='
    completes 'attach --escape=n' 'attach --escape=none '
    completes 'attach box' 'attach boxes/'
    completes 'run -C src --ti' 'run -C src --timeout='
    completes 'top box' 'top boxes/'
    completes '-o ro,key' '-o ro,key_file='
    completes '-o timeout=3,key_file=my' '-o timeout=3,key_file=my.key '
    completes '-o uid=0,scr' '-o uid=0,scrollback='
    tmux -S tmux kill-server
}

test_quickstart_shows_the_files_and_leaves_a_mount() {
    export MIOSAFS=miosafs
    mount_with "$PROJECT/scripts/quickstart" local "$MNT" >shown
    for line in '^mem_pct [0-9]' '43 132' '^hello' "fusermount3 -u $MNT$" "attach $BOX$"; do
        has "$line" cat shown
    done
    lacks QUICKSTART cat "$BOX/env"

    # A second run uses the mount, and wakes nothing.
    put "$BOX/ctl" stop
    has 'No sandbox is running' "$PROJECT/scripts/quickstart" local "$MNT"
    is stopped field "$BOX/status" state
}

# A system with no apt, on which only what `provide` makes can be found.
without_apt() {
    PATH=$WORK/bin PKG_CONFIG_LIBDIR=$WORK/pc "$@"
}

provide() {
    local name
    for name; do
        case $name in
        *.pc) printf 'Name: x\nDescription: x\nVersion: 1\n' >"pc/$name" ;;
        *) ln -s "$(type -P "$name")" bin ;;
        esac
    done
}

test_without_apt_the_scripts_name_what_is_missing_and_stop() {
    mkdir bin pc
    provide dirname realpath cc pkg-config fusermount3 meson ninja scdoc bwrap
    provide {libcurl,glib-2.0,jansson,ncursesw,libssh,openssl,libtsm,libuv,libwebsockets,zlib}.pc
    expect_status 1 without_apt "$PROJECT/scripts/quickstart" local "$MNT" >built 2>said
    is '' cat built
    expect_status 1 without_apt "$PROJECT/scripts/install-packages" 2>said_alone
    cmp said said_alone
    is "  fuse3.pc (in Debian's libfuse3-dev)
  musl-gcc (in Debian's musl-tools)" tail -n +2 said

    provide fuse3.pc musl-gcc
    without_apt "$PROJECT/scripts/install-packages" &>said
    is '' cat said
    expect_failure "valgrind \(in Debian's" without_apt "$PROJECT/scripts/test"
    rm bin/cc
    expect_failure 'wslay/wslay\.h' without_apt "$PROJECT/scripts/install-packages"
}

# An arm64 system that has all of its own packages. The file `calls` gets what would change it, and
# apt-get fails if its verb is $APT_FAILS.
pretend_arm64() {
    mkdir bin
    provide env
    printf '#!/bin/sh\nprintf installed\n' >bin/dpkg-query
    cat >bin/dpkg <<'END'
#!/bin/sh
case $1 in
--print-architecture) echo arm64 ;;
--print-foreign-architectures) echo "${FOREIGN:-}" ;;
*) echo "dpkg $*" >>calls ;;
esac
END
    cat >bin/apt-get <<'END'
#!/bin/bash
echo "apt-get $4 ${*: -1}" >>calls
[[ $4 != "${APT_FAILS:-}" ]]
END
    chmod +x bin/{dpkg,dpkg-query,apt-get}
}

# calls_of_install_packages [VARIABLE=VALUE...]
calls_of_install_packages() {
    : >calls
    env PATH="$WORK/bin" "$@" "$PROJECT/scripts/install-packages" &>said
    cat calls
}

test_on_arm64_the_script_brings_the_cross_compiler_or_leaves_dpkg_as_it_was() {
    pretend_arm64
    local tried=$'dpkg --add-architecture amd64\napt-get update update'
    is "$tried"$'\napt-get install musl-dev:amd64' calls_of_install_packages
    is "$tried"$'\ndpkg --remove-architecture amd64' calls_of_install_packages APT_FAILS=update
    has 'musl-dev:amd64 cannot be installed' cat said
    is "$tried" calls_of_install_packages APT_FAILS=update FOREIGN=amd64
    printf '#!/bin/sh\necho "${LIBRARIES:-}libz.a"\n' >bin/x86_64-linux-musl-gcc
    chmod +x bin/x86_64-linux-musl-gcc
    is "$tried"$'\napt-get install musl-dev:amd64' calls_of_install_packages
    is '' calls_of_install_packages LIBRARIES=/usr/lib/
}
