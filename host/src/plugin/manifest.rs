//! What a plugin offers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stevo_plugin::value::Type;

use super::bindings::manifest::Description;

/// What a plugin offers. The names in it are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// The plugin's own name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// Its converters.
    pub types: Vec<TypeOffer>,
    /// Its formats.
    pub formats: Vec<FormatOffer>,
    /// Its renderers.
    pub renderers: Vec<String>,
}

/// A type that a converter offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TypeOffer {
    /// As a task file names it.
    pub name: String,
    /// Whether text given for an input is a path.
    pub takes_path: bool,
}

/// A format that a plugin offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FormatOffer {
    /// As `metadata_format` and `--format` name it.
    pub name: String,
    /// Without their dots. There is at least one.
    pub extensions: Vec<String>,
}

/// A plugin and where it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PluginInfo {
    /// What it offers.
    pub manifest: Manifest,
    /// Its file, unless it is bundled.
    pub file: Option<PathBuf>,
}

/// The kinds of name by which a plugin is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Type,
    Format,
    Extension,
    Renderer,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Type, Self::Format, Self::Extension, Self::Renderer];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Format => "format",
            Self::Extension => "file extension",
            Self::Renderer => "renderer",
        }
    }
}

impl Manifest {
    pub(super) fn offers(&self, role: Role) -> Vec<&String> {
        match role {
            Role::Type => self.types.iter().map(|offer| &offer.name).collect(),
            Role::Format => self.formats.iter().map(|offer| &offer.name).collect(),
            Role::Extension => self.formats.iter().flat_map(|offer| &offer.extensions).collect(),
            Role::Renderer => self.renderers.iter().collect(),
        }
    }

    /// Names become parts of file names and messages, so each is checked.
    pub(super) fn checked(description: Description) -> Result<Self, String> {
        let lower = |names: Vec<String>| names.iter().map(|name| name.to_lowercase()).collect();
        let types = description.types.into_iter();
        let formats = description.formats.into_iter();
        let manifest = Self {
            name: description.name,
            version: description.version,
            types: types
                .map(|o| TypeOffer { name: o.name.to_lowercase(), takes_path: o.takes_path })
                .collect(),
            formats: formats
                .map(|o| FormatOffer { name: o.name.to_lowercase(), extensions: lower(o.extensions) })
                .collect(),
            renderers: lower(description.renderers),
        };
        let names: Vec<_> = Role::ALL.into_iter().flat_map(|role| manifest.offers(role)).collect();
        let is_name = |name: &str| {
            (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-.+".contains(c))
        };
        let is_custom = |name: &str| matches!(name.parse(), Ok(Type::Custom(_)));
        if names.len() > 1000 {
            Err("it offers more than 1000 names".to_owned())
        } else if let Some(name) =
            names.into_iter().chain([&manifest.name, &manifest.version]).find(|n| !is_name(n))
        {
            Err(format!(
                "its manifest holds {}, which is no valid name or version",
                crate::wording::quoted(name)
            ))
        } else if let Some(offer) = manifest.types.iter().find(|offer| !is_custom(&offer.name)) {
            Err(format!("it offers the type `{}`, a name that is built in or reserved", offer.name))
        } else if let Some(offer) = manifest.formats.iter().find(|offer| offer.extensions.is_empty()) {
            Err(format!("its format `{}` has no extension", offer.name))
        } else {
            Ok(manifest)
        }
    }
}
