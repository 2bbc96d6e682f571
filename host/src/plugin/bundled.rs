//! The plugins inside the binary. Their offers are listed here so that none is loaded to ask.

use super::{FormatOffer, Manifest, TypeOffer};

macro_rules! bundle {
    ($name:literal, $($field:ident: $offers:expr),*) => {
        (
            Manifest { name: $name.into(), version: "0.1.0".into(), $($field: $offers.into(),)* ..Manifest::default() },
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
        bundle!("flyte", renderers: ["flyte".to_owned()]),
        bundle!("jinja", renderers: ["jinja".to_owned()]),
        bundle!("json", formats: [format("json", &["json"])]),
        bundle!("yaml", formats: [format("yaml", &["yaml", "yml"])]),
        bundle!("proto", formats: [format("proto", &["pb"])]),
        bundle!("msgpack", formats: [format("msgpack", &["msgpack"])]),
        bundle!("toml", formats: [format("toml", &["toml"])]),
        bundle!("table", types: [table("csv"), table("tsv"), table("jsonl")]),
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
