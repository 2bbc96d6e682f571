//! The library's entry points in one warm process, on small inputs and on large ones.

use std::path::Path;
use std::time::Instant;

use serde_json::json;
use stevo::plugin::Plugins;
use stevo::{
    Config, Map, MapOptions, Result, RunOptions, Runner, Session, Sheet, Store, Syntax, Task, Value,
};

const TOOLBOX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/toolbox.wasm");

/// The median, after one call to warm up, of as many as fit in a second and at least three.
fn milliseconds<T>(mut call: impl FnMut() -> Result<T>) -> Result<f64> {
    call()?;
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || begun.elapsed().as_secs() < 1 {
        let started = Instant::now();
        call()?;
        times.push(started.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Copies the first of `count` inputs to its output, and names them all in its command.
fn task_text(count: usize) -> String {
    let names = || (0..count).map(|number| format!("n{number}"));
    let steps = ["toolbox", "copy", "/var/inputs/n0", "/var/outputs/n", ";", "echo"].map(str::to_owned);
    let command =
        Vec::from_iter(steps.into_iter().chain(names().map(|name| format!("{{{{.inputs.{name}}}}}"))));
    let inputs =
        serde_json::Value::from_iter(names().map(|name| (name, json!({"type": "int", "default": 7}))));
    json!({"image": {"wasm": TOOLBOX}, "command": command, "inputs": inputs, "outputs": {"n": "int"}})
        .to_string()
}

fn one_call(config: &Config, count: usize) -> Result<Vec<(&'static str, f64)>> {
    let (text, options, store) = (task_text(count), RunOptions::default(), Store::new(config));
    let task = Task::parse(&text, Syntax::Json, &config.home)?;
    let runner = Runner::new(task.clone(), config)?;
    let plan = runner.plan(&runner.inputs())?;
    let outcome = plan.run(&options)?;
    assert_eq!(outcome.output::<i64>("n")?, 7);
    Ok(vec![
        ("`Task::parse`", milliseconds(|| Task::parse(&text, Syntax::Json, &config.home))?),
        ("`Runner::new`", milliseconds(|| Runner::new(task.clone(), config))?),
        ("`Runner::plan`", milliseconds(|| runner.plan(&runner.inputs()))?),
        ("`Plan::preview`", milliseconds(|| plan.preview(&options))?),
        ("`Plan::run`, on WASI", milliseconds(|| plan.run(&options))?),
        ("`Store::record`", milliseconds(|| store.record(&outcome.run))?),
    ])
}

fn a_table(config: &Config, rows: usize) -> Result<Vec<(&'static str, f64)>> {
    let path = config.home.join("rows.csv");
    std::fs::write(&path, "n0\n".to_owned() + &String::from_iter((0..rows).map(|row| format!("{row}\n"))))
        .unwrap();
    let runner = Runner::new(Task::parse(&task_text(1), Syntax::Json, &config.home)?, config)?;
    let (sheet, common, options) = (|| Sheet::File(path.clone()), runner.inputs(), MapOptions::default());
    let map = || {
        runner.map(sheet(), &common, &options, |row| {
            assert_eq!(row.outputs?["n"], Value::Int(row.number.cast_signed() - 1));
            Ok(())
        })
    };
    let in_session = || {
        let session = Session::open(config, &RunOptions::default(), None)?;
        let call = |row| Ok(session.call(runner.plan(runner.inputs().set("n0", Value::Int(row))?)?));
        for (row, handle) in (0..).zip((0..rows as i64).map(call).collect::<Result<Vec<_>>>()?) {
            assert_eq!(handle.wait()?.outputs["n"], Value::Int(row));
        }
        session.close()
    };
    let converter = Plugins::new(config, None)?.converter("csv")?;
    Ok(vec![
        (
            "`Runner::plan_rows`",
            milliseconds(|| runner.plan_rows(sheet(), &common, &options, |_, _| Ok(())))?,
        ),
        ("`Runner::map`, on WASI", milliseconds(map)?),
        ("`Session::call`, on WASI", milliseconds(in_session)?),
        ("`Converter::read_path`, `csv`", milliseconds(|| converter.read_path(&path, &Map::new()))?),
    ])
}

type Measures = fn(&Config, usize) -> Result<Vec<(&'static str, f64)>>;

fn table(home: &Path, unit: &str, sizes: [usize; 3], measures: Measures) -> Result<()> {
    let [small, middle, large] = sizes.map(|size| measures(&Config::new(home), size));
    println!("\n| ms, by {unit} | {} | {} | {} |\n|---|---|---|---|", sizes[0], sizes[1], sizes[2]);
    for (((name, small), (_, middle)), (_, large)) in small?.into_iter().zip(middle?).zip(large?) {
        println!("| {name} | {small:.3} | {middle:.3} | {large:.3} |");
    }
    Ok(())
}

fn main() -> Result<()> {
    let home = tempfile::tempdir().unwrap();
    println!("\n## The library");
    table(home.path(), "inputs", [1, 1000, 10_000], one_call)?;
    table(home.path(), "rows", [1, 1000, 10_000], a_table)
}
