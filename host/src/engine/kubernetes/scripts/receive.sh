# Unpacks the inputs, and opens the gate. An earlier try may have been cut off anywhere.
set -e
cd /stevo
if [ ! -e complete ]; then
  [ ! -e turn ] || { echo $$ >turn; rm -f whole; find inputs -mindepth 1 -delete; }
  echo $$ >turn
  umask 0
  tar -x -o -f -
  read -r turn <turn
  [ -e whole ] && [ "$turn" = $$ ] || exit 137
  : >complete
fi
[ ! -p gate ] || echo 1<>gate
