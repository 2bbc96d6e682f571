# The task's image may have no shell to redirect its streams, so it is lent this one.
cd /stevo/capture
mkfifo -m 666 stdout stderr
cp "/proc/$$/exe" sh
for library in $(grep -o '/[^ ]*\.so[.0-9]*$' "/proc/$$/maps" | sort -u); do
  case $library in
  */ld-*) cp "$library" loader ;;
  *) cp "$library" . ;;
  esac
done
# A static shell needs no loader, so this one drops the loader's arguments.
[ -e loader ] || printf '#!/.stevo/sh\nscript=$5\nshift 6\neval "$script"\n' >loader
chmod 755 ./*.so* sh loader 2>/dev/null || true
