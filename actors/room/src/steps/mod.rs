//! The work of a room's agents. `schedule` starts each step that is due, rules or a model produce its output, and
//! `output` publishes it.

pub(crate) mod model;
mod output;
mod rule_output;
pub(crate) mod schedule;
mod service_requests;

pub use model::{
    StepPrompt, StepRef, StepReply, StepReplyOutcome, begin_model_request, fall_back_to_rules, receive_model_reply,
};
pub use service_requests::{ServiceRequest, begin_service_request, finish_drawing, finish_search};
