//! The plugins inside the binary. Their offers are listed here so that none is loaded to ask.

use super::{FormatOffer, Manifest, TypeOffer};

macro_rules! bundle {
    ($name:literal, $version:literal, $($field:ident: $offers:expr),*) => {
        (
            Manifest { name: $name.into(), version: $version.into(), $($field: $offers.into(),)* ..Manifest::default() },
            &include_bytes!(concat!("../../bundled/", $name, ".wasm"))[..],
        )
    };
}

pub(super) fn all() -> [(Manifest, &'static [u8]); 8] {
    let table = |name: &str| TypeOffer { name: name.into(), takes_path: true };
    let format = |name: &str, extensions: &[&str]| FormatOffer {
        name: name.into(),
        extensions: extensions.iter().map(|&extension| extension.into()).collect(),
    };
    [
        bundle!("flyte", "0.1.0", renderers: ["flyte".to_owned()]),
        bundle!("jinja", "0.1.0", renderers: ["jinja".to_owned()]),
        bundle!("json", "0.1.0", formats: [format("json", &["json"])]),
        bundle!("yaml", "0.1.0", formats: [format("yaml", &["yaml", "yml"])]),
        bundle!("proto", "0.1.0", formats: [format("proto", &["pb"])]),
        bundle!("msgpack", "0.1.0", formats: [format("msgpack", &["msgpack"])]),
        bundle!("toml", "0.1.0", formats: [format("toml", &["toml"])]),
        bundle!("table", "0.2.0", types: [table("csv"), table("tsv"), table("jsonl")]),
    ]
}

#[cfg(test)]
mod tests {
    use crate::files::Digests;
    use crate::plugin::Plugin;
    use crate::sandbox::{Compiler, Wasm};

    #[test]
    fn each_bundled_plugin_offers_what_is_listed() {
        let compiler = Compiler::new(None, Digests::new(None));
        for (listed, bytes) in super::all() {
            assert_eq!(Plugin::describe(&compiler, Wasm::Embedded(bytes)).unwrap(), listed);
        }
    }
}
