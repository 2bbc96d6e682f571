//! A loaded tree has no key twice and no more depth than is allowed, and every place is in the text.

#![no_main]

use std::collections::HashSet;

use stevo_plugin::value::MAX_DEPTH;
use stevo_syntax::hints::look_alike;
use stevo_syntax::yaml::{Content, Node, load};

fn check(node: &Node, text: &str, depth: usize) {
    assert!(
        depth <= MAX_DEPTH && text.is_char_boundary(node.span.start) && text.is_char_boundary(node.span.end)
    );
    match &node.content {
        Content::Scalar(..) => {}
        Content::List(items) => items.iter().for_each(|item| check(item, text, depth + 1)),
        Content::Map(entries) => {
            let mut keys = HashSet::new();
            for (key, (_, item)) in entries {
                assert!(keys.insert(key));
                check(item, text, depth + 1);
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match load(text) {
        Ok(root) => root.iter().for_each(|root| check(root, text, 0)),
        Err(fault) => {
            assert!(text.is_char_boundary(fault.span.start));
            assert!(look_alike(text, fault.span.start).is_none() || !text.is_ascii());
        }
    }
});
