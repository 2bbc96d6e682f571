//! What a run would do, for `--dry-run`.

use indexmap::IndexMap;
use serde::Serialize;
use stevo_plugin::value::Map;

use super::RunOptions;
use crate::engine::{self, Mount, SecretValues, Slot};
use crate::error::Result;
use crate::plan::RemoteInput;
use crate::task::EngineKind;
use crate::task::{Resources, Timeout};
use crate::{Plan, Store};

const HIDDEN: &str = "***";

/// What a run would do. It needs no engine, and holds no secret.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// Where it would run.
    pub engine: EngineKind,
    /// The image's name, or the path of its `.wasm` or Dockerfile.
    pub image: String,
    /// What would replace the image's ENTRYPOINT.
    pub entrypoint: Option<Vec<String>>,
    /// The rendered command.
    pub argv: Vec<String>,
    /// What the task would see of this machine. Small files are copied into the input folder.
    pub mounts: Vec<Mount>,
    /// Its variables, with `***` for each secret.
    pub env: IndexMap<String, String>,
    /// Every input's value.
    pub inputs: Map,
    /// What it could use.
    pub resources: Resources,
    /// How long it could take.
    pub timeout: Timeout,
    /// The pod that Kubernetes would be given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
}

impl Plan<'_> {
    /// Describes the run, and makes every check that needs no engine.
    pub fn preview(&self, options: &RunOptions) -> Result<Preview> {
        let (task, engine) = (self.runner.task(), self.runner.engine());
        engine.check(task)?.iter().for_each(|line| options.observer.notice(line));
        if !engine.is_backend() {
            self.remote.iter().try_for_each(RemoteInput::check)?;
        }
        let manifest = (engine == EngineKind::Kubernetes)
            .then(|| engine::kubernetes::preview(self, &options.kubernetes, options.out.as_deref()));
        let variables =
            task.secrets.iter().filter_map(|secret| Some((secret.variable()?, HIDDEN.to_owned())));
        let secrets = SecretValues { variables: variables.collect(), files: Vec::new() };
        let env = if engine.is_backend() {
            task.env_vars.clone().into_iter().chain(secrets.variables).collect()
        } else {
            engine::environment(task, task.resources.cores(), &secrets)
        };
        Ok(Preview {
            engine,
            image: task.image.to_string(),
            entrypoint: task.entrypoint.clone(),
            argv: self.argv().to_vec(),
            mounts: self.mounts(engine)?,
            env,
            inputs: self.inputs().clone(),
            resources: task.resources.clone(),
            timeout: task.timeout,
            manifest: manifest.transpose()?,
        })
    }

    fn mounts(&self, engine: EngineKind) -> Result<Vec<Mount>> {
        if engine.is_cluster() {
            return Ok(Vec::new());
        }
        let task = self.runner.task();
        let slot = Slot::new(Store::new(self.runner.config()).work_folder().join("RUN/0"));
        let mut mounts =
            engine::preview_mounts(task, &self.input_folder()?, &slot, engine == EngineKind::Docker);
        let files = task.secrets.iter().filter_map(|secret| secret.file());
        mounts.extend(files.map(|file| Mount {
            source: HIDDEN.into(),
            target: file.into(),
            read_only: true,
        }));
        Ok(mounts)
    }
}
