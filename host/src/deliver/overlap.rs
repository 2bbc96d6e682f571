//! Keeps results from replacing, or changing, the inputs of the command that makes them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use stevo_plugin::value::Value;

use super::Place;
use crate::Plan;
use crate::error::{Error, Result};
use crate::value::leaves;

/// The paths in a folder of results that one command's calls read or write. Whichever of two calls
/// comes second is refused, since names may differ by call and be known only when it has run.
#[derive(Default)]
pub(super) struct PathsInUse {
    /// Each input there, and each folder on the way to one.
    inputs: HashMap<PathBuf, Reader>,
    /// The inputs themselves. All that is in such a folder is read.
    whole_inputs: HashSet<PathBuf>,
    results: HashSet<PathBuf>,
}

#[derive(Clone)]
struct Reader {
    input: String,
    given_path: String,
    /// Whether the path is a whole input, and only of the call whose results go beside it.
    is_own: bool,
}

impl Reader {
    fn refusal(&self) -> Error {
        refusal(&self.input, &format!("a result would replace `{}`", self.given_path))
    }
}

fn refusal(input: &str, why: &str) -> Error {
    Error::request(format!("input `{input}`: {why}")).hint("choose another --out")
}

impl PathsInUse {
    pub fn contains(&self, path: &Path) -> bool {
        self.results.contains(path)
            || self.is_input(path)
            || path.ancestors().any(|above| self.whole_inputs.contains(above))
    }

    pub fn results(&self) -> impl Iterator<Item = &Path> {
        self.results.iter().map(PathBuf::as_path)
    }

    pub fn is_input(&self, path: &Path) -> bool {
        self.inputs.contains_key(path)
    }

    /// Refuses an input that is, or lies in, a result of another call. The folder of results comes as it
    /// was given and with its links followed.
    pub fn add_inputs(&mut self, plan: &Plan, [given, real]: [&Path; 2], place: Place) -> Result<()> {
        let own_folder = place.within(real);
        // Rows from a pipe come one by one, so another row is taken to give the names that this one does.
        let is_of_another_row = |path: &Path| {
            let folder = path.parent().unwrap_or(path);
            let is_numbered =
                || folder.file_name().is_some_and(|name| name.to_string_lossy().parse::<u64>().is_ok());
            folder != own_folder
                && folder.iter().count() == own_folder.iter().count()
                && (!matches!(place, Place::Numbered(_)) || is_numbered())
                && plan.result_names(None).iter().any(|result| path.ends_with(&result.name))
        };
        for (name, path) in input_paths(plan) {
            let followed = Path::new(&path).canonicalize().unwrap_or_else(|_| path.clone().into());
            if place != Place::Top && real.starts_with(&followed) {
                let why =
                    format!("`{path}` holds --out, so each row's results would change it for the others");
                return Err(refusal(name, &why));
            }
            for rest in
                [Path::new(&path).strip_prefix(given), followed.strip_prefix(real)].into_iter().flatten()
            {
                let input = real.join(rest);
                self.whole_inputs.insert(input.clone());
                for above in input.ancestors().take_while(|above| *above != real) {
                    let is_own = above == input && input.parent() == Some(&own_folder);
                    let reader = Reader { input: name.clone(), given_path: path.clone(), is_own };
                    let is_own_result = above.parent() == Some(&own_folder);
                    if (!is_own_result && self.results.contains(above)) || is_of_another_row(above) {
                        return Err(reader.refusal());
                    } else if !is_own || !self.is_input(above) {
                        self.inputs.insert(above.to_owned(), reader);
                    }
                }
            }
        }
        Ok(())
    }

    /// Refuses a result that would replace an input. If `may_update`, a call may replace its own input,
    /// which is read whole before that.
    pub fn add_result(&mut self, path: &Path, may_update: bool) -> Result<()> {
        match self.inputs.get(path) {
            Some(reader) if !(reader.is_own && may_update) => Err(reader.refusal()),
            _ => {
                self.results.insert(path.to_owned());
                Ok(())
            }
        }
    }
}

/// Each File, Dir and side file that the call was given, with its input's name.
fn input_paths<'a>(plan: &'a Plan) -> Vec<(&'a String, String)> {
    let mut paths = Vec::new();
    for (name, value) in plan.inputs() {
        for leaf in leaves(value) {
            let (Value::File(path) | Value::Dir(path)) = leaf else { continue };
            let side_files = plan.runner.task().inputs[name].beside.iter().map(|side| side.path_for(path));
            paths.extend([path.clone()].into_iter().chain(side_files).map(|path| (name, path)));
        }
    }
    paths
}
