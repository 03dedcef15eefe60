#!/bin/sh
# The last task of sweep.sh: keeps the model of the group's best run as its own output.
set -eu

best=$(jq best --group "$1" loss:min)
cp "$(jq output "$best")/model.json" "$JQ_OUTPUT"
jq report --result task="$best" lr="$(jq result "$best" lr)"
