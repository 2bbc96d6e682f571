//! What of a task file Flyte cannot express, what would fail on a cluster, and what would differ.

use indexmap::IndexSet;
use stevo_plugin::value::Type;
use stevo_syntax::placeholder::{Meaning, Placeholder, placeholders};

use super::export::{SECRETS_FOLDER, check_shape, has_local_default};
use crate::Task;
use crate::error::{Error, Result};
use crate::flyte::render::{has_text, no_text, output_path};
use crate::flyte::script::{fixed_path, path_input, without_script};
use crate::task::{CacheBehavior, Image, Input, Layout, Output};

#[derive(Default)]
pub(super) struct Findings {
    /// What no spec can say.
    pub inexpressible: Vec<Error>,
    /// What a spec can say, and a cluster would fail on.
    pub failures: Vec<Error>,
    pub differences: IndexSet<String>,
    /// The differences that come from what the spec leaves out.
    pub losses: IndexSet<String>,
}

/// Refuses a task that would fail on a cluster, and gives a line for each thing that would differ.
pub(crate) fn check(task: &Task) -> Result<Vec<String>> {
    let Findings { inexpressible, failures, differences, .. } = Findings::of(task);
    match as_one(inexpressible.into_iter().chain(failures)) {
        Some(error) => Err(differences.into_iter().fold(error, Error::note)),
        None => Ok(differences.into_iter().collect()),
    }
}

/// The first error, with the rest as its notes.
pub(super) fn as_one(errors: impl IntoIterator<Item = Error>) -> Option<Error> {
    errors.into_iter().reduce(|first, other| first.note(format!("also, {}", other.message())))
}

impl Findings {
    pub fn of(task: &Task) -> Self {
        let lowered = without_script(task);
        let mut survey = Survey { task: &lowered, has_script: task.script.is_some(), found: Self::default() };
        survey.image();
        // The rest of a fetched task came from Flyte, and no override changes it.
        if !task.is_registered() {
            survey.settings();
            survey.inputs();
            task.outputs.iter().for_each(|(name, output)| survey.output(name, output));
            survey.files();
            survey.script_paths(task);
            survey.command();
        }
        survey.found
    }
}

struct Survey<'a> {
    /// With its script turned into a command.
    task: &'a Task,
    has_script: bool,
    found: Findings,
}

impl Survey<'_> {
    fn refuse(&mut self, path: &[&str], what: impl std::fmt::Display, hint: &str) {
        let error = Error::request(format!("Flyte cannot express {what}")).hint(hint);
        self.found.inexpressible.push(error.at(self.task.locate(path)));
    }

    fn differs(&mut self, how: impl std::fmt::Display) {
        self.found.differences.insert(format!("on Flyte, {how}"));
    }

    fn loses(&mut self, how: impl std::fmt::Display) {
        self.found.losses.insert(format!("on Flyte, {how}"));
        self.differs(how);
    }

    fn image(&mut self) {
        let hint = "push an image to a registry that the cluster can reach, and name it with --image";
        match self.task.image {
            Image::Wasm(_) => self.refuse(&["image"], "a `wasm` image", hint),
            Image::Dockerfile(_) => self.refuse(&["image"], "a `dockerfile` image", hint),
            Image::Reference(_) => {}
        }
    }

    fn settings(&mut self) {
        let task = self.task;
        if task.success_codes.as_ref().is_some_and(|codes| codes != &[0]) {
            self.refuse(
                &["success_codes"],
                "`success_codes`",
                "accept the code in the script: `tool || [ $? = 1 ]`",
            );
        }
        if !task.retries.on.is_empty() {
            self.loses("`retries.on` does not apply, so every failure is retried");
        }
        if task.retries.memory_factor.is_some() {
            self.loses("`retries.memory_factor` does not apply, so every attempt gets the same memory");
        }
        if task.renderer != "flyte" {
            self.refuse(
                &["renderer"],
                format_args!("the renderer `{}`", task.renderer),
                "use `{{.inputs.x}}`",
            );
        }
        if !matches!(&*task.metadata_format, "json" | "yaml" | "proto") {
            let what = format!("the metadata format `{}`", task.metadata_format);
            self.refuse(&["metadata_format"], what, "use JSON, YAML or PROTO");
        }
        let keys = [
            ("user", &task.user),
            ("workdir", &task.workdir),
            ("platform", &task.platform),
            ("network", &task.network),
        ];
        for (key, _) in keys.iter().filter(|(_, value)| value.is_some()) {
            self.refuse(&[key], format_args!("`{key}`"), "set it in the image, or in `pod_template`");
        }
        for mount in task.secrets.iter().flat_map(|secret| &secret.mount).filter(|it| *it != SECRETS_FOLDER) {
            let hint = format!("a cluster mounts secrets under {SECRETS_FOLDER}");
            self.refuse(&["secrets"], format_args!("a secret's `mount` at {mount}"), &hint);
        }
        if let Err(error) = check_shape(task) {
            self.found.inexpressible.push(error);
        }
        if task.reusable.is_some() {
            self.differs("`reusable` does not apply");
        }
        if task.cache.behavior == CacheBehavior::Auto {
            self.differs(
                "the cache does not notice a moved image tag, nor, once deployed, a change to `env_vars` or `pod_template`",
            );
        }
    }

    fn inputs(&mut self) {
        for (name, input) in &self.task.inputs {
            if let Type::Custom(ty) = input.ty.innermost() {
                let what = format!("the plugin's type `{ty}` of input `{name}`");
                self.refuse(&["inputs", name], what, "declare a File, and convert it in the task");
            } else if has_local_default(input) {
                self.differs(format_args!("input `{name}` cannot be deployed with a default that is no URI"));
            }
            if !input.beside.is_empty() {
                let what = format!("`beside` on input `{name}`");
                self.refuse(
                    &["inputs", name, "beside"],
                    what,
                    "declare each side file as an input, or take a Dir",
                );
            }
            if !input.choices.is_empty() {
                self.differs(format_args!(
                    "the `choices` of `{name}` are checked only when this file is run"
                ));
            }
        }
    }

    fn output(&mut self, name: &str, output: &Output) {
        let sources = [
            ("file", output.path(name) != name),
            ("from", output.from.is_some()),
            ("glob", output.glob.is_some()),
            ("beside", !output.beside.is_empty()),
        ];
        for (key, _) in sources.iter().filter(|(_, is_set)| *is_set) {
            let hint = format!("have the task write {}/{name}", self.task.output_data_dir);
            self.refuse(&["outputs", name, key], format_args!("`{key}` on output `{name}`"), &hint);
        }
        let text = match &output.ty {
            ty if matches!(ty.innermost(), Type::Custom(_)) => {
                let what = format!("the plugin's type `{}` of output `{name}`", ty.innermost());
                return self.refuse(&["outputs", name], what, "declare a File, and convert it afterwards");
            }
            ty @ (Type::List(_) | Type::Map(_) | Type::Optional(_)) => {
                let error = Error::request(format!("a cluster cannot read output `{name}`, of type {ty}"))
                    .hint("it reads int, float, str, bool, datetime, timedelta, dict, File and Dir");
                return self.found.failures.push(error.at(self.task.locate(&["outputs", name])));
            }
            Type::Str => "is trimmed, and may hold 1,024 bytes at most",
            Type::Dict => "may hold 1,024 bytes at most",
            Type::Bool => "must be true, false, t, f, 1 or 0",
            Type::DateTime => "must be RFC 3339, with its `T` and its zone",
            Type::TimeDelta => "must be a Go duration such as `1h30m`, with no days",
            _ => return,
        };
        self.differs(format_args!("the {} output `{name}` {text}", output.ty));
    }

    fn files(&mut self) {
        let task = self.task;
        for (name, Input { ty, .. }) in task.inputs.iter().filter(|(_, input)| input.ty.holds_paths()) {
            if *ty.innermost() == Type::File {
                self.differs(
                    "a URL for a File is passed on as it is, and the cache does not notice a changed body",
                );
                if task.file_input_layout == Layout::Direct {
                    self.differs(name_loss(name));
                }
            }
            if ty.is_optional() {
                self.differs(absence_loss(name));
            }
        }
    }

    fn script_paths(&mut self, written: &Task) {
        for placeholder in written.script.iter().flat_map(|script| placeholders(script)) {
            let Some(name) = path_input(written, &placeholder) else { continue };
            let ty = &written.inputs[name].ty;
            if fixed_path(written, name).is_none() {
                let what = format!("the paths of the {ty} `{name}` in a script");
                let hint = format!("a cluster puts its files in {}/{name}/", written.input_data_dir);
                self.refuse(&["script"], what, &hint);
                continue;
            }
            if *ty.required() == Type::File {
                self.loses(name_loss(name));
            }
            if ty.is_optional() {
                self.loses(absence_loss(name));
            }
        }
    }

    fn command(&mut self) {
        let task = self.task;
        if task.entrypoint.iter().flatten().any(|word| placeholders(word).next().is_some()) {
            self.refuse(
                &["entrypoint"],
                "a placeholder as plain text in `entrypoint`",
                "move it to `command`",
            );
        }
        for (index, argument) in task.template().enumerate() {
            for placeholder in placeholders(argument) {
                // What is left of a script's paths has been refused already.
                if !self.has_script || path_input(task, &placeholder).is_none() {
                    self.placeholder(index, &placeholder);
                }
            }
            if argument.contains("$$") && !self.has_script {
                self.differs("`$$` in an argument becomes `$`");
            }
            for variable in ["STEVO_CPUS", "STEVO_MEMORY_BYTES"] {
                if argument.contains(variable) && !task.env_vars.contains_key(variable) {
                    self.differs(format_args!("{variable} is not set"));
                }
            }
        }
    }

    fn placeholder(&mut self, index: usize, &Placeholder { spelling, meaning, filters, .. }: &Placeholder) {
        let task = self.task;
        let place = || task.locate_argument(index);
        let cannot = |what: String| Error::request(format!("Flyte cannot express {what}")).at(place());
        if let Some(filters) = filters {
            let hint = format!("a cluster has no filters; each input is at {}/<name>", task.input_data_dir);
            return self
                .found
                .inexpressible
                .push(cannot(format!("the filter `{filters}` in `{spelling}`")).hint(hint));
        }
        match meaning {
            Meaning::Keyword => {
                self.differs(format_args!("`{spelling}` is replaced; elsewhere it is plain text"))
            }
            Meaning::Output(name) => match output_path(task, name) {
                Some(path) => self.differs(format_args!("`{spelling}` is unknown, so it is sent as {path}")),
                None => {
                    self.found.inexpressible.push(cannot(format!("`{spelling}`, whose path needs quoting")))
                }
            },
            Meaning::Input(name) => {
                let Some(ty) = task.inputs.get(name).map(|input| &input.ty) else { return };
                let how = match ty {
                    _ if !has_text(ty) => return self.found.failures.push(no_text(name, ty).at(place())),
                    Type::Float => "is written like `3` and `1e+06`, not `3.0` and `1000000.0`",
                    Type::DateTime => "is in UTC, like `2024-01-02T03:04:05Z`",
                    Type::TimeDelta => "is written like `seconds:5400`, not `1:30:00`",
                    Type::List(_) => "is written like `[a,b]`, not `['a', 'b']`",
                    Type::Dict => "is written like `map[k:1]`",
                    Type::Str if self.has_script => {
                        return self.loses(format_args!("the str `{spelling}` is not quoted, so stevo refuses a value that needs it, and other clients run that as code"));
                    }
                    Type::Str if self.is_in_longer_argument(index, spelling) => {
                        "is not quoted, so stevo refuses a value that a script would take as code"
                    }
                    _ => return,
                };
                self.differs(format_args!("the {ty} `{spelling}` {how}"));
            }
        }
    }

    fn is_in_longer_argument(&self, index: usize, spelling: &str) -> bool {
        self.task.template().nth(index).is_some_and(|argument| argument != spelling)
    }
}

fn name_loss(input: &str) -> String {
    format!("input `{input}` does not keep its file's name")
}

fn absence_loss(input: &str) -> String {
    format!("input `{input}` is a file that holds `null` if it is not given")
}
