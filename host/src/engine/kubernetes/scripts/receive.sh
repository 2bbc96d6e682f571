# Unpacks the inputs, and opens the gate. An earlier try may have been cut off anywhere.
set -e
cd /stevo
# A runtime reports no exit while stdin is backed up, so an early end is announced, and the rest read.
trap 'echo; cat >/dev/null' EXIT
if [ ! -e complete ]; then
  [ ! -e turn ] || { echo $$ >turn; rm -rf whole inputs/* inputs/.[!.]* inputs/..?*; }
  echo $$ >turn
  umask 0
  tar -x -o -f -
  read -r turn <turn
  [ -e whole ] && [ "$turn" = $$ ] || exit 137
  : >complete
  trap - EXIT
fi
[ ! -p gate ] || echo 1<>gate
