//! The methods of a deployment that stevo calls, and a request to one.

use reqwest::Url;
use serde_json::Value as Json;

use crate::error::Result;
use crate::flyte::message::Message;

#[derive(Clone, Copy)]
pub(in crate::flyte) struct Method {
    pub(super) service: &'static str,
    pub(super) name: &'static str,
    pub(super) is_stream: bool,
}

impl Method {
    pub const DEPLOY_TASK: Self = Self::unary("task.TaskService", "DeployTask");
    pub const GET_TASK: Self = Self::unary("task.TaskService", "GetTaskDetails");
    pub const LIST_TASKS: Self = Self::unary("task.TaskService", "ListTasks");
    pub const CREATE_RUN: Self = Self::unary("workflow.RunService", "CreateRun");
    pub const ABORT_RUN: Self = Self::unary("workflow.RunService", "AbortRun");
    pub const WATCH: Self = Self::stream("workflow.RunService", "WatchActionDetails");
    pub const UPLOAD_LOCATION: Self = Self::unary("dataproxy.DataProxyService", "CreateUploadLocation");
    pub const UPLOAD_INPUTS: Self = Self::unary("dataproxy.DataProxyService", "UploadInputs");
    pub const ACTION_DATA: Self = Self::unary("dataproxy.DataProxyService", "GetActionData");
    pub const TAIL_LOGS: Self = Self::stream("dataproxy.DataProxyService", "TailLogs");
    pub(super) const SELECT_CLUSTER: Self = Self::unary("cluster.ClusterService", "SelectCluster");
    pub(super) const OAUTH_METADATA: Self = Self::unary("auth.AuthMetadataService", "GetOAuth2Metadata");
    pub(super) const CLIENT_CONFIG: Self = Self::unary("auth.AuthMetadataService", "GetPublicClientConfig");

    const fn unary(service: &'static str, name: &'static str) -> Self {
        Self { service, name, is_stream: false }
    }

    const fn stream(service: &'static str, name: &'static str) -> Self {
        Self { service, name, is_stream: true }
    }

    pub fn request(self, json: Json) -> Result<Request> {
        Ok(Request {
            method: self,
            body: Message::new(&format!("{}Request", self.name), json)?,
            server: None,
        })
    }

    pub(super) fn reply(self, bytes: &[u8]) -> Result<Message> {
        Message::decode(&format!("{}Response", self.name), bytes)
    }
}

pub(in crate::flyte) struct Request {
    pub(super) method: Method,
    pub body: Message,
    /// Where it goes, if that is not the configured endpoint.
    pub(super) server: Option<Url>,
}

impl Request {
    pub fn to(self, server: &Url) -> Self {
        Self { server: Some(server.clone()), ..self }
    }
}
