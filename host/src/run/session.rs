//! What the calls of one command share.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use chrono::Utc;

use super::key::{self, InputDigests, Parts};
use super::{Lane, RunOptions, as_json};
use crate::engine::{Engine, ImageInfo, Setup, Slot};
use crate::error::{OnPath, Result};
use crate::files::Digests;
use crate::mask::Mask;
use crate::remote::{Downloads, uri_in};
use crate::store::{self, Cache, Key, PluginRecord, Record, RunKind, Status, Store, Workspace};
use crate::task::CacheBehavior;
use crate::{Plan, Runner};

pub(crate) struct Session<'a> {
    pub runner: &'a Runner,
    pub options: &'a RunOptions,
    pub store: &'a Store,
    pub mask: &'a Mask,
    pub engine: &'a dyn Engine,
    pub(super) setup: Setup<'a>,
    cache: Option<Cache<'a>>,
    pub(super) downloads: Downloads,
    /// `options.out`, made absolute unless it is a URI.
    pub out: Option<PathBuf>,
    digests: Digests,
    task_parts: OnceLock<Result<Parts>>,
    allows_reuse: OnceLock<Result<bool>>,
}

impl Session<'_> {
    /// Starts the engine, does `work`, and cleans up whatever came of it.
    pub fn open<T>(
        runner: &Runner,
        options: &RunOptions,
        many_calls: bool,
        work: impl FnOnce(&Session) -> Result<T>,
    ) -> Result<T> {
        let (task, config, kind) = (runner.task(), runner.config(), runner.engine());
        kind.check(task)?.iter().for_each(|line| options.observer.notice(line));
        let out = options.out.as_deref().map(|out| match uri_in(out) {
            Some(_) => Ok(out.to_owned()),
            None => std::path::absolute(out).on_given_path("find", out),
        });
        let out = out.transpose()?;
        let (secrets, mut mask) =
            if kind.is_cluster() { Default::default() } else { options.secrets.resolve(task)? };

        let store = Store::new(config);
        let workspace = Workspace::open(&store)?;
        let setup = Setup { many_calls, ..options.setup(runner, &secrets, &workspace) };
        let mut is_clean = true;
        let result = kind.start(setup, options).and_then(|engine| {
            let secrets = engine.secrets().inspect(|own| mask = own.mask()).unwrap_or(&secrets);
            let uses_cache = task.cache.behavior != CacheBehavior::Disable && !kind.is_backend();
            let digests = config.digests();
            let cache = uses_cache.then(|| Cache::new(&store, digests.clone(), task));
            let session = Session {
                runner,
                options,
                store: &store,
                mask: &mask,
                engine: &*engine,
                setup: Setup { secrets, ..setup },
                cache,
                downloads: Downloads::default(),
                out,
                digests,
                task_parts: OnceLock::new(),
                allows_reuse: OnceLock::new(),
            };
            let mut folder = session.out.iter().filter(|out| uri_in(out).is_none());
            let result = folder.try_for_each(|out| workspace.note("out", out)).and_then(|()| work(&session));
            is_clean = engine.finish();
            result
        });
        workspace.close(is_clean);
        result.map_err(|error| error.reworded(|text| mask.message(text)))
    }

    pub fn id(&self) -> &str {
        self.setup.workspace.id()
    }

    pub fn is_backend(&self) -> bool {
        self.runner.engine().is_backend()
    }

    pub fn image(&self) -> &ImageInfo {
        self.engine.image()
    }

    /// Something that makes calls one after another. No two that are in use may share a number.
    pub fn lane(&self, number: usize) -> Lane<'_> {
        Lane::new(self, Slot::new(self.scratch(&number.to_string())))
    }

    pub(super) fn scratch(&self, name: &str) -> PathBuf {
        self.setup.workspace.folder().join(name)
    }

    /// The cache, if this task's results may come from it.
    pub fn cache(&self) -> Result<Option<&Cache<'_>>> {
        Ok(if self.cache.is_some() && self.allows_reuse()? { self.cache.as_ref() } else { None })
    }

    fn allows_reuse(&self) -> Result<bool> {
        let ask = || {
            let obstacle = self.engine.identify()?;
            if let Some(why) = &obstacle {
                self.options.observer.notice(format!("neither the cache nor --resume can be used: {why}"));
            }
            Ok(obstacle.is_none())
        };
        self.allows_reuse.get_or_init(ask).clone()
    }

    pub fn digest_inputs(&self, plan: &Plan) -> Result<InputDigests> {
        let cancel = &self.options.cancel;
        if plan.remote.is_empty() || self.is_backend() {
            InputDigests::of(plan, &self.digests, cancel)
        } else {
            InputDigests::of(&plan.with_versions(cancel)?, &self.digests, cancel)
        }
    }

    /// It needs the image's id, which on a cluster costs a pod until one of the task's own has started.
    pub fn key(&self, inputs: &InputDigests) -> Result<Key> {
        let allows_reuse = self.allows_reuse()?;
        let mut key =
            inputs.key(self.task_parts.get_or_init(|| key::task_parts(self)).as_ref().map_err(Clone::clone)?);
        if !allows_reuse {
            key.digest = Digests::of_json(&(&key.digest, self.id()));
        }
        Ok(key)
    }

    /// The folder that a call's File and Dir results go to.
    pub fn result_folder(&self, row: Option<u64>) -> PathBuf {
        let folder = self.out.clone().unwrap_or_else(|| self.store.run_folder(self.id()).join("outputs"));
        in_row(&folder, row)
    }

    /// Where what a failed call wrote is kept.
    pub(super) fn kept_folder(&self, row: Option<u64>) -> PathBuf {
        in_row(&self.store.run_folder(self.id()).join("kept"), row)
    }

    pub fn new_record(&self, kind: RunKind) -> Result<Record> {
        let task = self.runner.task();
        let plugins = self.runner.used_plugins().into_iter().map(|plugin| {
            let info = plugin.info();
            let (name, version) = (info.manifest.name, info.manifest.version);
            Ok(PluginRecord { name, version, file: info.file, digest: plugin.digest()? })
        });
        Ok(Record {
            version: store::FORMAT,
            id: self.id().to_owned(),
            kind,
            status: Status::Running,
            stevo: env!("CARGO_PKG_VERSION").to_owned(),
            started: Utc::now(),
            finished: None,
            task: as_json(task),
            short_name: task.short_name.clone(),
            task_file: task.file().map(Path::to_owned),
            task_folder: task.folder().to_owned(),
            engine: self.runner.engine(),
            image_id: self.image().id.clone(),
            plugins: plugins.collect::<Result<_>>()?,
            inputs: serde_json::Value::Null,
            argv: Vec::new(),
            attempts: Vec::new(),
            cached_from: None,
            cached_from_row: None,
            outputs: Box::default(),
            error: None,
            rows: None,
        })
    }

    pub fn begin(&self, record: &Record) -> Result<()> {
        self.store.begin(record, self.mask, self.setup.workspace)
    }

    /// Saves how the run ended. Its own error comes before one in saving.
    pub fn end<T>(&self, record: &mut Record, result: Result<T>) -> Result<T> {
        record.image_id.clone_from(&self.image().id);
        record.end(result.as_ref().err());
        record.error = record.error.as_deref().map(|error| self.mask.message(error));
        let saved = self.store.save(record, self.mask);
        result.and_then(|value| saved.map(|()| value))
    }
}

fn in_row(folder: &Path, row: Option<u64>) -> PathBuf {
    row.map_or_else(|| folder.to_owned(), |row| folder.join(row.to_string()))
}
