//! Inputs that are URIs. A plan holds a placeholder for each, and looks at none until it is run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Plan;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::{Folder, Tree};
use crate::remote::{self, Download, Downloads, Listing, Location, UrlFile, UrlFiles};
use crate::runtime::block_on;

const LISTED_AT_ONCE: usize = 8;

/// A File or Dir that is not on this machine.
#[derive(Clone)]
pub(crate) struct RemoteInput {
    /// The input that it is, or is part of.
    pub name: String,
    pub uri: String,
    /// Its place in the input folder.
    pub path: PathBuf,
    /// Another place there, if the File has two names.
    pub second_path: Option<PathBuf>,
    pub is_folder: bool,
    /// Whether it is a side file that may be absent.
    pub is_optional: bool,
    /// Whether the task file gave it, and not the caller.
    pub is_default: bool,
}

impl RemoteInput {
    pub(super) fn file(input: &str, uri: &str, path: &Path) -> Self {
        let (name, uri, path) = (input.to_owned(), uri.to_owned(), path.to_owned());
        Self { name, uri, path, second_path: None, is_folder: false, is_optional: false, is_default: false }
    }

    /// Puts `tree` at this input's places in the input folder.
    pub fn put(&self, mut tree: Tree, folder: &mut Folder) {
        if let Some(second_path) = &self.second_path {
            tree = tree.with_two_names();
            folder.insert_at(second_path, tree.clone());
        }
        folder.insert_at(&self.path, tree);
    }

    /// Refuses what stevo would not fetch, without looking.
    pub fn check(&self) -> Result<()> {
        let checked = if self.is_default {
            Err(Error::request(format!("its default `{}` would be read with your credentials", self.uri))
                .hint("a task file alone reads nothing else of the caller's: give the URI as an input"))
        } else if self.is_url() {
            remote::parse_url(&self.uri).map(drop)
        } else {
            remote::split(&self.uri).map(drop)
        };
        checked.map_err(|error| self.blame(error))
    }

    fn is_url(&self) -> bool {
        !self.is_folder && remote::is_web_url(&self.uri)
    }

    pub fn blame(&self, error: Error) -> Error {
        error.about(format_args!("input `{}`", self.name))
    }

    async fn list(&self) -> Result<Listing> {
        let location = Location::parse(&self.uri)?;
        match self {
            Self { is_folder: true, .. } => Listing::of_folder(&location).await,
            Self { is_optional: true, .. } => Listing::of_optional_file(&location).await,
            _ => Listing::of_file(&location).await,
        }
    }
}

impl Plan<'_> {
    pub(crate) fn has_urls(&self) -> bool {
        self.remote.iter().any(RemoteInput::is_url)
    }

    /// The same call with a local file in place of each URL, for as long as the downloads are kept.
    pub(crate) fn with_urls_fetched(
        mut self,
        urls: &UrlFiles,
        scratch: &Path,
        cancel: &Cancel,
    ) -> Result<(Self, Vec<Arc<UrlFile>>)> {
        self.remote.iter().try_for_each(RemoteInput::check)?;
        let (mut trees, mut downloads) = (Vec::new(), Vec::new());
        for input in self.remote.extract_if(.., |input| input.is_url()) {
            let fetched = urls.get(&input.uri, input.is_optional, scratch, cancel);
            let (tree, download) = fetched.map_err(|error| input.blame(error))?;
            trees.extend(tree.map(|tree| (input, tree)));
            downloads.push(download);
        }
        if !trees.is_empty() {
            self.staged = self.staged_with(trees.iter().map(|(input, tree)| (input, tree.clone())));
        }
        Ok((self, downloads))
    }

    /// The staged inputs, with each of `trees` in place of its remote input.
    fn staged_with<'r>(&self, trees: impl Iterator<Item = (&'r RemoteInput, Tree)>) -> HashMap<String, Tree> {
        let entries = self.staged.iter().map(|(name, tree)| (name.into(), tree.clone())).collect();
        let mut folder = Folder { entries, ..Folder::default() };
        for (input, tree) in trees {
            input.put(tree, &mut folder);
        }
        super::by_name(folder)
    }

    /// Each input in a bucket, with what it held when this was first called.
    pub(crate) fn listed(&self, cancel: &Cancel) -> Result<Vec<(&RemoteInput, &Listing)>> {
        if self.remote.is_empty() {
            return Ok(Vec::new());
        }
        let in_buckets = || self.remote.iter().filter(|input| !input.is_url());
        let listings = match self.listings.get() {
            Some(listings) => listings,
            None => {
                self.remote.iter().try_for_each(RemoteInput::check)?;
                let listings = stream::iter(in_buckets())
                    .map(async |input| input.list().await.map_err(|error| input.blame(error)))
                    .buffered(LISTED_AT_ONCE);
                let listings = block_on(cancel.guard(listings.try_collect()))?;
                self.listings.get_or_init(|| listings)
            }
        };
        Ok(in_buckets().zip(listings).filter(|(_, listing)| !listing.is_empty()).collect())
    }

    /// The input folder with each remote input in it, for as long as the downloads are kept.
    pub(crate) fn fetched_input_folder(
        &self,
        downloads: &Downloads,
        scratch: &Path,
        cancel: &Cancel,
    ) -> Result<(Folder, Vec<Arc<Download>>)> {
        let (mut folder, listed) = (self.input_folder()?, self.listed(cancel)?);
        let claimed: Vec<_> = listed.iter().map(|(_, listing)| downloads.claim(listing, scratch)).collect();
        for ((input, _), download) in listed.iter().zip(&claimed) {
            input.put(download.tree(cancel).map_err(|error| input.blame(error))?, &mut folder);
        }
        Ok((folder, claimed))
    }

    /// The same call for a cache key: each placeholder holds the versions of its objects.
    pub(crate) fn with_versions(&self, cancel: &Cancel) -> Result<Self> {
        let listed = self.listed(cancel)?.into_iter();
        let versions = listed.map(|(input, listing)| (input, Tree::from(listing.digest())));
        Ok(Self { staged: self.staged_with(versions), ..self.clone() })
    }
}
