#!/usr/bin/env bash
# Trains on Fashion-MNIST and evaluates, in a new queue under the build folder given as $1.
# Further arguments go to the `jq enqueue` of the training.
set -euo pipefail

folder=$(mktemp -d "$1/demo-XXXX")
export PATH=$1/bin:$PATH JQ_QUEUE=$folder/queue.db
cores=$(nproc)
cpus=$((cores < 8 ? cores : 8)) # So small a model gains nothing from more.

# Prints a command as one would type it.
show() { printf '\n$ %s\n' "$*" >&2; }

run() {
  show "$@"
  "$@"
}

show "export PATH=$(printf %q "$1/bin"):\$PATH JQ_QUEUE=$(printf %q "$JQ_QUEUE")"
train=$(run jq enqueue --job train --cpus "$cpus" \
  --param model=cnn --param data=fashion-mnist --param epochs=1 "${@:2}")
evaluate=$(run jq enqueue --job evaluate --cpus "$cpus" --after "$train")

show "jq-worker --cpus $cpus --until-idle &"
jq-worker --cpus "$cpus" --until-idle &
worker=$!
show jq logs "$train" --follow
jq logs "$train" --follow &
follower=$!
trap 'kill "$worker" "$follower" 2>/dev/null || true' EXIT
wait "$worker"
jq wait "$train" "$evaluate" --timeout 1s || {
  run jq show "$train"
  exit 1
}
wait "$follower"
trap - EXIT

run jq result "$evaluate"

query='select id, job, state, result from tasks'
show "sqlite3 -readonly -header $(printf %q "$JQ_QUEUE") '$query'"
if command -v sqlite3 >/dev/null; then
  sqlite3 -readonly -header "$JQ_QUEUE" "$query"
else
  echo "(Install the sqlite3 shell to run this; 'jq list' shows the same tasks.)" >&2
fi
