#!/bin/sh
# Queues tonight's run of a command, and an alert that is sent only if the run fails for good.
# A worker must be running; see 'jq service'. In your crontab:
#
#   PATH=/home/you/.local/bin:/usr/bin:/bin
#   0 2 * * * cd ~/project && ALERT_TO=you@example.org ./nightly.sh python3 train.py
set -eu

night=$(date +%F)

# With the keys, running this twice in a day adds nothing, and finishes a call that was cut short.
run=$(jobq enqueue --key "nightly-$night" --name "nightly-$night" --group nightly --limit 1 \
  --retries 1 --backoff "${BACKOFF:-10m}" --timeout 6h -- "$@")

jobq enqueue --key "nightly-$night-alert" --name alert --after-failure "$run" --retries 5 \
  --param run="$run" --param night="$night" --param to="${ALERT_TO:-$LOGNAME}" --shell -- \
  '{ jobq why {run}; jobq logs {run} | tail -n 50; } | mail -s "The run of {night} failed" {to}' \
  >/dev/null
