use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::join;
use stevo_plugin::Piece;

/// `§` stands for the value.
fn render(command: &[&str], value: &Piece) -> Option<Vec<String>> {
    let pieces = |argument: &&str| {
        let texts: Vec<_> = argument.split('§').map(|text| vec![Piece::Text(text.to_owned())]).collect();
        texts.join(value)
    };
    join(&[], &command.iter().map(pieces).collect::<Vec<_>>()).ok()
}

fn value(text: &str) -> Piece {
    Piece::Value { name: "x".to_owned(), text: text.to_owned() }
}

fn script(script: &str, text: &str) -> Option<String> {
    render(&["sh", "-c", script], &value(text)).map(|mut argv| argv.remove(2))
}

#[test]
fn a_value_is_quoted_for_its_spot() {
    for (template, text, expected) in [
        ("echo §", "a/b.txt", "echo a/b.txt"),
        ("echo §", "", "echo ''"),
        ("echo §", "it's", r"echo 'it'\''s'"),
        ("echo '§'", "it's", r"echo 'it'\''s'"),
        ("echo \"§\"", "$a \"b\"", r#"echo "\$a \"b\"""#),
        ("echo \"$(cat §)\"", "a b", "echo \"$(cat 'a b')\""),
        ("echo §>f", "2", "echo '2'>f"),
        ("echo $a§ \"$a§\"", "b", r#"echo $a'b' "$a""b""#),
        ("echo {1..§} {a,§}", "3", "echo {1..3} {a,3}"),
        ("echo {a,§}", "b,c", "echo {a,'b,c'}"),
        ("x=§", "a:=b", "x='a:=b'"),
        ("export x=§", "a[$(b)]", "export x='a[$(b)]'"),
        ("echo §; echo b | sh", "a;b", "echo 'a;b'; echo b | sh"),
        ("cp § '§ x'", "a;/jq", "cp 'a;/jq' 'a;/jq x'"),
        ("local -r x=§", "a b", "local -r x='a b'"),
        ("$CC \"$(cat §)\"", "a b", "$CC \"$(cat 'a b')\""),
        ("echo §; which sh; { echo §; } >o", "a;b", "echo 'a;b'; which sh; { echo 'a;b'; } >o"),
        ("echo § | (cat; awk 1)", "a;b", "echo 'a;b' | (cat; awk 1)"),
        ("python3 -V; (echo §) | cat", "a;b", "python3 -V; (echo 'a;b') | cat"),
        ("§ x", "a=b", "'a=b' x"),
        ("# it's\necho §", "a b", "# it's\necho 'a b'"),
        ("cat <<E\nit's\nE\necho §", "a b", "cat <<E\nit's\nE\necho 'a b'"),
        ("echo \"$(case a in a) echo §;; esac)\"", "a b", "echo \"$(case a in a) echo 'a b';; esac)\""),
        ("python3 run.py -c §", "a b", "python3 run.py -c 'a b'"),
        ("echo § | python3 run.py", "a;b", "echo 'a;b' | python3 run.py"),
        ("awk -v x=§ '{print x}' §", "a;b", "awk -v x='a;b' '{print x}' 'a;b'"),
    ] {
        assert_eq!(script(template, text).as_deref(), Some(expected), "{template}");
    }
}

#[test]
fn common_lines_of_a_script_put_no_later_value_in_doubt() {
    for line in [
        "n=$(( $(wc -l < \"$f\") / 4 ))",
        "(( $(grep -c '^)' f) > ${least[\"a\"]} ))",
        "echo \"${a:-'not set'}\"",
        "cat <<E\nalign \\\n  --fast\nE",
    ] {
        let rendered = script(&format!("{line}\necho §"), "a b");
        assert_eq!(rendered, Some(format!("{line}\necho 'a b'")));
    }
    for line in ["# Uses the file system, not `eval`.", "urlparse(a)", "print(f\"{row['read count']:>5}\")"] {
        let code = format!("{line}\nprint(\"§\")");
        assert!(render(&["python3", "-c", &code], &value("it's a/b?")).is_some(), "{line}");
    }
}

#[test]
fn a_program_that_is_only_named_runs_nothing() {
    for template in [
        "echo § | tee R",
        "grep R -e § f",
        "echo § | while read a; do :; done; which python3; command -v bash; perl --version",
    ] {
        assert_eq!(script(template, "a;b"), Some(template.replace('§', "'a;b'")));
    }
}

#[test]
fn a_script_is_found_behind_wrappers_and_options() {
    for prefix in [
        &["/bin/bash", "-ec"][..],
        &["bash", "-euo", "pipefail", "-c"],
        &["bash", "--norc", "-c", "-e"],
        &["/usr/bin/env", "A=1", "zsh", "-c"],
        &["timeout", "5", "busybox", "sh", "-c", "--"],
        &["flock", "/tmp/lock", "sh", "-c"],
        &["sh", "-c", "exec \"$@\"", "--", "dash", "-c"],
    ] {
        let argv = render(&[prefix, &["echo §", "§"]].concat(), &value("a b")).unwrap();
        assert_eq!(argv[prefix.len()..], ["echo 'a b'", "a b"], "{prefix:?}");
    }
}

#[test]
fn ordinary_and_whole_arguments_get_nothing() {
    for command in [
        &["tool", "eval", "--x=§"][..],
        &["sh", "-c", "§"],
        &["python", "-c", "§"],
        &["sh", "run.sh", "-c", "x §"],
    ] {
        let expected: Vec<_> = command.iter().map(|argument| argument.replace('§', "a; 'b'")).collect();
        assert_eq!(render(command, &value("a; 'b'")), Some(expected));
    }
}

#[test]
fn where_quoting_is_unsure_only_harmless_values_pass() {
    for (template, harmless, harmful) in [
        ("cat <<E\n§\nE", "it's fine", "$(id)"),
        ("cat <<'E'\n§\nE", "$HOME", "a\nE\nid"),
        ("cat <<E\n§\nE", "a", "E"),
        ("cat <<E\n$(echo §)\nE", "a", "a;id"),
        ("python3 - <<E\nprint('§')\nE", "a b", "');x('"),
        ("cat <<'E' | sh\necho §\nE", "a", "a;id"),
        ("echo $((§ + 1))", "-3", "a[$(id)]"),
        ("echo $(( $(echo \"§\") ))", "3", "a[$(id)]"),
        ("echo \"${a:-'}'}\" §", "a", "a b"),
        ("cat <<E\na\\\nE\necho §\nE", "a", "a b"),
        ("cat <<EF\nE\\\nF\necho §\nEF", "a", "a b"),
        ("python3 - <<'E'\nf\"{a['}\"']}\"; print('§')\nE", "a", "a b"),
        ("[[ § -gt 1 ]]", "3", "a[$(id)]"),
        ("a[§]=1", "3", "$(id)"),
        ("true # §", "it's", "\nid"),
        ("echo `echo \"§\"`", "a b", "`id`"),
        ("echo ${a:-§}", "a", "}$(id)"),
        ("echo $§", "1", "HOME"),
        ("echo \\§", "a", ""),
        ("echo $'\\'' §", "a", "a b"),
        ("eval echo §", "a", "a;id"),
        ("eval \"echo '§'\"", "a b", "it's"),
        ("eval \"$(echo §)\"", "a", "a;id"),
        ("if true; then A=1 eval §; fi", "a", "a;id"),
        ("trap 'rm §' EXIT", "a", "a;id"),
        ("echo § | sh", "a", "a;id"),
        ("sh <<< §", "a", "a;id"),
        ("bash -c 'echo §'", "a", "a b"),
        ("$SHELL -c 'echo §'", "a", "a;id"),
        ("xargs sh -c \"echo \\\"§\\\"\"", "a b", "$(id)"),
        ("python3 -uc \"print('§')\"", "a \"b\"; (c)", "it's"),
        ("python3 -c 'print(§)'", "[1, -2.5]", "exit()"),
        ("python3 -c 'print(f\"§\")'", "a b", "{id}"),
        ("python3 -c 'import os; os.system(\"echo §\")'", "a", "a;id"),
        ("perl -ne 'print \"§\"'", "it's", "@{[1]}"),
        ("perl -e 's/\"/§/'", "a", "/;id;/"),
        ("node -e 'console.log(`§`)'", "a b", "${1}"),
        ("Rscript -e 1 -e 'cat(\"§\")'", "it's", "\""),
        ("awk '/\"/ {print \"§\"}'", "/var/a b", "\"x"),
        ("awk '{print $1/2, \"§\"}'", "/var/a b", "\\"),
        ("awk -F, '{print $§}'", "2", "1;x"),
        ("sed 's/a/§/'", "b c", "b/;e"),
        ("sed -e 's|a|§|'", "/b", "&"),
        ("sed -n '§p'", "2,5", "1e id #"),
        ("sed -n §", "2,5p", "w /tmp/x"),
        ("sed '/^#/d; s/§/x/g; 2a §'", "a b.[c]", "[a"),
        ("sed 's/a/b/§'", "g", "e"),
        ("sed 's/.*/echo §/e'", "a", "$(id)"),
        ("perl -e 'print \"$a§\"'", "b c", "[`id`]"),
        ("perl -e 'print \"$a[ § ]\"'", "1", "`id`"),
        ("{ echo §; echo b; } | sh", "a", "a;id"),
        ("(echo §; echo b) | sh", "a", "a;id"),
        ("for a in 1; do echo §; done | cat | sh", "a", "a;id"),
        ("echo § | (cd /; sh)", "a", "a;id"),
        ("echo § | while true; do cat | sh; done", "a", "a;id"),
        ("{ sh; } <<E\necho §\nE", "a", "a;id"),
        ("(sh) <<< §", "a", "a;id"),
        ("echo § | sh -c 'cd /; bash'", "a", "a;id"),
        ("echo \"$a[ § ]\"", "1", "$(id)"),
        ("bash <(echo §)", "a", "a;id"),
        ("python3 <(echo §)", "a", "a;id"),
        ("declare §=1", "a", "a[$(id)]"),
        ("printf -v § x", "a", "a[$(id)]"),
        ("printf '%s %5d' a §", "it's", "path[$(id)]"),
        ("exit §", "3", "path[$(id)]"),
        ("sqlite3 db \"select '§'\"", "a b", "it's"),
    ] {
        assert!(script(template, harmless).is_some(), "{template} refused {harmless}");
        assert_eq!(script(template, harmful), None, "{template} took {harmful}");
    }
}

#[test]
fn the_quote_filter_is_never_undone_by_its_spot() {
    let quoted = Piece::Quoted { name: "x".to_owned(), text: "a b".to_owned() };
    assert_eq!(render(&["ssh", "host", "cat §"], &quoted).unwrap()[2], "cat 'a b'");
    assert_eq!(render(&["sh", "-c", "echo §"], &quoted).unwrap()[2], "echo 'a b'");
    assert_eq!(render(&["sh", "-c", "eval 'echo §'"], &quoted).unwrap()[2], r"eval 'echo '\''a b'\'''");
}

#[test]
fn a_list_gives_words_or_arguments() {
    let list = Piece::Words { name: "x".to_owned(), items: vec!["a b".to_owned(), "c".to_owned()] };
    assert_eq!(render(&["cat", "--in=§"], &list).unwrap(), ["cat", "--in=a b", "--in=c"]);
    assert_eq!(render(&["sh", "-c", "cat § >o"], &list).unwrap()[2], "cat 'a b' c >o");
    assert_eq!(render(&["python", "-c", "print('§')"], &list).unwrap()[2..], ["print('a b c')"]);
    assert_eq!(render(&["sh", "-c", "cat -i§"], &list), None);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_script_is_read_to_its_end(
        parts in prop::collection::vec(prop::sample::select(vec![
            "§", "'", "\"", "`", "\\", "$", "(", ")", "{", "}", "[", "]", "<", "<<", ">", "|", ";", "#", "\n", " ",
            "/", "é", "E", "eval ", "sh ", "-c ", "awk ", "perl -e ", "python -m ", "sed ", "s", "case ", "-", "=",
        ]), 0..30),
        text in ".{0,6}",
    ) {
        let template = parts.concat();
        if let Some(rendered) = script(&template, &text) {
            prop_assert!(template.contains('§') || rendered == template);
        }
    }
}
