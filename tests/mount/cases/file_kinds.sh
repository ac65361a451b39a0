# What all snapshot and control files have in common, and writing by rename.

test_every_read_size_gives_one_content() {
    mount_fake
    named_terminal work
    expect_errno EINVAL append "$BOX/env" 'not an assignment'
    for file in "$BOX"/{metrics,metrics.json,env,status,status.json,errors,reverses,ctl} \
        "$MNT"/.miosa/{help,status,errors} "$PTY"/{status,resize,screen,ctl}; do
        program snapshot_reads "$file"
    done
}

test_an_open_keeps_its_content_while_the_file_changes() {
    mount_fake
    put "$BOX/env" FIRST=aaaaaaaaaaaa
    exec 4<"$BOX/env"
    is FIRST=a dd bs=7 count=1 status=none <&4
    put "$BOX/env" SECOND=b
    is 9 stat -c %s "$BOX/env"
    is 19 stat -c %s - <&4
    is aaaaaaaaaaa cat <&4
}

test_reading_from_the_start_renders_afresh() {
    mount_fake
    is NEW=1 program reread "$BOX/env" sh -c 'echo NEW=1 > "$BOX/env"'
}

test_a_large_file_is_whole_in_every_tool() {
    mount_fake
    for number in {1000..1399}; do
        printf 'NAME_%d=%040d\n' "$number" "$number"
    done >large
    cp large "$BOX/env"
    dd if="$BOX/env" status=none | cmp - large
    is "$(<large)" cat "$BOX/env"
    busybox cat "$BOX/env" | cmp - large
    cp "$BOX/env" copy
    cmp copy large
    is 20400 wc -c <"$BOX/env"
    is "$(tail -n 2 large)" tail -n 2 "$BOX/env"
    program read_whole "$BOX/env" | cmp - large
    for shell in bash dash; do
        is "$(printf %040d 1399)" $shell -c '. "$BOX/env"; echo $NAME_1399'
    done
}

test_stat_never_waits_for_the_service() {
    mount_fake timeout=300
    fake fault stall
    is 4096 stat -c %s "$BOX/metrics"
    stat "$BOX"/{status,status.json,metrics.json,env} >/dev/null
}

test_snapshots_cannot_be_written_or_removed() {
    mount_fake
    for name in metrics status errors; do
        expect_errno EACCES,EPERM put "$BOX/$name" x
        expect_errno EPERM rm -f "$BOX/$name"
    done
}

test_changing_attributes_succeeds_and_does_nothing() {
    mount_fake
    before=$(stat -c '%a %u' "$BOX/env" && cat "$BOX/env")
    chmod 777 "$BOX/env"
    chown 0:0 "$BOX/env"
    touch -d 2001-01-01 "$BOX/env"
    expect_equal "$(stat -c '%a %u' "$BOX/env" && cat "$BOX/env")" "$before"
}

test_a_ctl_reads_as_comments_that_can_be_written_back() {
    mount_fake
    named_terminal work
    mkdir "$BOX/exec/job"
    for pair in "$BOX pty" "$BOX exec" "$PTY "{hangup,remove,keys,quiet,deadline} \
        "$BOX/exec/job "{timeout,kill,remove}; do
        cat "${pair% *}/ctl" >verbs
        has "${pair#* }" cat verbs
        lacks '^[^#]' cat verbs
        cp verbs "${pair% *}/ctl"
    done
    is running field "$PTY/status" state
    is '' cat "$BOX/errors"
}

test_a_temporary_is_a_file_until_it_is_renamed() {
    mount_fake
    put "$BOX/draft" A=1
    append "$BOX/draft" B=2
    is $'A=1\nB=2' cat "$BOX/draft"
    has IDLE_TIMEOUT cat "$BOX/env"
    mv "$BOX/draft" "$BOX/env"
    is $'A=1\nB=2' cat "$BOX/env"
    absent "$BOX/draft"
    put "$BOX/draft" C=3
    rm "$BOX/draft"
    absent "$BOX/draft"

    open_terminal
    for file in "$PTY"/{data,resize,ctl}; do
        touch "$file.tmp"
        mv "$file.tmp" "$file"
    done
    is 0 field "$PTY/status" bytes_in
}

test_a_rename_reports_bad_input() {
    mount_fake
    named_terminal work
    put "$BOX/env" A=1
    # mv words EINVAL in its own way.
    for target in "$BOX/env" "$BOX/ctl" "$PTY/resize" "$PTY/ctl"; do
        put "$target.tmp" 'utter nonsense'
        expect_refused EINVAL busybox mv "$target.tmp" "$target"
    done
    is A=1 cat "$BOX/env"
    is '120 30' cat "$PTY/resize"
}

test_a_temporary_cannot_replace_a_snapshot() {
    mount_fake
    expect_errno EACCES,EPERM put_by_rename "$BOX/status" 'state forged'
    is running field "$BOX/status" state
}

create_many() {
    for number in {1..20000}; do
        : >"$BOX/t$number" || return
    done
}

test_temporaries_are_bounded() {
    mount_fake
    expect_refused EFBIG,ENOSPC dd if=/dev/zero of="$BOX/huge" bs=1M count=300
    rm "$BOX/huge"
    expect_refused ENOSPC,EDQUOT create_many
}
