//! `stevo doctor`.

use serde_json::json;
use stevo::{Finding, Result};

use super::{Context, output};

/// Say what is reachable, and how to mend what is not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo doctor")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let findings = stevo::examine(&context.config, &context.flyte);
        let detail = |finding: &Finding| finding.state.clone().unwrap_or_else(|error| error.to_string());
        if self.json {
            output::json_array(findings.iter().map(|finding| {
                json!({ "subject": finding.subject, "ok": finding.state.is_ok(), "detail": detail(finding) })
            }))?;
        } else {
            for finding in &findings {
                let mark = if finding.state.is_ok() { "ok" } else { "FAIL" };
                let detail = detail(finding).replace('\n', &format!("\n{:21}", ""));
                output::line(format_args!("{mark:6}{:15}{detail}", finding.subject))?;
            }
        }
        Ok(if findings.iter().all(|finding| finding.state.is_ok()) { 0 } else { 3 })
    }
}
