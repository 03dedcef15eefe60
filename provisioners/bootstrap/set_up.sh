# shellcheck shell=sh
# Begins the script of a pool's --setup commands. They share one shell, and the variables that they
# export, change or unset are written to the file $1, which the worker's start reads.
jobq_file=$1
shift

# A line inside a value may pass for a name too, which does no harm.
jobq_names() {
  command -p env | while IFS='=' read -r jobq_name _; do
    case $jobq_name in
      '' | [0-9]* | *[!A-Za-z0-9_]* | _ | OLDPWD | PWD | SHLVL | SHELLOPTS | BASHOPTS | PS1) ;;
      *) echo "$jobq_name" ;;
    esac
  done
}

jobq_quote() {
  jobq_rest=$1
  printf "'"
  while [ "${jobq_rest#*\'}" != "$jobq_rest" ]; do
    printf '%s' "${jobq_rest%%\'*}'\\''"
    jobq_rest=${jobq_rest#*\'}
  done
  printf "%s'" "$jobq_rest"
}

jobq_changes() {
  set +eux
  unset IFS
  jobq_changed=" " jobq_now='' jobq_before=''
  for jobq_name in $jobq_first_names $(jobq_names); do
    eval "jobq_now=\${$jobq_name+=}\$$jobq_name jobq_before=\$jobq_was_$jobq_name"
    case $jobq_changed in *" $jobq_name "*) continue ;; esac
    [ "$jobq_now" != "$jobq_before" ] || continue
    jobq_changed="$jobq_changed$jobq_name "
    if [ -z "$jobq_now" ]; then
      echo "unset $jobq_name"
    else
      printf 'export %s=%s\n' "$jobq_name" "$(jobq_quote "${jobq_now#=}")"
    fi
  done
  echo "export JQ_POOL_VARIABLES='$jobq_changed'"
}

jobq_first_names=$(jobq_names)
for jobq_name in $jobq_first_names; do
  eval "jobq_was_$jobq_name=\${$jobq_name+=}\$$jobq_name"
done

jobq_save() {
  (jobq_changes) >"$jobq_file"
}

# A command may end the script with `exit`.
jobq_end() {
  jobq_status=$?
  if [ $jobq_status != 0 ]; then
    echo "exit code $jobq_status from --setup command $jobq_count" # Its text may hold a token.
  elif ! jobq_save; then
    jobq_status=1
  fi
  exit $jobq_status
}
trap jobq_end EXIT

jobq_count=0
jobq_run() {
  jobq_count=$((jobq_count + 1))
  jobq_command=$1
  shift
  eval "$jobq_command" || exit
}
