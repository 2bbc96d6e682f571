//! Kubernetes and S3, on a real cluster and a real object store.
