//! Runs a task from Rust: `cargo run --example embed -- examples/count-wasi.toml examples/book.txt the whale`

use stevo::{Config, ErrorKind, Event, Observer, RunOptions, Runner, Task, Value};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [task, text, words @ ..] = &arguments[..] else {
        return Err("usage: embed TASK TEXT WORD…".into());
    };

    // One runner serves any number of calls, from any number of threads.
    let runner = Runner::new(Task::load(task)?, &Config::from_env()?)?;
    let observer = Observer::new(|event| {
        if let Event::Command(argv) = event {
            eprintln!("running {argv:?}");
        }
    });
    let options = RunOptions { observer, ..RunOptions::default() };

    let mut inputs = runner.inputs();
    inputs.set("text", Value::File(text.clone()))?;
    for word in words {
        inputs.set("word", Value::Str(word.clone()))?;
        match runner.plan(&inputs)?.run(&options) {
            Ok(outcome) => println!("{word}: {}", outcome.output::<u64>("hits")?),
            Err(error) if error.kind() == ErrorKind::Task => println!("{word}: {}", error.message()),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
