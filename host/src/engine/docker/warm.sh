# Defines what a warm container runs for each attempt. It uses only a POSIX shell's builtins, but
# for `rm` when there is something to remove. Its names start with `_stevo` so that none is one of
# the task's own variables.

# Sets $_stevo_kills to the number of processes that ran out of memory, under cgroup v2 or v1.
_stevo_count_kills() {
  _stevo_kills=0
  for _stevo_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    if [ -r "$_stevo_file" ]; then
      while read -r _stevo_key _stevo_count; do
        if [ "$_stevo_key" = oom_kill ]; then _stevo_kills=$_stevo_count; fi
      done <"$_stevo_file"
    fi
  done
}

# Calls the function $1 with each group of paths in the folders where tools leave scratch files.
_stevo_with_scratch() {
  _stevo_action=$1
  set -- /tmp /var/tmp /dev/shm
  # The working folder may be a data folder, which is the caller's to clear.
  if [ -z "$_stevo_keep_workdir" ]; then set -- "$@" .; fi
  for _stevo_folder; do
    _stevo_with_matches "$_stevo_folder"/*
    _stevo_with_matches "$_stevo_folder"/.*
  done
}

# A pattern that matches nothing stays as it is, and a file may also have that very name.
_stevo_with_matches() {
  if [ -e "$1" ] || [ -L "$1" ]; then "$_stevo_action" "$@"; fi
}

# $_stevo_known holds each path and each whole group, between double slashes, which no path has.
_stevo_remember() {
  for _stevo_path in "$*" "$@"; do _stevo_known="$_stevo_known$_stevo_path//"; done
}

_stevo_remove_new() {
  case $_stevo_known in *"//$*//"*) return ;; esac
  for _stevo_path; do
    case $_stevo_path in */. | */..) continue ;; esac
    case $_stevo_known in *"//$_stevo_path//"*) continue ;; esac
    rm -rf "$_stevo_path" || _stevo_spent=spent
  done
}

# Leaves "STATUS KILLS [spent]" in $_stevo. A spent container cannot be made clean again.
_stevo_run() {
  # While the task runs the shell does not read its stdin, so this waits for it to close.
  exec 4<&0
  { read -r _stevo_line <&4; kill -9 -1; } &
  (exec "$@" </dev/null 2>&3 3>&- 4<&-)
  _stevo_status=$?
  _stevo_spent=

  # As process 1, this reaches every other. A subshell makes the shell collect the dead.
  kill -9 -1
  wait
  _stevo_tries=0
  while [ -z "$_stevo_spent" ] && kill -9 -1; do
    (:)
    _stevo_tries=$((_stevo_tries + 1))
    if [ "$_stevo_tries" -gt 1000 ]; then _stevo_spent=spent; fi
  done

  _stevo_with_scratch _stevo_remove_new
  if [ -n "$_stevo_own_network" ] && _stevo_port_is_taken; then _stevo_spent=spent; fi
  if [ -n "$_stevo_limited" ] || [ "$_stevo_status" = 137 ]; then _stevo_count_kills; fi
  _stevo="$_stevo_status $_stevo_kills $_stevo_spent"
}

_stevo_kills=0
_stevo_known=//
_stevo_with_scratch _stevo_remember
_stevo=$$
