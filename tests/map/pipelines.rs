//! One `map` piped into the next.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{column, map, rows};
use crate::support::{Project, Ran};

#[test]
fn outputs_win_over_inputs_and_a_failed_row_stays_failed() {
    let project = Project::new();
    project.write("sheet.csv", "id,code,text,size\na,0,old,3\nb,5,old,4\n");
    project.wasi_task(
        "task.toml",
        "write /var/outputs/text new ; write /var/outputs/file content ; exit {{.inputs.code}}",
        "inputs = { code = 'int', text = 'str' }\noutputs = { text = 'str', file = 'File' }",
    );
    project.wasi_task(
        "next.toml",
        "copy /var/inputs/file /var/outputs/o",
        "inputs = { text = 'str', file = 'File', size = 'int' }\noutputs = { o = 'str' }",
    );
    let ran = Ran::with_stdin(&mut project.stevo(&["map", "next.toml", "-"]), map(&project, &[]).stdout);
    let [good, bad] = &rows(ran.exits(1, &["failed rows: 2"]))[..] else { panic!("{ran}") };
    assert_eq!((&good["inputs"]["text"], &good["inputs"]["size"]), (&json!("new"), &json!(3)));
    assert_eq!(
        (&good["extra"], &good["outputs"]),
        (&json!({"id": "a", "code": 0}), &json!({"o": "content"}))
    );
    assert!(bad["error"].to_string().contains("code 5"), "{bad}");
    assert_eq!(column(&ran, "/extra/id"), json!(["a", "b"]));
}

#[test]
fn rows_start_as_they_arrive() {
    for (header, row) in [("n\n", "4\n"), ("", "{\"n\": 4}\n")] {
        let project = Project::new();
        project.wasi_task(
            "task.toml",
            "copy /var/inputs/n /var/outputs/o",
            "inputs.n = 'int'\noutputs.o = 'int'",
        );
        let mut child = Ran::spawn(project.stevo(&["map", "task.toml", "-"]).stdin(Stdio::piped()));
        let (mut stdin, mut lines) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        stdin.write_all(header.as_bytes()).unwrap();
        for _ in 0..2 {
            stdin.write_all(row.as_bytes()).unwrap();
            assert!(lines.next().unwrap().unwrap().ends_with(r#""outputs": {"o": 4}}"#));
        }
        drop(stdin);
        Ran::wait(child).ok();
    }
}
