//! Task files, inputs, rendering and outputs.

use serde_json::json;

use crate::support::{Project, image};

#[test]
fn a_value_with_a_quote_reaches_a_script_as_text() {
    let image = need!(image::busybox());
    let project = Project::new();
    project.write("book.txt", "it's here\nits\nit's there\n").write(
        "count.toml",
        format!(
            r#"image = "{image}"
            command = ["sh", "-c", "grep -oF -e {{{{.inputs.word}}}} /var/inputs/text | wc -l > /var/outputs/hits"]
            inputs = {{ text = "File", word = "str" }}
            outputs = {{ hits = "int" }}"#
        ),
    );
    assert_eq!(project.run(&["run", "count.toml", "text=book.txt", "word=it's"]).json(), json!({"hits": 2}));
    assert_eq!(project.containers(), [""; 0]);
}
