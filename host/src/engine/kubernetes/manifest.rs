//! What the cluster is asked to create.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Options;
use super::sidecars::{self, STAGE_IN, STAGE_OUT};
use super::template::Template;
use super::{secrets, settings};
use crate::engine::{SecretValues, environment};
use crate::error::{Error, Result};
use crate::task::{HOST_NETWORK, ImageName};
use crate::{Plan, Task};

pub(super) const RUN_LABEL: &str = "stevo.run";
const STAGING_IMAGE: &str = "busybox:1.37.0-musl";
const S3_STAGING_IMAGE: &str = "curlimages/curl:8.11.1";
const GPU_RESOURCE: &str = "nvidia.com/gpu";
/// These keep Karpenter and the Cluster Autoscaler from evicting a running task to save a node.
const NO_EVICTION: [(&str, &str); 2] =
    [("karpenter.sh/do-not-disrupt", "true"), ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")];

/// What holds for all the pods of one task.
pub(super) struct Blueprint<'a> {
    task: &'a Task,
    options: &'a Options,
    out: Option<&'a Path>,
    run: &'a str,
    /// Names the job, and starts the name of each pod.
    prefix: String,
    template: Template,
    user: Option<(u32, Option<u32>)>,
}

impl<'a> Blueprint<'a> {
    pub fn new(
        task: &'a Task,
        options: &'a Options,
        out: Option<&'a Path>,
        run: &'a str,
        name: &str,
    ) -> Result<Self> {
        let prefix = format!("stevo-{name}");
        Ok(Self {
            task,
            options,
            out,
            run,
            prefix,
            template: Template::of(task)?,
            user: settings::user(task)?,
        })
    }

    pub fn lease_name(&self) -> String {
        self.prefix.clone()
    }

    pub fn pod_name(&self, number: u64) -> String {
        format!("{}-{number}", self.prefix)
    }

    pub fn task_container(&self) -> &str {
        self.template.primary["name"].as_str().unwrap_or_default()
    }

    /// Whether large results go from the pod to a bucket.
    pub fn sends_results(&self) -> bool {
        self.out.and_then(crate::remote::uri_in).is_some()
    }

    /// A Job that starts no pod, and is deleted at its deadline.
    pub fn lease_job(&self, term: Duration) -> Json {
        let mut idle = self.staging_container("idle", false, "");
        idle["volumeMounts"] = json!([]);
        let mut spec = json!({ "restartPolicy": "Never", "containers": [idle] });
        copy_field(&self.template.spec, &mut spec, "securityContext");
        let mut metadata = self.metadata();
        metadata["name"] = self.lease_name().into();
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            "spec": {
                "parallelism": 0,
                "activeDeadlineSeconds": term.as_secs(),
                "ttlSecondsAfterFinished": 0,
                "template": { "metadata": self.metadata(), "spec": spec },
            },
        })
    }

    /// The task's image alone, on a node that the task could have, and with nothing of the task's.
    pub fn bare_pod(&self, image: &str, args: Json, env: Json) -> Json {
        let mut container = json!({
            "name": self.task_container(),
            "image": image,
            "args": args,
            "env": env,
            "resources": staging_resources(),
        });
        copy_field(&self.template.primary, &mut container, "imagePullPolicy");
        copy_field(&self.template.primary, &mut container, "securityContext");
        self.set_user(&mut container);
        // Nodes with GPUs often take, and are only started for, pods that ask for one.
        self.set_gpus(&mut container);
        let mut spec = self.spec();
        (spec["containers"], spec["initContainers"], spec["volumes"]) =
            (json!([container]), json!([]), json!([]));
        spec["automountServiceAccountToken"] = false.into();
        self.pod(spec)
    }

    /// A pod that has its inputs `inline` waits for none.
    pub fn task_pod(
        &self,
        plan: &Plan,
        argv: &[String],
        memory_bytes: Option<u64>,
        image: &str,
        inline: Option<&str>,
    ) -> Result<Json> {
        let task = self.task;
        let mut container = self.template.primary.clone();
        container["image"] = image.into();
        self.set_command(&mut container, argv)?;
        self.set_resources(&mut container, memory_bytes);
        self.set_gpus(&mut container);
        self.set_user(&mut container);
        task.workdir.iter().for_each(|folder| container["workingDir"] = folder.as_str().into());
        let variables = environment(task, task.resources.cores(), memory_bytes, &SecretValues::default());
        extend(
            &mut container["env"],
            variables.iter().map(|(name, value)| json!({ "name": name, "value": literal(value) })),
        );

        let mut spec = self.spec();
        let scratch = |name| json!({ "name": name, "emptyDir": {} });
        extend(&mut spec["volumes"], sidecars::VOLUMES.map(|(name, _)| scratch(name)));
        extend(&mut container["volumeMounts"], sidecars::task_mounts(task));
        self.add_secrets_and_shm(&mut spec, &mut container);

        let uses_s3 = !plan.remote.is_empty() || self.sends_results();
        let stage_in = self.staging_container(STAGE_IN, uses_s3, &sidecars::before_task(task, inline));
        let stage_out = self.staging_container(STAGE_OUT, uses_s3, &sidecars::wait_with_outputs(task));
        for (list, own) in [("initContainers", vec![stage_in]), ("containers", vec![container, stage_out])] {
            let others = spec[list].as_array().cloned().unwrap_or_default();
            spec[list] = own.into_iter().chain(others).collect();
        }
        Ok(self.pod(spec))
    }

    fn pod(&self, mut spec: Json) -> Json {
        qualify_images(&mut spec);
        let mut metadata = self.metadata();
        for (name, value) in NO_EVICTION {
            if self.task.interruptible != Some(true) && metadata["annotations"].get(name).is_none() {
                metadata["annotations"][name] = value.into();
            }
        }
        metadata["annotations"]["kubectl.kubernetes.io/default-container"] = self.task_container().into();
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
    }

    fn metadata(&self) -> Json {
        let mut metadata = match &self.task.pod_template {
            Some(template) => json!({ "labels": template.labels, "annotations": template.annotations }),
            None => json!({}),
        };
        metadata["labels"][RUN_LABEL] = self.run.into();
        metadata["labels"]["app.kubernetes.io/managed-by"] = "stevo".into();
        metadata["annotations"]["stevo.task"] =
            self.task.short_name.as_ref().unwrap_or(&self.task.name).as_str().into();
        self.options.namespace.iter().for_each(|name| metadata["namespace"] = name.as_str().into());
        metadata
    }

    fn spec(&self) -> Json {
        let mut spec = json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            // Nothing of the namespace reaches a task that did not ask for it.
            "enableServiceLinks": false,
            "automountServiceAccountToken": self.template.spec.get("serviceAccountName").is_some(),
        });
        for (key, value) in self.template.spec.as_object().into_iter().flatten() {
            spec[key] = value.clone();
        }
        if self.task.network.as_deref() == Some(HOST_NETWORK) {
            spec["hostNetwork"] = true.into();
        }
        let platform = self.task.platform.iter().flat_map(|platform| platform.split('/'));
        for (label, value) in ["kubernetes.io/os", "kubernetes.io/arch"].into_iter().zip(platform) {
            spec["nodeSelector"][label] = value.into();
        }
        let model = self.task.resources.gpu.as_ref().and_then(|gpu| gpu.device.as_ref());
        if let Some(model) = model.filter(|_| !self.template.chooses_nodes()) {
            spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                nodes_with(model);
        }
        spec
    }

    fn set_command(&self, container: &mut Json, argv: &[String]) -> Result<()> {
        let (entrypoint, capture) = (self.task.entrypoint.as_deref(), sidecars::capture_command(self.task));
        let whole = [entrypoint.unwrap_or_default(), argv].concat();
        if whole.is_empty() && (entrypoint.is_some() || !capture.is_empty()) {
            return Err(Error::request("there is nothing to run: the task has no command"));
        }
        // `args` alone follow the image's ENTRYPOINT, and `command` replaces that and its CMD.
        let field = if entrypoint.is_none() && capture.is_empty() { "args" } else { "command" };
        container[field] = capture.iter().chain(&whole).map(|word| literal(word)).collect();
        Ok(())
    }

    fn set_resources(&self, container: &mut Json, memory_bytes: Option<u64>) {
        let resources = &self.task.resources;
        let allowances =
            [("cpu", &resources.cpu), ("memory", &resources.memory), ("ephemeral-storage", &resources.disk)];
        for (name, allowance) in
            allowances.into_iter().filter_map(|(name, allowance)| Some((name, allowance.as_ref()?)))
        {
            container["resources"]["requests"][name] = allowance.request.to_string().into();
            container["resources"]["limits"][name] = allowance.most().to_string().into();
        }
        // A task that has outgrown its limit needs a node that really has the new one free.
        if let Some(raised) = memory_bytes.filter(|_| memory_bytes != resources.memory_bytes()) {
            container["resources"]["requests"]["memory"] = raised.to_string().into();
            container["resources"]["limits"]["memory"] = raised.to_string().into();
        }
    }

    fn set_gpus(&self, container: &mut Json) {
        if let Some(gpu) = &self.task.resources.gpu {
            container["resources"]["requests"][GPU_RESOURCE] = gpu.count.to_string().into();
            container["resources"]["limits"][GPU_RESOURCE] = gpu.count.to_string().into();
        }
    }

    fn set_user(&self, container: &mut Json) {
        if let Some((user, group)) = self.user {
            container["securityContext"]["runAsUser"] = user.into();
            group.iter().for_each(|group| container["securityContext"]["runAsGroup"] = (*group).into());
        }
    }

    fn add_secrets_and_shm(&self, spec: &mut Json, container: &mut Json) {
        for (index, secret) in self.task.secrets.iter().enumerate() {
            let (holder, key, name) = (secrets::holder(secret), &secret.key, format!("stevo-secret-{index}"));
            if let Some(variable) = secret.variable() {
                let source = json!({ "secretKeyRef": { "name": holder, "key": key } });
                extend(&mut container["env"], [json!({ "name": variable, "valueFrom": source })]);
            }
            if let Some(file) = secret.file() {
                let source = json!({ "secretName": holder, "items": [{ "key": key, "path": "value" }] });
                extend(&mut spec["volumes"], [json!({ "name": name, "secret": source })]);
                let mount = json!({ "name": name, "mountPath": file, "subPath": "value", "readOnly": true });
                extend(&mut container["volumeMounts"], [mount]);
            }
        }
        if let Some(size) = &self.task.resources.shm {
            let memory = json!({ "medium": "Memory", "sizeLimit": size.most().to_string() });
            extend(&mut spec["volumes"], [json!({ "name": "stevo-shm", "emptyDir": memory })]);
            extend(&mut container["volumeMounts"], [json!({ "name": "stevo-shm", "mountPath": "/dev/shm" })]);
        }
    }

    fn staging_container(&self, name: &str, uses_s3: bool, script: &str) -> Json {
        let default = if uses_s3 { S3_STAGING_IMAGE } else { STAGING_IMAGE };
        let mut container = json!({
            "name": name,
            "image": self.options.staging_image.as_deref().unwrap_or(default),
            "command": ["sh", "-c", literal(script)],
            "resources": staging_resources(),
            "volumeMounts": sidecars::VOLUMES.map(|(name, path)| json!({ "name": name, "mountPath": path })),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        // It must read whatever the task wrote: as root, or as the task where the template rules that.
        container["securityContext"] = json!({ "allowPrivilegeEscalation": false });
        if self.template.restricts_user() {
            copy_field(&self.template.primary, &mut container, "securityContext");
            container["securityContext"]
                .as_object_mut()
                .and_then(|context| context.shift_remove("privileged"));
            self.set_user(&mut container);
        } else {
            container["securityContext"]["runAsUser"] = 0.into();
        }
        container
    }
}

/// CRI-O refuses a name with no registry, which other runtimes take to be on Docker Hub.
fn qualify_images(spec: &mut Json) {
    for list in ["initContainers", "containers"] {
        for container in spec[list].as_array_mut().into_iter().flatten() {
            if let Some(Json::String(image)) = container.get_mut("image") {
                *image = ImageName::qualify(image);
            }
        }
    }
}

/// A namespace with a quota takes no container without them.
fn staging_resources() -> Json {
    json!({ "requests": { "cpu": "10m", "memory": "16Mi" }, "limits": { "cpu": "1", "memory": "256Mi" } })
}

/// Leaves the size of stevo's own containers to the namespace's LimitRange. Says whether that changed any.
pub(super) fn leave_sizes_to_namespace(pod: &mut Json) -> bool {
    let (is_bare, mut has_changed) = (pod["spec"]["initContainers"] == json!([]), false);
    for list in ["initContainers", "containers"] {
        let containers = pod["spec"][list].as_array_mut().into_iter().flatten();
        for container in containers.filter(|it| is_bare || it["name"] == STAGE_IN || it["name"] == STAGE_OUT)
        {
            for side in ["requests", "limits"] {
                let Json::Object(amounts) = &mut container["resources"][side] else { continue };
                has_changed |= amounts.remove("cpu").and(amounts.remove("memory")).is_some();
            }
        }
    }
    has_changed
}

/// The nodes that have a model of GPU, by any of the labels that clouds give them.
fn nodes_with(model: &str) -> Json {
    let (lower, upper) = (model.to_lowercase().replace(' ', "-"), model.to_uppercase().replace(' ', "-"));
    let accelerator = vec![format!("nvidia-tesla-{lower}"), format!("nvidia-{lower}")];
    let labels = [
        ("cloud.google.com/gke-accelerator", accelerator.clone()),
        ("k8s.amazonaws.com/accelerator", accelerator),
        ("karpenter.k8s.aws/instance-gpu-name", vec![lower]),
        (
            "nvidia.com/gpu.product",
            vec![format!("Tesla-{upper}"), format!("NVIDIA-{upper}"), model.replace(' ', "-")],
        ),
    ];
    let term =
        |(key, values)| json!({ "matchExpressions": [{ "key": key, "operator": "In", "values": values }] });
    json!({ "nodeSelectorTerms": labels.map(term) })
}

/// Kubernetes expands `$(NAME)` in commands and variables, and reads `$$` as `$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn copy_field(from: &Json, to: &mut Json, key: &str) {
    from.get(key).iter().for_each(|value| to[key] = (*value).clone());
}

fn extend(list: &mut Json, items: impl IntoIterator<Item = Json>) {
    match list {
        Json::Array(list) => list.extend(items),
        unset => *unset = items.into_iter().collect(),
    }
}
