//! Compiles the part of Flyte's protocol that stevo speaks.

#[cfg(not(feature = "flyte"))]
fn main() {}

#[cfg(feature = "flyte")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/flyte/protocol.proto");
    let mut compiler = protox::Compiler::new(["src/flyte"])?;
    compiler.include_imports(true).include_source_info(false).open_file("protocol.proto")?;
    let target = std::path::PathBuf::from(std::env::var("OUT_DIR")?).join("flyte.descriptors");
    Ok(std::fs::write(target, compiler.encode_file_descriptor_set())?)
}
