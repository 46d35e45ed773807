//! Putting an agent in the mode that its level names, and keeping it there.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{
    SessionConfigId, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelect,
    SessionConfigSelectOptions, SessionId, SessionModeState, SessionUpdate, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use serde::{Deserialize, Serialize};
use wardroom_schema::runtime::Level;

use super::{AgentError, agent::AgentHandle};

/// What agents call the mode in which they ask before acting.
const ASK_MODE_NAMES: [&str; 2] = ["default", "ask"];

/// The modes that a session has.
#[derive(Default, Serialize, Deserialize)]
pub struct AvailableModes {
    modes: Vec<String>,
    /// The setting that holds the mode, for an agent that has no `session/set_mode`.
    option: Option<SessionConfigId>,
}

/// The mode that a turn is held to.
#[derive(Clone)]
pub struct RequiredMode {
    mode: String,
    option: Option<SessionConfigId>,
    /// The modes configured for the turn's level or a lower one. `None` at the level `full`, where any mode is allowed.
    allowed: Option<Vec<String>>,
}

impl AvailableModes {
    pub fn of(modes: Option<SessionModeState>, options: Option<Vec<SessionConfigOption>>) -> Self {
        if let Some(state) = modes.filter(|state| !state.available_modes.is_empty()) {
            return Self {
                modes: state.available_modes.iter().map(|mode| mode.id.to_string()).collect(),
                option: None,
            };
        }
        let Some((id, select)) = options.as_deref().and_then(mode_option) else { return Self::default() };
        let choices = match &select.options {
            SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
            SessionConfigSelectOptions::Grouped(groups) => groups.iter().flat_map(|group| &group.options).collect(),
            _ => Vec::new(),
        };
        Self { modes: choices.iter().map(|choice| choice.value.to_string()).collect(), option: Some(id.clone()) }
    }

    /// Falls back to `earlier`, since an agent need not list a session's modes again when it resumes the session.
    pub fn or(self, earlier: Self) -> Self {
        if self.modes.is_empty() { earlier } else { self }
    }

    /// A level with no mode of its own takes the next stricter one, never the agent's own choice, which may be anything.
    pub fn choose(&self, named: &BTreeMap<Level, String>, level: Level) -> Result<Option<RequiredMode>, AgentError> {
        let mut allowed: Vec<_> = named.range(..=level).map(|(_, mode)| mode.clone()).collect();
        let offered = self.modes.join(", ");
        let mode = match allowed.last() {
            // An agent that lists no modes may still take one, and answers with an error if not.
            Some(mode) if self.modes.is_empty() || self.modes.contains(mode) => mode.clone(),
            Some(mode) => {
                let why =
                    format!("has no mode {mode:?}, which the bot's modes name for this level. It has: {offered}.");
                return Err(AgentError::Declined(why));
            }
            None if level == Level::Full || self.modes.is_empty() => return Ok(None),
            None => {
                self.modes.iter().find(|mode| ASK_MODE_NAMES.contains(&mode.as_str())).cloned().ok_or_else(|| {
                    AgentError::Declined(format!(
                        "needs a mode for the level {level}. Set modes.{level} to one of: {offered}."
                    ))
                })?
            }
        };
        allowed.push(mode.clone());
        Ok(Some(RequiredMode { mode, option: self.option.clone(), allowed: (level < Level::Full).then_some(allowed) }))
    }
}

impl RequiredMode {
    pub async fn set(self, handle: AgentHandle, session: SessionId) -> Result<(), AgentError> {
        let Some(option) = self.option.clone() else {
            return handle.request(SetSessionModeRequest::new(session, self.mode)).await.map(drop);
        };
        let set = handle.request(SetSessionConfigOptionRequest::new(session, option, self.mode.as_str())).await?;
        match mode_option(&set.config_options).map(|(_, select)| select.current_value.to_string()) {
            Some(mode) if self.forbids(&mode) => {
                Err(AgentError::Declined(format!("stayed in the mode {mode:?} when it was set to {:?}.", self.mode)))
            }
            Some(_) | None => Ok(()),
        }
    }

    /// The mode that this update moves the agent to, if its level does not allow that one.
    pub fn forbidden_mode_in(&self, update: &SessionUpdate) -> Option<String> {
        let mode = match update {
            SessionUpdate::CurrentModeUpdate(update) => update.current_mode_id.to_string(),
            SessionUpdate::ConfigOptionUpdate(update) => {
                mode_option(&update.config_options)?.1.current_value.to_string()
            }
            _ => return None,
        };
        self.forbids(&mode).then_some(mode)
    }

    fn forbids(&self, mode: &String) -> bool {
        self.allowed.as_ref().is_some_and(|allowed| !allowed.contains(mode))
    }
}

fn mode_option(options: &[SessionConfigOption]) -> Option<(&SessionConfigId, &SessionConfigSelect)> {
    options.iter().find_map(|option| match (&option.category, &option.kind) {
        (Some(SessionConfigOptionCategory::Mode), SessionConfigKind::Select(select)) => Some((&option.id, select)),
        _ => None,
    })
}
