//! What the engine is asked to create.

use bollard::models::{
    self, ContainerCreateBody, DeviceRequest, HealthConfig, HostConfig, HostConfigLogConfig,
};

use super::{DockerEngine, orphans};
use crate::engine::{Mount, environment};

/// A container of the task's image with none of its settings but the network.
pub(super) fn bare(engine: &DockerEngine, command: Vec<String>) -> ContainerCreateBody {
    let mut command = command.into_iter();
    ContainerCreateBody {
        image: Some(engine.image.engine_id.clone()),
        // An entrypoint of our own keeps the image's ENTRYPOINT and CMD from being added again.
        entrypoint: Some(command.next().into_iter().collect()),
        cmd: Some(command.collect()),
        labels: Some(orphans::labels(engine.setup)),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        // A task that is stopped must not get to exit with 0, and Podman would wait before it removes one.
        stop_timeout: Some(0),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".to_owned()]), ..HealthConfig::default() }),
        host_config: Some(HostConfig {
            // The engine's own log would keep secrets unmasked, and mangle bytes that are not UTF-8.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            network_mode: engine.setup.task.network.clone(),
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}

/// A container with all the task's settings.
pub(super) fn for_task(
    engine: &DockerEngine,
    command: Vec<String>,
    mounts: &[Mount],
    memory_bytes: Option<u64>,
) -> ContainerCreateBody {
    let task = engine.setup.task;
    let mut body = bare(engine, command);
    let variables = environment(task, engine.cores, memory_bytes, engine.setup.secrets);
    body.env = Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect());
    body.user = task.user.clone();
    body.working_dir = task.workdir.clone();

    let host = host(&mut body);
    host.mounts = Some(mounts.iter().map(bind).collect());
    host.nano_cpus = engine.cores.map(|cores| (cores.max(0.01) * 1e9) as i64);
    host.memory = memory_bytes.map(u64::cast_signed);
    // Otherwise the task could use as much again in swap.
    host.memory_swap = host.memory;
    host.shm_size = task.resources.shm.as_ref().map(|size| size.most().whole().cast_signed());
    host.device_requests = task.resources.gpu.as_ref().map(|gpu| {
        let mut request = DeviceRequest::default();
        if engine.names_gpus_by_cdi {
            request.driver = Some("cdi".to_owned());
            request.device_ids =
                Some((0..gpu.count).map(|index| format!("nvidia.com/gpu={index}")).collect());
        } else {
            request.count = Some(gpu.count.into());
            request.capabilities = Some(vec![vec!["gpu".to_owned()]]);
        }
        vec![request]
    });
    body
}

pub(super) fn host(body: &mut ContainerCreateBody) -> &mut HostConfig {
    body.host_config.get_or_insert_default()
}

/// Unlike `Binds`, this takes colons in paths, and refuses a source that is missing.
pub(super) fn bind(mount: &Mount) -> models::Mount {
    models::Mount {
        typ: Some(models::MountType::BIND),
        source: Some(mount.source.to_string_lossy().into_owned()),
        target: Some(mount.target.to_string_lossy().into_owned()),
        read_only: Some(mount.read_only),
        ..models::Mount::default()
    }
}

/// An empty volume that goes with its container.
pub(super) fn volume(target: &str) -> models::Mount {
    let volume_options = Some(models::MountVolumeOptions { no_copy: Some(true), ..Default::default() });
    models::Mount { volume_options, ..image_volume(target) }
}

/// A volume that starts with what the image has there.
pub(super) fn image_volume(target: &str) -> models::Mount {
    let (typ, target) = (Some(models::MountType::VOLUME), Some(target.to_owned()));
    models::Mount { typ, target, ..models::Mount::default() }
}
