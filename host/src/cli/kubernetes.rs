//! The options that choose a Kubernetes cluster.

use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "With --engine kubernetes")]
pub struct ClusterArgs {
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace for pods [default: the context's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The image that moves data in and out of pods: busybox, and curl for s3://
    #[arg(long, value_name = "IMAGE", env = "STEVO_STAGING_IMAGE")]
    staging_image: Option<String>,
    /// How long pods outlive a stevo that the cluster no longer hears from [default: 10m]
    #[arg(long, value_name = "TIME", env = "STEVO_KUBERNETES_LEASE", value_parser = lease)]
    lease: Option<Duration>,
}

impl ClusterArgs {
    pub fn options(&self) -> stevo::kubernetes::Options {
        stevo::kubernetes::Options {
            context: self.context.clone(),
            namespace: self.namespace.clone(),
            staging_image: self.staging_image.clone().filter(|image| !image.is_empty()),
            lease: self.lease,
        }
    }
}

fn lease(text: &str) -> Result<Duration, String> {
    stevo::parse_duration(text).map_err(|error| error.message().to_owned())
}
