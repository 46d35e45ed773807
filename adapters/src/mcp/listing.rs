//! Reading a server's list of tools, page by page.

use std::collections::{BTreeMap, HashSet};

use rmcp::{
    Peer, RoleClient,
    model::{ListToolsResult, PaginatedRequestParams},
};
use wardroom_schema::Text;

use super::{ListedTool, McpServer};
use crate::timeout::timeout;

/// Where a list that never ends is cut. Each turn reads it again.
const MAX_PAGES: usize = 200;
const MAX_ENTRIES: usize = 2000;

#[derive(Clone, Default)]
pub struct ToolList {
    /// Sorted by name.
    pub tools: Vec<ListedTool>,
    /// A sentence for each tool that is left out, and one if the list could not be read to its end.
    pub warnings: Vec<String>,
    left_out: Vec<String>,
}

impl ToolList {
    /// Whether the server lists this tool, usable or not.
    pub fn has_entry(&self, name: &str) -> bool {
        self.tools.iter().map(|tool| &tool.name).chain(&self.left_out).any(|listed| listed == name)
    }
}

/// Reads the pages after the first. If they break off, the list also keeps the `earlier` tools that it did not reach.
pub async fn read_list(
    peer: &Peer<RoleClient>,
    name: &Text,
    server: &McpServer,
    first_page: ListToolsResult,
    earlier: ToolList,
) -> ToolList {
    let mut entries = Entries::new();
    let limit = server.timeout;
    let read = timeout(limit.0, read_pages(peer, server, first_page, &mut entries)).await;
    let mut list = ToolList::default();
    if let Err(why) = read.unwrap_or_else(|_| Err(format!("its list did not end within {limit}"))) {
        list.warnings.push(format!("The MCP server {name} may have more tools than it has shown: {why}."));
        for tool in earlier.tools {
            if entries.len() < MAX_ENTRIES {
                entries.entry(tool.name.clone()).or_insert(Ok(tool));
            }
        }
    }
    for (tool_name, entry) in entries {
        match entry {
            Ok(tool) => list.tools.push(tool),
            Err(why) => {
                let shown: String = tool_name.chars().take(64).collect();
                list.warnings.push(format!("The tool {shown:?} of the MCP server {name} is left out: {why}."));
                list.left_out.push(tool_name);
            }
        }
    }
    list
}

/// Each tool by its name, or why it is left out. Of two with one name, the first counts.
type Entries = BTreeMap<String, Result<ListedTool, String>>;

/// An error says why the list may be incomplete. It does not quote the server, whose words may hold its token.
async fn read_pages(
    peer: &Peer<RoleClient>,
    server: &McpServer,
    mut page: ListToolsResult,
    entries: &mut Entries,
) -> Result<(), String> {
    let mut followed = HashSet::new();
    let mut number = 1;
    loop {
        let known = entries.len();
        for tool in &page.tools {
            if entries.len() == MAX_ENTRIES && !entries.contains_key(&*tool.name) {
                return Err(format!("only the first {MAX_ENTRIES} are read"));
            }
            entries.entry(tool.name.to_string()).or_insert_with(|| ListedTool::new(tool, server));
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
