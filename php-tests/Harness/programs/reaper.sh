#!/bin/sh
# Keeps a list of process groups. When its input closes, kills them and removes the folder $1.
trap '' INT TERM HUP
groups=' '
while read -r verb group; do
    case $verb in
        adopt) groups="$groups$group " ;;
        forget) groups="${groups%% "$group" *} ${groups#* "$group" }" ;;
    esac
done
for group in $groups; do
    kill -KILL "-$group" 2>/dev/null
done
# A dying server may still add a file while the folder is being emptied.
rm -rf "$1" 2>/dev/null || { sleep 1; rm -rf "$1"; }
