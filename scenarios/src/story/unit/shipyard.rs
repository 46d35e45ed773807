//! A story's forge, and the steps that say how it behaves and what others do there.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_runtime::unit::{Found, Trouble};
use wardroom_schema::unit::{CheckState, ForgeCall};

use crate::{
    forge::{Accident, Deed, Fate, Forge, Luck, MAIN, Site},
    story::script::parse,
};

pub struct Shipyard {
    pub forge: Forge,
    script: Rc<Scripted>,
}

struct Scripted {
    checks: Cell<Option<CheckState>>,
    reads: Cell<Reads>,
    disk: Cell<Disk>,
    omens: RefCell<Vec<Omen>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reads {
    Work,
    TimeOut,
    AreDenied,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disk {
    Works,
    Stalls,
}

/// What the next write of a kind meets.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Omen {
    next: String,
    meets: Obstacle,
    times: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "an accident, or { someone, pr }")]
enum Obstacle {
    Accident(Accident),
    Rival { someone: Deed, pr: u64 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    someone: String,
    pr: Option<u64>,
    line: Option<u32>,
}

impl Luck for Scripted {
    fn latency(&self) -> Duration {
        Duration::ZERO
    }

    fn read(&self) -> Found<()> {
        match self.reads.get() {
            Reads::Work => Ok(()),
            Reads::TimeOut => Err(Trouble::passing("The forge timed out.")),
            Reads::AreDenied => Err(Trouble::Lasting("The forge denied access.".into())),
        }
    }

    fn stalls(&self) -> bool {
        self.disk.get() == Disk::Stalls
    }

    fn write(&self, call: &ForgeCall, site: &mut Site) -> Option<Accident> {
        let mut omens = self.omens.borrow_mut();
        let at = omens.iter().position(|omen| omen.next == call.label())?;
        let Omen { meets, times, .. } = omens[at];
        match times {
            Some(times @ 2..) => omens[at].times = Some(times - 1),
            _ => drop(omens.remove(at)),
        }
        match meets {
            Obstacle::Accident(accident) => Some(accident),
            Obstacle::Rival { someone, pr } => {
                let failed = site.suffer(someone, pr).err();
                site.ledger.breaches.extend(failed);
                None
            }
        }
    }

    fn checks(&self, _: &str) -> Option<CheckState> {
        self.checks.get()
    }
}

impl Shipyard {
    pub fn new() -> Self {
        let script = Rc::new(Scripted {
            checks: Cell::new(Some(CheckState::Passed)),
            reads: Cell::new(Reads::Work),
            disk: Cell::new(Disk::Works),
            omens: RefCell::default(),
        });
        Self { forge: Forge::new(script.clone()), script }
    }

    /// Fails if the forge has seen a rule broken.
    pub fn audit(&self) -> Result<(), String> {
        self.forge.site().ledger.breaches.first().cloned().map_or(Ok(()), Err)
    }

    /// Fails if the story planned an obstacle for a write that never came.
    pub fn close(&self) -> Result<(), String> {
        self.script
            .omens
            .borrow()
            .first()
            .map_or(Ok(()), |omen| Err(format!("no {} came to meet {:?}", omen.next, omen.meets)))
    }

    pub(super) fn receive(&self, Visit { someone, pr, line }: Visit) -> Result<(), String> {
        let mut site = self.forge.site();
        match (&*someone, pr) {
            ("opens" | "forks", None) => site.propose(line, someone == "forks"),
            ("pushes", None) => site.push(MAIN, line),
            (_, Some(pr)) if line.is_none() => site.suffer(parse(someone.into())?, pr)?,
            _ => return Err("someone opens, forks or pushes with no `pr`, and else names a `pr` and no `line`".into()),
        }
        Ok(())
    }

    pub(super) fn show_checks(&self, state: String) -> Result<(), String> {
        self.script.checks.set((state != "none").then(|| parse(state.into())).transpose()?);
        Ok(())
    }

    pub(super) fn answer_reads(&self, reads: Reads) {
        self.script.reads.set(reads);
    }

    pub(super) fn set_disk(&self, disk: Disk) {
        self.script.disk.set(disk);
    }

    pub(super) fn foretell(&self, omen: Omen) {
        self.script.omens.borrow_mut().push(omen);
    }

    pub(super) fn view(&self) -> Value {
        let site = self.forge.site();
        let writes = site.ledger.writes.iter().map(|entry| match entry.fate {
            Fate::Landed(_) => entry.call.label().into(),
            Fate::Held => format!("{} held", entry.call.label()),
            Fate::Refused(_) => format!("{} refused", entry.call.label()),
        });
        let pulls = site
            .pulls
            .iter()
            .map(|pull| json!({"state": format!("{:?}", pull.state).to_lowercase(), "head": pull.head}));
        json!({
            "writes": Vec::from_iter(writes),
            "pulls": Vec::from_iter(pulls),
            "comments": Vec::from_iter(site.comments.iter().map(|(_, body)| body)),
            "workspaces": site.workspaces.len(),
        })
    }
}
