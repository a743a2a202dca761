# Completion of lychgate for bash. The build fills in the rows from lychgate's own tables.
# shellcheck shell=bash

_lychgate() {
    local rows=(
        @ROWS@
        '|--version|none|Print the version.'
    )
    local current=$2 place='' operands=subcommand value=none count=0 takes_flags=1 word row next i
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]} next=none
        for row in "${rows[@]}"; do
            [[ $row == "$place|$word|"* ]] && next=${row#*|*|} next=${next%%|*}
        done
        # bash splits words at = and :, which lychgate does not.
        if [[ $word == [=:] ]]; then
            [[ $value != none ]] || value=text
        elif [[ $value != none ]]; then
            value=none
        elif [[ $takes_flags && $word == -* ]]; then
            value=$next
            [[ $word != -- ]] || takes_flags=
        elif [[ $operands == subcommand ]]; then
            place=${place:+$place }$word operands=$next
        else
            count=$((count + 1))
            [[ $operands != program ]] || takes_flags=
        fi
    done

    if [[ $value != none ]]; then
        next=$value
    elif [[ $takes_flags && $current == -* ]]; then
        next=flag
    else
        next=$operands
    fi
    COMPREPLY=()
    case $next/$count in
    flag/* | subcommand/* | preset/*)
        [[ $next != preset ]] || place=preset
        for row in "${rows[@]}"; do
            word=${row#*|} word=${word%%|*}
            [[ $row == "$place|$current"* && ($current || $word != -*) ]] && COMPREPLY+=("$word")
        done
        ;;
    task/0) mapfile -t COMPREPLY < <(lychgate ps 2>/dev/null | sed -n '1d; s/^\([^ ]\+\) .*/\1/p' | grep "^$current") ;;
    program/0) mapfile -t COMPREPLY < <(compgen -c -- "$current") && compopt -o default ;;
    file/* | program/*) compopt -o default ;;
    esac
}

complete -F _lychgate lychgate
