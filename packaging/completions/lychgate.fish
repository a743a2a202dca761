# Completion of lychgate for fish. The build fills in the rows from lychgate's own tables.

function __lychgate_rows --argument-names start --description 'Print the rows that begin so'
    printf '%s\n' \
        @ROWS@
        '|--version|none|Print the version.' | string match --entire --regex -- "^$(string escape --style=regex -- $start)"
end

function __lychgate_next --argument-names place word
    __lychgate_rows "$place|$word|" | string split --fields 3 '|'; or echo none
end

function __lychgate_choices --argument-names place
    __lychgate_rows "$place|" | string replace --regex '^.*?\|(.*?)\|.*?\|' '$1\t'
end

function __lychgate_complete
    set -l current (commandline --current-token --cut-at-cursor)
    set -l words (commandline --current-process --tokenize --cut-at-cursor)[2..]
    set -l place ''
    set -l operands subcommand
    set -l value none
    set -l count 0
    set -l takes_flags true
    while set -q words[1]
        set -l next (__lychgate_next $place $words[1])
        if test $value != none
            set value none
        else if $takes_flags; and string match --quiet -- '-*' $words[1]
            set value $next
            test $words[1] = --; and set takes_flags false
        else if test $operands = subcommand
            set place (string trim "$place $words[1]")
            set operands $next
        else if test $operands = program
            set takes_flags false
            break
        else
            set count (math $count + 1)
        end
        set -e words[1]
    end

    set -l next $operands
    set -l flag ''
    if test $value != none
        set next $value
    else if $takes_flags; and set -l parts (string match --regex -- '^(--.*?)=(.*)' $current)
        set next (__lychgate_next $place $parts[2])
        set flag $parts[2]=
        set current $parts[3]
    else if $takes_flags; and string match --quiet -- '-*' $current
        set next flag
    end

    switch $next/$count
        case 'flag/*'
            __lychgate_choices $place
        case 'subcommand/*'
            __lychgate_choices $place | string match --invert -- '-*'
        case 'preset/*'
            printf '%s\n' $flag(__lychgate_choices preset)
        case task/0
            lychgate ps 2>/dev/null | sed -n '1d; s/^\([^ ]\+\) .*/\1/p'
        case 'file/*'
            printf '%s\n' $flag(__fish_complete_path $current)
        case 'program/*'
            complete --do-complete (string join ' ' -- (string escape -- $words) $current)
    end
end

complete --command lychgate --no-files --arguments '(__lychgate_complete)'
