# Everything at once under random faults. scripts/soak runs it at full length.
# backends of all: channel plain

test_no_hang_and_no_wrong_byte() {
    start_fake --tls good
    fake add_many 3
    if on_channel; then
        # Faults could send work to the plain path, where a break ends it. The sweep has those.
        mount_fake timeout=10 keepalive=5 scrollback=64K channel=require
        for box in "$MNT"/*; do
            BOX=$box in_guest true
        done
    else
        fake set terminal=echo
        mount_fake timeout=10 keepalive=5 scrollback=64K
    fi
    read -r seconds terminals report <<<"${ARGUMENTS:-5 12 /dev/stdout}"
    program soak "$seconds" "$terminals" >>"$report"
}
