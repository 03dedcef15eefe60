# shellcheck shell=sh
# What a MachineConnection has a machine do, in POSIX sh and without root.
#
#   $root/programs/KIND-DIGEST/   a bundle, shared by all who share $root
#   $dir/                         this machine's own: the worker's --listen folder, and
#     bundles                     the names of those that it uses
#     incoming/                   a bundle on its way
#     set-up*, environment        the set-up commands, and the variables that they changed
#     start, version, jq-worker   what the worker was started with
: "${root:?}" "${dir:?}" "${machine:?}" "${in_batch_job:?}"

fail() {
  printf '%s\n' "$@"
  exit 1
}

give_up() {
  printf '%s\n' "$@"
  exit 78
}

cannot_write() {
  give_up "cannot write in $root; make room there, or add the pool with --folder DIR" "$@"
}

save() {
  { printf %s "$2" >"$dir/$1.part" && mv -f "$dir/$1.part" "$dir/$1"; } || cannot_write
}

content_of() {
  cat "$dir/$1" 2>/dev/null
}

# Shows that the connection lives, and ends the script if it does not. Long waits slow down.
ticks=0
tick() {
  echo || exit
  ticks=$((ticks + 1))
  if [ $ticks -gt 50 ]; then sleep 1; else sleep 0.1; fi
}

# Runs a command that may be silent for long.
patiently() {
  "$@" </dev/null &
  while kill -0 $! 2>/dev/null; do tick; done
  wait $!
}

# A batch job makes and removes $dir itself, so a connection that comes as it ends leaves nothing.
move_in() {
  if $in_batch_job; then own=${dir%/*}; else own=$dir; fi
  (umask 077 && mkdir -p "$own" && [ -w "$own" ]) || cannot_write
  until [ -d "$dir" ]; do
    [ $ticks -lt 50 ] || fail "its job is ending, or could not make $dir"
    tick
  done
}

# NAME PATH... Keeps others from clearing the bundle away, and prints its name if it is missing.
use_bundle() {
  bundle=$1
  shift
  case $(content_of bundles) in
    *"$bundle"*) ;;
    *) save bundles "$(content_of bundles) $bundle" ;;
  esac
  # Scratch disks are purged file by file.
  for file; do
    [ -e "$root/programs/$bundle/$file" ] && continue
    mv "$root/programs/$bundle" "$dir/purged" 2>/dev/null && rm -rf "$dir/purged"
    echo "$bundle"
    return
  done
}

# ARCHITECTURE LOADER
check_system() {
  system="$(uname -s) on $(uname -m)"
  [ "$system" = "Linux on $1" ] ||
    give_up "it runs $system, and this jobq is for Linux on $1; build jobq there, and let it dial in"
  [ -z "$2" ] || [ -e "$2" ] ||
    give_up "it has no $2; jobq needs a Linux with glibc 2.28 or later"
  glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
  case $glibc in
    "glibc 2."[0-9] | "glibc 2.1"[0-9] | "glibc 2.2"[0-7])
      give_up "it has $glibc; jobq needs a Linux with glibc 2.28 or later"
      ;;
  esac
  for tool in dd sha256sum wc; do
    command -v $tool >/dev/null || give_up "it has no $tool; install coreutils there"
  done
}

# NAME SIZE_FOR_PEOPLE PIECE_SIZE
open_bundle() {
  bundle=$1 needed=$2 piece=$3
  (umask 077 && mkdir -p "$root/programs" "$dir/incoming/$bundle") || cannot_write
  cd "$dir/incoming/$bundle" || cannot_write
}

size_so_far() {
  { mkdir -p "${1%/*}" && true >>"$1" && wc -c <"$1"; } || cannot_write
}

# A part that is of no use, or that fills the disk, does not stay.
drop_bundle() {
  cd "$dir" && rm -rf incoming
}

# PATH START SIZE SHA256 MODE. Each piece has its place, so a sender that was cut off does no harm.
receive() {
  at=$2
  while [ "$at" -lt "$3" ]; do
    count=$piece conversions=notrunc
    [ $(($3 - at)) -gt "$piece" ] || count=$(($3 - at)) conversions=notrunc,fsync
    if ! said=$(LC_ALL=C dd of="$1" ibs="$count" count=1 iflag=fullblock obs="$piece" \
      seek=$((at / piece)) conv=$conversions 2>&1); then
      drop_bundle
      cannot_write "the programs take $needed" "${said%%
*}"
    fi
    case $said in "1+0 "*) ;; *) fail "the connection was cut" ;; esac
    at=$((at + count))
    echo
  done
  case $(sha256sum <"$1") in
    "$4"*) chmod "$5" "$1" ;;
    *)
      drop_bundle
      fail "$1 arrived damaged; if this goes on, start 'jq pool run' again"
      ;;
  esac
}

# PROGRAM
install_bundle() {
  [ -z "$1" ] || "./$1" --help </dev/null >"$dir/trial" 2>&1
  case $? in
    0) ;;
    126)
      drop_bundle
      give_up "programs may not run in $root (is it mounted noexec?); add the pool with --folder DIR"
      ;;
    *)
      drop_bundle
      give_up "${1#*/} cannot run there: $(tail -n 5 "$dir/trial")"
      ;;
  esac
  # The rename fails if a host that shares the folder was first.
  cd "$dir" && mv "incoming/$bundle" "$root/programs/" 2>/dev/null
  [ -d "$root/programs/$bundle" ] || cannot_write
  in_use=$(cat "$root"/machines/*/bundles) || return 0
  for old in "$root/programs/${bundle%-*}"-*; do
    case $in_use in
      *"${old##*/}"*) ;;
      *) mv "$old" incoming/ 2>/dev/null ;; # At once, so that no one finds half of it.
    esac
  done
  drop_bundle
  return 0
}

# Prints the ids of the set-up commands and of what they have left running.
set_up_processes() {
  grep -lsF "JQ_SETTING_UP=$machine;" /proc/[0-9]*/environ | while read -r file; do
    file=${file%/environ}
    echo "${file#/proc/}"
  done
}

end_set_up() {
  [ -e "$dir/set-up" ] || return 0
  for signal in TERM TERM TERM KILL KILL KILL; do
    processes=$(set_up_processes)
    [ -n "$processes" ] || return 0
    # shellcheck disable=SC2086 # A word for each.
    kill -s $signal $processes 2>/dev/null
    tick
  done
}

# SCRIPT DIGEST. It runs apart from this connection, so a cut neither stops nor repeats it.
set_up() {
  [ "$(content_of set-up.done)" != "$2" ] || return 0
  runner=$(content_of set-up.pid)
  if [ "$(content_of set-up.begun)" != "$2" ] || { [ ! -e "$dir/set-up.status" ] &&
    ! grep -qsF "JQ_SETTING_UP=$machine;" "/proc/$runner/environ"; }; then
    end_set_up
    rm -f "$dir/set-up.done" "$dir/set-up.status"
    save set-up "$1"
    # People write `source`, which only some sh know.
    # shellcheck disable=SC2016
    JQ_SETTING_UP="$machine;" $(command -v setsid) sh -c \
      '"$1" "$2" "$3"; echo $? >"$2.part"; mv "$2.part" "$2.status"' \
      sh "$(command -v bash || echo sh)" "$dir/set-up" "$dir/environment" \
      </dev/null >"$dir/set-up.log" 2>&1 &
    runner=$!
    save set-up.pid "$runner"
    save set-up.begun "$2"
  fi
  while [ ! -e "$dir/set-up.status" ] && kill -0 "$runner" 2>/dev/null; do tick; done
  if [ "$(content_of set-up.status)" != 0 ]; then
    rm -f "$dir/set-up.begun"
    said=$(tail -n 2 "$dir/set-up.log" | head -n 1)
    give_up "a --setup command failed; its last output: ${said#"$dir"/set-up: *: }" \
      "$dir/set-up.log ends with:" "$(tail -n 12 "$dir/set-up.log")"
  fi
  save set-up.done "$2"
}

# PROGRAM. Prints the path of that uv or of the machine's own, unless all are missing or too old to
# know where LibTorch's builds are.
find_uv() {
  for uv in "$1" "${JQ_UV:-}" "$(command -v uv)"; do
    [ -x "$uv" ] || continue
    # A wrapper script, such as pyenv's, may work in one folder and not in the next.
    read -r first_line <"$uv"
    case $first_line in '#!'*) continue ;; esac
    case $("$uv" pip install --help 2>/dev/null </dev/null) in
      *torch-backend*) echo "$uv" && return ;;
    esac
  done
}

check_jobs_prefix() {
  [ -x "$1/bin/jq-job" ] ||
    give_up "it has no $1/bin/jq-job; --jobs-prefix takes the folder that holds bin/"
}

listens() {
  [ -e "$dir/jq-worker" ] || return 1
  "$dir/jq-worker" --attach "$dir" --files </dev/null >/dev/null 2>&1
  [ $? != 3 ]
}

launch() {
  touch "$dir/version"
  if $in_batch_job; then
    # What this connection starts ends with it, so the batch script is asked.
    save wanted ""
    until listens; do
      [ -e "$dir/wanted" ] || [ ! -e "$dir/exited" ] ||
        give_up "jq-worker did not start: $(tail -n 3 "$dir/log")"
      tick
    done
  else
    sh "$dir/start" --detach </dev/null >"$dir/trial" 2>&1 ||
      give_up "jq-worker did not start: $(tail -n 3 "$dir/trial")"
  fi
}

# PROGRAM SCRIPT VERSION BUNDLES. Prints "outdated" if one of another version still runs.
start_worker() {
  if listens; then
    [ "$(content_of version)" = "$3" ] || echo outdated
    return 0
  fi
  last_words=$(tail -n 1 "$dir/log" 2>/dev/null)
  case $last_words in
    "jq-worker: error: "*)
      mv -f "$dir/log" "$dir/log.previous"
      give_up "$last_words"
      ;;
  esac
  ln -sf "$1" "$dir/jq-worker" || cannot_write
  save start "$2"
  save version "$3"
  save bundles "$4"
  launch
}

attach() {
  $in_batch_job || exec "$dir/jq-worker" --attach "$dir" "$@"
  # Slurm's notice of pre-emption is a SIGTERM to the job's steps alone. The batch script has to
  # hear of it, and the pipe has to last while the tasks checkpoint.
  trap '' TERM
  exec 3<&0
  "$dir/jq-worker" --attach "$dir" "$@" <&3 &
  trap 'touch "$dir/ending"' TERM
  while kill -0 $! 2>/dev/null; do wait $!; done
}

holds_work() {
  [ -e "$dir/state" ] && [ "$(content_of state)" != idle ]
}

stop_worker() {
  # One that was started only to deliver has to be heard first.
  while holds_work && [ $ticks -lt 60 ]; do
    # shellcheck disable=SC3013 # Every sh has -nt.
    [ "$dir/contact" -nt "$dir/version" ] && break
    tick
  done
  patiently "$dir/jq-worker" --stop "$dir"
}

stop_worker_when_idle() {
  while holds_work; do tick; done
  stop_worker
}

# Prints "gone", or "delivering" if a worker runs that has to be attached and stopped first.
clear_away() {
  if listens; then
    echo delivering
    return
  fi
  [ ! -e "$dir/jq-worker" ] || patiently "$dir/jq-worker" --stop "$dir" || exit
  if holds_work; then
    (launch) || give_up "results that the queue lacks stay in $dir"
    echo delivering
    return
  fi
  end_set_up
  # A rented machine has its copies in $dir, and what the queue has refused among them.
  { ls "$dir"/host/files/*/refused/* >/dev/null 2>&1 || rm -rf "$dir"; } && echo gone
}
