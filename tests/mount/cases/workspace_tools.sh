# Everyday programs leave the guest with what they leave in a local directory.
# backends of all: channel plain

make_sample_tree() {
    mkdir -p sample/{sub/deep,empty,private}
    echo small >sample/small
    : >sample/nothing
    head -c 200000 /dev/urandom >sample/sub/large
    printf '#!/bin/sh\necho ran\n' >sample/sub/deep/script
    echo fixed >sample/read-only
    ln -s ../small sample/sub/link
    chmod 755 sample/sub/deep/script
    chmod 444 sample/read-only
    chmod 640 sample/small
    chmod 700 sample/private
    local second=1000000000 path
    while read -r path; do
        touch -hd "@$((second += 1001)).123456789" "$path"
    done < <(find sample -depth)
}

# check_copies TIME: cp, rsync and tar, in and out.
check_copies() {
    make_sample_tree
    cp -a sample "$WS/cp"
    rsync -a sample/ "$WS/rsync"
    mkdir "$WS/tar"
    tar c --format=posix -C sample . | tar x -C "$WS/tar"
    sync "$WS/"
    for copy in cp rsync tar; do
        same_tree sample "$GUEST/$copy" "$1"
    done
    cp -a "$WS/cp" back
    same_tree sample back "$1"
    is '' rsync -ai sample/ "$WS/tar"
    is ran "$WS/cp/sub/deep/script"
    touch -d @-86400.25 sample/nothing "$WS/cp/nothing"
    same_tree sample "$GUEST/cp" "$1"
    rm -r "$WS/rsync"
    is $'cp\ntar' ls -A "$GUEST"
}

edit() {
    sed -i s/small/edited/ "$1/small"
    vim -u NONE -i NONE -N -es --cmd 'set directory=. updatecount=200' \
        -c 'normal Goecho more' -c wq "$1/sub/deep/script"
    vim -u NONE -i NONE -N -es -c 'set backupcopy=yes' -c 'normal Oadded' -c wq "$1/small"
    echo appended >>"$1/small"
    truncate -s 100000 "$1/sub/large"
    printf middle | dd of="$1/sub/large" bs=6 seek=9 conv=notrunc status=none
    : >"$1/sub/emptied"
    mv -T "$1/private" "$1/empty"
    mv "$1/nothing" "$1/sub/link"
    chown 1234:1234 "$1/read-only" || [[ $1 == sample ]]
}

check_edits() {
    edit sample
    edit "$WS/cp"
    same_tree sample "$GUEST/cp" -
    same_tree sample "$WS/cp" -
    is '' cat "$BOX/errors"
}

test_copy_and_edit() {
    mount_workspace fake
    check_copies %T@
    check_edits
}

test_copy_and_edit_with_busybox_and_short_commands() {
    mount_workspace busybox
    check_copies %Ts
    check_edits
}

test_copy_and_edit_on_the_local_server() {
    mount_workspace local
    check_copies %T@
    check_edits
}

test_random_operations_agree_with_a_local_directory() {
    mount_workspace local
    for seed in 1 15; do
        mkdir "model$seed" "$WS/$seed"
        program workspace_model "$seed" 400 "model$seed" "$WS/$seed" "$GUEST/$seed"
    done
    no_staged_files
}

test_random_operations_agree_with_busybox_and_short_commands() {
    mount_workspace busybox
    mkdir model
    program workspace_model 3 200 model "$WS" "$GUEST"
}

check_odd_names() {
    local names=(' a b ' $'line\nbreak\n' -rf "it's \"q\" \\" '$(touch x);`id`*' '%2F+&=#?' $'\xff\xfe'
        'é😀' ..x "$(printf 'n%.0s' {1..255})")
    head -c 70000 /dev/urandom >large
    for root in "$WORK/model" "$WS/odd"; do
        mkdir "$root"
        for name in "${names[@]}"; do
            mkdir "$root/$name"
            printf %s "$name" >"$root/$name/first"
            mv "$root/$name/first" "$root/$name/$name"
            ln -s -- "$name" "$root/$name/link"
        done
        cp large "$root/${names[6]}/${names[1]}"
    done
    same_tree model "$GUEST/odd" -
    # Through nodes that have no copy yet.
    cp -a "$GUEST/odd" "$GUEST/again"
    in_guest true
    same_tree model "$WS/again" -
    rm -r "$WS/odd"
    eventually is again ls -A "$GUEST"
    expect_refused ENAMETOOLONG touch "$WS/${names[9]}x"
}

test_any_name() {
    mount_workspace fake
    check_odd_names
}

test_any_name_with_busybox_and_short_commands() {
    mount_workspace busybox
    check_odd_names

    # The longest path makes scripts and a URL that are too long to send as they are.
    cd "$WS"
    for _ in {1..15}; do
        mkdir "$(printf %0255d 0)"
        cd ./0*
    done
    echo deep >"$(printf %0160d 1)"
    expect_refused ENAMETOOLONG touch "$(printf %0161d 1)"
    find "$GUEST" -name '0*1' -execdir sed -i s/deep/deeper/ {} +
    in_guest true
    is deeper cat ./0*1
}

test_any_name_on_the_local_server() {
    mount_workspace local
    check_odd_names
}

test_a_large_file_goes_in_and_out_in_little_memory() {
    measure_memory
    mount_workspace local
    open_terminal
    local sum round=0 size=400000000
    if on_channel; then
        size=100000000 # a terminal under sanitizers is slow
    fi
    openssl rand -out large $size
    sum=$(cksum <large)
    {
        cp large "$WS/in"
        rm large
        in_guest 'mv in out'
        cksum <"$WS/out" >sum
    } &
    while kill -0 $! 2>/dev/null; do
        type_line "echo round\$((++round))"
        await_line "round$((++round))\$"
        sleep 0.1
    done
    wait $!
    is "$sum" cat sum
    is "$sum" cksum <"$GUEST/out"
    expect_between "$round" 3 10000 'answers of the terminal'
    expect_between "$(daemon_peak_rss)" 1 $((64 << 10)) "the daemon's peak memory in KiB"
}
