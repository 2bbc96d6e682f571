//! The little that stevo reads of a Dockerfile itself.

use std::collections::HashMap;

use regex::{Captures, Regex};

pub(super) struct Dockerfile {
    /// The image that a `# syntax=` line names.
    frontend: Option<String>,
    /// Each instruction on one line, without comments, quotes or escapes.
    instructions: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

impl Dockerfile {
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let frontend = pattern(r"(?im)^\s*#\s*syntax\s*=\s*(\S+)").captures(text).map(|it| it[1].to_owned());
        let mut instructions = String::new();
        for line in text.lines().map(str::trim_end) {
            if !line.is_empty() && !line.trim_start().starts_with('#') {
                instructions += &line.replace(['"', '\'', '\\', '`'], "");
                if !line.ends_with(['\\', '`']) {
                    instructions.push('\n');
                }
            }
        }
        Self { frontend, instructions }
    }

    /// The names that the build may pull, with the defaults of its `ARG`s filled in.
    pub fn images(&self) -> Vec<String> {
        let defaults = pattern(r"(?im)^\s*ARG\s+(\w+)=(\S+)");
        let defaults = defaults.captures_iter(&self.instructions).map(|found| found.extract().1.into());
        let defaults: HashMap<&str, &str> = defaults.collect();
        let variable = pattern(r"\$\{(\w+)\}|\$(\w+)");
        let fill = |found: &Captures| defaults.get(found.extract::<1>().1[0]).copied().unwrap_or_default();

        let named = pattern(r"(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)|[-,=]from=([^\s,]+)");
        let names = named.captures_iter(&self.instructions).map(|found| found.extract::<1>().1[0]);
        names.map(|name| variable.replace_all(name, fill).into_owned()).chain(self.frontend.clone()).collect()
    }

    pub fn excludes_files(&self) -> bool {
        pattern(r"(?im)^\s*(COPY|ADD)\s+(--.*)?--exclude\b").is_match(&self.instructions)
    }

    /// Whether a step asks for the host's network, or for one that a variable names. Podman would give it.
    pub fn wants_host_network(&self) -> bool {
        // It need not start a line, since a line that ends in either escape character was joined to the next.
        pattern(r"(?i)RUN\s+(--.*)?--network=\S*(host|\$)").is_match(&self.instructions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_image_that_a_build_pulls_is_found() {
        let text = "# syntax=a.io/frontend\nARG HOST=b.io\nFROM --platform=$X \\\n ${HOST}/base AS one\n\
                    # FROM comment\nCOPY --from=c.io/data /a /a\nRUN --mount=type=bind,from=$HOST/x,target=/x true";
        assert_eq!(Dockerfile::parse(text).images(), ["b.io/base", "c.io/data", "b.io/x", "a.io/frontend"]);
    }

    #[test]
    fn a_step_on_the_hosts_network_is_found_however_it_is_spelt() {
        let wants = |text| Dockerfile::parse(text).wants_host_network();
        assert!(
            wants("run --network=host true") && wants("RUN --mount=x \\\n# why\n\n --network='ho'st true")
        );
        assert!(wants("ARG N=host\nRUN --network=$N true") && wants("RUN `a`\nRUN --network=host true"));
        assert!(!wants("RUN --network=none true") && !wants("RUN echo --network=host\n# RUN --network=host"));
    }
}
