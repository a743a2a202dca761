#compdef lychgate
# Completion of lychgate for zsh. The build fills in the rows from lychgate's own tables.

local -a rows fields choices
rows=(
        @ROWS@
        '|--version|none|Print the version.'
)
local place= operands=subcommand value=none count=0 takes_flags=1 word row next i

_lychgate_next() {
    row=${(M)rows:#"$place|$1|"*}
    fields=("${(@s:|:)row}")
    next=${fields[3]:-none}
}

for ((i = 2; i < CURRENT; i++)); do
    word=$words[i]
    _lychgate_next $word
    if [[ $value != none ]]; then
        value=none
    elif [[ -n $takes_flags && $word == -* ]]; then
        value=$next
        [[ $word != -- ]] || takes_flags=
    elif [[ $operands == subcommand ]]; then
        place=${place:+$place }$word operands=$next
    elif [[ $operands == program ]]; then
        break
    else
        ((count++))
    fi
done

if [[ $value != none ]]; then
    next=$value
elif ((i < CURRENT)) || [[ -z $takes_flags || $PREFIX != -* ]]; then
    next=$operands
elif [[ $PREFIX == *=* ]]; then
    _lychgate_next ${PREFIX%%=*}
    compset -P 1 '*='
else
    next=flag
fi

case $next/$count in
flag/* | subcommand/* | preset/*)
    [[ $next != preset ]] || place=preset
    for row in ${(M)rows:#"$place|"*}; do
        fields=("${(@s:|:)row}")
        [[ $next == flag || $fields[2] != -* ]] && choices+=("$fields[2]:${row#*|*|*|}")
    done
    _describe $next choices
    ;;
task/0) compadd -- $(lychgate ps 2>/dev/null | sed -n '1d; s/^\([^ ]\+\) .*/\1/p') ;;
file/*) _files ;;
program/*)
    shift $((i - 1)) words
    ((CURRENT -= i - 1))
    _normal
    ;;
esac
