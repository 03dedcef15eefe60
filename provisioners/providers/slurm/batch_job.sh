# shellcheck shell=sh
# Ends the batch script of an allocation, after the functions of machine.sh. The MachineConnection prepares the
# node through srun, and asks for a worker with the file `wanted`. The worker is a child of this
# script, so it has the allocation's resources and outlives any connection.
: "${dir:?}" "${boot_seconds:?}" "${cut_off_seconds:?}"
: "${detect_cpus:?}" "${detect_memory:?}"

# Not every cluster confines a job, so the worker might otherwise take the whole node for its own.
cpus=${SLURM_CPUS_ON_NODE:-1}
megabytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus))}
set --
if $detect_cpus; then set -- "$@" --cpus="$cpus"; fi
if $detect_memory && [ "$megabytes" -gt 0 ]; then set -- "$@" --memory="${megabytes}M"; fi
case ${CUDA_VISIBLE_DEVICES:-} in
  '' | NoDevFiles) set -- "$@" --devices=none ;;
  *) set -- "$@" --devices="$CUDA_VISIBLE_DEVICES" ;;
esac

ending=false
trap 'ending=true' TERM

# Unlike a plain sleep, this gives way to the trap.
pause() {
  sleep "$1" &
  wait $!
}

is_forgotten() {
  ! holds_work || return 1
  heard=$(date -r "$dir/contact" +%s || date -r "$dir/version" +%s)
  [ $(($(date +%s) - ${heard:-0})) -gt "$cut_off_seconds" ]
}

run_worker() {
  rm -f "$dir/exited"
  rm -f "$dir/wanted"
  sh "$dir/start" "$@" </dev/null >>"$dir/log" 2>&1 &
  worker=$!
  while kill -0 "$worker"; do
    if $ending || [ -e "$dir/ending" ] || is_forgotten; then
      ending=true
      "$dir/jq-worker" --stop "$dir"
      pause 0.1
    else
      pause 1
    fi
  done
  touch "$dir/exited"
}

(umask 077 && mkdir -p "$dir")
fifths_left=$((5 * boot_seconds))
while ! $ending && [ $fifths_left -gt 0 ]; do
  if [ -e "$dir/wanted" ]; then
    run_worker "$@"
    fifths_left=$((5 * boot_seconds))
  else
    pause 0.2
    fifths_left=$((fifths_left - 1))
  fi
done
# Renamed first, as a new connection may be writing there.
holds_work || { mv "$dir" "$dir.ended" && rm -rf "$dir.ended"; }
