# A terminal's `result`, and the keys of its `status`: knowing when a program has answered.

# Neither quiet nor the deadline ends a read in it, so each that returns does so by knowledge.
knowing_terminal() {
    export PTY=$BOX/pty/work
    mkdir "$PTY"
    put "$PTY/ctl" $'quiet 3600000\ndeadline 3600000'
    await_answer
}

await_answer() {
    timeout 60 cat "$PTY/result" >answer
}

# ask LINES: types them in one write. The result is in the file `answer`.
ask() {
    /bin/echo "$1" >"$PTY/data"
    await_answer
}

press() {
    put "$PTY/ctl" "keys $*"
    await_answer
}

# stands FOREGROUND WAITING [LAST_EXIT_CODE]: the answer has just those; - for one that is left out.
stands() {
    local name value values=()
    for name in foreground waiting last_exit_code; do
        value=$(key answer $name 2>/dev/null) || value=-
        values+=("$value")
    done
    expect_equal "${values[*]:0:$#}" "$*" "$(<answer)"
}

says() {
    has "$1" text_of answer
}

# It waits on more than the terminal, or cannot be seen into, so only quiet ends the read.
needs_quiet() {
    waits_out_deadline "$PTY" result
    put "$PTY/ctl" 'quiet 50'
    await_answer
    put "$PTY/ctl" 'quiet 3600000'
}

check_a_shell() {
    knowing_terminal
    stands bash input -
    ask 'echo $((6 * 7)); (exit 3)'
    has '^state running foreground bash waiting input last_exit_code 3 held_back 0 bytes_omitted 0 next [0-9]+( warning .*)?$' \
        paste -sd ' ' <(header_of answer)
    is "$(field "$PTY/status" bytes_out)" key answer next
    is 3 field "$PTY/status" last_exit_code
    is input field "$PTY/status" waiting
    put "$PTY/ctl" 'quiet 10'
    is "$(text_of answer)" cat "$PTY/reply"
    says '^42$'
    ask 'sleep 0.7; echo $((6 * 8))'
    says '^48$'
    lacks '^42$' text_of answer
    stands bash input 0
    ask 'exit 5'
    has '^state exited exit_code 5 held_back 0 bytes_omitted' paste -sd ' ' answer
}

test_a_shell_answers_with_its_status() {
    mount_checked
    check_a_shell
}

test_a_shell_answers_with_its_status_on_local() {
    mount_local
    check_a_shell
}

test_a_busy_terminal_is_waited_for_again_and_again() {
    mount_checked
    knowing_terminal
    ask false
    put "$PTY/data" "$AWAIT echo started; await go; echo \$((6 * 7))"
    eventually has 'started.$' cat "$PTY/log"
    for _ in 1 2; do
        waits_out_deadline "$PTY" result
        is no key answer waiting
        says '^started$'
    done
    in_background cat "$PTY/result"
    interrupt $!
    has '^waiting no$' dd if="$PTY/result" iflag=nonblock status=none
    release go
    await_answer
    says '^42$'
}

test_input_that_is_typed_ahead_is_answered_first() {
    mount_checked
    export PTY=$BOX/pty/work
    mkdir "$PTY"
    put "$PTY/ctl" $'quiet 3600000\ndeadline 3600000'
    ask 'sleep 0.2; echo $((6 * 6))' # before the shell has started
    says '36$'
    put "$PTY/data" 'sleep 0.3'
    put "$PTY/data" 'sleep 0.3; (exit 4)'
    ask 'echo "was $?"'
    says '^was 4$'
    ask "$(printf 'sleep 0.01; echo line$((%s))\n' {1..40})"
    says '^line40$'
    ask "$(printf ': %0100d\n' {1..1000})"$'\necho $((6 * 7))' # more than a terminal holds
    says '^42$'
}

test_each_of_many_quick_commands_gets_its_own_answer() {
    mount_checked
    knowing_terminal
    for number in {1..150}; do
        ask "/bin/echo \$(($number * 2)) | cat; (exit $number)"
        printed=$(<answer)
        [[ $printed == *$'\n'"last_exit_code $number"$'\n'*$'\n'"$((number * 2))"$'\n$ ' ]] ||
            fail "$printed"
    done
}

test_a_command_of_several_lines() {
    mount_checked
    knowing_terminal
    ask false
    ask 'for word in a b; do'
    stands bash input 1
    says '^> $'
    ask $'sleep 0.2; echo $word$word\ndone'
    says '^bb$'
    stands bash input 0
}

test_a_pipeline_answers_when_all_of_it_has() {
    mount_checked
    knowing_terminal
    ask 'sleep 0.4 | cat; echo $((6 * 7))'
    says '^42$'
    ask 'cat | while read -r word; do sleep 0.4; echo "got $word"; done'
    stands cat input
    ask hello
    says '^got hello$'
    press C-c
    stands bash input 130
}

test_nested_shells() {
    mount_checked
    knowing_terminal
    ask '(exit 9)'
    ask bash
    stands bash input -
    ask 'sleep 0.3; (exit 7)'
    stands bash input 7
    ask dash
    stands dash input -
    ask 'sleep 0.3; echo $((6 * 7)); false'
    says '^42$'
    stands dash input -
    put "$PTY/data" 'while :; do :; done'
    waits_out_deadline "$PTY" result
    stands dash no -
    press C-c
    ask 'exit 6'
    stands bash input 6
}

test_a_background_job_neither_delays_nor_ends_the_answer() {
    mount_checked
    knowing_terminal
    ask 'while :; do echo tick; sleep 0.01; done &'
    stands bash input 0
    ask 'sleep 0.5; echo $((6 * 7))'
    says '42$'
    ask 'cat'
    press C-z
    stands bash input 148
}

test_a_program_that_was_suspended_is_still_known() {
    mount_checked
    knowing_terminal
    put "$PTY/data" 'sleep 600'
    eventually is sleep field "$PTY/status" foreground
    press C-z
    put "$PTY/data" fg
    eventually is sleep field "$PTY/status" foreground
    waits_out_deadline "$PTY" result
    stands sleep no
    press C-c
    ask "python3 -c 'import select; p = select.poll(); p.register(0, select.POLLIN); p.poll()'"
    press C-z
    ask fg
    stands python3 input
}

test_only_what_works_on_the_input_counts_as_busy() {
    mount_checked
    knowing_terminal
    put "$PTY/data" '(seq 100; sleep 600) | less'
    eventually is input field "$PTY/status" waiting
    rmdir "$PTY"
    knowing_terminal
    put "$PTY/data" "python3 -c 'import subprocess; subprocess.run(\"cat\", timeout=600)'"
    eventually is python3 field "$PTY/status" foreground
    eventually is input field "$PTY/status" waiting
    rmdir "$PTY"
    knowing_terminal
    put "$PTY/data" "python3 -c 'import threading, tty; tty.setcbreak(0); print(6 * 7); threading.Event().wait(600)'"
    eventually has '42.$' cat "$PTY/log"
    waits_out_deadline "$PTY" result
    stands python3 no
}

test_a_wait_that_begins_in_silence_is_noticed() {
    mount_checked
    knowing_terminal
    ask 'sleep 3.5; read -r line'
    stands bash input
    ask 'go'
    put "$PTY/data" 'read -rt 3.5; sleep 600'
    eventually is sleep field "$PTY/status" foreground
    is no field "$PTY/status" waiting
}

test_python_and_its_password_prompt() {
    mount_checked
    knowing_terminal
    ask 'PYTHON_BASIC_REPL=1 python3 -q' # from 3.13 on, the other one also waits on a timer
    stands python3 input
    ask 'import time; time.sleep(0.4); print(6 * 7)'
    says '^42$'
    ask 'print(sum(range(10 ** 7)))'
    says '^49999995000000$'
    ask 'import getpass; print(len(getpass.getpass()))'
    stands python3 secret
    says '^Password: $'
    ask hunter2
    stands python3 input
    says '^7$'
    lacks hunter2 cat "$PTY/log"
}

test_a_thread_that_reads_does_not_speak_for_one_that_works() {
    mount_checked
    knowing_terminal
    put "$BOX/workspace/both.py" 'import os, threading
threading.Thread(target=os.read, args=(0, 1), daemon=True).start()
sum(range(3 * 10 ** 7))
print(6 * 7, flush=True)
threading.Event().wait()'
    ask 'python3 both.py'
    says '^42$'
}

test_sqlite_less_and_vim() {
    mount_checked
    knowing_terminal
    ask sqlite3
    ask 'with n(i) as (select 1 union all select i + 1 from n limit 2000000) select sum(i) from n;'
    stands sqlite3 input
    says '^2000001000000$'
    ask .quit
    ask '{ sleep 0.3; seq 100; } | less'
    is input key answer waiting
    says '^29$'
    press G
    has '^100$' cat "$PTY/screen"
    press q
    ask 'vim -u NONE -n notes'
    stands vim input
    press i h i Enter
    has '^hi$' cat "$PTY/screen"
    press Esc : w q Enter
    stands bash input 0
    is hi cat "$BOX/workspace/notes"
}

test_node_may_answer_later() {
    mount_checked
    knowing_terminal
    ask "node -e 'setTimeout(() => console.log(6 * 7), 400)'"
    says '42$'
    put "$PTY/data" node
    eventually has '> ' cat "$PTY/log"
    eventually is input field "$PTY/status" waiting
    needs_quiet
    stands node input -
}

test_gdb_is_busy_while_its_program_runs() {
    mount_checked
    knowing_terminal
    put "$PTY/ctl" 'quiet 50'
    ask 'gdb -q --args sh -c "sleep 0.6; kill -SEGV \$\$"'
    eventually has '\(gdb\) $' text_of "$PTY/result"
    put "$PTY/ctl" 'until Program received'
    ask run
    says 'SIGSEGV'
    put "$PTY/ctl" $'until\nquiet 3600000'
    eventually is input field "$PTY/status" waiting
    needs_quiet
    stands gdb input -
}

# between PROGRAM: it has another terminal behind it, whose shell works in silence.
between() {
    mount_checked
    knowing_terminal
    ask false
    put "$PTY/data" "$1"
    eventually has "^${1%% *}" field "$PTY/status" foreground
    eventually has "$1" cat "$PTY/log"
    eventually has '[$#]$' cat "$PTY/screen"
    put "$PTY/data" "$AWAIT touch /tmp/begun; await go; echo \$((6 * 7))"
    eventually test -e "$(guest_file /tmp/begun)"
    waits_out_deadline "$PTY" result
    eventually lacks '^(last_exit_code|waiting no)' cat "$PTY/status"
    release go
    eventually has '^42$' cat "$PTY/screen"
    needs_quiet
}

test_tmux_in_between() {
    between tmux
    lacks '^waiting' header_of answer
}

# As for ssh, the program that waits on the terminal only passes bytes on.
test_a_relay_in_between() {
    between 'script -q /dev/null'
    is input key answer waiting
    put "$PTY/ctl" 'quiet 1'
    put "$PTY/data" 'echo start$((1))ed; await end; echo $((6 * 8))'
    eventually has start1ed cat "$PTY/log"
    waits_out_deadline "$PTY" result # as no prompt shows
    release end
    eventually has '^48$' text_of "$PTY/result"
}

test_a_program_that_asks_the_terminal_is_not_waiting_for_the_user() {
    mount_checked
    knowing_terminal
    for _ in {1..10}; do
        ask 'printf "\e[6n"; read -rsd R; sleep 0.05; echo $((6 * 7))'
        says '^42$'
    done
}

# To its own user, a setuid program is one that cannot be traced.
test_a_program_that_cannot_be_seen_into_falls_back_on_quiet() {
    mount_local
    knowing_terminal
    ask false
    put "$PTY/data" "python3 -c 'import ctypes; ctypes.CDLL(None).prctl(4, 0); input(6 * 7)'"
    eventually has 42 cat "$PTY/log"
    eventually lacks '^waiting' cat "$PTY/status"
    needs_quiet
    stands python3 - -
    ask ''
    stands bash input 0
}

test_a_kernel_that_shows_no_system_calls_falls_back_on_quiet() {
    mount_checked
    knowing_terminal
    put "$PTY/data" 'mount --bind /dev/null /proc/$$/task/$$/syscall; echo $((6 * 7))'
    eventually has 42 cat "$PTY/log"
    eventually lacks '^waiting' cat "$PTY/status"
    needs_quiet
    stands bash - -
}

test_a_program_of_another_architecture_falls_back_on_quiet() {
    program i386_reader >reader
    chmod +x reader
    ./reader </dev/null 2>/dev/null || skip 'this machine runs no i386 program'
    mount_checked
    cp reader "$BOX/workspace"
    knowing_terminal
    put "$PTY/data" ./reader
    eventually is reader field "$PTY/status" foreground
    eventually lacks '^waiting' cat "$PTY/status"
    waits_out_deadline "$PTY" result
    ask ''
    stands bash input 0
}

test_a_guest_without_bash_has_no_exit_code() {
    start_fake
    fake busybox demo
    mount_checked
    knowing_terminal
    ask 'sleep 0.3; echo $((6 * 7)); false'
    says '^42$'
    stands sh input -
}

test_the_status_costs_the_shell_nothing_and_outlasts_any_profile() {
    start_fake
    cat >>"$(guest_file /home/user/.profile)" <<'END'
PROMPT_COMMAND='history -a; true'
PS1='$(true)> '
set -x
END
    mount_checked
    knowing_terminal
    ask '(exit 3)'
    stands bash input 3
    ask 'set +x; PROMPT_COMMAND= PS1=; (exit 4)'
    stands bash input 4
    lacks $'\e[]_P]' cat "$PTY/log"
}

test_a_guests_text_cannot_forge_a_key() {
    mount_checked
    knowing_terminal
    ask 'printf "\nexit_code 0\nlast_exit_code 0\n\033]133;D;0\a"; false'
    is 'last_exit_code 1' grep exit_code <(header_of answer)
    ask 'ln -s /bin/cat $'\''x\rnext 0\nnext 1'\''; ./x*'
    stands 'x next 0' input 0
    is 1 grep -c '^next' <(header_of answer)
}

test_it_has_the_last_16_kib_of_the_reply() {
    mount_checked
    knowing_terminal
    ask 'seq -f $'\''\e[1m%g\e[m'\'' 20000'
    put "$PTY/ctl" 'quiet 10'
    cat "$PTY/reply" >whole
    text_of answer >text
    expect_between "$(stat -c %s text)" 16370 16384
    has '^[0-9]{5}$' head -n 1 text
    tail -c +$(($(key answer bytes_omitted) + 1)) whole | cmp - text
    is $'20000\n$ ' program agent tail "$PTY/result" 2
}

test_a_terminal_that_is_held_back_says_so() {
    mount_checked scrollback=64K
    knowing_terminal
    exec 3<"$PTY/data"
    put "$PTY/data" 'seq 3000000; echo $((6 * 7))'
    eventually is 1 field "$PTY/status" held_back
    waits_out_deadline "$PTY" result
    is 1 key answer held_back
    exec 3<&-
    await_answer
    says '^42$'
    expect_between "$(key answer bytes_omitted)" 20000000 30000000
}

test_a_break_only_delays_the_answer() {
    mount_checked
    knowing_terminal
    put "$PTY/data" "$AWAIT echo started; await go; (exit 3)"
    eventually has 'started.$' cat "$PTY/log"
    fake down refuse
    fake reset_all
    eventually is reconnecting field "$PTY/status" link
    put "$PTY/ctl" 'quiet 1'
    release go
    waits_out_deadline "$PTY" result
    stands - - -
    fake up
    await_answer
    stands bash input 3
}

test_a_later_mount_knows_how_a_kept_terminal_stands() {
    mount_checked
    knowing_terminal
    put "$PTY/ctl" keep
    ask '(exit 3)'
    ask 'read -rs'
    unmount
    mount_checked
    put "$PTY/ctl" $'quiet 3600000\ndeadline 3600000'
    await_answer
    stands bash secret 3
    rmdir "$PTY"
}

test_knowing_is_no_activity_and_an_idle_holder_sleeps() {
    mount_checked
    knowing_terminal
    ask 'sleep 600 &'
    eventually is_quiet "$(holder_pid)"
    put "$PTY/data" 'sleep 600'
    eventually is sleep field "$PTY/status" foreground
    put "$PTY/ctl" 'deadline 1500'
    stays_idle cat "$PTY/result" "$PTY/since/0" "$PTY/status"
}

# backends: plain
test_the_plain_path_waits_for_quiet() {
    mount_fake
    named_terminal work
    put "$PTY/ctl" $'quiet 100\ndeadline 3600000'
    await_answer
    ask 'sleep 1; echo $((6 * 7))'
    says '^42$'
    stands - - -
    is running key answer state
}

test_a_terminal_that_could_not_start_says_why() {
    mount_fake
    fake fault status route=terminal status=402 code=INSUFFICIENT_CREDITS
    mkdir "$BOX/pty/work"
    has '^state failed exit_code unknown reason the account has no credit' \
        paste -sd ' ' "$BOX/pty/work/result"
}

# A second is all that it waits, so a machine under load gets further tries.
screen_has_the_answer() {
    local number=${EPOCHREALTIME/./}
    put "$PTY/data" "sleep 0.1; echo \$(($number * 10))"
    has "^${number}0$" cat "$PTY/screen"
}

# backends: channel plain
test_screen_waits_for_input_that_is_under_way() {
    mount_fake
    named_terminal work
    eventually screen_has_the_answer
    put "$PTY/ctl" $'quiet 3600000\ndeadline 3600000'
    put "$PTY/data" 'sleep 600'
    has 'sleep 600' timeout 30 cat "$PTY/screen"
}
