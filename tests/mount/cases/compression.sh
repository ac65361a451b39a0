# What travels on the channel is compressed, and a flood leaves room for small calls.

# bytes_of in|out COMMAND...: what the channel has carried that way while the command ran.
bytes_of() {
    local column=1 before
    [[ $1 == in ]] || column=2
    before=$(fake traffic | awk "{ sum += \$$column } END { print sum }")
    "${@:2}" >result
    fake traffic | awk "{ sum += \$$column } END { print sum - $before }"
}

# 100 KB: after more than that, compression may rightly stop on a link as fast as this one.
make_text() {
    printf 'the same line of text, again and again%.0s\n' {1..2564} >text
}

test_a_commands_output_and_input_shrink() {
    mount_checked
    make_text
    cp text "$(guest_file /workspace)"
    in_guest true
    expect_between "$(bytes_of out miosafs run -n demo cat text)" 1 10000 'bytes out'
    cmp text result
    expect_between "$(bytes_of in miosafs run demo sha1sum <text)" 1 10000 'bytes in'
    is "$(sha1sum <text)" cat result
}

test_a_files_content_shrinks_both_ways() {
    mount_checked
    make_text
    ls "$BOX/workspace/"
    expect_between "$(bytes_of in cp text "$BOX/workspace/stored")" 1 10000 'bytes in'
    cmp text "$(guest_file /workspace/stored)"
    in_guest 'tr a-z A-Z <stored >other'
    expect_between "$(bytes_of out cat "$BOX/workspace/other")" 1 10000 'bytes out'
    cmp result "$(guest_file /workspace/other)"
}

test_a_terminals_output_shrinks() {
    mount_checked
    make_text
    cp text "$(guest_file /workspace)"
    in_guest true
    expect_between "$(bytes_of out in_terminal 'cat /workspace/text')" 1 50000 'bytes out'
    expect_between "$(grep -c 'again and again' result)" 2564 2564 lines
}

test_variables_are_never_compressed() {
    mount_checked
    in_guest true
    put "$BOX/env" "LONG=$(printf 'x%.0s' {1..20000})"
    expect_between "$(bytes_of in in_guest 'echo ${#LONG}')" 20000 30000 'bytes in'
    is 20000 cat result
}

test_the_program_travels_compressed() {
    mount_fake channel=require
    is ran in_guest 'echo ran'
    read -r sent _ < <(fake traffic)
    expect_between "$sent" 1 175000 'bytes sent'
}

test_a_guest_without_gzip_gets_the_program_as_it_is() {
    start_fake
    fake replace demo /usr/bin/gzip $'#!/bin/sh\nexit 127\n'
    mount_fake channel=require
    is ran in_guest 'echo ran'
    read -r sent _ < <(fake traffic)
    expect_between "$sent" "$(stat -c %s /usr/local/bin/miosafs-guest)" 400000 'bytes sent'
}

# Unpaced, it would within seconds queue more than the link carries in a minute.
test_small_calls_pass_a_terminals_flood_on_a_slow_link_which_lets_the_sandbox_sleep() {
    start_fake
    fake set output_rate=200000
    mount_fake
    put "$BOX/workspace/old" content
    named_terminal work
    cat "$PTY/data" >seen &
    put "$PTY/data" 'base64 /dev/urandom'
    WAIT_MAX=60 eventually has '^[0-9]{7}' stat -c %s seen
    mv "$BOX/workspace/old" "$BOX/workspace/new"
    is content in_guest 'cat new'
    fake change demo timeout_sec=6
    fake set idle_clock=true
    WAIT_MAX=60 eventually is stopped fake show demo state
    never_woken
}
