# The number of sockets before any task ran. The engine keeps one of its own here.
read -r _ _ _stevo_idle_sockets </proc/net/sockstat

# Succeeds if a socket of an ended task still holds a TCP port that another task may want to serve
# on. The kernel keeps a closed socket until its peer has answered.
_stevo_port_is_taken() {
  read -r _ _ _stevo_count </proc/net/sockstat
  if [ "$_stevo_count" = "$_stevo_idle_sockets" ]; then return 1; fi
  for _stevo_version in '' 6; do
    if [ ! -r "/proc/net/sockstat$_stevo_version" ]; then continue; fi
    # The counts are quick to read, and the table of sockets is not.
    while read -r _stevo_key _ _stevo_count _; do
      if [ "$_stevo_key" = "TCP$_stevo_version:" ]; then break; fi
    done <"/proc/net/sockstat$_stevo_version"
    if [ "${_stevo_count:-0}" = 0 ]; then continue; fi
    while read -r _ _stevo_address _; do
      # Ports from 0x8000 up are those that the kernel picks for a client, which takes any free one.
      case $_stevo_address in *:[0-7]???) return 0 ;; esac
    done <"/proc/net/tcp$_stevo_version"
  done
  return 1
}
