//! Leased networks and warm containers on each kind of engine.

use serde_json::json;

use super::column;
use crate::docker::on_every_engine;
use crate::docker::site::Site;

on_every_engine!(fresh_rows_give_their_own_results, warm_rows_give_their_own_results);

fn fresh_rows_give_their_own_results(site: Site) {
    rows_give_their_own_results(&site, "");
}

fn warm_rows_give_their_own_results(site: Site) {
    rows_give_their_own_results(&site, "reusable = true\nresources.memory = '32Mi'");
}

fn rows_give_their_own_results(site: &Site, settings: &str) {
    site.write("sheet.csv", "n\n1\n2\n3\n4\n5\n6\n7\n8\n9\n").write("f", "file-");
    let script = "ls O/ /tmp | grep left; touch O/left /tmp/left; cat I/f I/n; test {{.inputs.n}} != 5";
    site.task(script, &format!("inputs = {{ n = 'int', f = 'File' }}\noutputs.o = {{ type = 'str', from = 'stdout' }}\n{settings}"));
    let ran = site.run(&["map", "task.toml", "sheet.csv", "f=f", "-j2"]);
    let expected: Vec<_> = (1..=9).map(|n| (n != 5).then(|| format!("file-{n}"))).collect();
    assert_eq!(column(ran.exits(1, &["failed rows: 5\n"]), "/outputs/o"), json!(expected));
}
