//! A task with its plugins found and checked: the way in to planning and running.

use std::sync::Arc;

use indexmap::IndexMap;
use stevo_plugin::value::{Map, Type, Value};

use super::OutputPaths;
use super::bare_paths::with_path_filters;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::plugin::{Converter, Format, Piece, Plugin, Plugins, Problem, Renderer, Template};
use crate::task::{Image, type_hint};
use crate::{Config, EngineKind, Inputs, Plan, Task};

/// A task that has passed every check that needs no inputs and no engine. It is cheap to clone.
#[derive(Clone)]
pub struct Runner(Arc<Checked>);

struct Checked {
    task: Task,
    /// What the task's `script` stands for, if it has one.
    lowered: Option<Task>,
    engine: EngineKind,
    backend: Option<Backend>,
    config: Config,
    plugins: Plugins,
    renderer: Renderer,
    /// The task's own format, and then `proto` if that is another.
    formats: Vec<Format>,
    converters: IndexMap<String, Converter>,
}

/// How an engine that renders and stages for itself will do so.
pub(crate) struct Backend {
    pub lower_script: fn(&Task) -> Option<Task>,
    pub render: fn(&Task, &Map) -> Result<Vec<Vec<Piece>>>,
    /// Whether inputs become files there.
    pub stages_inputs: bool,
}

impl Runner {
    pub(crate) fn assemble(
        task: Task,
        config: &Config,
        engine: EngineKind,
        backend: Option<Backend>,
    ) -> Result<Self> {
        if task.script.is_some() && matches!(task.image, Image::Wasm(_)) {
            return Err(Error::request("`script` needs a shell, and a WASI task has none")
                .hint("give the program's arguments as `command`")
                .at(task.locate_command()));
        }
        task.check_memory_factor()?;
        let plugins = Plugins::new(config, Some(task.folder()))?;
        let renderer =
            plugins.renderer(&task.renderer).map_err(|error| error.at(task.locate(&["renderer"])))?;
        let format =
            plugins.format(&task.metadata_format).map_err(|e| e.at(task.locate(&["metadata_format"])))?;
        let mut formats = vec![format];
        if formats[0].extensions()[0] != "pb" {
            formats.push(plugins.format("proto")?);
        }

        let mut converters = IndexMap::new();
        let inputs = task.inputs.iter().map(|(name, input)| ("inputs", name, &input.ty, &input.options));
        let outputs =
            task.outputs.iter().map(|(name, output)| ("outputs", name, &output.ty, &output.options));
        for (table, name, ty, options) in inputs.chain(outputs).filter(|_| !task.is_registered()) {
            let Type::Custom(type_name) = ty.innermost() else { continue };
            let place = |key| task.locate(&[table, name, key]);
            let converter = plugins
                .converter(type_name)
                .map_err(|error| error.maybe_hint(type_hint(type_name)).at(place("type")))?;
            converter.check(options).map_err(|error| error.at(place("options")))?;
            converters.insert(type_name.clone(), converter);
        }

        let lower = backend.as_ref().map_or(Task::for_container as _, |backend| backend.lower_script);
        let (lowered, config) = (lower(&task), config.clone());
        let runner = Self(
            Checked { task, lowered, engine, backend, config, plugins, renderer, formats, converters }.into(),
        );
        if !runner.0.task.is_registered() {
            OutputPaths::check(&runner)?;
            let types = runner.0.task.inputs.values().map(|input| &input.ty);
            let template = runner.template(types, &OutputPaths::default());
            runner.0.renderer.check(&template)?.map_err(|problem| runner.template_error(problem))?;
        }
        Ok(runner)
    }

    /// The task.
    pub fn task(&self) -> &Task {
        &self.0.task
    }

    /// The task as an engine runs it, with an entrypoint and a command for its `script`.
    pub(crate) fn container_task(&self) -> &Task {
        self.0.lowered.as_ref().unwrap_or(&self.0.task)
    }

    /// The engine that it was made for.
    pub fn engine(&self) -> EngineKind {
        self.0.engine
    }

    /// The plugins within the task's reach.
    pub fn plugins(&self) -> &Plugins {
        &self.0.plugins
    }

    /// An empty set of inputs to fill.
    pub fn inputs(&self) -> Inputs<'_> {
        Inputs::new(self)
    }

    /// Renders the command and lays out the input folder. Nothing is written or started.
    pub fn plan(&self, inputs: &Inputs) -> Result<Plan<'_>> {
        Plan::new(self, inputs, &Cancel::default())
    }

    /// The defaults, with their paths found.
    pub fn defaults(&self) -> Result<Map> {
        let inputs = self.inputs();
        let defaults = self.0.task.inputs.iter().filter_map(|(name, input)| {
            inputs.fallback(name, input).transpose().map(|value| Ok((name.clone(), value?)))
        });
        defaults.collect()
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    /// The arguments, from the inputs as they were given and as the task sees them.
    pub(crate) fn render(
        &self,
        given: &Map,
        seen: &[(Type, Value)],
        output_paths: &OutputPaths,
        cancel: &Cancel,
    ) -> Result<Vec<Vec<Piece>>> {
        if let Some(backend) = &self.0.backend {
            return (backend.render)(self.container_task(), given);
        }
        let template = self.template(seen.iter().map(|(ty, _)| ty), output_paths);
        let rendered = self.0.renderer.render(&template, seen.iter().map(|(_, value)| value), cancel)?;
        rendered.map_err(|problem| self.template_error(problem))
    }

    pub(super) fn renderer(&self) -> &Renderer {
        &self.0.renderer
    }

    pub(crate) fn stages_inputs(&self) -> bool {
        self.0.backend.as_ref().is_none_or(|backend| backend.stages_inputs)
    }

    pub(crate) fn metadata_formats(&self) -> &[Format] {
        &self.0.formats
    }

    /// The converter for the plugin's type that is inside `ty`.
    pub(crate) fn converter(&self, ty: &Type) -> &Converter {
        &self.0.converters[&ty.innermost().to_string()]
    }

    pub(crate) fn takes_path(&self, leaf: &Type) -> bool {
        leaf.holds_paths() || self.converter(leaf).takes_path()
    }

    /// The same for its clones, and for no other runner while it lives.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether `plugin` can change a result in a way that neither the command nor the staged inputs show.
    pub(crate) fn reads_results_with(&self, plugin: &Arc<Plugin>) -> bool {
        let types = self.task().output_types().filter(|(_, ty)| matches!(ty.innermost(), Type::Custom(_)));
        let converters = types.filter_map(|(_, ty)| self.0.converters.get(&ty.innermost().to_string()));
        let formats = self.0.formats.iter().map(|format| &format.plugin);
        converters.map(|converter| &converter.plugin).chain(formats).any(|used| Arc::ptr_eq(used, plugin))
    }

    /// Each plugin that the task uses, once.
    pub(crate) fn used_plugins(&self) -> Vec<&Arc<Plugin>> {
        let mut used = vec![&self.0.renderer.plugin];
        let formats = self.0.formats.iter().map(|format| &format.plugin);
        for plugin in formats.chain(self.0.converters.values().map(|converter| &converter.plugin)) {
            if !used.iter().any(|other| Arc::ptr_eq(other, plugin)) {
                used.push(plugin);
            }
        }
        used
    }

    /// What the renderer sees, given the inputs' types.
    fn template<'a>(&'a self, types: impl Iterator<Item = &'a Type>, output_paths: &OutputPaths) -> Template {
        let task = self.container_task();
        let outputs = task.outputs.iter().map(|(name, output)| {
            let path = match output.glob {
                Some(_) => task.output_data_dir.clone(),
                None => format!("{}/{}", task.output_data_dir, output_paths.of(name, output)),
            };
            (name.clone(), path)
        });
        let inputs = IndexMap::<_, _>::from_iter(task.inputs.keys().zip(types));
        let mut arguments = Vec::from_iter(task.template().cloned());
        // Other renderers have placeholders of their own, and `jinja` already prints a File as its path.
        if let Some(script) =
            arguments.last_mut().filter(|_| task.script.is_some() && task.renderer == "flyte")
        {
            *script = with_path_filters(script, |name| {
                inputs.get(&name.to_owned()).is_some_and(|ty| ty.holds_paths())
            });
        }
        Template::new(arguments, inputs.into_iter(), outputs, task.input_data_dir.clone())
    }

    fn template_error(&self, Problem { message, argument }: Problem) -> Error {
        let place = argument.and_then(|index| self.0.task.locate_argument(index));
        Error::request(message).at(place.or_else(|| self.0.task.locate_command()))
    }
}
