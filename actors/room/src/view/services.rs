//! What a room's page can offer: services, bots and device templates.

use wardroom_schema::room::{RoomServices, Service};

use crate::{devices, state::viewer::Viewer, transaction::RoomTransaction};

pub fn services_for(tx: &RoomTransaction, viewer: Viewer) -> RoomServices {
    let settings = &tx.policy.rooms;
    let is_owner = viewer.seat().is_some() && viewer.seat() == tx.work().owner();
    RoomServices {
        services: Service::ALL.iter().copied().filter(|service| settings.vendor(*service).is_some()).collect(),
        model: settings.model.is_some(),
        bots: if is_owner { tx.seatable_bots() } else { Vec::new() },
        templates: if tx.work().is_chat() { Vec::new() } else { devices::templates(tx.work()) },
    }
}
