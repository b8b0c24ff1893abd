#!/bin/sh
# Starts the real worker once a file named for its kind is in the folder GATES. It gives up when that folder goes.
gate="$GATES/foreground"
[ "$1" = --background ] && gate="$GATES/background"
touch "$gate-waits"
until [ -e "$gate" ]; do
    [ -d "$GATES" ] || exit
    sleep 0.05
done
exec "$WORKER" "$@"
