//! The end of an Actions job's log, as plain text.

use anstream::adapter::strip_str;
use futures_util::TryStreamExt;
use reqwest::{RequestBuilder, Response, StatusCode, Url, header};

use crate::{forge::api::ForgeApi, net};

/// How much of a log's end is searched for its last error.
const TAIL_BYTES: usize = 1 << 20;
/// The most that is downloaded from a server that ignores a range.
const MAX_DOWNLOAD_BYTES: usize = 64 << 20;

async fn send(request: RequestBuilder) -> Result<Response, String> {
    // A signed address is a credential, so no error may quote it.
    request.send().await.map_err(|error| net::root_cause(&error.without_url()))
}

/// A forge may not lead a download from TLS to plain HTTP, or from another machine to this one.
fn may_follow(forge: &Url, target: &Url) -> bool {
    ["https", forge.scheme()].contains(&target.scheme())
        && (net::is_loopback(forge.as_str()) || !net::is_loopback(target.as_str()))
}

async fn read_tail(response: Response) -> Result<Vec<u8>, String> {
    if !response.status().is_success() {
        return Err(format!("it answered {}.", response.status()));
    }
    let mut tail = Vec::new();
    let mut downloaded = 0;
    let mut chunks = response.bytes_stream();
    while let Some(chunk) = chunks.try_next().await.map_err(|error| net::root_cause(&error.without_url()))? {
        downloaded += chunk.len();
        if downloaded > MAX_DOWNLOAD_BYTES {
            return Err(format!("it is larger than {} MiB.", MAX_DOWNLOAD_BYTES >> 20));
        }
        tail.extend(chunk);
        if tail.len() > 2 * TAIL_BYTES {
            tail.drain(..tail.len() - TAIL_BYTES);
        }
    }
    Ok(tail)
}

/// A line without its timestamp, its ANSI codes, and what a carriage return wrote over.
fn plain_line(line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}');
    let (first_word, rest) = line.split_once(' ').unwrap_or((line, ""));
    let line = if first_word.parse::<jiff::Timestamp>().is_ok() { rest } else { line };
    let shown = line.trim_end().rsplit('\r').next().unwrap_or_default();
    strip_str(shown.trim_start_matches("##[group]").trim_start_matches("##[endgroup]")).to_string()
}

/// Up to `max_bytes` of a log, ending at its last error. What follows that is the runner cleaning up.
fn excerpt(log: &str, max_bytes: usize) -> String {
    let mut lines: Vec<_> = log.lines().map(plain_line).filter(|line| !line.trim().is_empty()).collect();
    if let Some(last_error) = lines.iter().rposition(|line| line.starts_with("##[error]")) {
        lines.truncate(last_error + 1);
    }
    let text = lines.join("\n");
    text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..].into()
}

impl ForgeApi<'_> {
    /// The error says why the log could not be read.
    pub(super) async fn job_log_end(&self, job_id: u64, max_bytes: usize) -> Result<String, String> {
        let tail = self.download_job_log(job_id).await.map_err(|why| self.access.redact(&why))?;
        Ok(excerpt(&self.access.redact(&String::from_utf8_lossy(&tail)), max_bytes))
    }

    /// Gitea answers with the log. GitHub redirects to a signed address on another host, to which the token is not sent.
    async fn download_job_log(&self, job_id: u64) -> Result<Vec<u8>, String> {
        let answer = send(self.raw_read(&format!("/actions/jobs/{job_id}/logs"))).await?;
        let location = match answer.headers().get(header::LOCATION) {
            Some(location) if answer.status().is_redirection() => location.to_str().unwrap_or_default(),
            _ if answer.status() == StatusCode::FORBIDDEN => {
                return Err(format!("the token needs the permission \"{}\".", super::ACTIONS_PERMISSION));
            }
            _ => return read_tail(answer).await,
        };
        let url = answer.url().join(location).ok().filter(|url| may_follow(answer.url(), url));
        let url = url.ok_or("the forge redirected to an address that is not safe to follow.")?;
        let client = self.clients.get(url.as_str(), false).map_err(|error| error.why().to_owned())?;
        let whole = send(client.get(url.clone())).await?;
        match whole.content_length().and_then(|length| length.checked_sub(TAIL_BYTES as u64)) {
            // Azure's storage, where github.com keeps logs, takes no range that counts from the end.
            Some(start @ 1..) => {
                drop(whole);
                read_tail(send(client.get(url).header(header::RANGE, format!("bytes={start}-"))).await?).await
            }
            _ => read_tail(whole).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_plain_text_that_ends_at_the_last_error() {
        let lines = [
            "##[group]Run npm test",
            "##[endgroup]",
            "10%\r100%\r",
            "\x1b[31;1m✖ greets\x1b[0m \x1b]8;;https://a.test\x07by name\x1b]8;;\x07",
            "\tat greet.js:3",
            "##[error]Process completed with exit code 1.",
            "Post job cleanup.",
        ];
        let log = format!("\u{feff}{}", lines.map(|line| format!("2026-03-01T10:00:00.1234567Z {line}\n")).concat());
        let end = "##[error]Process completed with exit code 1.";
        assert_eq!(excerpt(&log, 4096), format!("Run npm test\n100%\n✖ greets by name\n\tat greet.js:3\n{end}"));
        assert_eq!(excerpt(&log, end.len()), end);
        assert_eq!(excerpt("no stamp\néé", 3), "é");
    }

    #[test]
    fn a_redirect_leads_neither_off_tls_nor_to_this_machine() {
        let follows = |target: &str| may_follow(&"https://api.github.com".parse().unwrap(), &target.parse().unwrap());
        assert!(follows("https://logs.example/1?sig=x"));
        for target in ["http://logs.example/1", "https://localhost/1", "https://127.0.0.1/1", "file:///log"] {
            assert!(!follows(target), "{target}");
        }
    }
}
