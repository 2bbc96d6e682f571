//! This crate's own text, for `stevo plugin new` to copy into a scaffold.

/// Written out, because `cargo package` rewrites the real one to name files that a copy lacks.
const MANIFEST: &str = concat!(
    "[package]\nname = \"stevo-plugin\"\nversion = \"",
    env!("CARGO_PKG_VERSION"),
    "\"\nrust-version = \"",
    env!("CARGO_PKG_RUST_VERSION"),
    "\"\nlicense = \"",
    env!("CARGO_PKG_LICENSE"),
    r#""
edition = "2024"

[dependencies]
chrono = { version = "0.4", default-features = false, features = ["alloc"] }
indexmap = { version = "2", features = ["serde"] }
rmp-serde = "1.3"
serde = { version = "1", features = ["derive"] }

[target.'cfg(target_family = "wasm")'.dependencies]
wit-bindgen = { version = "0.61", default-features = false, features = ["macros", "realloc", "std"] }

[features]
sources = []
"#
);

macro_rules! with_manifest {
    ($($path:literal,)*) => {
        &[("Cargo.toml", MANIFEST), $(($path, include_str!(concat!("../", $path)))),*]
    };
}

/// Every file of a crate that builds as this one does: its relative path, and its text.
pub const SOURCES: &[(&str, &str)] = with_manifest![
    "src/converter.rs",
    "src/data.rs",
    "src/format.rs",
    "src/guest.rs",
    "src/lib.rs",
    "src/offer.rs",
    "src/renderer.rs",
    "src/source.rs",
    "src/sources.rs",
    "src/value/cursor.rs",
    "src/value/datetime.rs",
    "src/value/mod.rs",
    "src/value/text.rs",
    "src/value/timedelta.rs",
    "src/value/types.rs",
    "src/value/wire.rs",
    "wit/plugin.wit",
];
