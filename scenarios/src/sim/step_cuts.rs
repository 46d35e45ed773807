//! The ways in which a turn is cut within a step.

/// The places in a step at which a turn can be cut.
#[derive(Clone, Copy, Debug)]
pub enum Boundary {
    BeforeBegin,
    BeginUnanswered,
    AfterBegin,
    AfterCall,
    EndUnanswered,
}

/// What goes down at a boundary.
#[derive(Clone, Copy, Debug)]
pub enum Outage {
    Worker,
    Server,
    Both,
    ServerOrderly,
    BothOrderly,
}

pub const OUTAGES: [Outage; 5] =
    [Outage::Worker, Outage::Server, Outage::Both, Outage::ServerOrderly, Outage::BothOrderly];

pub fn place_name(outward: bool, boundary: Boundary) -> String {
    format!("{boundary:?} of {} step", if outward { "an outward" } else { "another" })
}

/// The names under which cuts are counted: each place in a step, and each outage.
pub fn cut_names() -> impl Iterator<Item = String> {
    use Boundary::*;
    let boundaries = [BeforeBegin, BeginUnanswered, AfterBegin, AfterCall, EndUnanswered];
    let places = boundaries.into_iter().flat_map(|boundary| [true, false].map(|outward| place_name(outward, boundary)));
    places.chain(OUTAGES.map(|outage| format!("{outage:?}")))
}
