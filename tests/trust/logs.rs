//! A result that was reused has the logs of the call that made it.

use crate::docker::site::Site;

fn echoing(keys: &str) -> Site {
    let site = Site::without_engine();
    site.wasi("print {{.inputs.s}}", &format!("inputs.s = 'str'\n{keys}"));
    site
}

/// Maps over `cells`, claims how many rows are reused, and that each row's log is its own cell.
#[track_caller]
fn map(site: &Site, cells: &[&str], options: &[&str], reused: usize) {
    site.write("sheet.csv", format!("s\n{}\n", cells.join("\n")));
    site.run(&[&["map", "task.toml", "sheet.csv"], options].concat()).ok();
    assert_eq!(site.last_record()["rows"]["reused"], reused);
    for (row, cell) in (1..).zip(cells) {
        assert_eq!(site.run(&["logs", "last", "--row", &format!("{row}")]).ok().stdout, *cell, "row {row}");
    }
}

#[test]
fn a_row_from_the_cache_has_them_even_once_it_is_resumed() {
    let site = echoing("cache = 'auto'");
    site.call(&["s=run"]).ok();
    map(&site, &["row", "run"], &[], 1);
    map(&site, &["run", "new", "row"], &[], 2);
    map(&site, &["row", "run", "new"], &["--resume"], 3);
}

#[test]
fn a_row_that_is_resumed_has_them_wherever_it_moves() {
    let site = echoing("");
    map(&site, &["a", "b"], &[], 0);
    map(&site, &["b", "c", "a"], &["--resume"], 2);
    map(&site, &["a", "b", "c"], &["--resume"], 3);
}

#[test]
fn a_run_whose_result_a_row_made_has_that_rows_alone() {
    let site = echoing("cache = 'auto'");
    map(&site, &["a", "b", "c"], &[], 0);
    site.call(&["s=b"]).exits(0, &["cached result"]);
    assert_eq!(site.run(&["logs", "last"]).ok().stdout, "b");
}
