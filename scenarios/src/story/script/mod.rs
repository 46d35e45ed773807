//! The format of a scenario file, and its parsing.

pub mod unit;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;
use unit::UnitStep;
use wardroom_core::{
    policy::{Bot, Limits, Policy, Resource, RoomSettings, schedule::Routine},
    text::text_file,
};
use wardroom_schema::{
    BotId, Person, Text,
    runtime::{Allowance, EffectState, Evidence, Mode, NewCard, Outcome, Seen, StepKind, StepUsage},
    time::Period,
    token::TokenKind,
};

use super::{
    StoryFailure,
    fields::{StepFields, parse_by_verb},
};

pub struct Script {
    pub policy: Policy,
    pub tokens: BTreeMap<String, Holder>,
    pub pace: WorkerPace,
    /// Whether workers claim with `steps`, unless a step says otherwise.
    pub records_steps: bool,
    /// The steps, each with its line. A step is parsed only when it is reached, since it may hold the ids of earlier
    /// steps' work.
    pub steps: Vec<(usize, StepFields)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoryFile {
    about: String,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    bots: BTreeMap<BotId, Bot>,
    #[serde(default)]
    resources: BTreeMap<Text, Resource>,
    #[serde(default)]
    routines: BTreeMap<Text, Routine>,
    #[serde(default)]
    models: BTreeMap<Text, Text>,
    #[serde(default)]
    rooms: RoomSettings,
    #[serde(default)]
    tokens: BTreeMap<String, Holder>,
    #[serde(default)]
    pace: WorkerPace,
    #[serde(default)]
    records_steps: bool,
    steps: Vec<Spanned<StepFields>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Holder {
    pub kind: TokenKind,
    /// The holder's name, if that is not the name under which the token is declared.
    pub name: Option<Text>,
    pub expires_in: Option<Period>,
    pub bots: Option<Vec<BotId>>,
    pub person: Option<Person>,
}

/// The configuration that a reload or a restart finds, in place of the one in force.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigVariant {
    Empty,
    /// The configuration in force, without its `[limits]`.
    NoLimits,
    /// The configuration with which the story began.
    Original,
}

/// What a turn's worker does while time passes.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerPace {
    /// The worker shows activity.
    Busy,
    /// The worker only renews its lease.
    #[default]
    Idle,
    Silent,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a name, or a list of names")]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

/// A step's verb is the first of these keys that it has. A verb whose step may also have another of these keys is
/// listed before that key.
const VERBS: &[&str] = &[
    "seat",
    "open",
    "join",
    "expect",
    "expect_card",
    "expect_effect",
    "expect_step",
    "turn",
    "message",
    "begin",
    "job",
    "claim",
    "effect",
    "end_step",
    "fork",
    "release",
    "erase",
    "resolve",
    "answer",
    "decide",
    "stop",
    "cancel",
    "retry",
    "inbox",
    "ack",
    "signal",
    "provider",
    "reload",
    "revoke",
    "restart",
    "wait",
    "jump",
    "freeze",
    "events",
    "steps_of",
    "transcript",
    "cards",
    "newest",
    "runs",
    "latest_run",
    "notices",
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum StoryStep {
    Message { message: Text, to: BotId, thread: Option<String>, by: Option<String> },
    Begin(BeginStep),
    Job { job: Text, to: Names, with: Option<StepFields>, by: String },
    Answer { answer: String, text: Text, question: Option<String>, by: Option<String> },
    Decide { decide: String, allow: Option<bool>, choice: Option<Text>, text: Option<Text>, by: Option<String> },
    Stop { stop: String, by: Option<String> },
    Cancel { cancel: String, by: Option<String> },
    Retry { retry: String, repeat_effects: Option<bool>, by: Option<String> },
    Resolve { resolve: String, result: EffectState, why: Option<Text>, by: Option<String> },
    Fork { fork: String, output: Option<Value>, instructions: Option<Text>, by: Option<String> },
    Release { release: String },
    Erase { erase: String, by: Option<String> },
    Inbox { inbox: String },
    Ack { ack: String, of: Option<String> },
    Signal { signal: String, with: Option<Value>, by: Option<String> },

    Claim(ClaimStep),
    Turn(Box<TurnStep>),
    Effect { effect: String, result: EffectState },
    EndStep(EndStepFields),
    Provider { provider: Text, reports: Vec<Allowance> },

    Open { open: String, by: String, seats: u32, with: Option<StepFields> },
    Join { join: String, called: Option<String> },
    Seat(SeatStep),
    Unit(UnitStep),

    Reload(ReloadStep),
    Revoke { revoke: String, stop_work: Option<bool> },
    Restart(RestartStep),
    Wait { wait: Period },
    Jump { jump: String },
    Freeze { freeze: Period },

    Expect(StepFields),
    ExpectCard(StepFields),
    ExpectEffect(StepFields),
    ExpectStep(StepFields),
    StepsOf { steps_of: String, are: Value, by: Option<String> },
    Events { events: String, order: Option<Vec<String>>, times: Option<BTreeMap<String, usize>> },
    Transcript { transcript: String, is: Value },
    Cards { cards: String, are: Value },
    Newest { newest: String },
    Runs { runs: Text, are: Value },
    LatestRun { latest_run: Text },
    Notices { notices: String, are: Value },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReloadStep {
    pub reload: Value,
    pub without: Option<Vec<BotId>>,
    pub without_routines: Option<Vec<Text>>,
    pub file: Option<ConfigVariant>,
    pub force: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimStep {
    pub claim: Names,
    pub max: Option<usize>,
    pub gets: Option<Vec<String>>,
    pub by: Option<String>,
    pub records_steps: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndStepFields {
    pub end_step: String,
    pub output: Option<Value>,
    pub error: Option<Text>,
    pub result: Option<EffectState>,
    pub usage: Option<StepUsage>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestartStep {
    pub restart: bool,
    pub down: Option<Period>,
    pub file: Option<ConfigVariant>,
    /// Whether the server was asked to stop, and did not crash.
    #[serde(default)]
    pub orderly: bool,
    /// Whether it boots from a backup that was taken as it went down.
    #[serde(default)]
    pub restored: bool,
    pub survivors: Option<Survivors>,
}

/// The workers that outlive a restart.
#[derive(Deserialize)]
#[serde(untagged, expecting = "true, or a list of labels")]
pub enum Survivors {
    All(bool),
    Of(Vec<String>),
}

/// A root that no person's message began.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BeginStep {
    pub begin: Text,
    pub to: BotId,
    pub by: Option<String>,
    pub routine: Option<Text>,
    pub webhook: Option<Text>,
    pub guest: Option<Text>,
    pub api: Option<Text>,
    pub from_bot: Option<BotId>,
    pub goal_run: Option<Text>,
    pub mode: Option<Mode>,
    pub done_when: Option<Text>,
    #[serde(default)]
    pub new_thread: bool,
}

pub struct TurnStep {
    pub which: TurnSelector,
    pub act: Option<TurnAction>,
}

#[derive(Deserialize)]
pub struct TurnSelector {
    pub turn: String,
    /// An earlier turn of the assignment, from 1.
    pub execution: Option<usize>,
    pub by: Option<String>,
    pub records_steps: Option<bool>,
    pub given: Option<Value>,
    /// An earlier turn of the assignment, from 1, whose inputs this one must have.
    pub same_inputs_as: Option<usize>,
    #[serde(flatten)]
    rest: StepFields,
}

const ENDINGS: [&str; 4] = ["completes", "fails", "continues", "needs_input"];
const ACTS: [&str; 8] = ["asks", "calls", "tools", "progress", "step", "begins", "raises", "goes"];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TurnAction {
    Asks { asks: Text, to: Names, with: Option<StepFields> },
    Calls { calls: String, with: Option<Value> },
    Tools { tools: Value },
    Progress { progress: Text, seen: Option<Seen>, state: Option<Value> },
    Begins { begins: Text, with: Option<Value>, result: Option<EffectState> },
    Step(KeyedStepFields),
    Raises { raises: NewCard },
    Goes { goes: WorkerPace },
    Completes(TurnEndFields),
    Fails(TurnEndFields),
    Continues(TurnEndFields),
    NeedsInput(TurnEndFields),
}

/// A step of a worker's turn. With `output`, `error` or `result` it also ends, unless it was answered from its record.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyedStepFields {
    #[serde(rename = "step")]
    pub key: Text,
    pub name: Option<Text>,
    pub kind: Option<StepKind>,
    pub with: Option<Value>,
    pub outward: Option<bool>,
    pub output: Option<Value>,
    pub error: Option<Text>,
    pub result: Option<EffectState>,
    pub usage: Option<StepUsage>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TurnEndFields {
    #[serde(rename = "completes", alias = "fails", alias = "continues", alias = "needs_input")]
    pub text: Text,
    pub outcome: Option<Outcome>,
    pub cards: Option<Vec<NewCard>>,
    pub seen: Option<Seen>,
    pub state: Option<Value>,
    pub evidence: Option<Evidence>,
}

#[derive(Deserialize)]
pub struct SeatStep {
    pub seat: String,
    #[serde(flatten)]
    pub act: StepFields,
}

impl Script {
    pub fn read(text: &str) -> Result<Self, StoryFailure> {
        let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line = |offset: usize| breaks.partition_point(|&at| at < offset) + 1;
        let StoryFile { about, limits, bots, resources, routines, models, rooms, tokens, pace, records_steps, steps } =
            toml::from_str(text).map_err(|error| StoryFailure {
                line: error.span().map(|span| line(span.start)),
                why: error.span().map_or_else(
                    || error.message().into(),
                    |span| text_file::explain_parse_error(error.message(), text, span.start),
                ),
            })?;
        if about.trim().is_empty() || steps.is_empty() {
            return Err(StoryFailure::without_line("a story says what it is `about`, and has at least one step"));
        }
        let mut policy = Policy { limits, bots, resources, routines, models, rooms, ..Policy::default() };
        if steps.iter().any(|step| unit::is_unit_step(step.get_ref())) {
            crate::forge::configure(&mut policy);
        }
        policy.check().map_err(StoryFailure::without_line)?;
        policy.add_room_bot();
        let steps = steps.into_iter().map(|step| (line(step.span().start), step.into_inner())).collect();
        Ok(Self { policy, tokens, pace, records_steps, steps })
    }

    pub fn opens_a_room(&self) -> bool {
        self.steps.iter().any(|(_, step)| step.contains_key("open"))
    }

    pub fn has_units(&self) -> bool {
        self.policy.ship.is_some()
    }
}

impl StoryStep {
    pub fn read(step: StepFields) -> Result<Self, String> {
        if unit::is_unit_step(&step) {
            parse_by_verb(step, unit::VERBS).map(Self::Unit)
        } else {
            parse_by_verb(step, VERBS)
        }
    }
}

impl<'de> Deserialize<'de> for TurnStep {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut which = TurnSelector::deserialize(deserializer)?;
        let rest = Some(std::mem::take(&mut which.rest)).filter(|rest| !rest.is_empty());
        let act = rest.map(|rest| parse_by_verb(rest, &[&ACTS[..], &ENDINGS].concat())).transpose();
        Ok(Self { which, act: act.map_err(serde::de::Error::custom)? })
    }
}

impl Names {
    pub fn list(self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name],
            Self::Many(names) => names,
        }
    }

    /// The arguments of `coordinate_bots` that send this message to these bots.
    pub fn hand_off(self, message: Text, with: Option<StepFields>) -> Value {
        let mut args = with.unwrap_or_default();
        args.extend([("bot_ids".into(), json!(self.list())), ("message".into(), json!(message))]);
        args.into()
    }
}
