# curl takes a redirect for success, and its page for the file.
curl --silent --parallel --parallel-max 8 --fail-early --config fetch.curl >fetched
while read -r status file; do
  [ "$status" = 200 ] || { echo "cannot fetch $file from S3: the server answered with HTTP $status" >&2; exit 1; }
done <fetched
