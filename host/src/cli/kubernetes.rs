//! The options that choose a Kubernetes cluster.

#[derive(clap::Args)]
pub struct ClusterArgs {}

impl ClusterArgs {
    pub fn options(&self) -> stevo::kubernetes::Options {
        stevo::kubernetes::Options::default()
    }
}
