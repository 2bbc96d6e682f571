//! Makes each call as one run on Flyte.

mod literals;
mod logs;
mod remote_run;
mod upload;
mod watch;

use futures_util::future::{FusedFuture, FutureExt};
use remote_run::{GRACE, Run};
use reqwest::Url;
use serde_json::json;
use tokio::sync::OnceCell;
use upload::Uploader;

use super::message::{Message, malformed};
use super::rpc::{Method, Request};
use super::spec::{Purpose, content_digest};
use super::{Client, Spec};
use crate::engine::{ImageInfo, Logs, Orchestrator, Setup};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::block_on;
use crate::{Cancel, Map};

pub(crate) struct FlyteRuns<'a> {
    setup: Setup<'a>,
    client: Client,
    spec: Spec,
    /// Whether the deployment has this very spec, so that its identifier is enough.
    is_registered: bool,
    image: ImageInfo,
    uploader: Uploader,
    inputs_server: OnceCell<Url>,
}

impl<'a> FlyteRuns<'a> {
    pub fn start(setup: Setup<'a>, options: &super::Options) -> Result<Self> {
        if setup.out.is_some() {
            return Err(Error::request(
                "--out cannot be used on Flyte, which has no call that downloads a result",
            )
            .hint("Files and Dirs are given as URIs: fetch them with your object store's own tool"));
        }
        let registration = setup.task.registration();
        let client = match registration {
            Some(registration) => registration.client.clone(),
            None => Client::new(options, setup.config)?,
        };
        let spec = Spec::new(setup.task, client.scope(), None, Purpose::Run)?;
        let digest = content_digest(&spec.message);
        let is_registered = registration.is_some_and(|it| content_digest(&it.spec) == digest);
        let id = format!(
            "flyte:{}",
            crate::files::Digests::of_json(&(client.identity()?, spec.version(), digest))
        );
        let image = ImageInfo { id, ..ImageInfo::default() };
        let uploader = Uploader::new(client.clone());
        Ok(Self { setup, client, spec, is_registered, image, uploader, inputs_server: OnceCell::new() })
    }

    /// Stores the inputs, and gives the request that starts the run.
    async fn prepare(&self, run: &Run<'_>, inputs: Message) -> Result<Request> {
        let (connection, scope) = (self.client.connection(), self.client.scope());
        let request = |method: Method| {
            let id = self.is_registered.then(|| scope.id(&self.setup.task.name, Some(&self.spec.version())));
            let mut request = method.request(json!({"runId": run.id(), "taskId": id}))?;
            if !self.is_registered {
                request.body.set("task_spec", self.spec.message.clone());
            }
            Ok::<_, Error>(request)
        };
        let find_server =
            || connection.data_server(json!({"projectId": scope.project_id()}), "UPLOAD_INPUTS");
        let mut upload =
            request(Method::UPLOAD_INPUTS)?.to(self.inputs_server.get_or_try_init(find_server).await?);
        upload.body.set("inputs", inputs);
        let stored = connection.call(&upload).await?.get("offloaded_input_data");
        if !stored.has("uri") {
            return Err(malformed("it does not say where the inputs are stored"));
        }
        let mut creation = request(Method::CREATE_RUN)?;
        creation.body.set("offloaded_input_data", stored);
        creation.body.set("run_spec", Message::new("Opaque", json!({}))?);
        Ok(creation)
    }

    /// Waits for the run to succeed, and gives its outputs.
    async fn follow(&self, run: &Run<'_>, logs: &Logs) -> Result<Message> {
        let report = |line: String| match self.setup.many_calls {
            true => tracing::debug!("{line}"),
            false => self.setup.observer.notice(line),
        };
        let (progress, watched) = tokio::sync::watch::channel(watch::Progress::default());
        let logging = async {
            if let Err(error) = logs::copy(run, watched, logs).await {
                report(format!("the logs of run {} are incomplete: {}", run.name, error.message()));
            }
            Ok(())
        };
        let lost = |error: Error| run.blame(error).note("it was not stopped, and may go on");
        let watching = async { watch::until_ended(run, progress, &report).await.map_err(lost) };
        if let (Some(failure), ()) = tokio::try_join!(watching, logging)? {
            return Err(run.blame(failure));
        }

        if self.setup.task.outputs.is_empty() {
            return Message::new("NamedLiterals", json!({}));
        }
        run.outputs().await.map_err(|fault| run.blame(fault.error.about("cannot get the results")))
    }
}

impl Orchestrator for FlyteRuns<'_> {
    fn image(&self) -> &ImageInfo {
        &self.image
    }

    fn call(&self, given: &Map, logs: &Logs, cancel: &Cancel) -> Result<Map> {
        let task = self.setup.task;
        super::render(task, given)?;
        let values = self.uploader.with_uris(task, given, self.setup.observer, cancel)?;
        // A File's placeholder is its URI, which is only now known.
        super::render(task, &values)?;

        let run = Run::new(&self.client);
        let inputs = literals::inputs(task, &values, &self.spec.message)?;
        let creation = block_on(cancel.guard(self.prepare(&run, inputs)))?;
        let outputs = block_on(async {
            let mut creating = std::pin::pin!(run.create(&creation).fuse());
            let running = async {
                (&mut creating).await?;
                self.follow(&run, logs).await
            };
            match cancel.guard(running).await {
                Err(error) if error.kind() == ErrorKind::Cancelled => {
                    // An abort that overtook the request would find nothing to stop.
                    if !creating.is_terminated() {
                        let _ = tokio::time::timeout(GRACE, creating).await;
                    }
                    Err(run.abort(self.setup).await)
                }
                outputs => outputs,
            }
        })?;
        literals::outputs(task, &outputs).map_err(|error| run.blame(error))
    }
}
