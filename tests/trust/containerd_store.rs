//! Images in containerd's store, where ids change with every build and an image goes with its last name.

use std::process::Child;

use rustix::process::Signal;

use crate::docker::private::PrivateEngine;
use crate::docker::site::Site;
use crate::support::{Need, Ran, signal, wait_for};

/// A site whose image the test builds again and again.
struct Rebuilt {
    site: Site,
    engine: &'static PrivateEngine,
    base: String,
}

impl Rebuilt {
    fn new(name: &str) -> Need<Self> {
        let engine = PrivateEngine::new_docker()?;
        let mut site = Site::on(engine)?;
        let base = std::mem::replace(&mut site.image, format!("stevo-test/{name}"));
        Ok(Self { site, engine, base })
    }

    /// Gives the engine's id for it. It is like no other test's image.
    fn build(&self, lines: &str) -> String {
        let Self { site, engine, base } = self;
        site.write("../image/Dockerfile", format!("FROM {base}\nENV IMAGE={}\n{lines}\n", site.image));
        Ran::of(engine.buildx().args(["--provenance=true", "-t", &site.image]).arg(site.path("../image")))
            .ok();
        site.docker(&["inspect", "-f", "{{.Id}}", &site.image])
    }

    /// Starts a map of three rows that give `$WORD`, and waits for the first. That waits for its `/tmp/go`.
    fn start_map(&self) -> (Child, String) {
        let script = "until [ {{.inputs.n}} != 1 ] || [ -e /tmp/go ]; do sleep 0.1; done; echo $WORD >O/o";
        self.site.task(script, "inputs.n = 'int'\noutputs.o = 'str'").write("rows.csv", "n\n1\n2\n3\n");
        let map = Ran::spawn(&mut self.site.stevo(&["map", "task.toml", "rows.csv", "-j", "1"]));
        let running = format!("label=stevo.home={}", self.site.home().display());
        let first = wait_for("the first row", || {
            Some(self.site.docker(&["ps", "-q", "--filter", &running])).filter(|id| !id.is_empty())
        });
        (map, first)
    }

    fn names(&self, id: &str) -> Vec<String> {
        let listed = self.site.docker(&["images", "--no-trunc", "--format", "{{.ID}} {{.Repository}}"]);
        listed.lines().filter_map(|line| Some(line.strip_prefix(id)?.trim().to_owned())).collect()
    }
}

#[test]
fn only_a_rebuild_that_changes_the_image_voids_the_cache() {
    let image = need!(Rebuilt::new("rebuilt"));
    let site = &image.site;
    site.task("cat /proc/sys/kernel/random/uuid >O/o", "cache = 'auto'\noutputs.o = 'str'");
    let lines = "LABEL a=1 b=2 c=3\nEXPOSE 1 2 3\nVOLUME /a /b /c\nRUN echo 1 >/n";
    let id = image.build(lines);
    let first = site.call(&[]).json();
    let run = site.last_record()["id"].take();

    assert_ne!(image.build(lines), id);
    assert_eq!(site.call(&[]).json(), first);
    assert_eq!(site.run(&["shell", run.as_str().unwrap(), "--", "cat", "/n"]).ok().stdout, "1\n");
    for change in ["ENV MORE=1", "RUN touch /more"] {
        image.build(&format!("{lines}\n{change}"));
        assert_ne!(site.call(&[]).json(), first, "{change}");
    }
}

#[test]
fn a_map_keeps_its_image_while_the_tag_is_built_again() {
    let image = need!(Rebuilt::new("moved"));
    let id = image.build("ENV WORD=old");
    let (map, first_row) = image.start_map();
    image.build("ENV WORD=new");
    image.site.docker(&["exec", &first_row, "touch", "/tmp/go"]);
    let words = crate::map::column(Ran::wait(map).ok(), "/outputs/o");
    assert_eq!(words, serde_json::json!(["old\n", "old\n", "old\n"]));
    assert_eq!(image.names(&id), [""; 0]);
}

#[test]
fn the_next_command_releases_the_image_of_a_killed_one() {
    let image = need!(Rebuilt::new("held"));
    let id = image.build("");
    let (map, _) = image.start_map();
    image.site.run(&["runs"]).ok();
    assert_eq!(image.names(&id).len(), 2);
    signal(&map, Signal::KILL);
    Ran::wait(map);
    image.site.run(&["runs"]).ok();
    assert_eq!(image.names(&id), [image.site.image.as_str()]);
}
