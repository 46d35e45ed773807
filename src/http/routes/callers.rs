//! The kinds of token that groups of routes take.

use wardroom_schema::token::TokenKind::{Operator, Person, Runtime, Turn, Worker};

use crate::http::call::TokenKinds;

pub const OPERATOR: TokenKinds = TokenKinds(&[Operator]);
pub const PEOPLE: TokenKinds = TokenKinds(&[Operator, Person]);
/// Those who start work, and so may read and stop it.
pub const REQUESTERS: TokenKinds = TokenKinds(&[Operator, Person, Runtime]);
pub const RUNTIMES: TokenKinds = TokenKinds(&[Runtime]);
pub const WORKERS: TokenKinds = TokenKinds(&[Operator, Worker]);
pub const TURNS: TokenKinds = TokenKinds(&[Operator, Worker, Turn]);
