#!/bin/sh
# Follows cloud/machine.sh, as the pod's command, so that any image can be logged in to.
# shellcheck disable=SC2034,SC2154

own_key=$RUNPOD_API_KEY

# OPERATION FIELD SELECTION, about this pod. GraphQL fails with status 200.
ask_graphql() {
  answer=$(ask POST /graphql \
    "{\"query\":\"$1 { $2(input: {podId: \\\"$RUNPOD_POD_ID\\\"}) $3 }\"}") || return
  case $answer in *'"errors"'*) return 1 ;; esac
}

# Which of these takes a pod's own key differs from pod to pod.
destroy_self() {
  ask DELETE "/v2/pods/$RUNPOD_POD_ID" || ask_graphql mutation podTerminate ||
    runpodctl remove pod "$RUNPOD_POD_ID"
}
stop_self() {
  ask POST "/v2/pods/$RUNPOD_POD_ID/action" '{"action":"stop"}' ||
    ask_graphql mutation podStop '{ id }' || runpodctl stop pod "$RUNPOD_POD_ID"
}

# Starting a pod that runs changes nothing. A key that may do so is told 409, and others 401 or 403.
is_own_key_accepted() {
  answer=$(ask POST "/v2/pods/$RUNPOD_POD_ID/action" '{"action":"start"}' 2>&1) && return
  case $answer in *'error: 409'*) return 0 ;; esac
  ask_graphql query pod '{ id }' && case $answer in *"$RUNPOD_POD_ID"*) ;; *) false ;; esac
}

# A stop erases the pod's disk, so jobq's folder is put aside on a volume.
keep_results() {
  [ -n "$archive" ] || return
  tar -cf "$archive.new" --exclude ./programs -C "$top" . && sync "$archive.new" &&
    mv "$archive.new" "$archive" && return
  rm -f "$archive.new"
  return 1
}

if [ -f "$archive" ]; then
  mkdir -p "$top" && tar -xf "$archive" -C "$top" && rm "$archive"
fi
open_up
# `jq pool run` looks for this, and does not leave a pod running that lacks it.
rm -f ~/.jobq-ends-itself
! is_own_key_accepted || touch ~/.jobq-ends-itself

need /usr/sbin/sshd openssh-server
mkdir -p /run/sshd
# A key that came with the image would be everyone's.
[ -f ~/.jobq-host-key ] || ssh-keygen -q -t ed25519 -N '' -f ~/.jobq-host-key
/usr/sbin/sshd -D -e -h ~/.jobq-host-key -o HostKeyAlgorithms=ssh-ed25519 \
  -o PermitRootLogin=prohibit-password -o PasswordAuthentication=no
# RunPod restarts a command that ends, and with it the watchdog's clock.
wait
