//! What [`export!`](crate::export) expands to. Not part of the public API.

use crate::value::{Map, Value};
use crate::{
    Argument, Converter, Entry, Field, Format, Given, IntoData, Problem, Purpose, Renderer, Result, Source,
    Staged, Template,
};

/// Makes a plugin of the types named, each a [`Converter`], a [`Format`] or a [`Renderer`].
///
/// Call it once in a crate. The plugin has the package's version and its name, less any leading
/// `stevo-plugin-`.
#[macro_export]
macro_rules! export {
    ($($offer:ty),+ $(,)?) => {
        const _: () = {
            // Natively nothing calls this, but it still checks the types and counts as their use.
            #[cfg_attr(target_family = "wasm", unsafe(no_mangle))]
            #[allow(dead_code)]
            static STEVO_PLUGIN: $crate::offer::Plugin = $crate::offer::Plugin {
                package: ::core::env!("CARGO_PKG_NAME"),
                version: ::core::env!("CARGO_PKG_VERSION"),
                offers: &[$(<$offer as $crate::offer::Exportable<_>>::OFFER),+],
            };
        };
    };
}

pub struct Plugin {
    pub package: &'static str,
    pub version: &'static str,
    pub offers: &'static [Offer],
}

/// An implementation with its types erased.
pub enum Offer {
    Converter(ConverterOffer),
    Format(FormatOffer),
    Renderer(RendererOffer),
}

/// Each function takes the options last, as MessagePack.
pub struct ConverterOffer {
    pub name: &'static str,
    pub takes_path: bool,
    pub check: fn(&[u8]) -> Result<()>,
    pub stage: fn(Given, &[u8]) -> Result<Staged>,
    pub read: fn(Source, &[u8]) -> Result<Vec<u8>>,
}

pub struct FormatOffer {
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub encode: fn(&[Entry], Purpose) -> Result<Vec<u8>>,
    pub decode: fn(&[u8], &[Field]) -> Result<Map>,
}

pub struct RendererOffer {
    pub name: &'static str,
    pub check: fn(&Template) -> Result<(), Problem>,
    pub render: fn(&Template, &[Value]) -> Rendered,
}

type Rendered = Result<Vec<Argument>, Problem>;

/// `Kind` keeps the three blanket implementations apart, and the compiler infers it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `Converter`, a `Format` or a `Renderer`")]
pub trait Exportable<Kind> {
    const OFFER: Offer;
}

impl<T: Converter> Exportable<ConverterOffer> for T {
    const OFFER: Offer = Offer::Converter(ConverterOffer {
        name: T::NAME,
        takes_path: T::TAKES_PATH,
        check: |options| checked_options::<T>(options).map(drop),
        stage: |input, options| T::stage(input, &checked_options::<T>(options)?),
        read: |output, options| T::read(output, &checked_options::<T>(options)?)?.into_data(),
    });
}

impl<T: Format> Exportable<FormatOffer> for T {
    const OFFER: Offer = Offer::Format(FormatOffer {
        name: T::NAME,
        extensions: T::EXTENSIONS,
        encode: T::encode,
        decode: T::decode,
    });
}

impl<T: Renderer> Exportable<RendererOffer> for T {
    const OFFER: Offer = Offer::Renderer(RendererOffer { name: T::NAME, check: T::check, render: T::render });
}

fn checked_options<T: Converter>(data: &[u8]) -> Result<T::Options> {
    let options = rmp_serde::from_slice(data).map_err(|error| format!("wrong options: {error}"))?;
    T::check(&options)?;
    Ok(options)
}
