//! SIGKILL at any moment loses no finished call and gives no wrong result.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use serde_json::Value as Json;

use super::{map, word_task};
use crate::map::column;
use crate::support::{Ran, files_in};

const RESUME: [&str; 3] = ["--out", "out", "--resume"];

#[test]
fn five_hundred_kills_of_a_map_whose_rows_keep_moving() {
    let (site, mut random, mut kills) = (word_task(""), fastrand::Rng::with_seed(5), 0);
    map(&site, "word first", &RESUME).ok();
    for round in 0.. {
        let mut words = Vec::from_iter((0..6).map(|word| format!("{round}-{word}")));
        let mut shuffled = |random: &mut fastrand::Rng| {
            random.shuffle(&mut words);
            words.clone()
        };
        // Timed afresh, so that the kills span a map however busy the machine is.
        let began = Instant::now();
        map(&site, &format!("word {round}a {round}b {round}c {round}d"), &RESUME).ok();
        let (span, mut printed) = (began.elapsed(), HashSet::new());
        for _ in 0..10 {
            site.write("sheet.csv", format!("word\n{}\n", shuffled(&mut random).join("\n")));
            let mut child =
                Ran::spawn(&mut site.stevo(&[&["map", "task.toml", "sheet.csv"], &RESUME[..]].concat()));
            std::thread::sleep(span.mul_f64(random.f64()));
            child.kill().unwrap();
            let ended = child.wait_with_output().unwrap();
            assert!(ended.status.success() || ended.status.signal().is_some(), "{ended:?}");
            kills += u32::from(!ended.status.success());
            for line in
                serde_json::Deserializer::from_slice(&ended.stdout).into_iter::<Json>().map_while(Result::ok)
            {
                assert_eq!(site.read(line["outputs"]["f"].as_str().unwrap()), line["inputs"]["word"]);
                printed.insert(line["inputs"]["word"].as_str().unwrap().to_owned());
            }
        }

        let last = shuffled(&mut random);
        let sheet = format!("word {}", last.join(" "));
        let forecast = column(map(&site, &sheet, &["--dry-run", "--resume"]).ok(), "/status");
        assert!(
            last.iter().enumerate().all(|(row, word)| !printed.contains(word) || forecast[row] == "reused")
        );
        map(&site, &sheet, &RESUME).ok();
        assert_eq!(
            Vec::from_iter(files_in(&site.path("out")).iter().map(|file| site.read(format!("out/{file}")))),
            last
        );
        if kills >= 500 {
            break;
        }
    }
}
