//! The Kubernetes engine on a real cluster, `s3://` on a real MinIO, and what all engines must agree on.

mod cluster;
mod conformance;
mod failures;
mod minio;
mod namespace;
mod offline;
mod outages;
mod pods;
mod proxies;
mod s3;
pub mod site;
