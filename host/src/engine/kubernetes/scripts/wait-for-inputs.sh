# Holds the task back until its inputs are here.
set -e
cd /stevo
trap 'exit 1' TERM
mkdir -m 777 outputs
mkfifo gate
exec 3<>gate
[ -e complete ] || read -r _ <&3
if [ -e fetch.sh ]; then
  sh -e fetch.sh
  rm fetch.sh fetch.curl
fi
