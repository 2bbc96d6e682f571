# Leaves a link that tells its inode and size in place of each large file.
mkdir -p "$aside"
find outputs -type f -size +256k -exec sh -ec '
  for file; do
    mark=$0/$(stat -c %i-%s "$file")
    [ -e "$mark" ] || ln "$file" "$mark"
    ln -sf "$mark" "$file"
  done' "$aside" {} +
