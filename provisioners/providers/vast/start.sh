#!/bin/sh
# Follows cloud/machine.sh, as the instance's `onstart`. vast.ai has started sshd by then.
# shellcheck disable=SC2034

own_key=$CONTAINER_API_KEY

destroy_self() { ask DELETE "/api/v0/instances/$CONTAINER_ID/"; }
stop_self() { ask PUT "/api/v0/instances/$CONTAINER_ID/" '{"state":"stopped"}'; }

# A stopped instance keeps its disk.
keep_results() { :; }

touch ~/.no_auto_tmux
open_up
