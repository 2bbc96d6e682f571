# A recent Docker, for its containerd image store and its BuildKit. Debian's unstable suite has one.
# It is only unpacked, with package lists of its own, so the machine's Docker stays as it is.
# shellcheck shell=bash
from_debian_unstable() (
  mkdir -p "$1/apt/lists/partial" && cd "$1/apt" || exit
  echo 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian sid main' >sources.list
  apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update && "${apt[@]}" download "${@:2}" || exit
  for package in ./*.deb; do dpkg-deb -x "$package" "$1" || exit; done
  cd .. && rm -r apt
)
environment new-docker from_debian_unstable docker.io docker-cli docker-buildx containerd
