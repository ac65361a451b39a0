# PATH in env, which may refer to the guest's own PATH and HOME.
# backends of all: channel plain

refers_to_the_guests_own() {
    local own login home
    own=$(in_guest 'echo "$PATH"') login=$(in_terminal 'echo "$PATH"') home=$(in_guest 'echo ~')
    in_guest 'mkdir ~/bin; printf "#!/bin/sh\necho mine" >~/bin/mine; chmod +x ~/bin/mine'
    append "$BOX/env" 'PATH=$HOME/bin:${PATH}:~/a:${HOME}b:~'
    is "$home/bin:$own:$home/a:${home}b:$home" miosafs run demo printenv PATH
    is "$home/bin:$login:$home/a:${home}b:$home" in_terminal 'printenv PATH'
    is mine in_guest '#!/usr/bin/env mine'
    is mine in_guest '#!mine'
    expect_status 127 in_guest '#!/no/such/program'
    lacks PATH cat "$BOX/errors"
}

test_refers_to_the_guests_own_after_the_login() {
    mount_fake
    fake replace demo /etc/profile 'PATH=/from/profile:/usr/bin:/bin'
    refers_to_the_guests_own
}

test_refers_to_the_guests_own_on_local() {
    mount_local
    refers_to_the_guests_own
}

test_refers_to_the_guests_own_with_busybox_alone() {
    mount_fake
    fake busybox demo
    append "$BOX/env" 'PATH=~/bin:$PATH'
    is /home/user/bin:/usr/bin:/bin in_guest 'echo "$PATH"'
    is /home/user/bin:/usr/bin:/bin in_terminal 'echo "$PATH"'
}

test_the_rest_stays_text_and_gets_a_note() {
    mount_fake
    rest=$'/$(touch ran):`touch ran`:$PATHS:${HOME:-x}:~root:/a~/\'; touch ran; "\\*\xff'
    append "$BOX/env" "PATH=\$PATH:$rest"$'\nOTHER=$HOME'
    is "/usr/bin:/bin:$rest \$HOME" in_guest 'printf %s "$PATH $OTHER"'
    is "/usr/bin:/bin:$rest" in_terminal 'printf "%s\n" "$PATH"'
    absent "$(guest_file /workspace/ran)"
    eventually noted 'PATH holds a \$ or a ~ that is not expanded'
}
