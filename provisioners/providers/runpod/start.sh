#!/bin/sh
# Follows cloud/machine.sh, as the pod's command, so that any image can be logged in to.
# shellcheck disable=SC2034,SC2154

own_key=$RUNPOD_API_KEY

# RunPod documents only runpodctl, which it puts in every pod, as working with a pod's own key.
destroy_self() {
  ask DELETE "/v2/pods/$RUNPOD_POD_ID" || runpodctl remove pod "$RUNPOD_POD_ID"
}
stop_self() {
  ask POST "/v2/pods/$RUNPOD_POD_ID/action" '{"action":"stop"}' ||
    runpodctl stop pod "$RUNPOD_POD_ID"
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

need /usr/sbin/sshd openssh-server
mkdir -p /run/sshd
# A key that came with the image would be everyone's.
[ -f ~/.jobq-host-key ] || ssh-keygen -q -t ed25519 -N '' -f ~/.jobq-host-key
/usr/sbin/sshd -D -e -h ~/.jobq-host-key -o HostKeyAlgorithms=ssh-ed25519 \
  -o PermitRootLogin=prohibit-password -o PasswordAuthentication=no
# RunPod restarts a command that ends, and with it the watchdog's clock.
wait
