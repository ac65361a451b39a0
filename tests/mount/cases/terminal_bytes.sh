# Every byte arrives, in order, in bounded memory.
# backends of all: channel plain

enter_raw_mode() {
    type_line "stty raw -echo; echo RE''ADY; $1"
    await_line 'READY$'
}

greeting_is_kept() {
    mount_fake
    fake set terminal=script 'greeting=prompt> '
    open_terminal
    sleep 1 # The first read comes late.
    fake frames close:1000
    is 'prompt> ' cat <&3
}

# backends: plain
test_a_prompt_in_the_upgrades_packet_is_kept() {
    greeting_is_kept
}

# backends: plain
test_a_prompt_in_the_upgrades_packet_is_kept_over_tls() {
    start_fake --tls good
    greeting_is_kept
}

# backends: plain
test_an_emoji_may_be_split_anywhere() {
    mount_fake
    fake set terminal=echo
    open_terminal
    local hex=f09f9982 bytes=('\xf0' '\x9f' '\x99' '\x82')
    for at in 1 2 3; do
        fake frames "hex:${hex:0:at*2}" "hex:${hex:at*2}0a"
        await_line '^🙂$'
        printf %b "${bytes[@]:0:at}" >&3
        printf %b "${bytes[@]:at}" '\n' >&3
        await_line '^🙂$'
    done
    is 6 grep -c 🙂 "$PTY/screen"
}

every_byte_passes() {
    program every_byte >bytes
    open_terminal
    enter_raw_mode 'head -c 256 > /tmp/bytes; cat /tmp/bytes; exec sleep 300'
    cat bytes >&3
    dd bs=256 count=1 iflag=fullblock status=none <&3 | cmp - bytes
}

test_every_byte_value_passes_both_ways() {
    mount_fake
    every_byte_passes
}

test_every_byte_value_passes_both_ways_on_local() {
    mount_local
    every_byte_passes
}

# backends: plain
test_text_frames_stay_out_and_fragments_join() {
    mount_fake
    fake set terminal=script
    open_terminal
    # "ab" and "cd" are one binary message; the exit frame comes in two halves too.
    fake frames 'text:{"type": "novel"}' text:junk output: raw:02026162 ping raw:80026364 \
        "raw:010f$(printf '{"type":"exit",' | od -An -tx1 | tr -d ' \n')" \
        "raw:800e$(printf '"exit_code":9}' | od -An -tx1 | tr -d ' \n')" close:1000
    is abcd cat <&3
    is 9 cat "$PTY/wait"
}

# backends: plain
test_one_huge_frame_arrives_whole_over_tls() {
    start_fake --tls good
    mount_fake scrollback=70K # so that the pause falls inside a TLS record
    fake set terminal=script
    open_terminal
    head -c 2K /dev/urandom >blob
    in_background head -c 2K "$PTY/data" >first
    fake frames "file:$WORK/blob"
    wait $! # a large frame with nothing after it still wakes its reader
    cmp first blob
    head -c 2K <&3 | cmp - blob

    head -c 8M /dev/urandom >blob
    fake frames "file:$WORK/blob" close:1000
    eventually is 1 field "$PTY/status" held_back
    eventually has 'ep_poll|epoll' cat "/proc/$(daemon_pid)/wchan"
    cmp - blob < <(cat <&3)
}

# expect_little_growth KIB_BEFORE
expect_little_growth() {
    expect_growth "$1" 12000
}

slow_reader_gets_everything() {
    open_terminal
    local before
    before=$(daemon_peak_rss)
    type_line 'echo; seq 2000000; exit'
    eventually is 1 field "$PTY/status" held_back
    program slow_reader <&3 | tr -d '\r' | grep -ax '[0-9]\+' | cmp - <(seq 2000000)
    is 0 field "$PTY/status" bytes_dropped
    is 0 cat "$PTY/wait"
    expect_little_growth "$before"
}

test_a_slow_reader_gets_every_byte() {
    measure_memory
    mount_fake
    slow_reader_gets_everything
}

test_a_slow_reader_gets_every_byte_over_tls() {
    measure_memory
    start_fake --tls good
    mount_fake
    slow_reader_gets_everything
}

test_a_slow_reader_gets_every_byte_on_local() {
    measure_memory
    mount_local
    slow_reader_gets_everything
}

paste_arrives() {
    head -c 1M /dev/urandom >blob
    open_terminal
    enter_raw_mode 'sleep 1; dd bs=64 count=16384 iflag=fullblock status=none | sha256sum; exit'
    local before
    before=$(daemon_peak_rss)
    cat blob >&3
    has "^$(sha256sum <blob)" cat <&3
    expect_little_growth "$before"
}

test_a_large_paste_reaches_a_slow_program() {
    measure_memory
    mount_fake
    paste_arrives
}

test_a_large_paste_reaches_a_slow_program_on_local() {
    measure_memory
    mount_local
    paste_arrives
}

test_a_writer_waits_for_a_guest_that_does_not_read() {
    measure_memory
    mount_fake
    open_terminal
    enter_raw_mode 'sleep 300'
    before=$(daemon_peak_rss)
    expect_errno EAGAIN dd if=/dev/zero of="$PTY/data" bs=64K count=4000 oflag=nonblock
    in_background dd if=/dev/zero of="$PTY/data" bs=64K count=4000
    is running field "$PTY/status" state
    interrupt $! KILL
    expect_little_growth "$before"
}

# backends: plain
test_each_open_replays_the_scrollback_and_gets_every_byte() {
    mount_fake scrollback=64K
    fake set terminal=script
    seq 200000 >numbers
    open_terminal
    fake frames output:early
    is early dd bs=5 count=1 status=none <&3
    exec 4<"$PTY/data" 5<"$PTY/data"
    fake frames "file:$WORK/numbers" close:1000
    cat <&3 >first &
    cat <&4 >second &
    eventually is 1 field "$PTY/status" held_back
    is running field "$PTY/status" state
    cat <&5 >third
    wait
    cmp first numbers
    cmp second <(printf early && cat numbers)
    cmp second third
}

test_closing_the_slow_reader_lets_the_others_go_on() {
    mount_fake scrollback=64K
    open_terminal
    exec 4<"$PTY/data"
    type_line 'seq 100000; exit'
    cat <&3 >seen 4<&- &
    eventually is 1 field "$PTY/status" held_back
    is elsewhere in_terminal 'echo elsewhere'
    exec 4<&-
    wait $!
    has '^100000' cat seen
}
