//! A story's forge, and the steps that say how it behaves and what others do there.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_schema::unit::{CheckState, ForgeCall};
use wardroom_unit::{OutsideError, OutsideResult};

use super::fields::parse;
use crate::forge::{Deed, ForgeBehavior, ForgeState, LedgerOutcome, MAIN, MemoryForge, WriteFault};

pub struct StoryForge {
    pub forge: MemoryForge,
    script: Rc<ScriptedForgeBehavior>,
}

struct ScriptedForgeBehavior {
    checks: Cell<Option<CheckState>>,
    reads: Cell<Reads>,
    disk: Cell<Disk>,
    planned: RefCell<Vec<PlannedObstacle>>,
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
pub struct PlannedObstacle {
    next: String,
    meets: Obstacle,
    times: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "an accident, or { someone, pr }")]
enum Obstacle {
    Accident(WriteFault),
    Rival { someone: Deed, pr: u64 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SomeoneStep {
    someone: String,
    pr: Option<u64>,
    line: Option<u32>,
}

impl ForgeBehavior for ScriptedForgeBehavior {
    fn latency(&self) -> Duration {
        Duration::ZERO
    }

    fn read_result(&self) -> OutsideResult<()> {
        match self.reads.get() {
            Reads::Work => Ok(()),
            Reads::TimeOut => Err(OutsideError::transient("The forge timed out.")),
            Reads::AreDenied => Err(OutsideError::Permanent("The forge denied access.".into())),
        }
    }

    fn disk_stalls(&self) -> bool {
        self.disk.get() == Disk::Stalls
    }

    fn write_fault(&self, call: &ForgeCall, forge_state: &mut ForgeState) -> Option<WriteFault> {
        let mut omens = self.planned.borrow_mut();
        let at = omens.iter().position(|obstacle| obstacle.next == call.label())?;
        let PlannedObstacle { meets, times, .. } = omens[at];
        match times {
            Some(times @ 2..) => omens[at].times = Some(times - 1),
            _ => drop(omens.remove(at)),
        }
        match meets {
            Obstacle::Accident(accident) => Some(accident),
            Obstacle::Rival { someone, pr } => {
                let failed = forge_state.apply_deed(someone, pr).err();
                forge_state.ledger.breaches.extend(failed);
                None
            }
        }
    }

    fn checks(&self, _: &str) -> Option<CheckState> {
        self.checks.get()
    }
}

impl StoryForge {
    pub fn new() -> Self {
        let script = Rc::new(ScriptedForgeBehavior {
            checks: Cell::new(Some(CheckState::Passed)),
            reads: Cell::new(Reads::Work),
            disk: Cell::new(Disk::Works),
            planned: RefCell::default(),
        });
        Self { forge: MemoryForge::new(script.clone()), script }
    }

    /// Fails if the forge has seen a rule broken.
    pub fn audit(&self) -> Result<(), String> {
        self.forge.state().ledger.breaches.first().cloned().map_or(Ok(()), Err)
    }

    /// Fails if the story planned an obstacle for a write that never came.
    pub fn check_obstacles_met(&self) -> Result<(), String> {
        self.script
            .planned
            .borrow()
            .first()
            .map_or(Ok(()), |obstacle| Err(format!("no {} came to meet {:?}", obstacle.next, obstacle.meets)))
    }

    pub fn apply_someone_step(&self, SomeoneStep { someone, pr, line }: SomeoneStep) -> Result<(), String> {
        let mut forge_state = self.forge.state();
        match (&*someone, pr) {
            ("opens" | "forks", None) => forge_state.open_external_pull(line, someone == "forks"),
            ("pushes", None) => forge_state.push(MAIN, line),
            (_, Some(pr)) if line.is_none() => forge_state.apply_deed(parse(someone.into())?, pr)?,
            _ => return Err("someone opens, forks or pushes with no `pr`, and else names a `pr` and no `line`".into()),
        }
        Ok(())
    }

    pub fn set_checks(&self, state: String) -> Result<(), String> {
        self.script.checks.set((state != "none").then(|| parse(state.into())).transpose()?);
        Ok(())
    }

    pub fn set_reads(&self, reads: Reads) {
        self.script.reads.set(reads);
    }

    pub fn set_disk(&self, disk: Disk) {
        self.script.disk.set(disk);
    }

    pub fn plan_obstacle(&self, obstacle: PlannedObstacle) {
        self.script.planned.borrow_mut().push(obstacle);
    }

    pub fn view(&self) -> Value {
        let forge_state = self.forge.state();
        let writes = forge_state.ledger.writes.iter().map(|entry| match entry.outcome {
            LedgerOutcome::Landed(_) => entry.call.label().into(),
            LedgerOutcome::Held => format!("{} held", entry.call.label()),
            LedgerOutcome::Refused(_) => format!("{} refused", entry.call.label()),
        });
        let pulls = forge_state.pulls.iter().map(|pull| {
            let state = format!("{:?}", pull.state).to_lowercase();
            json!({"state": state, "head": pull.head, "title": pull.title, "body": pull.body})
        });
        json!({
            "writes": Vec::from_iter(writes),
            "pulls": Vec::from_iter(pulls),
            "comments": Vec::from_iter(forge_state.comments.iter().map(|(_, body)| body)),
            "workspaces": forge_state.workspaces.len(),
        })
    }
}
