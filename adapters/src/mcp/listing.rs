//! Reading a server's list of tools, page by page.

use std::{
    collections::{BTreeMap, HashSet},
    rc::Rc,
};

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ErrorCode, ListToolsResult, PaginatedRequestParams, Tool},
};
use wardroom_schema::Text;

use super::{ListedTool, McpServer};
use crate::{secrets::Redactor, timeout::timeout};

/// Where a list that never ends is cut. Each turn reads it again.
const MAX_PAGES: usize = 200;
const MAX_ENTRIES: usize = 2000;

#[derive(Clone, Default)]
pub struct ToolList {
    entries: BTreeMap<String, Rc<Entry>>,
    /// A sentence for each tool that is left out, and one if the list could not be read to its end.
    pub warnings: Vec<String>,
}

struct Entry {
    /// What the server sent. While that stays the same, the tool is not prepared again.
    original: Tool,
    /// The tool, or why it is left out.
    prepared: Result<ListedTool, String>,
}

impl ToolList {
    /// The usable tools, sorted by name.
    pub fn tools(&self) -> impl Iterator<Item = &ListedTool> {
        self.entries.values().flat_map(|entry| &entry.prepared)
    }

    /// Whether the server lists this tool, usable or not.
    pub fn has_entry(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }
}

/// A server with no tools may not know the method, or may answer with an empty result.
pub async fn read_first_page(peer: &Peer<RoleClient>) -> Result<ListToolsResult, ServiceError> {
    match peer.list_tools(Some(Default::default())).await {
        Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(Default::default()),
        Err(ServiceError::UnexpectedResponse) => Ok(Default::default()),
        answer => answer,
    }
}

/// Reads the pages after the first. If they break off, the list also keeps the `earlier` tools that it did not reach.
pub async fn read_list(
    peer: &Peer<RoleClient>,
    name: &Text,
    server: &McpServer,
    secrets: &Redactor,
    first_page: ListToolsResult,
    earlier: ToolList,
) -> ToolList {
    let mut originals = Originals::new();
    let limit = server.timeout;
    let read = timeout(limit.0, read_pages(peer, first_page, &mut originals)).await;
    let mut list = prepare(originals, &earlier, server, secrets).await;
    if let Err(why) = read.unwrap_or_else(|_| Err(format!("its list did not end within {limit}"))) {
        list.warnings.push(format!("The MCP server {name} may have more tools than it has shown: {why}."));
        for (tool_name, entry) in earlier.entries {
            if list.entries.len() < MAX_ENTRIES {
                list.entries.entry(tool_name).or_insert(entry);
            }
        }
    }
    for (tool_name, entry) in &list.entries {
        if let Err(why) = &entry.prepared {
            let shown: String = secrets.redact(tool_name).chars().take(64).collect();
            list.warnings.push(format!("The tool {shown:?} of the MCP server {name} is left out: {why}."));
        }
    }
    list
}

/// Each tool as it was sent, by its name. Of two with one name, the first counts.
type Originals = BTreeMap<String, Tool>;

async fn prepare(originals: Originals, earlier: &ToolList, server: &McpServer, secrets: &Redactor) -> ToolList {
    let mut list = ToolList::default();
    for (tool_name, original) in originals {
        let entry = match earlier.entries.get(&tool_name).filter(|entry| entry.original == original) {
            Some(unchanged) => unchanged.clone(),
            None => {
                // Other turns share this thread, and a long list must not hold them up.
                tokio::task::yield_now().await;
                Entry { prepared: ListedTool::new(&original, server, secrets), original }.into()
            }
        };
        list.entries.insert(tool_name, entry);
    }
    list
}

/// An error says why the list may be incomplete. It does not quote the server, whose words may hold its token.
async fn read_pages(peer: &Peer<RoleClient>, mut page: ListToolsResult, entries: &mut Originals) -> Result<(), String> {
    let mut followed = HashSet::new();
    let mut number = 1;
    loop {
        let known = entries.len();
        for tool in page.tools {
            if entries.len() == MAX_ENTRIES && !entries.contains_key(&*tool.name) {
                return Err(format!("only the first {MAX_ENTRIES} are read"));
            }
            entries.entry(tool.name.to_string()).or_insert(tool);
        }
        let Some(cursor) = page.next_cursor else { return Ok(()) };
        // The protocol says that an empty cursor is a cursor, yet many servers send one for the end.
        let may_be_the_end = cursor.is_empty();
        let stop = |why: String| if may_be_the_end { Ok(()) } else { Err(why) };
        // A server that keeps the place itself may repeat a cursor, and still move on.
        if !followed.insert(cursor.clone()) && entries.len() == known {
            return stop("its list repeats a cursor".into());
        }
        if number == MAX_PAGES {
            return Err(format!("only the first {MAX_PAGES} pages of its list are read"));
        }
        number += 1;
        page = match peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(Some(cursor)))).await {
            Ok(page) => page,
            Err(_) => return stop(format!("page {number} of its list failed")),
        };
        // Such a server takes an empty cursor for none, and starts again.
        if may_be_the_end && !page.tools.is_empty() && page.tools.iter().all(|tool| entries.contains_key(&*tool.name)) {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn list_of(arguments: [(&str, &str); 2], earlier: &ToolList) -> ToolList {
        let originals = arguments.map(|(name, argument)| {
            let tool = json!({"name": name, "inputSchema": {"properties": {argument: {}}}});
            (name.to_owned(), serde_json::from_value(tool).unwrap())
        });
        prepare(originals.into(), earlier, &McpServer::default(), &Redactor::default()).await
    }

    #[tokio::test]
    async fn only_a_tool_that_changed_is_prepared_again() {
        let first = list_of([("a", "x"), ("b", "x")], &ToolList::default()).await;
        let second = list_of([("a", "x"), ("b", "y")], &first).await;
        assert!(Rc::ptr_eq(&first.entries["a"], &second.entries["a"]));
        assert_eq!(second.tools().last().unwrap().schema["properties"], json!({"y": {}}));
    }
}
