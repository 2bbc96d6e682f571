//! The library as an embedder uses it.

use std::error::Error as _;
use std::sync::{Arc, Mutex};

use stevo::{CallId, Event, Failure, Observer, RunOptions, Runner, Session, Store, Task, Value};

use crate::support::Project;

fn runner(project: &Project, name: &str, steps: &str, keys: &str) -> Runner {
    project.wasi_task(name, steps, keys);
    Runner::new(Task::load(project.path(name)).unwrap(), &project.config()).unwrap()
}

#[test]
fn one_session_takes_calls_to_several_tasks_from_async_code() {
    let project = Project::new();
    let write = runner(
        &project,
        "write.toml",
        "copy /var/inputs/n /var/outputs/f ; print {{.inputs.n}}",
        "inputs.n = 'int'\noutputs.f = 'File'",
    );
    let read = runner(
        &project,
        "read.toml",
        "copy /var/inputs/f /var/outputs/n",
        "inputs.f = 'File'\noutputs.n = 'int'",
    );
    let fail = runner(&project, "fail.toml", "exit 1", "");
    let logs = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&logs);
    let observer = Observer::with_calls(move |call, event| {
        if let Event::Log(_, bytes) = event {
            seen.lock().unwrap().push((call, bytes.to_vec()));
        }
    });

    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let summary = runtime.block_on(async {
        let session =
            Session::open(&project.config(), &RunOptions { observer, ..RunOptions::default() }, None)
                .unwrap();
        let call = |task: &Runner, name, value| {
            session.call(task.plan(task.inputs().set(name, value).unwrap()).unwrap())
        };
        for (n, written) in [7, 8].map(|n| (n, call(&write, "n", Value::Int(n)))) {
            let file = written.await.unwrap().outputs["f"].clone();
            assert_eq!(call(&read, "f", file).await.unwrap().outputs["n"], Value::Int(n));
        }
        let failed = session.call(fail.plan(&fail.inputs()).unwrap()).await;
        assert_eq!(failed.unwrap_err().failure(), Some(Failure::Exit(1)));
        session.close().unwrap()
    });
    assert_eq!((summary.rows.succeeded, &summary.failed_rows[..]), (4, &[5][..]));
    let mut logs = logs.lock().unwrap().clone();
    logs.sort();
    assert_eq!(logs, [(Some(CallId(1)), b"7".to_vec()), (Some(CallId(2)), b"8".to_vec())]);
    assert_eq!(Store::new(&project.config()).run_ids(), [summary.run]);
    assert_eq!(project.run(&["logs", "last", "--row", "2"]).ok().stdout, "8");
}

#[test]
fn inputs_of_another_task_are_bound_by_name_or_refused() {
    let project = Project::new();
    let task = |name, inputs| runner(&project, name, "echo {{.inputs.y}}", inputs);
    let (a, b) = (
        task("a.toml", "inputs = { x = 'int', y = 'int' }"),
        task("b.toml", "inputs = { y = 'int', x = 'int' }"),
    );
    let mut inputs = a.inputs();
    inputs.set("x", Value::Int(1)).unwrap().set("y", Value::Int(2)).unwrap();
    assert_eq!(b.plan(&inputs).unwrap().argv().last().unwrap(), "2");
    let refusal = task("c.toml", "inputs.y = 'int'").plan(&inputs).err().unwrap();
    assert_eq!(refusal.message(), "the task has no input `x`");
}

#[test]
fn a_plan_that_is_run_later_sees_its_files_as_they_are_then() {
    let project = Project::new();
    let task = runner(
        project.write("f", "old"),
        "t.toml",
        "copy /var/inputs/f /var/outputs/o",
        "cache = 'auto'\ninputs.f = 'File'\noutputs.o = 'str'",
    );
    let file = Value::File(project.path("f").display().to_string());
    let plan = task.plan(task.inputs().set("f", file).unwrap()).unwrap().into_owned();
    drop(task);
    for text in ["old", "newer"] {
        project.write("f", text);
        assert_eq!(plan.run(&RunOptions::default()).unwrap().output::<String>("o").unwrap(), text);
    }
}

#[test]
fn a_map_takes_its_rows_from_an_iterator() {
    let project = Project::new();
    let task = runner(
        &project,
        "t.toml",
        "copy /var/inputs/n /var/outputs/n",
        "inputs.n = 'int'\noutputs.n = 'int'",
    );
    let rows = (1..4).map(|n| [("n".to_owned(), Value::Int(n * 10))].into());
    let mut results = Vec::new();
    let keep = |row: stevo::Row| row.outputs.map(|outputs| results.push(outputs["n"].clone()));
    task.map(stevo::Sheet::Rows(Box::new(rows)), &task.inputs(), &stevo::MapOptions::default(), keep)
        .unwrap();
    assert_eq!(results, [10, 20, 30].map(Value::Int));
}

#[test]
fn an_error_has_its_cause_as_its_source() {
    let error = Task::load(Project::new().path("none.toml")).unwrap_err();
    let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    assert_eq!(cause.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
}
