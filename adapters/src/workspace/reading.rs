//! `list_files` and `read_file`.

use std::{
    fmt::Write,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use globset::GlobBuilder;
use serde::Deserialize;

use super::{
    Workspace,
    paging::Page,
    path::{RepoPath, one_line},
    repository::paths_in,
    text::{SAMPLE_BYTES, is_readable, shown_line, without_mark},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListFiles {
    path: String,
    glob: String,
    page: Page,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    path: String,
    #[serde(default)]
    from_line: usize,
    /// 0 for the end of the file.
    #[serde(default)]
    to_line: usize,
    #[serde(default)]
    page: Page,
}

impl Workspace {
    pub(super) async fn list_files(&self, args: ListFiles) -> Result<String> {
        let path = self.path(&args.path)?;
        let names = match args.glob.is_empty() {
            true => self.entries_of(&path)?,
            false => self.find_files(&path, &args.glob).await?.iter().map(|file| one_line(file)).collect(),
        };
        if names.is_empty() { Ok("There are no such files.".into()) } else { args.page.of(&names.join("\n")) }
    }

    fn entries_of(&self, path: &Path) -> Result<Vec<String>> {
        let folder = self.folder()?.subfolder(path)?;
        let mut names = Vec::new();
        for entry in folder.entries()? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            let shown = one_line(&path.join(&name));
            match () {
                () if name == ".git" => {}
                () if kind.is_dir() => names.push(format!("{shown}/")),
                () if kind.is_symlink() => {
                    names.push(format!("{shown} -> {}", one_line(&folder.read_link_contents(name)?)))
                }
                () => names.push(shown),
            }
        }
        names.sort();
        Ok(names)
    }

    /// The files at or beneath `path` that match `glob`, in order. Those that git ignores are left out, unless `path`
    /// has no others. As in `.gitignore`, a glob with no `/` matches a name at any depth.
    pub(super) async fn find_files(&self, path: &RepoPath, glob: &str) -> Result<Vec<PathBuf>> {
        if !path.is_root() {
            self.folder()?.entry(path)?.existing()?;
        }
        let pattern = match glob.trim_start_matches("./") {
            "" => "**".into(),
            glob if glob.contains('/') => glob.into(),
            name => format!("**/{name}"),
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build()?.compile_matcher();
        let list = async |options: &[&str]| -> Result<Vec<PathBuf>> {
            let args = [&["ls-files", "-z"], options, &["--", path.pathspec()]].concat();
            Ok(paths_in(&self.repository.git(&args).await?.bytes().await?).collect())
        };
        let mut files = list(&["--cached", "--others", "--exclude-standard"]).await?;
        if files.is_empty() {
            files = list(&["--others"]).await?;
        }
        let deleted = list(&["--deleted"]).await?.into_iter().collect::<std::collections::HashSet<_>>();
        let matches = |file: &Path| glob.is_match(file) || file.strip_prefix(&**path).is_ok_and(|it| glob.is_match(it));
        files.retain(|file| matches(file) && !deleted.contains(file));
        files.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        files.dedup();
        Ok(files)
    }

    /// Reads no further than its page needs, so a file may be of any size.
    pub(super) fn read_file(&self, args: ReadFile) -> Result<String> {
        let path = self.path(&args.path)?;
        let (file, metadata) = self.folder()?.entry(&path)?.open_file()?;
        let mut reader = BufReader::with_capacity(SAMPLE_BYTES, file);
        ensure!(is_readable(reader.fill_buf()?), "{path} is binary or UTF-16, and has {} bytes.", metadata.len());
        if metadata.len() == 0 {
            return Ok(format!("{path} is empty."));
        }
        let first = args.from_line.max(1);
        let last = if args.to_line == 0 { usize::MAX } else { args.to_line };
        ensure!(first <= last, "to_line is before from_line.");
        for skipped in 1..first {
            reader.skip_until(b'\n')?;
            ensure!(!reader.fill_buf()?.is_empty(), "{path} has only {skipped} lines.");
        }
        let (mut text, mut line) = (String::new(), Vec::new());
        for number in first..=last {
            line.clear();
            // The few bytes more keep a character that is cut in two off the page.
            let room = args.page.bytes_needed().saturating_sub(text.len());
            if room == 0 || reader.by_ref().take(room as u64 + 8).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            writeln!(text, "{number}\t{}", shown_line(if number == 1 { without_mark(&line) } else { &line }))?;
        }
        args.page.of(&text)
    }
}
