//! The `jinja` renderer.

use serde_json::{Value as Json, json};

use crate::support::Project;

fn task(command: &Json) -> Project {
    let project = Project::new();
    let inputs = "{ verbose = 'bool', limit = 'Optional[int]', tags = 'list[str]' }";
    project.write(
        "task.toml",
        format!("image = 'a'\nrenderer = 'Jinja'\ncommand = {command}\ninputs = {inputs}"),
    );
    project
}

#[test]
fn one_template_gives_none_or_many_arguments() {
    let project = task(&json!([
        "tool",
        "{% if inputs.verbose %}-v{% endif %}",
        "{% if inputs.limit is not none %}",
        "-n",
        "{{ inputs.limit }}",
        "{% endif %}",
        "--tag={{ inputs.tags }}",
        "{% for tag in inputs.tags %}",
        "-t",
        "{{ tag }}",
        "{% endfor %}",
        "{{ inputs.tags | join(',') }}",
    ]));
    assert_eq!(project.preview(&["verbose=no", "tags=[]"])["argv"], json!(["tool", ""]));
    assert_eq!(
        project.preview(&["verbose=yes", "limit=0", "tags=a b", "tags=c"])["argv"],
        json!(["tool", "-v", "-n", "0", "--tag=a b", "--tag=c", "-t", "a b", "-t", "c", "a b,c"])
    );
}

#[test]
fn what_a_loop_or_filter_prints_stays_text_in_a_script() {
    let script = "ls {{ inputs.tags }}; {% for tag in inputs.tags %}rm \"{{ tag | upper }}\"; {% endfor %}";
    let preview = task(&json!(["sh", "-c", script])).preview(&["verbose=no", "tags=$(a)", "tags=b"]);
    assert_eq!(preview["argv"][2], r#"ls '$(a)' b; rm "\$(A)"; rm "B"; "#);
}

#[test]
fn check_finds_a_fault_in_a_branch_that_may_never_run() {
    for (argument, word) in [
        ("{% if inputs.verbose %}{{ inputs.tag }}{% endif %}", "tag"),
        ("{% if %}", "unexpected end of block"),
    ] {
        task(&json!(["tool", argument])).run(&["check", "task.toml"]).fails(2, &["task.toml:3", word]);
    }
}
