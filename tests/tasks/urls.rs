//! File inputs that are URLs, from a server on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::docker::site::Site;
use crate::map::column;
use crate::support::files_in;

/// Gives its URL, and the paths that it is asked for. `answer` also gets the number of earlier requests.
fn serve(answer: impl Fn(&str, usize) -> String + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, asked) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let log = Arc::clone(&asked);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = Vec::from_iter(
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let (path, mut log) = (head[0].split(' ').nth(1).unwrap(), log.lock().unwrap());
            let reply = answer(path, log.len());
            log.push(path.to_owned());
            let _ = stream.write_all(reply.as_bytes());
        }
    });
    (url, asked)
}

fn reply(status_and_headers: &str, length: usize, body: &str) -> String {
    format!(
        "HTTP/1.1 {status_and_headers}\r\nConnection: close\r\nETag: \"same\"\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

fn reader(rest: &str) -> Site {
    let site = Site::without_engine();
    site.wasi("copy I/f O/text", &format!("inputs.f = 'File'\noutputs.text = 'str'\n{rest}"));
    site
}

#[test]
fn a_download_follows_redirects_and_is_tried_again_after_an_outage_or_a_cut() {
    let (url, asked) = serve(|path, earlier| match (path, earlier) {
        ("/old.fq", _) => reply("302 Found\r\nLocation: /new.fq", 0, ""),
        (_, 1) => reply("503 Busy", 4, "busy"),
        (_, 3) => reply("200 OK", 20, "the first half"),
        _ => reply("200 OK", 5, "whole"),
    });
    assert_eq!(reader("").call(&[&format!("f={url}/old.fq")]).json(), json!({"text": "whole"}));
    assert_eq!(asked.lock().unwrap().len(), 6);
}

#[test]
fn an_error_page_or_a_body_that_stays_cut_is_never_an_input() {
    let (url, _) = serve(|path, _| match path {
        "/cut.fq" => reply("200 OK", 20, "half"),
        "/part.fq" => reply("206 Partial Content", 4, "half"),
        "/login.fq" | "/page.html" => reply("200 OK\r\nContent-Type: text/html", 6, "<html>"),
        _ => reply("404 Not Found", 7, "missing"),
    });
    let site = reader("");
    for (name, status, why) in [
        ("none.fq?token=abc", 2, "none.fq`: the server answers 404"),
        ("part.fq", 2, "206"),
        ("login.fq", 2, "a web page"),
        ("cut.fq", 3, "cannot download"),
    ] {
        site.call(&[&format!("f={url}/{name}")]).fails(status, &["input `f`", why]);
    }
    assert_eq!(site.call(&[&format!("f={url}/page.html")]).json()["text"], "<html>");
}

#[test]
fn a_changed_body_is_no_hit_and_an_unchanged_one_is() {
    let (url, _) = serve(|_, earlier| reply("200 OK", 3, if earlier < 2 { "old" } else { "new" }));
    let site = reader("cache = 'auto'");
    for (text, is_hit) in [("old", false), ("old", true), ("new", false)] {
        let ran = site.call(&[&format!("f={url}/a.fq")]);
        assert_eq!((&ran.json()["text"], ran.stderr.contains("cached result")), (&json!(text), is_hit));
    }
}

#[test]
fn each_url_is_fetched_once_for_all_rows_and_never_for_a_dry_run_or_a_default() {
    let (url, asked) = serve(|path, _| reply("200 OK", 1, &path[1..]));
    let site = reader("");
    site.write("sheet.csv", format!("f\n{}", format!("{url}/a\n{url}/b\n{url}/c\n").repeat(3)));
    site.run(&["map", "task.toml", "sheet.csv", "--dry-run", "--resume"]).ok();
    site.wasi_task("default.toml", "echo", &format!("inputs.f = {{ type = 'File', default = '{url}/d' }}"));
    site.run(&["run", "default.toml"]).fails(2, &["give the URI as an input"]);
    let ran = site.run(&["map", "task.toml", "sheet.csv", "-j1"]);
    assert_eq!(column(ran.ok(), "/outputs/text"), json!(["a", "b", "c"].repeat(3)));
    assert_eq!(*asked.lock().unwrap(), ["/a", "/b", "/c"]);
}

#[test]
fn a_file_url_is_a_path() {
    let site = reader("");
    site.write("a b.fq", "local");
    let url = format!("f=file://{}a%20b.fq", site.path("").display());
    assert_eq!(site.call(&[&url]).json()["text"], "local");
    site.wasi("echo", "inputs.f = { type = 'File', default = 'file:///etc/hostname' }")
        .call(&[])
        .fails(2, &["outside"]);
}

#[test]
fn a_url_keeps_its_name_and_brings_its_side_files() {
    let (url, _) = serve(|path, _| match path {
        "/d/a%20b.bam?v=1.2" | "/bare.bam" => reply("200 OK", 4, "data"),
        "/d/a%20b.bai?v=1.2" => reply("200 OK", 5, "index"),
        _ => reply("404 Not Found", 0, ""),
    });
    let site = Site::without_engine();
    site.wasi(
        "list I/.f - ; copy {{.inputs.f|path}} - ; copy I/f -",
        "inputs.f = { type = 'File', beside = ['^.bai', '.csi?'] }\noutputs.seen = { type = 'str', from = 'stdout' }",
    );
    assert_eq!(
        site.call(&[&format!("f={url}/d/a%20b.bam?v=1.2")]).json()["seen"],
        "a b.bai\na b.bam\ndatadata"
    );
    site.call(&[&format!("f={url}/bare.bam")]).fails(2, &["bare.bai", "404"]);
}

#[test]
fn a_download_has_its_name_and_its_side_files_in_a_container_and_in_a_shell() {
    let (url, _) = serve(|path, _| match path {
        "/d/a%20b.bam" => reply("200 OK", 4, "data"),
        "/d/a%20b.bam.bai" => reply("200 OK", 5, "index"),
        _ => reply("404 Not Found", 0, ""),
    });
    let site = need!(Site::local());
    site.task(
        "f={{.inputs.f | path}}; echo ${f##*/} $(cat \"$f\" \"$f.bai\") >O/text",
        "inputs.f = { type = 'File', beside = ['.bai', '.csi?'] }\noutputs.text = 'str'",
    );
    assert_eq!(site.call(&[&format!("f={url}/d/a%20b.bam")]).json()["text"], "a b.bam dataindex\n");
    assert_eq!(site.run(&["shell", "last", "--", "cat", "/var/inputs/f"]).ok().stdout, "data");
}

#[test]
fn a_password_or_a_query_is_in_no_record_and_no_message() {
    let (url, _) = serve(|_, _| reply("200 OK", 4, "data"));
    let (site, url) = (reader(""), url.replace("://", "://me:hunter2@") + "/a.bam?token=hunter2");
    assert_eq!(site.call(&[&format!("f={url}")]).json()["text"], "data");
    site.write("sheet.csv", format!("f,other\n{url},{url}\n"));
    site.run(&["map", "task.toml", "sheet.csv"]).ok();
    let stored =
        files_in(&site.home()).into_iter().map(|file| std::fs::read(site.home().join(file)).unwrap());
    let stored = String::from_utf8_lossy(&stored.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("/a.bam?***") && !stored.contains("hunter2"));

    let refused = site.call(&[&format!("f={}", url.replace("@127", "@[127"))]);
    assert!(!refused.fails(2, &["not a valid URL"]).stderr.contains("hunter2"), "{refused}");
    site.call(&["f=http://127.0.0.1/a.bam?***"]).fails(2, &["comes from a record"]);
}
