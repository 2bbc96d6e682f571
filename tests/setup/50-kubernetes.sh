# A Kubernetes cluster and an S3 server. Only root on Linux can start the cluster.
# shellcheck shell=bash
conda_environment minio minio-server=2025.01.20 &&
  if [ "$(uname -s)" = Linux ] && [ "$(id -u)" = 0 ]; then
    for program in containerd runc iptables openssl curl ip:iproute2; do
      command -v "${program%:*}" >/dev/null || debian_packages "${program#*:}"
    done
    conda_environment kubernetes kubernetes-{server,node,client}=1.34.3 etcd cni-plugins
  fi
