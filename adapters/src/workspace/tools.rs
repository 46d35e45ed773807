//! Which tools a run gets, and how a model is shown them.

use serde_json::{Value, json};
use wardroom_schema::runtime::UnitRole;

use crate::providers::ToolDefinition;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkspaceTool {
    ListFiles,
    ReadFile,
    SearchFiles,
    ShowStatus,
    ShowDiff,
    WriteFile,
    EditFile,
    DeleteFile,
    RenameFile,
    RestoreFile,
    Commit,
    Rebase,
    RunCommand,
}

use WorkspaceTool::*;

const READING: [WorkspaceTool; 5] = [ListFiles, ReadFile, SearchFiles, ShowStatus, ShowDiff];
const EDITING: [WorkspaceTool; 6] = [WriteFile, EditFile, DeleteFile, RenameFile, RestoreFile, Commit];

/// Every tool that a unit's coder may be shown.
pub fn coder_tools(has_sandbox: bool) -> Vec<ToolDefinition> {
    WorkspaceTool::offered(UnitRole::Resolve, has_sandbox).map(WorkspaceTool::definition).collect()
}

fn string(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn integer(description: &str) -> Value {
    json!({"type": "integer", "description": description})
}

fn boolean(description: &str) -> Value {
    json!({"type": "boolean", "description": description})
}

impl WorkspaceTool {
    pub(super) fn offered(role: UnitRole, has_sandbox: bool) -> impl Iterator<Item = Self> {
        let codes = matches!(role, UnitRole::Code | UnitRole::Resolve);
        (READING.into_iter())
            .chain(codes.then_some(EDITING).into_iter().flatten())
            .chain((role == UnitRole::Resolve).then_some(Rebase))
            .chain((codes && has_sandbox).then_some(RunCommand))
    }

    pub fn only_reads(self) -> bool {
        READING.contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            ListFiles => "list_files",
            ReadFile => "read_file",
            SearchFiles => "search_files",
            ShowStatus => "show_status",
            ShowDiff => "show_diff",
            WriteFile => "write_file",
            EditFile => "edit_file",
            DeleteFile => "delete_file",
            RenameFile => "rename_file",
            RestoreFile => "restore_file",
            Commit => "commit",
            Rebase => "rebase",
            RunCommand => "run_command",
        }
    }

    pub fn definition(self) -> ToolDefinition {
        let path = string("A path from the workspace's top folder, such as src/main.rs");
        let within = string("Only this file or folder. By default the whole workspace.");
        let glob = string("Only files that match, such as *.rs at any depth, or src/**/test_*.py");
        let page = integer("Which page of a long result, from 1");
        let (description, required, properties): (_, &[&str], _) = match self {
            ListFiles => (
                "List one folder of your workspace. With a glob, find files at any depth, other than those that git ignores.",
                &[],
                json!({"path": string("The folder. By default the top one."), "glob": glob, "page": page}),
            ),
            ReadFile => (
                "Read a text file of your workspace. Each line follows its number and a tab, which are not in the file.",
                &["path"],
                json!({
                    "path": path,
                    "from_line": integer("The first line to read, from 1"),
                    "to_line": integer("The last line to read. By default the file's last."),
                    "page": page,
                }),
            ),
            SearchFiles => (
                "Find the lines that match a regular expression in your workspace's text files, as path:line:text.",
                &["pattern"],
                json!({
                    "pattern": string("A regular expression, without look-around or backreferences"),
                    "path": within,
                    "glob": glob,
                    "ignore_case": boolean("Match upper and lower case alike"),
                    "page": page,
                }),
            ),
            ShowStatus => (
                "List the branch's commits, and the files that have uncommitted changes or conflicts.",
                &[],
                json!({"page": page}),
            ),
            ShowDiff => (
                "Show all that the branch changes since it left its base, with whatever is not yet committed.",
                &[],
                json!({"path": within, "uncommitted": boolean("Show only what is not yet committed"), "page": page}),
            ),
            WriteFile => (
                "Create a text file and its folders, or replace all of one. To change a part, use edit_file.",
                &["path", "content"],
                json!({
                    "path": path,
                    "content": string("The file's whole text"),
                    "executable": boolean("Whether it can be run as a program. By default that stays as it is."),
                }),
            ),
            EditFile => (
                "Replace one piece of a text file. Write line ends as \\n: the file keeps its own kind.",
                &["path", "old_text", "new_text"],
                json!({
                    "path": path,
                    "old_text": string("The exact text to replace, with enough around it to occur only once"),
                    "new_text": string("What takes its place"),
                    "replace_all": boolean("Replace every occurrence"),
                }),
            ),
            DeleteFile => ("Delete a file, or a folder with all that it holds.", &["path"], json!({"path": path})),
            RenameFile => (
                "Rename or move a file or a folder.",
                &["path", "new_path"],
                json!({"path": path, "new_path": string("Its new path, at which there must be nothing yet")}),
            ),
            RestoreFile => (
                "Put a file or folder back as a commit has it, dropping your changes to it.",
                &["path"],
                json!({
                    "path": path,
                    "from": {
                        "type": "string",
                        "enum": ["head", "base", "branch"],
                        "description": "head, the default, is the last commit. base is before all of the branch's changes. \
                            In a rebase's conflict, head is the base's side and branch is the branch's.",
                    },
                }),
            ),
            Commit => (
                "Commit your changes to the branch, with new and deleted files.",
                &["message"],
                json!({
                    "message": string("A short subject line, and then any details after an empty line"),
                    "paths": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "Only these files or folders. By default all of your changes. A file that git ignores \
                            or that the setup command left is taken only by its own name.",
                    },
                }),
            ),
            Rebase => (
                "Rebase the branch onto its base. It stops at each commit that conflicts, and names the files. Mend them, \
                 and call it again, until it says that it is finished.",
                &[],
                json!({"abort": boolean("Give up the rebase, and put the branch back as it was")}),
            ),
            RunCommand => (
                "Run a shell command in a sandbox, in your workspace's top folder, such as a build or the tests. It gives \
                 the exit status and the output, of a long one only the start and the end. Nothing is left running.",
                &["command"],
                json!({"command": string("A command for sh")}),
            ),
        };
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        ToolDefinition { name: self.name().into(), description: description.into(), schema }
    }
}
