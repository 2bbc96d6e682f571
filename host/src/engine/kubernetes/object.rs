//! The parts of the API's objects that stevo reads. A whole `PodSpec` would be most of the memory
//! and the time that each event costs.

use k8s_openapi::api::core::v1::PodStatus;
use k8s_openapi::{Metadata, NamespaceResourceScope, Resource};
use kube::api::{Execute, Log, ObjectMeta};
use kube::core::PartialObjectMeta;
use serde::Deserialize;

pub(super) type Job = PartialObjectMeta<k8s_openapi::api::batch::v1::Job>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    pub metadata: ObjectMeta,
    spec: Placement,
    pub status: Option<PodStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placement {
    node_name: Option<String>,
}

impl Pod {
    pub fn has_node(&self) -> bool {
        self.spec.node_name.is_some()
    }
}

impl Resource for Pod {
    const API_VERSION: &str = "v1";
    const GROUP: &str = "";
    const KIND: &str = "Pod";
    const VERSION: &str = "v1";
    const URL_PATH_SEGMENT: &str = "pods";
    type Scope = NamespaceResourceScope;
}

impl Metadata for Pod {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Execute for Pod {}
impl Log for Pod {}
