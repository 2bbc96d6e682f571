//! `s3://` inputs and `--out`.

use serde_json::json;

use super::cluster::BUSYBOX;
use super::minio::{KEY, SECRET, without_aws};
use super::site::{Site, TASK, WAIT, numbered, on_engines, outputs};
use crate::support::{Project, Ran, image, page};

on_engines!(all: docker kubernetes wasi => [
    files_and_folders_come_from_a_bucket_and_go_to_one,
    a_map_resumes_only_rows_whose_objects_are_unchanged,
]);
on_engines!(containers: docker kubernetes => [a_link_to_a_large_file_gives_its_content_wherever_that_is]);

const COPY: &str = "inputs = { f = 'File' }\noutputs = { f = 'File' }";

fn copier(site: &Site, rest: &str) {
    site.task("cp /var/inputs/f /var/outputs/f", "copy /var/inputs/f /var/outputs/f", rest);
}

fn files_and_folders_come_from_a_bucket_and_go_to_one(site: Site) {
    let site = need!(site.with_bucket());
    let (bucket, big, odd) = (site.bucket(), numbered(40 << 20), "a b+%41#?\"'$é");
    bucket.put("big", &big).put(&format!("dir/sub/{odd}"), "odd").put("dir/zero", "").put("dir/made/", "");
    bucket.put("dir-beside/other", "other").put("one", "1");
    site.task(
        "cd /var/inputs; find dir list \\( -type d -exec echo {}/ \\; -o -print \\) | sort | grep /. >/var/outputs/seen; \
         cd /var/outputs; cp /var/inputs/big big; mkdir -p tree/empty; cat /var/inputs/dir/sub/* >tree/leaf",
        "list /var/inputs /var/outputs/seen ; copy /var/inputs/big /var/outputs/big ; mkdir /var/outputs/tree/empty ; \
         copy {{.inputs.leaf}} /var/outputs/tree/leaf",
        r#"inputs = { big = "File", dir = "Dir", list = "list[File]", leaf = "str" }
           outputs = { seen = "str", big = "File", tree = "Dir" }"#,
    );
    site.write("local", "2");
    let given = [("big", "big"), ("dir", "dir/"), ("list", "one")]
        .map(|(name, key)| format!("{name}={}", bucket.uri(key)));
    let (leaf, out) = (format!("leaf=/var/inputs/dir/sub/{odd}"), bucket.uri("out"));
    let args = [&given[0], &given[1], &given[2], "list=local", &leaf, "--out", &out];
    let results = site.call(&args).json();

    let seen =
        results["seen"].as_str().unwrap().lines().filter(|path| path.trim_end_matches('/').contains('/'));
    assert_eq!(
        seen.collect::<Vec<_>>(),
        ["dir/made/", "dir/sub/", &format!("dir/sub/{odd}"), "dir/zero", "list/0", "list/1"]
    );
    assert_eq!(
        (&results["big"], &results["tree"]),
        (&json!(bucket.uri("out/big")), &json!(bucket.uri("out/tree")))
    );
    assert!(bucket.get("out/big") == big);
    assert_eq!(bucket.get("out/tree/leaf"), "odd");
    assert!(bucket.keys().contains(&"out/tree/empty/.stevo-empty".to_owned()));
    site.call(&args).fails(2, &[&bucket.uri("out/big"), "already exists", "--force"]);
}

fn a_map_resumes_only_rows_whose_objects_are_unchanged(site: Site) {
    let site = need!(site.with_bucket());
    let bucket = site.bucket();
    copier(&site, COPY);
    bucket.put("a", "1").put("b", "2").put("c", "3");
    let sheet = format!("f\n{}\n{}\n{}\n", bucket.uri("a"), bucket.uri("b"), bucket.uri("c"));
    let map =
        |flags: &[&str]| Ran::of(&mut site.map(&sheet, &[&["--out", &bucket.uri("out/")], flags].concat()));
    assert_eq!(outputs(map(&[]).ok(), "f"), ["out/1/f", "out/2/f", "out/3/f"].map(|key| bucket.uri(key)));
    map(&[]).fails(2, &["already exists", "--resume"]);

    bucket.put("b", "5").put("out/3/f", "6");
    map(&["--resume"]).fails(2, &[&bucket.uri("out/3/f"), "already exists"]);
    map(&["--resume", "--force"]).exits(0, &["2 reused"]);
    assert_eq!(["out/1/f", "out/2/f", "out/3/f"].map(|key| bucket.get(key)), ["1", "5", "3"]);
}

fn a_link_to_a_large_file_gives_its_content_wherever_that_is(site: Site) {
    let site = need!(site.with_bucket());
    let (bucket, text) = (site.bucket(), numbered(300 << 10));
    site.script(
        "cd /var/outputs; cp /var/inputs/f own; ln own hard; ln -s own soft; ln -s /var/inputs/f input; \
         ln -s /var/inputs/f input_text; cp own own_text; mkdir dir; cp own 'dir/a b'",
        r#"inputs = { f = "File" }
           outputs = { hard = "File", soft = "File", input = "File", input_text = "str", own_text = "str", dir = "Dir" }"#,
    );
    let results =
        site.call(&[&format!("f={}", bucket.put("f", &text).uri("f")), "--out", &bucket.uri("")]).json();
    assert!(results["input_text"] == text && results["own_text"] == text);
    assert_eq!(bucket.keys(), ["dir/a b", "f", "hard", "input", "soft"]);
    assert!(bucket.keys().iter().all(|key| bucket.get(key) == text));
}

#[test]
fn a_pod_moves_large_data_itself_and_its_task_sees_no_credentials() {
    let site = need!(Site::kubernetes().and_then(Site::with_bucket));
    let (bucket, namespace, part) = (site.bucket(), site.namespace(), numbered(27 << 20));
    let script = format!("{WAIT}; cd /var/inputs; cat f f f f f >/var/outputs/f; env; ls -A / /var/*puts");
    let mut run = site.script(&script, COPY).command("run", &["--out", &bucket.uri("out")]);
    run.arg(format!("f={}", bucket.put("f", &part).uri("f")));
    let run = Ran::spawn(&mut run);
    let pod = namespace.running_tasks(1).remove(0);
    let manifest = namespace.kubectl(&format!("get pod {pod} -o json"));
    let traffic = format!("/proc/{}/io", run.id());
    namespace.let_go(&pod);
    let mut written = 0;
    crate::support::wait_for("the results", || {
        let counts = std::fs::read_to_string(&traffic).unwrap_or_default();
        let count = counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok());
        written = count.unwrap_or(0_usize).max(written);
        bucket.keys().contains(&"out/f".to_owned()).then_some(())
    });
    let ran = Ran::wait(run);

    assert!(bucket.get("out/f") == part.repeat(5), "{ran}");
    assert!((1..part.len() / 2).contains(&written), "stevo wrote {written} bytes itself");
    for seen in [&manifest, &ran.ok().stderr] {
        assert!(![KEY, SECRET, "X-Amz"].iter().any(|credential| seen.contains(credential)), "{seen}");
    }
    assert!(!ran.stderr.lines().any(|line| line == "stevo"), "{ran}");
}

#[test]
fn a_pod_that_cannot_fetch_says_why() {
    let site = need!(Site::kubernetes().and_then(Site::with_bucket));
    copier(&site, COPY);
    let input = format!("f={}", site.bucket().put("f", "1").uri("f"));
    site.call(&[&input, "--staging-image", BUSYBOX]).fails(3, &["needs a staging image with curl"]);
    let mut elsewhere = site.command("run", &[&input]);
    let ran = Ran::of(elsewhere.env("STEVO_STAGING_S3_ENDPOINT", "http://127.0.0.1:1"));
    assert!(!ran.fails(3, &["cannot fetch inputs/f from S3", "127.0.0.1"]).stderr.contains("X-Amz"));
}

#[test]
fn a_shell_in_a_past_run_has_its_remote_inputs() {
    let site = need!(Site::docker().and_then(Site::with_bucket));
    copier(&site, COPY);
    site.call(&[&format!("f={}", site.bucket().put("f", "content").uri("f"))]).ok();
    let mut shell = site.stevo(&["shell", "last", "--", "cat", "/var/inputs/f"]);
    assert_eq!(Ran::of(site.bucket().configure(&mut shell)).ok().stdout, "content");
}

#[test]
fn the_cache_goes_by_the_objects_version() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    let bucket = site.bucket();
    copier(&site, &format!("cache = 'auto'\n{COPY}"));
    for (out, text, is_hit) in [("a", "one", false), ("b", "one", true), ("c", "two", false)] {
        let ran = site.call(&[&format!("f={}", bucket.put("f", text).uri("f")), "--out", &bucket.uri(out)]);
        assert_eq!(
            (bucket.get(&format!("{out}/f")).as_str(), ran.ok().stderr.contains("cache")),
            (text, is_hit)
        );
    }
}

#[test]
fn a_failed_task_writes_nothing_and_force_replaces_a_whole_result() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    let bucket = site.bucket();
    bucket.put("out/d/stale", "old").put("out/d-beside", "kept");
    let steps = "mkdir /var/outputs/d/empty ; flood /var/outputs/d/new 3 ; exit {{.inputs.code}}";
    site.task("", steps, "inputs = { code = 'int' }\noutputs = { d = 'Dir' }");
    site.call(&["code=1", "--force", "--out", &bucket.uri("out")]).fails(1, &[]);
    assert_eq!(bucket.keys(), ["out/d-beside", "out/d/stale"]);
    site.call(&["code=0", "--force", "--out", &bucket.uri("out")]).ok();
    assert_eq!(bucket.keys(), ["out/d-beside", "out/d/empty/.stevo-empty", "out/d/new"]);
    site.task("", "echo", "outputs = { d-beside = 'Optional[File]' }");
    site.call(&["--force", "--out", &bucket.uri("out")]).ok();
    assert_eq!(bucket.keys(), ["out/d/empty/.stevo-empty", "out/d/new"]);

    site.task(
        "",
        "list /var/inputs/d /var/outputs/seen",
        "inputs = { d = 'Dir' }\noutputs = { seen = 'str' }",
    );
    assert_eq!(site.call(&[&format!("d={}", bucket.uri("out/d"))]).json()["seen"], "empty/\nnew\n");
}

#[test]
fn a_key_that_is_too_long_is_refused_before_anything_is_replaced() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    let (bucket, deep) = (site.bucket().put("out/d/a", "old"), vec!["x".repeat(250); 5].join("/"));
    site.task("", &format!("mkdir /var/outputs/d/{deep} ; write /var/outputs/d/a new"), "outputs.d = 'Dir'");
    site.call(&["--force", "--out", &bucket.uri("out")]).fails(1, &["limit of 1024 bytes"]);
    assert_eq!(bucket.get("out/d/a"), "old");
}

#[test]
fn a_pod_is_given_its_signed_urls_a_batch_at_a_time() {
    let site = need!(Site::kubernetes().and_then(Site::with_bucket));
    let script = "mkdir /var/outputs/d; cd /var/outputs/d; for n in $(seq 201); do echo $n >$n; truncate -s 300000 $n; done";
    site.script(script, "outputs.d = 'Dir'").call(&["--out", &site.bucket().uri("out")]).ok();
    // One asks whether it is allowed, and one fetches the small files.
    assert_eq!((site.bucket().keys().len(), site.namespace().count("get pods/exec")), (201, 2 + 2));
    for name in ["1", "201", "99"] {
        assert!(site.bucket().get(&format!("out/d/{name}")).starts_with(&format!("{name}\n\0")));
    }
}

#[test]
fn a_wrong_uri_or_key_is_refused_before_the_task_starts() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    let bucket = site.bucket();
    copier(&site, COPY);
    let input = |key| format!("f={}", bucket.put("dir/f", "1").uri(key));
    site.call(&[&input("nothing")]).fails(2, &["input `f`", "there is no object"]);
    site.call(&[&input("dir")]).fails(2, &["is a folder, and a File is declared"]);
    site.call(&[&input("dir/../f")]).fails(2, &["`..`"]);
    site.call(&["f=gs://bucket/f"]).fails(2, &["not an s3:// URI"]);
    site.call(&[&input("dir/f"), "--out", "s3://no-such-bucket/out"]).fails(2, &["bucket does not exist"]);
    let with = |name, value| Ran::of(site.command("run", &[&input("dir/f")]).env(name, value));
    with("AWS_SECRET_ACCESS_KEY", "wrong").fails(2, &["cannot read", "AWS_SECRET_ACCESS_KEY"]);
    with("AWS_ENDPOINT_URL", "minio:9000").fails(2, &["not an http(s) URL"]);
    assert_eq!(site.run(&["runs", "--json"]).json(), json!([]));

    copier(&site, &format!("inputs.f = {{ type = 'File', default = '{}' }}", bucket.uri("dir/f")));
    site.call(&[]).fails(2, &["would be read with your credentials"]);
}

#[test]
fn a_public_bucket_is_read_with_no_signature() {
    let site = need!(Site::kubernetes().and_then(Site::with_bucket));
    copier(&site, "inputs = { f = 'File' }\noutputs = { f = 'int' }");
    site.bucket().put("f", "1").make_public();
    let mut run = site.command("run", &[&format!("f={}", site.bucket().uri("f"))]);
    run.env("AWS_SECRET_ACCESS_KEY", "wrong").env("AWS_SKIP_SIGNATURE", "true");
    assert_eq!(Ran::of(&mut run).json()["f"], 1);
}

#[test]
fn a_buckets_region_is_found_unless_it_is_given_with_the_server() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    copier(&site, COPY);
    let input = format!("f={}", site.bucket().put("f", "1").uri("f"));
    site.call(&[&input, "--out", &site.bucket().uri("out")]).ok();
    assert_eq!(site.bucket().get("out/f"), "1");
    Ran::of(site.command("run", &[&input]).env("AWS_REGION", "us-east-1")).fails(2, &["AWS_REGION"]);
}

#[test]
fn a_dry_run_does_not_look_at_a_bucket() {
    let project = Project::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut run = project.wasi_task(TASK, "echo", COPY).stevo(&["run", TASK, "f=s3://data/f", "--dry-run"]);
    without_aws(&mut run).envs([("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)]);
    run.env("AWS_ENDPOINT_URL", format!("http://{}", server.local_addr().unwrap()));
    assert_eq!(Ran::of(&mut run).json()["inputs"]["f"], "s3://data/f");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn the_page_on_s3_does_what_it_says() {
    let site = need!(Site::docker().and_then(Site::with_bucket));
    let (bucket, image) = (site.bucket().put("names.txt", "b\na\n"), need!(image::busybox()));
    page::follow("docs/s3.md", &site, &[("alpine:3", &image), ("s3://lab/", &bucket.uri(""))], |command| {
        let mut shell = site.shell(command);
        bucket.configure(&mut shell);
        shell
    });
    assert_eq!(bucket.get("results/sorted"), "a\nb\n");
}
