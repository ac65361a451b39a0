# The real agent-browser and Chromium, on the pages of programs/pages.py.

export BROWSER=$BOX/browser SITE=http://127.0.0.1:8000

# use_browser old|new: the sandbox gets that version of agent-browser.
use_browser() {
    append "$BOX/env" "PATH=/usr/local/lib/miosafs-tests/$1:\$PATH
AGENT_BROWSER_EXECUTABLE_PATH=$(type -P chromium)
AGENT_BROWSER_ARGS=--no-sandbox,--disable-gpu,--no-zygote
AGENT_BROWSER_NO_VERSION_CHECK=1"
}

# start_site: each request is a line in the file `requests`.
start_site() {
    program pages "${SITE##*:}" >"$WORK/requests" &
    eventually has "${SITE#*//}" ss -ltn
}

# mount_browser old|new [OPTION...]
mount_browser() {
    start_site
    mount_fake "${@:2}"
    use_browser "$1"
}

# verbs LINE...: one write, which bash would split into lines.
verbs() {
    printf '%s\n' "$@" | dd of="$BROWSER/ctl" bs=8k iflag=fullblock status=none
}

# visit PATH: opens it, and reads `page` into the file `page`.
visit() {
    put "$BROWSER/url" "$SITE$1"
    cp "$BROWSER/page" page
}

# ref PATTERN: that of the first line in the file `page` that matches the ERE.
ref() {
    sed -nE "/$1/{s/.*ref=(e[0-9]+).*/\1/p;q}" page | grep .
}

# value SCRIPT
value() {
    put "$BROWSER/eval" "$1"
    cat "$BROWSER/eval"
}
