# Whole interactive programs, driven by tools that can only open, read and close.

test_python_by_plain_writes() {
    mount_fake
    program file_tools write "$BOX" python
}

test_python_by_rename() {
    mount_local
    program file_tools rename "$BOX" python
}

test_vim_by_plain_writes() {
    mount_local
    program file_tools write "$BOX" vim
}

test_vim_by_rename() {
    mount_fake
    program file_tools rename "$BOX" vim
}

test_top_by_plain_writes() {
    mount_fake
    program file_tools write "$BOX" top
}

test_top_by_rename() {
    mount_local
    program file_tools rename "$BOX" top
}

test_a_rename_does_not_wait_for_the_service() {
    mount_fake timeout=300
    fake fault stall route=terminal,stream
    mkdir "$BOX/pty/work" "$BOX/exec/job"
    put_by_rename "$BOX/pty/work/resize" '99 33'
    put_by_rename "$BOX/pty/work/data" 'stty size; exit'
    put_by_rename "$BOX/exec/job/cmd" 'echo ran'
    fake clear
    has '33 99' cat "$BOX/pty/work/data"
    is ran cat "$BOX/exec/job/stdout"
}
