//! The kinds of token that groups of routes take.

use wardroom_schema::token::TokenKind::{Issuer, Operator, Person, Runtime, Turn, Worker};

use crate::http::call::{NoCustomers, TokenKinds};

pub const OPERATOR: TokenKinds = TokenKinds(&[Operator]);
/// Those who issue and revoke tokens.
pub const ISSUERS: TokenKinds = TokenKinds(&[Operator, Issuer]);
/// Customers are among them.
pub const PEOPLE: TokenKinds = TokenKinds(&[Operator, Person]);
/// Those who start work, and so may read and stop it.
pub const REQUESTERS: TokenKinds = TokenKinds(&[Operator, Person, Runtime]);
pub const STAFF: NoCustomers = NoCustomers(PEOPLE);
pub const STAFF_AND_RUNTIMES: NoCustomers = NoCustomers(REQUESTERS);
pub const RUNTIMES: TokenKinds = TokenKinds(&[Runtime]);
pub const WORKERS: TokenKinds = TokenKinds(&[Operator, Worker]);
pub const TURNS: TokenKinds = TokenKinds(&[Operator, Worker, Turn]);
