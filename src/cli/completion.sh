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
    key_file=* | ca_file=* | state_dir=* | trace=*)
        compopt -o filenames
        _miosafs_offer '' -f -- "$value"
        ;;
    uid=*) _miosafs_offer '' -u -- "$value" ;;
    gid=*) _miosafs_offer '' -g -- "$value" ;;
    channel=*) _miosafs_offer '' -W 'auto require off' -- "$value" ;;
    *=*) ;;
    *)
        compopt -o nospace
        names=$("$1" --help | sed -nE 's/^  -o ([a-z_]+=?).*/\1/p')
        # Readline replaces only what follows the last `=`.
        _miosafs_offer "${value%"$option"}" -W "$names" -- "$option"
        ;;
    esac
}

# _miosafs_sandboxes PREFIX: the names in the user's mounts. A name is never expanded.
_miosafs_sandboxes() {
    local point type options path name
    while read -r _ point type options _; do
        [[ $type == fuse.miosafs && ,$options, == *,user_id=$UID,* ]] || continue
        printf -v point %b "${point//\\/\\0}"
        [[ ! $MIOSAFS_MOUNT || $MIOSAFS_MOUNT -ef $point ]] || continue
        while IFS= read -r path; do
            printf -v name %q "${path##*/}"
            [[ $name != "$1"* || $name == .* ]] || COMPREPLY+=("$name")
        done < <(compgen -d -- "$point/")
    done </proc/self/mounts
}

# _miosafs_client FLAGS: for attach and run. What follows the sandbox is not completed.
_miosafs_client() {
    local i takes_value='@(-[Cdel]|--escape|--timeout|--input-timeout)'
    # shellcheck disable=SC2053 # it is a pattern
    for ((i = 2; i <= cword; i++)); do
        if [[ ${words[i - 1]} == $takes_value ]]; then
            ((i < cword)) || return 0
        elif ((i < cword)) && [[ ${words[i]} != -* ]]; then
            return 0
        fi
    done
    case $cur in
    --escape=*) _miosafs_offer '' -W none -- "${cur#*=}" ;;
    -*)
        _miosafs_offer '' -W "$1 --help" -- "$cur"
        [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace
        ;;
    */* | [.~]*) _filedir -d ;;
    *) _miosafs_sandboxes "$cur" ;;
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
    if ((cword > 1)) && [[ ${words[1]} == run ]]; then
        _miosafs_client '-c -n -t -C -d -e --timeout= --no-wake --input-timeout='
    elif ((cword > 1)) && [[ ${words[1]} == attach ]]; then
        _miosafs_client --escape=
        [[ ${COMPREPLY[*]} || $cur == -* ]] || _filedir -d
    elif ((cword > 1)) && [[ ${words[1]} == ssh-config ]]; then
        return 0
    elif ((cword > 1)) && [[ ${words[1]} == top && $cur == -* ]]; then
        _miosafs_offer '' -W '--once --help' -- "$cur"
    elif [[ $prev == -o ]]; then
        _miosafs_options "$1" "$cur"
    elif [[ $cur == -* ]]; then
        _miosafs_offer '' -W "-o --help $([[ ${words[1]} == check ]] && echo --yes || echo -f -d --version)" -- "$cur"
    elif ((operands == 0)); then
        _miosafs_offer '' -W 'miosa local attach run ssh-config top check' -- "$cur"
    elif [[ ${words[1]} == check ]]; then
        ((operands > 1)) || _miosafs_offer '' -W 'miosa local' -- "$cur"
    elif ((operands == 1)); then
        _filedir -d
    fi
}

complete -F _miosafs miosafs
