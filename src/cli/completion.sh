# shellcheck shell=bash
# bash completion for miosafs. The options come from --help.

# _miosafs_offer PREFIX COMPGEN_ARGUMENT...
_miosafs_offer() {
    local match
    while IFS= read -r match; do
        COMPREPLY+=("$1$match")
    done < <(compgen "${@:2}")
}

# _miosafs_options PROGRAM LIST: completes the last option of the list.
_miosafs_options() {
    local option=${2##*,} value=${2##*=} names
    case $option in
    key_file=* | ca_file=* | state_dir=*)
        compopt -o filenames
        _miosafs_offer '' -f -- "$value"
        ;;
    uid=*) _miosafs_offer '' -u -- "$value" ;;
    gid=*) _miosafs_offer '' -g -- "$value" ;;
    *=*) ;;
    *)
        compopt -o nospace
        names=$("$1" --help | sed -nE 's/^  -o ([a-z_]+=?).*/\1/p')
        # Readline replaces only what follows the last `=`.
        _miosafs_offer "${value%"$option"}" -W "$names" -- "$option"
        ;;
    esac
}

_miosafs() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword
    _init_completion -n =: || return
    local operands=0 i
    for ((i = 1; i < cword; i++)); do
        [[ ${words[i]} == -* || ${words[i - 1]} == -o ]] || ((++operands))
    done
    if [[ $prev == -o ]]; then
        _miosafs_options "$1" "$cur"
    elif [[ $cur == -* ]]; then
        _miosafs_offer '' -W '-o -f -d --help --version' -- "$cur"
    elif ((operands == 0)); then
        _miosafs_offer '' -W 'miosa local attach' -- "$cur"
    elif ((operands == 1)); then
        _filedir -d
    fi
}

complete -F _miosafs miosafs
