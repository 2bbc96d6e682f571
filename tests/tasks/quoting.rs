//! Values stay text: seeded random strings, through the renderers and then real shells.

use std::process::Command;

use fastrand::Rng;
use serde_json::json;
use stevo::{ErrorKind, Runner, Syntax, Task, Value};

use crate::support::{Need, Project, Ran, program};

const SHELLS: [&[&str]; 4] = [&["dash"], &["bash"], &["busybox", "sh"], &["zsh"]];

/// Each prints `<value>`. `§` stands for the placeholder.
const SURE: [&str; 14] = [
    "printf '<%s>' §",
    "printf '<%s>' '§'",
    "printf '<%s>' \"§\"",
    "printf %s '<'§\">\"",
    "printf %s \"<$unset§>\"",
    "printf %s \\<$unset§\\>",
    "x=§; printf '<%s>' \"$x\"",
    "printf %s \"$(printf '<%s>' §)\"",
    "printf %s \"$(printf '<%s>' '§')\"",
    "printf %s \"$(printf %s \"$(printf '<%s>' \"§\")\")\"",
    "for x in §; do printf '<%s>' \"$x\"; done",
    "case § in \"§\") printf '<%s>' §;; esac",
    "f() { printf '<%s>' \"$@\"; } # it's\nf §",
    "cat <<E >/dev/null\n\"\nE\n(printf '<%s>' §) | cat",
];

const DOUBTFUL: [&str; 17] = [
    "cat <<E\n<§>\nE",
    "cat <<'E'\n<§>\nE",
    "cat <<-E\n\t<§>\n\tE",
    "printf %s \"$(cat <<E\n<§>\nE\n)\"",
    "cat <<E\n$(printf '<%s>' \"§\")\nE",
    "printf '<%s>' § # §",
    "x=`printf '<%s>' \"§\"`; printf %s \"$x\"",
    "printf '<%s>' \"${unset:-§}\"",
    "eval \"printf '<%s>' '§'\"",
    "eval printf \\''<%s>'\\' \\\"§\\\"",
    "trap 'printf \"<%s>\" \"§\"' EXIT",
    "sh -c 'printf \"<%s>\" \"§\"'",
    "sh <<E\nprintf '<%s>' '§'\nE",
    "{ printf %s \"printf '<%s>' '§'\"; } | sh",
    "awk 'BEGIN { printf \"<%s>\", \"§\" }'",
    "echo x | sed 's/x/<§>/'",
    "perl -e 'print \"<§>\"'",
];

/// What would make the file `ran`, if a shell took it as code.
const COMMANDS: [&str; 6] = ["$(>ran)", "`>ran`", ";>ran;", "\n>ran\n", "';>ran;'", "\";>ran;\""];

fn random_text(random: &mut Rng) -> String {
    let words = [
        "E", "\nE\n", "$x", "${x}", "sh", "-n", "é", "日本", "\u{a0}", "🦀", "a b", "~", ":=ls", "{a,b}",
        "\\\n",
    ];
    let length = random.usize(1..7);
    let part = |_| match random.u8(..10) {
        0 => random.choice(COMMANDS).unwrap().to_owned(),
        1..=2 => random.choice(words).unwrap().to_owned(),
        3..=6 => random.choice("'\"\\$`!*?[]{}()<>|&;#=%^ \t\n".chars().collect::<Vec<_>>()).unwrap().into(),
        _ => random.char('\u{1}'..='\u{7f}').into(),
    };
    (0..length).map(part).collect()
}

fn shells() -> Need<()> {
    SHELLS.iter().map(|shell| shell[0]).chain(["awk", "perl"]).try_for_each(|name| program(name).map(drop))
}

/// The script that a task gives its shell for each text, unless the text is refused.
fn scripts(project: &Project, renderer: &str, script: &str, texts: &[String]) -> Vec<Option<String>> {
    let placeholder = if renderer == "jinja" { "{{ inputs.x }}" } else { "{{.inputs.x}}" };
    let command = ["sh", "-c", &script.replace('§', placeholder)];
    let task = json!({"image": "a", "renderer": renderer, "command": command, "inputs": {"x": "str"}});
    let task = Task::parse(&task.to_string(), Syntax::Json, project.path("")).unwrap();
    let runner = Runner::new(task, &project.config()).unwrap();
    let render =
        |text: &String| match runner.plan(runner.inputs().set("x", Value::Str(text.clone())).unwrap()) {
            Ok(plan) => Some(plan.argv()[2].clone()),
            Err(error) => {
                assert!(
                    error.kind() == ErrorKind::Request && error.message().contains("could become code"),
                    "{error}"
                );
                None
            }
        };
    texts.iter().map(render).collect()
}

/// Each shell's name, and what it printed.
fn run_in_each_shell(project: &Project, script: &str) -> [(&'static str, String); 4] {
    SHELLS.map(|shell| {
        let mut command = Command::new(shell[0]);
        let ran = Ran::of(command.args(&shell[1..]).args(["-c", script]).current_dir(project.path("")));
        assert!(!project.path("ran").exists(), "{shell:?} ran a value in {script:?}");
        (shell[0], ran.stdout)
    })
}

#[test]
fn any_string_arrives_byte_for_byte_wherever_quoting_is_sure() {
    need!(shells());
    let (project, mut random) = (Project::new(), Rng::with_seed(1));
    for renderer in ["flyte", "jinja"] {
        let texts: Vec<_> = (0..60).map(|_| random_text(&mut random)).chain([String::new()]).collect();
        for (text, script) in texts.iter().zip(scripts(&project, renderer, &SURE.join("\n"), &texts)) {
            let script = script.unwrap_or_else(|| panic!("{text:?} was refused"));
            for (shell, printed) in run_in_each_shell(&project, &script) {
                assert_eq!(printed, format!("<{text}>").repeat(SURE.len()), "{shell}: {script:?}");
            }
        }
    }
}

#[test]
fn elsewhere_a_string_is_refused_or_arrives_whole_and_never_runs() {
    need!(shells());
    let (project, mut random) = (Project::new(), Rng::with_seed(2));
    for spot in DOUBTFUL {
        let fixed = COMMANDS.into_iter().chain(["plain"]).map(str::to_owned);
        let texts: Vec<_> = (0..40).map(|_| random_text(&mut random)).chain(fixed).collect();
        let scripts = scripts(&project, "flyte", spot, &texts);
        assert!(scripts.last().unwrap().is_some() && scripts.contains(&None), "{spot}");
        for (text, script) in texts.iter().zip(scripts).filter_map(|(text, script)| Some((text, script?))) {
            for (shell, printed) in run_in_each_shell(&project, &script) {
                assert_eq!(printed.trim_end_matches('\n'), format!("<{text}>"), "{shell}: {script:?}");
            }
        }
    }
}

/// Puts constructs inside one another, with no care for whether the result is a sound script.
fn random_script(random: &mut Rng, depth: usize) -> String {
    const AROUND: [&str; 24] = [
        "echo _",
        "'_'",
        "\"_\"",
        "echo $(_)",
        "echo $(echo _)",
        "echo `echo _`",
        "${x:-_}",
        "$((_))",
        "(_)",
        "{ _; }",
        "_ | cat",
        "_ | sh",
        "eval _",
        "sh -c _",
        "cat <<E\n_\nE\n",
        "cat <<'E'\n_\nE\n",
        "# _\n",
        "\\_",
        "$'_'",
        "$_",
        "x=_",
        "case a in a) _;; esac",
        "[[ _ ]]",
        "cat <<< _",
    ];
    match random.usize(..5) {
        _ if depth == 0 => random.choice(["§", "§", "§", "a", "'", "\"", ")", "\\"]).unwrap().to_owned(),
        0 => {
            let between = random.choice(["", " ", "; ", "\n"]).unwrap();
            [random_script(random, depth - 1), random_script(random, depth - 1)].join(between)
        }
        _ => random.choice(AROUND).unwrap().replace('_', &random_script(random, depth - 1)),
    }
}

#[test]
fn no_value_runs_in_a_script_of_any_shape() {
    need!(shells());
    let (project, mut random) = (Project::new(), Rng::with_seed(3));
    let texts = COMMANDS.map(str::to_owned);
    let mut ran = 0;
    for round in 0..300 {
        let script = random_script(&mut random, 2 + round % 3);
        for script in
            scripts(&project, "flyte", &script, &texts).into_iter().flatten().filter(|_| script.contains('§'))
        {
            run_in_each_shell(&project, &script);
            ran += 1;
        }
    }
    assert!(ran >= 400, "only {ran} scripts were not refused");
}
