//! Past each limit of `docs/limits.md` comes a refusal, within a cap on memory and processor time.

mod shortages;

use serde_json::json;

use crate::support::{Project, Ran, repo};

/// `stevo` with 2 GB of address space and a minute of processor time.
fn capped(project: &Project, args: &[&str]) -> Ran {
    let script = r#"ulimit -v 2000000 && ulimit -t 60 && exec "$@""#;
    Ran::of(project.command("sh").args(["-c", script, "sh", env!("CARGO_BIN_EXE_stevo")]).args(args))
}

/// A file of zeros that takes no space.
fn sparse(project: &Project, name: &str, bytes: u64) {
    project.write(name, "");
    std::fs::File::options().write(true).open(project.path(name)).unwrap().set_len(bytes).unwrap();
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn a_huge_task_file_inputs_file_or_secret_is_refused() {
    let project = Project::new();
    sparse(&project, "huge.toml", 100 << 30);
    project.wasi_task("task.toml", "echo", "secrets = ['token']");
    capped(&project, &["check", "huge.toml"]).fails(2, &["huge.toml", "limit of 4Mi"]);
    capped(&project, &["run", "task.toml", "--inputs", "huge.toml"]).fails(2, &["limit of 64Mi"]);
    capped(&project, &["run", "task.toml", "--secret", "token=@huge.toml"]).fails(2, &["limit of 1Mi"]);
}

#[test]
fn deep_nesting_is_refused_wherever_it_comes_from() {
    let project = Project::new();
    let deep = nested(50_000);
    project.wasi_task(
        "task.toml",
        "copy /var/inputs/f /var/outputs/o",
        "inputs = { d = 'Optional[dict]', f = 'File' }\noutputs.o = 'dict'",
    );
    project.write("deep.toml", format!("d.a = {deep}"));
    project.write("deep.yaml", format!("d:\n  a: {deep}"));
    project.write("deep.json", format!(r#"{{"d": {{"a": {deep}}}}}"#));
    let too_deep = "maximum nesting depth";
    for (file, as_task, as_inputs) in [
        ("deep.toml", "max recursion depth", "max recursion depth"),
        ("deep.yaml", "recursion limit", "recursion limit"),
        ("deep.json", too_deep, "100 deep"),
    ] {
        capped(&project, &["check", file]).fails(2, &[file, as_task]);
        capped(&project, &["run", "task.toml", "f=task.toml", "--inputs", file]).fails(2, &[file, as_inputs]);
    }
    capped(&project, &["map", "task.toml", "deep.json", "f=task.toml"]).fails(2, &["line 1", "limit of 100"]);
    capped(&project, &["run", "task.toml", "f=task.toml", &format!(r#"d={{"a": {deep}}}"#)])
        .fails(2, &["input `d`", too_deep]);
    capped(&project, &["run", "task.toml", "f=deep.json"]).fails(1, &["output `o`", too_deep]);

    project.write(
        "type.toml",
        format!("image = 'x'\ninputs.x = '{}int{}'", "list[".repeat(50_000), "]".repeat(50_000)),
    );
    capped(&project, &["check", "type.toml"]).fails(2, &["100 deep"]);
}

#[test]
fn nesting_below_the_limit_passes_through() {
    let project = Project::new();
    let value = format!(r#"{{"a": {}}}"#, nested(90));
    project.write("f", &value).write("inputs.json", format!(r#"{{"f": "f", "d": {value}}}"#));
    let rest = "cache = 'auto'\ninputs = { d = 'dict', f = 'File' }\noutputs.o = 'dict'";
    project.wasi_task("task.toml", "copy /var/inputs/f /var/outputs/o", rest);
    for _ in ["stored", "found"] {
        assert_eq!(
            capped(&project, &["run", "task.toml", "--inputs", "inputs.json"]).ok().stdout,
            format!("{{\"o\": {value}}}\n")
        );
    }
}

#[test]
fn a_glob_that_is_too_long_or_too_complex_is_refused() {
    let project = Project::new();
    let braces = "{a,".repeat(1000) + &"}".repeat(1000);
    for (glob, words) in [("*a?".repeat(100_000), "limit of 4096 bytes"), (braces, "nested too deeply")] {
        project.wasi_task(
            "task.toml",
            "echo",
            &format!("outputs.o = {{ type = 'list[File]', glob = '{glob}' }}"),
        );
        capped(&project, &["check", "task.toml"]).fails(2, &["outputs.o.glob", words]);
    }
}

#[test]
fn yaml_aliases_cannot_multiply() {
    let project = Project::new();
    let levels =
        (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    project.write("bomb.yaml", format!("a0: &a0 [x]\n{}", levels.collect::<String>())).wasi_task(
        "task.toml",
        "echo",
        "",
    );
    capped(&project, &["check", "bomb.yaml"]).fails(2, &["aliases expand past the limit of 2000000"]);
    capped(&project, &["run", "task.toml", "--inputs", "bomb.yaml"])
        .fails(2, &["bomb.yaml", "aliases expand past the limit of 2000000"]);
}

#[test]
fn a_huge_scalar_output_is_refused_and_file_is_suggested() {
    let project = Project::new();
    project.wasi_task("task.toml", "flood /var/outputs/o 65", "outputs.o = 'str'");
    capped(&project, &["run", "task.toml"]).fails(1, &["output `o`", "limit of 64Mi", "File", "kept in"]);
}

#[test]
fn an_argument_list_that_linux_would_refuse_is_refused_first() {
    let project = Project::new();
    for (copies, bytes, words) in [(1, 200_000, "128Ki"), (30, 100_000, "limit of 2Mi")] {
        project.wasi_task("task.toml", &"{{.inputs.s}} ".repeat(copies), "inputs.s = 'str'");
        project.write("inputs.json", json!({"s": "x".repeat(bytes)}).to_string());
        capped(&project, &["run", "task.toml", "--inputs", "inputs.json"])
            .fails(2, &[words, "from its file"]);
    }
}

/// Each script is too long to run, and a scanner that is quadratic would pass the cap before it said so.
#[test]
fn a_script_is_scanned_in_linear_time() {
    let project = Project::new();
    let value = "{{.inputs.s}}";
    let many = |text: &str| text.repeat(150_000);
    for script in [
        many("a=1 "),
        many("$a["),
        many("sh<<a;"),
        many("a") + &many(value),
        many("a") + &many(" a"),
        format!("printf {} {}", many("%s"), many(" a")),
        format!("sed {}", many("e")),
        format!("sed s/{}//{}", many("a"), many("e")),
        format!("sed {}", many("y$a")),
    ] {
        project.shell_task("task.toml", "x", &format!("{script} {value}"), "inputs.s = 'str'");
        capped(&project, &["run", "task.toml", "s=1", "--dry-run"]).fails(2, &["128Ki"]);
    }
}

#[test]
fn a_script_that_would_be_read_over_and_over_is_refused() {
    let project = Project::new();
    for script in ["sh <<a\n$(".repeat(30), "flock ".repeat(20_000)] {
        project.shell_task("task.toml", "x", &(script + "{{.inputs.s}}"), "inputs.s = 'str'");
        capped(&project, &["run", "task.toml", "s=1", "--dry-run"]).fails(2, &["nests too many scripts"]);
    }
}

#[test]
fn a_folder_with_too_many_entries_or_levels_is_refused() {
    let project = Project::new();
    project.wasi_task("task.toml", "echo", "inputs.d = 'Dir'");
    project.write(format!("deep/{}f", "d/".repeat(250)), "");
    capped(&project, &["run", "task.toml", "d=deep"]).fails(2, &["input `d`", "limit of 200"]);

    // Two links to one folder of 1,000 files, and so on, make millions of entries of a few.
    (0..1000).for_each(|number| _ = project.write(format!("level-0/{number}"), ""));
    for level in 1..14 {
        std::fs::create_dir(project.path(format!("level-{level}"))).unwrap();
        for name in ["a", "b"] {
            let link = project.path(format!("level-{level}/{name}"));
            std::os::unix::fs::symlink(format!("../level-{}", level - 1), link).unwrap();
        }
    }
    capped(&project, &["run", "task.toml", "d=level-13"])
        .fails(2, &["input `d`", "limit of 2000000", "archive"]);
}

#[test]
fn a_huge_plugin_is_refused_and_harms_no_other() {
    let project = Project::new();
    sparse(&project, "plugins/huge.wasm", 100 << 30);
    std::fs::copy(repo("examples/plugins/lines.wasm"), project.path("plugins/lines.wasm")).unwrap();
    project.wasi_task("good.toml", "write /var/outputs/o x", "outputs.o = 'lines'").wasi_task(
        "bad.toml",
        "echo",
        "outputs.o = 'huge'",
    );
    assert_eq!(capped(&project, &["run", "good.toml"]).json(), json!({"o": ["x"]}));
    capped(&project, &["check", "bad.toml"]).fails(2, &["huge.wasm", "limit of 256Mi"]);
}

#[test]
fn a_sheet_with_an_endless_line_is_refused() {
    let project = Project::new();
    project.wasi_task("task.toml", "echo", "inputs.s = 'str'");
    for (name, start, limit) in [
        ("sheet.csv", "s\n", "than 16 MiB"),
        ("sheet.jsonl", "{", "limit of 64Mi"),
        ("sheet.json", "[", "limit of 256Mi"),
    ] {
        project.write(name, start);
        std::fs::File::options().write(true).open(project.path(name)).unwrap().set_len(100 << 30).unwrap();
        capped(&project, &["map", "task.toml", name]).fails(2, &[name, limit]);
    }
}
