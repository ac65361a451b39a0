# The scripts of docs/recipes.md, and the programs that they need.

PATH+=:/usr/local/lib/miosafs-tests

# recipe NAME: saves the block whose second line is `# NAME` as the program $WORK/NAME.
recipe() {
    awk -v title="# $1" '
        /^```/ { lines = wanted = 0; next }
        ++lines == 1 { first = $0 }
        lines == 2 && $0 == title { wanted = 1; print first }
        wanted' "$TESTS/../docs/recipes.md" >"$WORK/$1"
    [[ -s $WORK/$1 ]] || fail "there is no recipe called $1"
    chmod +x "$WORK/$1"
    shellcheck --norc --severity=warning "$WORK/$1"
}
