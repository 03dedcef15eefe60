# shellcheck shell=sh
# A script that was not written for jobq: it saves into its current folder, and goes on from what it
# finds there. Only the ledger is the test's.
set -eu

echo "$JQ_TASK $JQ_ATTEMPT began $(cat version) $PWD $JQ_PARAMS" >>"$LEDGER"
echo "$JQ_TASK" >"mark-$JQ_TASK-$JQ_ATTEMPT"
echo "$JQ_TASK $JQ_ATTEMPT wrote" >>"$LEDGER"

[ ! -e raw ] || mv raw cooked
for epoch in 1 2 3 4; do
  if [ ! -e "epoch-$epoch" ]; then
    { cat version cooked && seq "$epoch" 3000; } >next
    mv next "epoch-$epoch"
    sleep 0.05
  fi
done
echo trained >"$JQ_OUTPUT/summary"
