//! The parts of an image's name.

const DOCKER_HUB: &str = "docker.io";

/// `[REGISTRY/]PATH[:TAG][@DIGEST]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageName<'a> {
    /// The registry and the path, as they were written.
    pub repository: &'a str,
    /// None for Docker Hub, however that was written.
    pub registry: Option<&'a str>,
    path: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> ImageName<'a> {
    /// Gives nothing for text that can be no name. The finer rules are left to the engine.
    pub fn parse(text: &'a str) -> Option<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-:/@[]".contains(c);
        if !text.chars().all(is_allowed) || text.starts_with(['.', '/', '-']) || text.contains("..") {
            return None;
        }
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = match rest.rsplit_once(':') {
            // A colon before the last slash is a registry's port.
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (rest, None),
        };
        let (registry, path) = match repository.split_once('/') {
            Some((DOCKER_HUB | "index.docker.io", path)) => (None, path),
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (Some(host), path),
            _ => (None, repository),
        };
        (!path.is_empty()).then_some(Self { repository, registry, path, tag, digest })
    }

    /// Whether this is no name, but the id of an image that an engine holds.
    pub fn is_id(&self) -> bool {
        matches!(self.repository, "sha256" | "blake3") && self.tag.is_some()
    }

    /// The repository with what Docker assumes written out: `alpine` is `docker.io/library/alpine`.
    pub fn qualified_repository(&self) -> String {
        match self.registry {
            Some(registry) => format!("{registry}/{}", self.path),
            None if self.path.contains('/') => format!("{DOCKER_HUB}/{}", self.path),
            None => format!("{DOCKER_HUB}/library/{}", self.path),
        }
    }

    /// The whole name `text`, with its repository qualified. An id stays as it is.
    pub fn qualify(text: &str) -> String {
        match ImageName::parse(text).filter(|name| !name.is_id()) {
            Some(name) => name.qualified_repository() + &text[name.repository.len()..],
            None => text.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_qualified_as_docker_reads_it() {
        for (name, qualified) in [
            ("alpine", "docker.io/library/alpine"),
            ("team/tool:1.2", "docker.io/team/tool:1.2"),
            ("index.docker.io/alpine:3@sha256:1", "docker.io/library/alpine:3@sha256:1"),
            ("localhost/tool", "localhost/tool"),
            ("host:5000/tool", "host:5000/tool"),
            ("[::1]:5000/a/b:c", "[::1]:5000/a/b:c"),
            ("sha256:1", "sha256:1"),
        ] {
            assert_eq!(ImageName::qualify(name), qualified);
        }
    }

    #[test]
    fn the_parts_of_any_name_add_up_to_it() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["a", "b.c", "docker.io", "/", ":", "@", "5000", "é"];
        let mut accepted = 0;
        for _ in 0..5000 {
            let text: String = (0..random.usize(..7)).filter_map(|_| random.choice(pieces)).collect();
            let Some(name) = ImageName::parse(&text) else { continue };
            accepted += 1;
            let tag = name.tag.map(|tag| format!(":{tag}")).unwrap_or_default();
            let digest = name.digest.map(|digest| format!("@{digest}")).unwrap_or_default();
            assert_eq!(format!("{}{tag}{digest}", name.repository), text);
            let qualified = ImageName::qualify(&text);
            assert_eq!(ImageName::qualify(&qualified), qualified);
        }
        assert!(accepted > 1000);
    }
}
