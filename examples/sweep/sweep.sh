#!/bin/sh
# Tries six settings, two at a time, then picks the best. Prints the id of the task that picks:
#
#   pick=$(examples/sweep/sweep.sh)
#   jq-worker --until-idle
#   jq result "$pick"
#   cat "$(jq output "$pick")/model.json"
set -eu

here=$(dirname "$0")
group=${1:-sweep-$(date +%Y%m%d-%H%M%S)}

# The upload keeps later edits of fit.py out of the runs that are still queued.
jq enqueue --group "$group" --limit 2 --upload "$here" \
  --grid lr=0.01,0.3,3 --grid steps=20,40 --name 'fit-{lr}-{steps}' \
  -- python3 fit.py --lr '{lr}' --steps '{steps}' --out '{jq.output}' >/dev/null

# --after-group waits for the runs to end in any way, so one that fails does not lose the sweep.
jq enqueue --name pick --after-group "$group" --upload "$here" -- ./pick.sh "$group"
