//! Escape codes in data never reach a terminal, and a pipe gets the data as it is.

use serde_json::json;

use crate::support::{Project, Ran, program};

/// Sets the window's title, in its 7-bit and its 8-bit form, and then rubs out the line.
const CODES: &str = "\x1b]0;title\x07\u{9d}0;title\u{9c}\x08\x7f";

fn project() -> Project {
    let project = Project::new();
    let codes = json!(CODES).to_string().replace('\x7f', r"\u007f");
    let keys = format!(
        "name = {codes}\ndescription = {codes}\ninputs.w = {{ type = 'str', help = {codes} }}\noutputs.o = 'str'"
    );
    let steps = "echo {{.inputs.w}} ; eprint {{.inputs.w}} ; write /var/outputs/o {{.inputs.w}}";
    project
        .wasi_task("task.toml", steps, &keys)
        .wasi_task(&format!("named{CODES}.toml"), "echo", "")
        .wasi_task(&format!("wrong{CODES}.toml"), "echo", &format!("{codes} = 1"))
        .write("raw.toml", format!("image = 1 {CODES}"))
        .write("in.json", json!({"w": CODES}).to_string())
        .write("header.csv", format!("w,{CODES}\na,b\n"))
        .write("cell.csv", format!("w\n{CODES}\n"))
        .write(
            "failed.jsonl",
            json!({"row": 1, "status": "failed", "inputs": {"w": "a"}, "error": CODES}).to_string(),
        )
        .write(format!("broken/{CODES}.wasm"), "");
    project
}

#[test]
fn no_command_passes_an_escape_code_to_a_terminal() {
    need!(program("script"));
    let project = project();
    for command in [
        "run task.toml --help",
        "show task.toml",
        "show task.toml --json",
        "show task.toml --format toml",
        "check named*",
        "check wrong*",
        "check raw.toml",
        "check task.toml --engine named*",
        "run task.toml --inputs in.json --dry-run",
        "run task.toml --inputs in.json --format msgpack -q",
        "run task.toml --inputs in.json -vv",
        "logs last",
        "runs",
        "runs last",
        "runs last --json",
        "map task.toml header.csv",
        "map task.toml failed.jsonl",
        "map task.toml cell.csv --format csv",
        "plugin list --plugin-dir broken",
    ] {
        // With no colours and no bar, stevo has no codes of its own.
        let mut terminal = project.shell(&format!("script -qc 'stevo {command}' /dev/null"));
        let shown = Ran::with_stdin(terminal.env("TERM", "dumb").env("NO_COLOR", "1"), "").stdout;
        assert!(shown.contains("0;title"), "{command}: {shown:?}");
        assert!(!shown.contains(|c: char| c.is_control() && !"\r\n\t".contains(c)), "{command}: {shown:?}");
    }
}

#[test]
fn json_on_a_terminal_keeps_its_meaning() {
    need!(program("script"));
    let project = project();
    project.write("run", "stevo run task.toml --inputs in.json -q");
    assert_eq!(
        Ran::with_stdin(&mut project.shell("script -qc 'sh run' /dev/null"), "").json(),
        json!({"o": CODES})
    );
}

#[test]
fn a_pipe_gets_results_and_logs_as_they_are_and_messages_escaped() {
    let project = project();
    let ran = project.run(&["run", "task.toml", "--inputs", "in.json"]);
    assert_eq!(
        ran.exits(0, &[r"\u001b]0;title\u0007\u009d", CODES]).stdout,
        format!("{{\"o\": {}}}\n", json!(CODES))
    );
    assert_eq!(project.run(&["logs", "last"]).ok().stdout.trim_end(), CODES);
    assert!(project.run(&["map", "task.toml", "cell.csv", "--format", "csv"]).ok().stdout.contains(CODES));
}
