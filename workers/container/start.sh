# shellcheck shell=sh
# Runs a task's command, which is in the arguments, inside its container. An engine signals only
# this process, and takes the container away when it ends, so it does the keeper's part there.

if [ -t 0 ]; then # It is `jq shell`.
  exec "$@"
fi

# /proc may show the host's processes too.
list_processes() {
  grep -ls "JQ_CONTAINER=$jq_container" /proc/[0-9]*/environ | cut -d / -f 3
}

# Once, to every process but those that a trainer needs while it saves. uv would repeat the signal.
# shellcheck disable=SC2329 # The trap calls it.
stop_all() {
  trap '' TERM
  jq_is_stopping=1
  for process in $! $(list_processes | grep -vx $!); do
    read -r name <"/proc/$process/comm" || continue
    case $name in
      pt_data_worker | torch_shm_manag | tee | uv) ;;
      *) kill "$process" ;;
    esac
  done 2>/dev/null
}

jq_container=${JQ_CONTAINER:?} jq_is_stopping=''
trap stop_all TERM
"$@" &
unset JQ_CONTAINER
wait $!
code=$?
if [ -n "$jq_is_stopping" ]; then
  if [ $code = 143 ]; then # The signal may only have interrupted the wait.
    wait $!
    code=$?
  fi
  # A wrapper script dies at once, while the trainer under it is still saving.
  while [ -n "$(list_processes)" ] && sleep 0.2; do :; done
fi
exit $code
