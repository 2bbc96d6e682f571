use samples::entry;
use samples::renderers::{assert_cases, assert_check_refuses, render};
use stevo_plugin::Entry;

use super::*;

fn inputs() -> Vec<Entry> {
    vec![
        entry("word", "str", r#""it's""#),
        entry("blank", "str", r#""""#),
        entry("tags", "list[str]", r#"["a b", "c"]"#),
        entry("on", "bool", "true"),
        entry("limit", "Optional[int]", "null"),
        entry("min-length", "int", "3"),
    ]
}

#[track_caller]
fn assert_renders(arguments: &[&str], expected: &[&str]) {
    assert_eq!(render::<Jinja>(arguments, &inputs()).unwrap(), expected);
}

#[test]
fn scalars_print_as_under_the_flyte_renderer() {
    let count = assert_cases::<Jinja>(|command| {
        (command == ["echo", "{{.inputs.x}}"]).then(|| vec!["echo", "{{inputs.x}}"])
    });
    assert_eq!(count, 34);
}

#[test]
fn an_argument_that_prints_nothing_is_dropped() {
    assert_renders(&["{% if inputs.on %}-v{% endif %}", "{% if inputs.limit %}-l{% endif %}"], &["-v"]);
    assert_renders(&["x", "{{ '-q' if not inputs.on }}"], &["x"]);
    assert_renders(&[], &[]);
}

#[test]
fn an_empty_argument_or_value_stays() {
    assert_renders(&["", "{{ inputs.blank }}", "a{{ inputs.blank }}"], &["", "<blank=>", "a<blank=>"]);
}

#[test]
fn a_block_may_span_arguments() {
    assert_renders(
        &["{% for tag in inputs.tags -%}", "-t", "{{ tag }}{{ inputs.word }}", "{%- endfor %}", "end"],
        &["-t", "<tags=a b><word=it's>", "-t", "<tags=c><word=it's>", "end"],
    );
    assert_renders(
        &["a", "{% if inputs.limit %}", "-l", "{{ inputs.limit }}", "{% endif %}", "z"],
        &["a", "z"],
    );
}

#[test]
fn a_script_stays_one_argument() {
    assert_renders(
        &["{% for tag in inputs.tags %}echo {{ tag }}\n{% endfor %}touch {{ outputs.o }}\n"],
        &["echo <tags=a b>\necho <tags=c>\ntouch <o=/var/outputs/o>\n"],
    );
}

#[test]
fn filters_choose_the_kind_of_piece() {
    for (argument, expected) in [
        ("--tag={{ inputs.tags }}", "--tag=[a b,c]"),
        ("{{ inputs.tags | join(',') }}", "<tags=a b,c>"),
        ("{{ [inputs.on, 1e-7] | join(',') }}", "<on=true,1e-07>"),
        ("{{ inputs.word | quote }} {{ inputs.word | raw }}", "«it's» it's"),
        ("{{ inputs.tags | quote }}", "«a b» «c»"),
        ("{{ [inputs.word, 'x'] | map('quote') | join(' ') | raw }}", r"'it'\''s' 'x'"),
        ("{{ inputs.limit | default(inputs['min-length'] + 1) }}", "<min-length=4>"),
    ] {
        assert_renders(&[argument], &[expected]);
    }
}

#[test]
fn a_value_stays_one_whatever_it_passes_through() {
    let hostile = "{{ 1 }} {% raw %} \u{1} \u{e000} ' \" \n $(x)";
    let inputs = [Entry { value: Value::Str(hostile.to_owned()), ..entry("x", "str", "null") }];
    for argument in [
        "{{ inputs.x | safe }}",
        "{{ (inputs.x | raw) ~ '' }}",
        "{{ inputs.x | reverse | reverse }}",
        "{% set y %}{{ inputs.x }}{% endset %}{{ y }}",
        "{% set y %}{{ inputs.x | raw }}{% endset %}{{ y }}",
        "{% macro m(y) %}{{ y }}{% endmacro %}{{ m(inputs.x) }}",
        "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ inputs.x }}{% endcall %}",
        "{% filter trim %} {{ inputs.x }} {% endfilter %}",
        "{% autoescape true %}{{ inputs.x }}{% endautoescape %}",
        "{% for y in [[inputs.x]] recursive %}{% if y is string %}{{ y }}{% else %}{{ loop(y) }}{% endif %}{% endfor %}",
    ] {
        assert_eq!(render::<Jinja>(&[argument], &inputs).unwrap(), [format!("<x={hostile}>")], "{argument}");
    }
}

#[test]
fn what_has_no_text_is_refused() {
    for (argument, expected) in [
        ("{{ inputs.limit }}", "null has no text"),
        ("{{ inputs.limit | join(',') }}", "null has no text"),
        ("{{ [inputs.limit] }}", "null has no text"),
        ("{{ inputs.tags[5] }}", "undefined"),
        (r"{{ 'a\u0000b' }}", "NUL"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
    ] {
        let problem = render::<Jinja>(&["tool", argument], &inputs()).expect_err(argument);
        assert!(problem.message.contains(expected) && problem.argument == Some(1), "{argument}: {problem:?}");
    }
}

#[test]
fn check_finds_mistakes_in_any_branch() {
    assert_check_refuses::<Jinja>(
        &inputs(),
        &[
            ("{% if inputs.on %}{% else %}{{ inputs.wrod }}{% endif %}", "did you mean `word`?"),
            ("{{ outputs['x'] }}", "unknown output `x`"),
            ("{{ inputs.min-length }}", "write `inputs['min-length']`"),
            ("{{ word }}", "write `inputs.word`"),
            ("{{ input.word }}", "did you mean `inputs`?"),
            ("{{ nothing() }}", "unknown variable `nothing`"),
            ("{{ inputs.word | shout }}", "unknown filter `shout`"),
            ("{{ inputs.word is loud }}", "unknown test `loud`"),
            ("{{ inputs.word", "unexpected"),
            ("{% if inputs.on %}", "unexpected"),
            ("echo ${#list[@]}", "{% raw %}"),
        ],
    );
}
