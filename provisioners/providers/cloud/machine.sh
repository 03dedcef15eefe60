#!/bin/sh
# Runs on a rented machine. start_script.cpp puts the settings before it, and the provider's
# start.sh after it, which defines `destroy_self`, `stop_self` and `keep_results`.
# shellcheck disable=SC2154

# Installs the package $2 if the image lacks the program $1.
need() {
  command -v "$1" >/dev/null ||
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq "$2"; }
}

# Asks the provider, with the instance's own key, and prints its answer: METHOD PATH JSON.
ask() {
  need curl curl &&
    printf 'header = "Authorization: Bearer %s"\n' "$own_key" |
    curl -fsS -m 60 -K - -X "$1" -H 'Content-Type: application/json' \
      ${3:+-d "$3"} "$api$2"
}

# A stranger's calendar may be wrong, or jump.
seconds_up() {
  read -r up _ </proc/uptime
  echo "${up%.*}"
}

last_contact() { stat -c %Y "$worker/contact" 2>/dev/null; }

holds_results() {
  grep -qs -e running -e undelivered "$worker/state" ||
    ls "$worker"/host/files/*/refused/* >/dev/null 2>&1
}

is_spent() { [ $((now - started)) -gt "$lifetime" ]; }

is_overdue() {
  now=$(seconds_up)
  contact=$(last_contact)
  [ "$contact" = "$seen" ] || { seen=$contact && heard=$now; }
  limit=$idle
  holds_results && limit=$cut_off
  [ "$heard" = "$started" ] && limit=$boot
  [ $((now - heard)) -gt "$limit" ] || is_spent
}

kill_worker() {
  read -r pid _ <"$worker/pid"
  grep -qs jq-worker "/proc/$pid/comm" && kill -KILL "$pid"
}

stop_worker() {
  # No new login may start another.
  rm -f ~/.jobq-environment
  timeout 120 "$worker/jq-worker" --stop "$worker" &
  while sleep 1 && kill -0 $! 2>/dev/null; do
    # Once its tasks have ended it only waits for a queue that is away. The next worker delivers.
    is_spent || grep -qs running "$worker/state" || kill_worker
  done
}

# A request that works ends it, with the container. After one that fails the queue may come back.
watchdog() {
  trap '' HUP
  started=$(seconds_up)
  heard=$started
  seen=$(last_contact)
  while sleep "$tick"; do
    is_overdue || continue
    echo "$(date -u): the queue has been silent for $((now - heard)) s, of $((now - started)) s"
    stop_worker
    if ! holds_results; then
      { destroy_self || stop_self; } >/dev/null
    elif keep_results || is_spent; then
      stop_self >/dev/null
    else
      echo "a stop would erase the results; waiting while the budget lasts"
    fi
    is_spent || save_environment
    sleep $((tick * 2))
  done
}

# Logins are refused until this is there. Tasks get the image's variables, but not the provider's keys.
save_environment() {
  env -u CONTAINER_API_KEY -u RUNPOD_API_KEY -u JOBQ_START -u PWD -u OLDPWD -u SHLVL \
    sh -c 'unset PWD; export -p' >~/.jobq-environment.new
  mv ~/.jobq-environment.new ~/.jobq-environment
}

open_up() {
  watchdog </dev/null >>~/.jobq-watchdog.log 2>&1 &
  save_environment
  mkdir -p ~/.ssh
  grep -qsF "$public_key" ~/.ssh/authorized_keys ||
    printf '\n%s\n' "$public_key" >>~/.ssh/authorized_keys
  chmod go-rwx ~/.ssh ~/.ssh/authorized_keys
}
