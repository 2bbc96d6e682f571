# The program is looked up here, since busybox may prefer an applet of its own.
program=$1 rest=$PATH:
shift
while [ "${program#*/}" = "$program" ]; do
  [ -n "$rest" ] || { echo "$program: not found" >&2; exit 127; }
  found=${rest%%:*} rest=${rest#*:}
  found=${found:-.}/$program
  if [ -f "$found" ] && [ -x "$found" ]; then program=$found; fi
done
