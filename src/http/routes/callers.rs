//! The kinds of token that groups of routes take.

use wardroom_schema::token::TokenKind::{Operator, Person, Runtime, Turn, Worker};

use crate::http::call::Tokens;

pub const OPERATOR: Tokens = Tokens(&[Operator]);
pub const PEOPLE: Tokens = Tokens(&[Operator, Person]);
/// Those who start work, and so may read and stop it.
pub const REQUESTERS: Tokens = Tokens(&[Operator, Person, Runtime]);
pub const RUNTIMES: Tokens = Tokens(&[Runtime]);
pub const WORKERS: Tokens = Tokens(&[Operator, Worker]);
pub const TURNS: Tokens = Tokens(&[Operator, Worker, Turn]);
