//! The library's modules depend only on those before them in `ARCHITECTURE.md`.

use std::collections::HashMap;
use std::fs::read_to_string;

use regex::Regex;

use crate::support::repo;

#[test]
fn no_module_imports_one_above_it() {
    let pattern = |text| Regex::new(text).unwrap();
    let (word, import, comment) = (pattern(r"\w+"), pattern(r"crate::(\{[^;]*\}|\w+)"), pattern("//.*"));
    let map = read_to_string(repo("ARCHITECTURE.md")).unwrap();
    let table = map.split("\n## ").find(|section| section.starts_with("The library")).unwrap();
    let first_cells = table.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next());
    let modules = first_cells.flat_map(|cell| word.find_iter(cell)).map(|name| name.as_str());
    let mut level: HashMap<_, _> = modules.zip(0..).collect();

    let root = read_to_string(repo("host/src/lib.rs")).unwrap();
    for (_, [module, names]) in
        pattern(r"pub use (\w+)::(?:\w+::)*([^;]*);").captures_iter(&root).map(|found| found.extract())
    {
        if let Some(&home) = level.get(module) {
            level.extend(word.find_iter(names).map(|name| (name.as_str(), home)));
        }
    }
    let source = repo("host/src");
    for path in walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path()) {
        let module = path.strip_prefix(&source).unwrap().iter().next().unwrap_or_default().to_str().unwrap();
        let module = module.trim_end_matches(".rs");
        let is_product =
            path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs");
        if !is_product || matches!(module, "lib" | "main" | "cli") {
            continue;
        }
        let own = level.get(module).unwrap_or_else(|| panic!("ARCHITECTURE.md lacks `{module}`"));
        let text = read_to_string(&path).unwrap();
        for names in import.captures_iter(&comment.replace_all(&text, "")) {
            let above = word
                .find_iter(&names[1])
                .find(|name| level.get(name.as_str()).is_some_and(|level| level > own));
            assert_eq!(above.map(|name| name.as_str()), None, "imported by {}", path.display());
        }
    }
}
