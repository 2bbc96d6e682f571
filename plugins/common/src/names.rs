//! Messages for names that are not there.

/// Says that there is no `kind` called `name`, and offers the nearest of `known` or lists them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let wanted = name.to_lowercase();
    let nearest = (known.iter())
        .map(|candidate| (strsim::osa_distance(&wanted, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= wanted.chars().count() / 3)
        .min();
    let advice = match nearest {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => format!("there are no {kind}s"),
        None => format!("the {kind}s are `{}`", known.join("`, `")),
    };
    format!("unknown {kind} `{name}`; {advice}")
}
