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

# Puts the data set into the jobs' cache. It needs no root, and installs nothing.
unpack_debians_package() (
  data=${XDG_CACHE_HOME:-$HOME/.cache}/jobq/data
  mkdir -p "$data" "$folder/apt/lists/partial" && cd "$folder/apt" || exit
  trap 'rm -rf "$folder/apt"' EXIT
  # A new container has no package lists, and only root may update the host's: make private ones.
  private_apt() { apt-get -q -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" "$@"; }
  if ! apt-get -q download dataset-fashion-mnist; then
    private_apt update
    private_apt download dataset-fashion-mnist || exit
  fi
  dpkg-deb --extract ./*.deb root && cp -R root/usr/share/datasets/fashion-mnist "$data"
)

# One step of training finds or downloads the data. Some machines reach only a Debian mirror.
echo "Getting Fashion-MNIST" >&2
if ! CUDA_VISIBLE_DEVICES='' jq-job train --param data=fashion-mnist --param dry_run=true \
  >/dev/null && command -v apt-get >/dev/null; then
  echo "Trying Debian's package" >&2
  unpack_debians_package >&2 || true # The training then says what else to do.
fi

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
