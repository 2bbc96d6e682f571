//! Reads a finished task's outputs as values. Nothing is moved or changed here, so a failure loses
//! nothing.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use stevo_plugin::value::{Map, Origin, Type, Value, trim};

use super::view::View;
use super::{Call, unmade_folder};
use crate::engine::{Remainder, Slot};
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::files::is_file_name;
use crate::files::{Folder, Tree};
use crate::mask::Mask;
use crate::packed::Packed;
use crate::plan::check_distinct;
use crate::task::Output;
use crate::value::{coerce, from_text, map_leaves};
use crate::{Outputs, limits, wording};

const MOST_REPORT_BYTES: u64 = 4096;

/// A call's results, before they have a place.
pub(crate) struct Results {
    /// Paths are relative to `files`.
    pub values: Outputs,
    pub files: Folder,
}

pub(super) struct Collector<'a> {
    call: &'a Call<'a>,
    mask: &'a Mask,
    /// Why the task may have written nothing.
    silence_hint: Option<String>,
    view: View<'a>,
    remainder: Option<&'a dyn Remainder>,
    files: Folder,
    /// What is in `outputs.<ext>`, once an output has needed it.
    document: Option<Map>,
}

impl<'a> Collector<'a> {
    pub fn new(
        call: &'a Call<'a>,
        mask: &'a Mask,
        inputs: &'a Folder,
        slot: &'a Slot,
        remainder: Option<&'a dyn Remainder>,
    ) -> Self {
        let view =
            View { task: call.plan.runner.task(), inputs: remainder.map_or(inputs, Remainder::inputs), slot };
        Self { call, mask, silence_hint: None, view, remainder, files: Folder::default(), document: None }
    }

    pub fn with_silence_explained(self, hint: Option<String>) -> Self {
        let wrote_nothing =
            || self.view.slot.outputs.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        Self { silence_hint: hint.filter(|_| wrote_nothing()), ..self }
    }

    /// Fetches the content of `tree`, but for the files that `may_stay` where the task ran.
    fn fill(&self, tree: &Tree, may_stay: bool) -> Result<()> {
        let Some(remainder) = self.remainder else { return Ok(()) };
        tree.each_disk_file(&mut |file| {
            if may_stay && remainder.holds(file) { Ok(()) } else { remainder.fill(file) }
        })
    }

    fn read(&self, tree: &Tree) -> Result<Vec<u8>> {
        if tree.size() <= limits::VALUE_BYTES {
            self.fill(tree, false)?;
        }
        read_whole(tree)
    }

    /// The text of `_ERROR`, if anything has that name.
    pub fn reported_error(&self) -> Option<String> {
        self.view.slot.outputs.join("_ERROR").symlink_metadata().ok()?;
        let mut bytes = Vec::new();
        if let Ok(Some(Ok(content))) = self
            .view
            .load("_ERROR".as_ref())
            .map(|tree| tree.map(|tree| self.fill(&tree, false).and_then(|()| tree.open())))
        {
            let _ = content.take(limits::SECRET_BYTES + MOST_REPORT_BYTES).read_to_end(&mut bytes);
        }
        // Cutting first could leave half a secret.
        let text = self.mask.text(String::from_utf8_lossy(&bytes).trim());
        let text = wording::printable(&text[..text.floor_char_boundary(MOST_REPORT_BYTES as usize)]);
        Some(if text.is_empty() { "it wrote `_ERROR`, with no text".to_owned() } else { text })
    }

    pub fn collect(mut self) -> Result<Results> {
        let mut values = Outputs::default();
        for (name, output) in &self.view.task.outputs {
            self.output(name, output, &mut values)
                .map_err(|error| error.recast(ErrorKind::Request, ErrorKind::Task))?;
        }
        check_distinct(self.view.task, &self.call.plan.result_names(Some(&values)))
            .map_err(|error| error.recast(ErrorKind::Request, ErrorKind::Task))?;
        Ok(Results { values, files: self.files })
    }

    fn output(&mut self, name: &str, output: &Output, values: &mut Outputs) -> Result<()> {
        let about = |error: Error| error.about(format_args!("output `{name}`"));
        let paths = &self.call.plan.output_paths;
        let mut source = PathBuf::from(paths.of(name, output));
        let mut place = PathBuf::from(
            paths.result_name(name, output).filter(|_| output.ty.holds_paths()).unwrap_or(name),
        );
        if output.glob.is_some() && output.is_one_file() {
            let Some(found) = self.only_match(name, output)? else {
                values.insert(name, Value::Null);
                return Ok(());
            };
            place = found.file_name().unwrap_or_default().into();
            source = found;
        }
        let tree = match output.from {
            _ if output.glob.is_some() && !output.is_one_file() => None,
            Some(stream) => Some(View::captured(self.view.slot.capture(stream))?),
            None => self.view.load(&source).map_err(about)?,
        };
        let mut value = match (tree, output.ty.required()) {
            (Some(tree), Type::Custom(_)) => {
                values.insert_packed(name, self.convert(&tree, &output.ty, output).map_err(about)?);
                return Ok(());
            }
            (Some(tree), _) => self.value(&tree, &output.ty, output, &source, &place)?,
            (None, Type::List(item)) if output.glob.is_some() => self.all_matches(name, output, item)?,
            (None, _) => self.documented(name, output, &place)?,
        };
        if output.trim {
            trim_all(&mut value);
        }
        values.insert(name, value);
        Ok(())
    }

    fn convert(&self, tree: &Tree, ty: &Type, output: &Output) -> Result<Packed> {
        self.fill(tree, false)?;
        let (converter, cancel) = (self.call.plan.runner.converter(ty), self.call.cancel);
        self.by_plugin(tree, |tree| converter.read(tree, &output.options, cancel))
    }

    /// A plugin's message may show a part of a secret, which no mask then finds. So where `tree` holds
    /// one, the message is that for a masked copy.
    fn by_plugin<T>(&self, tree: &Tree, read: impl Fn(&Tree) -> Result<T>) -> Result<T> {
        let mask = self.mask;
        read(tree).map_err(|error| {
            if error.kind() == ErrorKind::Cancelled || matches!(mask.is_in(tree), Ok(false)) {
                return error;
            }
            let again = read_whole(tree).ok().and_then(|bytes| read(&mask.bytes(&bytes).into()).err());
            again.unwrap_or_else(|| {
                Error::new(
                    error.kind(),
                    "it cannot be read, and the cause is not shown, since it holds a secret",
                )
            })
        })
    }

    /// An output that has no file of its own.
    fn documented(&mut self, name: &str, output: &Output, place: &Path) -> Result<Value> {
        match self.document()?.swap_remove(name) {
            Some(mut value) => {
                let coerced =
                    coerce(&value.clone().into(), &output.ty, Origin::Output).map_err(|mismatch| {
                        let mut masked = serde_json::json!(value);
                        if self.mask.json(&mut masked) {
                            value = serde_json::from_value(masked).unwrap_or_default();
                        }
                        coerce(&value.into(), &output.ty, Origin::Output)
                            .err()
                            .unwrap_or(mismatch)
                            .into_error("output", name)
                    })?;
                self.follow_paths(coerced, &output.ty, output, place)
            }
            None if output.ty.is_optional() => Ok(Value::Null),
            None => Err(self.missing(name, output)),
        }
    }

    /// Reads `tree`, which the task left at `source`, as a `ty`. `place` is where its files go among the results.
    fn value(
        &mut self,
        tree: &Tree,
        ty: &Type,
        output: &Output,
        source: &Path,
        place: &Path,
    ) -> Result<Value> {
        let name = place
            .to_str()
            .ok_or_else(|| Error::task(format!("the name of output {place:?} is not UTF-8")))?;
        let about = |error: Error| error.about(format_args!("output `{name}`"));
        match (ty.required(), tree.entries()) {
            (Type::Custom(_), _) => Ok(self.convert(tree, ty, output).map_err(about)?.to_value()),
            (Type::File, None) | (Type::Dir, Some(_)) => {
                self.fill(tree, true).map_err(about)?;
                self.side_files(output, source, name).map_err(about)?;
                self.files.insert_at(place, tree.clone());
                Ok(if tree.is_folder() { Value::Dir(name.to_owned()) } else { Value::File(name.to_owned()) })
            }
            (Type::Dir, None) => {
                Err(Error::task(format!("output `{name}` is a file, and a Dir is declared")))
            }
            (Type::List(item) | Type::Map(item), Some(entries)) => {
                let side_files = side_files_of(output, entries.keys().map(Path::new));
                let mut entries: Vec<_> =
                    entries.iter().filter(|(name, _)| !side_files.contains(Path::new(name))).collect();
                entries.sort_by_key(|(name, _)| order(name));
                let mut values = Map::new();
                for (key, entry) in entries {
                    values.insert(
                        key.to_string_lossy().into_owned(),
                        self.value(entry, item, output, &source.join(key), &place.join(key))?,
                    );
                }
                Ok(if matches!(ty.required(), Type::Map(_)) {
                    Value::Map(values)
                } else {
                    Value::List(values.into_values().collect())
                })
            }
            (_, Some(_)) => {
                Err(Error::task(format!("output `{name}` is a folder, and the type {ty} is declared")))
            }
            (_, None) => {
                let text = String::from_utf8(self.read(tree).map_err(about)?).map_err(|_| {
                    Error::task(format!("output `{name}` is not UTF-8 text")).hint("declare it as a File")
                })?;
                let value = from_text(&text, ty, Origin::Output).map_err(|mismatch| {
                    // The message cuts the text short, which could leave half a secret in it.
                    let masked = from_text(&self.mask.text(&text), ty, Origin::Output);
                    masked.err().unwrap_or(mismatch).into_error("output", name)
                })?;
                self.follow_paths(value, ty, output, place)
            }
        }
    }

    /// Adds the side files of the File at `source` to the results, beside `place`.
    fn side_files(&mut self, output: &Output, source: &Path, place: &str) -> Result<()> {
        for side_file in &output.beside {
            let from = side_file.path_for(&source.to_string_lossy());
            match self.view.load(from.as_ref())? {
                Some(tree) => {
                    self.fill(&tree, true)?;
                    self.files.insert_at(side_file.path_for(place).as_ref(), tree);
                }
                None if side_file.is_optional() => {}
                None => {
                    let expected = Path::new(&self.view.task.output_data_dir).join(from);
                    let message =
                        format!("a side file is missing: the task did not write {}", expected.display());
                    return Err(
                        Error::task(message).hint("if it is not always written, end its suffix with `?`")
                    );
                }
            }
        }
        Ok(())
    }

    /// In JSON, a File, a Dir or a plugin's type is given by its path in the container.
    fn follow_paths(&mut self, value: Value, ty: &Type, output: &Output, place: &Path) -> Result<Value> {
        map_leaves(value, ty, &mut |leaf, ty, steps| {
            let refuse = |why: String| Error::task(format!("output `{}` {why}", place.display()));
            if let Some(key) = steps.iter().find(|step| !is_file_name(step)) {
                return Err(refuse(format!(
                    "has the key {}, which is no plain file name",
                    wording::quoted(key)
                )));
            }
            let Value::Str(path) = leaf else {
                return Err(refuse(format!("must give the path of its {ty}")));
            };
            let tree = self.view.load(path.as_ref())?;
            let tree = tree
                .ok_or_else(|| refuse(format!("names {}, which was not written", wording::quoted(&path))))?;
            self.value(
                &tree,
                ty,
                output,
                path.as_ref(),
                &steps.iter().fold(place.to_owned(), |place, step| place.join(step)),
            )
        })
    }

    /// The paths in the output folder that the output's glob gives for an `item`.
    fn matches(&self, name: &str, output: &Output, item: &Type) -> Result<Vec<PathBuf>> {
        let pattern = self.call.plan.output_paths.of(name, output);
        let matcher = Output::matcher(pattern).map_err(Error::task)?;
        let depth = if pattern.contains("**") { limits::TREE_DEPTH } else { pattern.split('/').count() };
        let wants_hidden = pattern.starts_with('.') || pattern.contains("/.");
        let root = &self.view.slot.outputs;
        let walk = walkdir::WalkDir::new(root)
            .min_depth(1)
            .max_depth(depth)
            .sort_by(|a, b| order(a.file_name()).cmp(&order(b.file_name())));
        let mut paths = Vec::new();
        for entry in walk
            .into_iter()
            .filter_entry(|entry| wants_hidden || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let entry = entry.on_path("read", root)?;
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let is_other_kind = match item.required() {
                Type::File => entry.file_type().is_dir(),
                Type::Dir => entry.file_type().is_file(),
                _ => false,
            };
            if matcher.is_match(path) && !is_other_kind {
                paths.push(path.to_owned());
            }
        }
        let side_files = side_files_of(output, paths.iter().map(PathBuf::as_path));
        paths.retain(|path| !side_files.contains(path));
        // For one file that is required, no match is an error.
        if paths.is_empty() && (output.ty.is_optional() || !output.is_one_file()) {
            let hint = self.silence_hint.as_ref().map(|hint| format!(". The task wrote nothing; {hint}"));
            let hint = hint.unwrap_or_default();
            self.call.observer.notice(format!("output `{name}`: `{pattern}` matches nothing{hint}"));
        }
        Ok(paths)
    }

    fn all_matches(&mut self, name: &str, output: &Output, item: &Type) -> Result<Value> {
        let mut values = Vec::new();
        for path in self.matches(name, output, item)? {
            let tree = self.view.load(&path).map_err(|error| error.about(format_args!("output `{name}`")))?;
            if let Some(tree) = tree {
                values.push(self.value(&tree, item, output, &path, &Path::new(name).join(&path))?);
            }
        }
        Ok(Value::List(values))
    }

    fn only_match(&self, name: &str, output: &Output) -> Result<Option<PathBuf>> {
        let mut paths = self.matches(name, output, &output.ty)?;
        match paths.len() {
            0 if !output.ty.is_optional() => Err(self.missing(name, output)),
            0 | 1 => Ok(paths.pop()),
            count => {
                let pattern = self.call.plan.output_paths.of(name, output);
                let paths =
                    wording::listed(paths.iter().map(|path| wording::printable(&path.to_string_lossy())));
                Err(Error::task(format!(
                    "output `{name}` is one {}, and `{pattern}` matches {count}: {paths}",
                    output.ty.required()
                ))
                .hint(format!("narrow the pattern, or declare the type `list[{}]`", output.ty.required())))
            }
        }
    }

    fn document(&mut self) -> Result<&mut Map> {
        if self.document.is_none() {
            let format = &self.call.plan.runner.metadata_formats()[0];
            for name in format.extensions().iter().map(|extension| format!("outputs.{extension}")) {
                let Some(tree) = self.view.load(name.as_ref())? else { continue };
                let fields = self.view.task.outputs.iter().map(|(name, output)| (name, &output.ty));
                let values = self.by_plugin(&tree, |tree| format.decode(&self.read(tree)?, fields.clone()));
                return Ok(self
                    .document
                    .insert(values.map_err(|error| error.about(format_args!("the task's `{name}`")))?));
            }
        }
        Ok(self.document.get_or_insert_default())
    }

    fn missing(&self, name: &str, output: &Output) -> Error {
        let entries = self.view.slot.outputs.read_dir().into_iter().flatten().flatten();
        let mut written: Vec<_> =
            entries.map(|entry| wording::printable(&entry.file_name().to_string_lossy())).collect();
        written.sort();
        let paths = &self.call.plan.output_paths;
        let expected = PathBuf::from(&self.view.task.output_data_dir).join(paths.of(name, output));
        let is_spare = |file: &&String| {
            !self.view.task.outputs.iter().any(|(name, output)| paths.of(name, output) == *file)
        };
        let likely = written.iter().find(|file| file.starts_with(&format!("{name}.")));
        let likely = likely.or_else(|| wording::closest(name, written.iter().filter(is_spare)));
        Error::task(format!("output `{name}` is missing: the task did not write {}", expected.display()))
            .note(format!(
                "it wrote {}",
                if written.is_empty() { "nothing".to_owned() } else { wording::listed(&written) }
            ))
            .maybe_hint(
                likely.map(|file| format!("if `{file}` is that output, declare it with `file = {file:?}`")),
            )
            .maybe_hint(self.silence_hint.clone())
            .maybe_hint(unmade_folder::hint(self.call.plan, &self.view, name))
    }
}

/// The paths that are side files of others among `paths`, and so no items of their own.
fn side_files_of<'p>(output: &Output, paths: impl Iterator<Item = &'p Path>) -> HashSet<PathBuf> {
    let mut side_files = HashSet::new();
    for path in paths.filter_map(Path::to_str) {
        let beside = output.beside.iter().map(|side_file| side_file.path_for(path));
        side_files.extend(beside.filter(|side_file| side_file != path).map(PathBuf::from));
    }
    side_files
}

pub(crate) fn read_whole(tree: &Tree) -> Result<Vec<u8>> {
    if tree.size() > limits::VALUE_BYTES {
        let message =
            format!("it is larger than the limit of {} for a value", wording::size(limits::VALUE_BYTES));
        return Err(Error::task(message).hint("declare it as a File"));
    }
    let mut bytes = Vec::with_capacity(tree.size() as usize);
    tree.open()?.read_to_end(&mut bytes).on_path("read", "an output".as_ref())?;
    Ok(bytes)
}

/// Whole numbers by their value, so that `2` comes before `10`, and then other names by their bytes.
fn order(name: &OsStr) -> (u64, &OsStr) {
    (name.to_str().and_then(|name| name.parse().ok()).unwrap_or(u64::MAX), name)
}

fn trim_all(value: &mut Value) {
    match value {
        Value::Str(text) => *text = trim(text).to_owned(),
        Value::List(items) => items.iter_mut().for_each(trim_all),
        Value::Map(map) => map.values_mut().for_each(trim_all),
        _ => {}
    }
}
