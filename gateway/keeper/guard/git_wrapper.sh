#!/bin/sh
# In this sandbox git ignores the files that lychgate hides, so that it never records them as empty.
# `git status` alone is given a config without that rule, and so lists what it lists on the host.
value_of=
for word; do
    case $value_of$word in
    -C | -c | --git-dir | --work-tree) value_of=$word= ;;
    -*) value_of= ;;
    status) export GIT_CONFIG_SYSTEM="${GIT_CONFIG_SYSTEM-/etc/gitconfig-status}" && break ;;
    *) break ;;
    esac
done
PATH=${PATH%%"${0%/*}":*}${PATH#*"${0%/*}":}
exec git "$@"
