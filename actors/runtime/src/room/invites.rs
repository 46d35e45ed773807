//! A room's links to join and to watch: issuing them, replacing them, and the preview that an invite shows.

use wardroom_core::{Result, write::Write};
use wardroom_schema::{
    EventId, Refusal, RoomId, SeatId, TokenId,
    room::{Act, Invitation, NewInvitation, RoomPreview, Sender},
    token::Grant,
};

use super::{Room, Rooms, clerk::Clerk, table::Table};
use crate::access::Once;

/// The labels under which an invitation's tokens are derived.
const INVITE: &str = "invite";
const WATCHER: &str = "watcher";
/// The joins allowed until the links are replaced. Every join stays in the room's state, and anyone who has an invite
/// can join and leave repeatedly.
const MAX_JOINS: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct Links {
    /// The event that last revoked every invite and watcher's token.
    pub replaced_by: Option<EventId>,
    /// How many people have joined since the links were last replaced.
    pub joins: usize,
    /// How many new links have been issued for people's seats in the room's life.
    pub relinks: u32,
}

/// Lets someone join a room, unless its links are replaced first.
#[derive(Clone, Copy)]
pub struct Admission {
    pub(super) room: RoomId,
    links_replaced_by: Option<EventId>,
}

impl Admission {
    pub(super) fn to(room: &Room) -> Self {
        Self { room: room.scene.room, links_replaced_by: room.table().links.replaced_by }
    }

    pub(super) fn stands(self, table: &Table) -> bool {
        self.links_replaced_by == table.links.replaced_by
    }
}

pub(super) fn check_joins(table: &Table) -> Result<(), Refusal> {
    if table.links.joins >= MAX_JOINS {
        return Err(Refusal::RoomLimit { what: "joins until its owner replaces the links", limit: MAX_JOINS });
    }
    Ok(())
}

pub(super) fn rotate(clerk: &mut Clerk, by: Sender) {
    if clerk.table().ended.is_none() {
        clerk.tell(by, Act::Rotate {});
    }
    clerk.write([Write::EraseInvitations { room: clerk.scene.room }]);
}

pub(super) fn invitation(once: &Once, base: &str) -> Invitation {
    let invite = once.secret(INVITE);
    let watch_token = once.secret(WATCHER);
    let invite_url = format!("{base}/#invite={invite}");
    let watch_url = format!("{base}/#watch={watch_token}");
    Invitation { invite, invite_url, watch_token, watch_url }
}

/// The tokens of `invitation`, with what each grants.
pub(super) fn grants(room_id: RoomId, once: &Once) -> [(Grant, String); 2] {
    [(Grant::Invite { room_id }, once.secret(INVITE)), (Grant::Watcher { room_id }, once.secret(WATCHER))]
}

impl Rooms {
    /// Issues a seat's links to join and to watch. The tokens are derived from the seat's own, `bearer`, and from the
    /// latest replacement of the links. So a seat has one pair however often it asks, the pair is revoked with the
    /// seat's token, and no revoked pair is ever derived again.
    ///
    /// An ended room records no replacement to derive from. So it issues a pair only when its owner replaces the links,
    /// and derives that pair from the request's `IdempotencyKey`.
    pub async fn invite(
        &self,
        (room, seat): (RoomId, SeatId),
        (lender, bearer): (TokenId, &str),
        new: NewInvitation,
        once: Once,
        base: &str,
    ) -> Result<Invitation> {
        let had_ended = once.kept::<bool>()?;
        if had_ended == Some(true) {
            return Ok(invitation(&once, base));
        }
        let rotates = new.rotate && had_ended.is_none();
        let runtime = self.runtime.clone();
        let bearer = bearer.to_owned();
        let lent = self.act_revoking(room, move |clerk| {
            let has_ended = clerk.table().ended.is_some();
            if !(rotates && has_ended) {
                clerk.table().check_seated(seat, clerk.now())?;
            }
            if rotates {
                clerk.table().check_owner(seat, "replace its links")?;
                rotate(clerk, clerk.table().signer(seat));
                clerk.write(once.keep(&has_ended));
            }
            let secrets = match clerk.table().links.replaced_by {
                _ if has_ended => once,
                Some(event) => Once::derived(&format!("{bearer} {event}")),
                None => Once::derived(&bearer),
            };
            clerk.write(grants(room, &secrets).map(|(grant, secret)| runtime.tokens().lend(lender, grant, &secret)));
            Ok(secrets)
        });
        Ok(invitation(&lent.await?, base))
    }

    /// A permit to join. Check the invite after this returns: any replacement of the links has then either revoked the
    /// invite, or will void the permit.
    pub async fn admission(&self, room: RoomId) -> Result<Admission> {
        self.rooms.command(room, |room| Ok(Admission::to(room))).await
    }

    pub async fn preview(&self, room: RoomId) -> Result<RoomPreview> {
        let read = self.rooms.command(room, |room| {
            let table = room.table();
            Ok(RoomPreview {
                goal: table.charter.goal.clone(),
                closes: table.charter.closes,
                open_seats: table.check_open(room.now()).map_or(0, |()| table.open_seats()),
                names: table.people().map(|(_, seat)| seat.label.clone()).collect(),
                phase: table.phase(),
            })
        });
        read.await
    }
}
