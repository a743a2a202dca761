#!/bin/sh
# In this sandbox git ignores the files that lychgate hides, so that it never records them as empty.
# `git status` alone is given a config without that rule, and so lists what it lists on the host.
# The variables' names start with _, since one that the caller has exported would reach git's hooks changed.
_value_of=
for _word; do
    case $_value_of$_word in
    -C | -c | --git-dir | --work-tree) _value_of=$_word= ;;
    -*) _value_of= ;;
    status) export GIT_CONFIG_SYSTEM="${GIT_CONFIG_SYSTEM-/etc/gitconfig-status}" && break ;;
    *) break ;;
    esac
done

# PATH loses each folder that leads back here, however it is spelled.
set -f
IFS=: _others=
for _folder in $PATH; do
    # shellcheck disable=SC3013 # -ef is in POSIX since 2024, and every sh has had it for longer
    [ "${_folder:-.}/git" -ef "$0" ] || _others=$_others:$_folder
done
PATH=${_others#:}
exec git "$@"
