//! One-use links that sign a browser in as the operator.

use wardroom_core::world::World;
use wardroom_runtime::access::{SignInCode, SignInCodes};
use wardroom_schema::{TokenId, token::SignInLink};

use super::urls::ServerUrls;

pub struct SignInLinks {
    codes: SignInCodes,
    urls: ServerUrls,
    world: World,
}

impl SignInLinks {
    pub(super) fn new(urls: ServerUrls, world: World) -> Self {
        Self { codes: SignInCodes::default(), urls, world }
    }

    /// The code is in the fragment, which a browser sends to no server and no proxy. `issuer` is `None` for the admin token.
    pub fn issue(&self, issuer: Option<TokenId>) -> SignInLink {
        let (code, expires_at) = self.codes.issue(issuer, self.world.random(), self.world.now());
        SignInLink { url: format!("{}/#signin={code}", self.urls.public()), expires_at }
    }

    /// Consumes a link's code. Returns `None` if it is unknown or has expired.
    pub fn redeem(&self, code: &str) -> Option<SignInCode> {
        self.codes.redeem(code, self.world.now())
    }
}
