//! An engine that sees the store through a cache, and the caller's other folders not at all, as
//! one in a virtual machine does.

use serde_json::json;

use super::private::PrivateEngine;
use super::site::{LARGE, Site};
use crate::map::column;
use crate::support::Ran;

#[test]
fn each_row_and_each_input_is_its_own() {
    let engine = need!(PrivateEngine::docker_in_vm());
    let site = need!(Site::on(&engine));
    let run = |args: &[&str]| Ran::of(site.stevo(args).env("STEVO_HOME", engine.shared().join("home")));

    // The sizes differ, since a cache also keeps those, and every third file is large.
    let text = |row: usize| format!("{row} ").repeat(if row.is_multiple_of(3) { LARGE } else { row });
    let rows = 1..=9;
    let mut sheet = "f\n".to_owned();
    for row in rows.clone() {
        site.write(format!("in/{row}"), text(row));
        sheet += &format!("in/{row}\n");
    }
    site.write("sheet.csv", sheet);
    for reusable in [false, true] {
        let keys = "network = 'none'\ninputs.f = 'File'\noutputs = { copy = 'File', size = 'int' }";
        site.task("cat I/f >O/copy; wc -c <I/f >O/size", &format!("reusable = {reusable}\n{keys}"));
        let out = engine.shared().join(format!("out-{reusable}"));
        let ran = run(&["map", "task.toml", "sheet.csv", "-j1", "--out", out.to_str().unwrap()]);
        let sizes: Vec<_> = rows.clone().map(|row| text(row).len()).collect();
        assert_eq!(column(ran.ok(), "/outputs/size"), json!(sizes));
        for row in rows.clone() {
            assert!(site.read(out.join(format!("{row}/copy"))) == text(row), "row {row}");
        }
    }

    // The engine has an empty folder of its own at this path.
    site.write(engine.unseen().join("f"), "")
        .task("ls I/d | wc -l >O/n", "network = 'none'\ninputs.d = 'Dir'\noutputs.n = 'int'");
    let folder = format!("d={}", engine.unseen().display());
    assert_eq!(run(&["run", "task.toml", &folder]).json(), json!({"n": 1}));
    assert_eq!(site.docker(&["ps", "-aq"]), "");
}
