# Completion for bash. fleetgate itself works out the offers, so this knows no subcommand or option.
# shellcheck shell=bash

_fleetgate() {
    local rest=${COMP_LINE:0:COMP_POINT} words=() piece index kind offer
    # bash also splits words at =, : and @, so join the pieces that no blank separates.
    for ((index = 0; index <= COMP_CWORD; index++)); do
        [[ $index == 0 || $rest == [[:space:]]* ]] && words+=("")
        rest=${rest#"${rest%%[![:space:]]*}"}
        piece=${rest:0:${#COMP_WORDS[index]}}
        rest=${rest:${#piece}}
        words[-1]+=${piece//[\'\"\\]/}
    done

    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r offer _; do COMPREPLY+=("$2${offer:${#words[-1]}}"); done
    } < <("${1/#\~\//$HOME/}" --complete "${words[@]/#\~\//$HOME/}" 2>/dev/null)
    case $kind in
    files) compopt -o default ;;
    programs) compopt -o filenames; mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    stems) compopt -o nospace ;;
    esac
}

complete -F _fleetgate fleetgate
