# part FILE FIRST_MIB MIBS BYTES URL: sends a part of a file, and prints its ETag.
part() {
  for pause in 1 2 4 8 0; do
    if answer=$(dd if="$1" bs=1M skip="$2" count="$3" 2>/dev/null | curl -sS -f -g -o /dev/null -D - \
      --connect-timeout 20 --speed-time 60 --speed-limit 1 \
      -H "Content-Length: $4" -H Transfer-Encoding: -T - "$5"); then
      echo "$answer" | grep -i '^etag:'
      return
    fi
    sleep $pause
  done
  return 1
}
