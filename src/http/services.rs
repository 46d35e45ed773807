//! The services that a handler may name among its parameters.

use std::{marker::PhantomData, ops::Deref};

use actix_web::{HttpRequest, web};
use wardroom_adapters::services::ServiceClients;
use wardroom_core::{Fault, Result, world::World};
use wardroom_runtime::{
    LongTexts, Notices, Routines, RuntimeContext, Signals, Tools,
    access::{IdempotencyKeys, Tokens},
    admin::{Eraser, MetricsScraper, SpendReports, TokenAdmin},
    feed::{Chats, TreeFeeds},
    rooms::{RoomHosting, Rooms},
    trees::{Jobs, TreeReads, Trees},
    turns::Turns,
};

use crate::server::{ConfigReloader, CurrentConfig, Server, ServerUrls, SignInLinks, Units};

/// A service that can be borrowed from the server.
pub trait FromServer: 'static {
    fn from_server(server: &Server) -> &Self;
}

macro_rules! services {
    ($server:ident; $($service:ty => $borrow:expr,)*) => {$(
        impl FromServer for $service {
            fn from_server($server: &Server) -> &Self {
                $borrow
            }
        }
    )*};
}

services! {
    server;
    Trees => &server.services.trees,
    TreeReads => &server.services.tree_reads,
    TreeFeeds => &server.services.tree_feeds,
    Chats => &server.services.chats,
    LongTexts => server.services.context.long_texts(),
    Turns => &server.services.turns,
    Tools => &server.services.tools,
    Jobs => &server.services.jobs,
    Rooms => &server.services.rooms,
    RoomHosting => &server.services.room_hosting,
    Units => &server.units,
    Signals => &server.services.signals,
    Routines => &server.services.routines,
    Notices => &server.services.notices,
    TokenAdmin => &server.services.token_admin,
    MetricsScraper => &server.services.metrics,
    Eraser => &server.services.eraser,
    SpendReports => &server.services.spend_reports,
    RuntimeContext => &server.services.context,
    Tokens => server.services.context.tokens(),
    IdempotencyKeys => server.services.context.idempotency_keys(),
    World => server.services.context.world(),
    ServiceClients => &server.service_clients,
    CurrentConfig => &server.config,
    ConfigReloader => &server.config_reloader,
    ServerUrls => &server.urls,
    SignInLinks => &server.sign_in_links,
}

/// An owned handle on one service, for work that moves to another task or thread. It clones no service.
pub struct ServiceHandle<S> {
    server: web::Data<Server>,
    service: PhantomData<fn() -> S>,
}

impl<S: FromServer> ServiceHandle<S> {
    /// The service of the server that took `request`.
    pub fn of(request: &HttpRequest) -> Result<Self> {
        let server = request.app_data::<web::Data<Server>>().ok_or(Fault::Bug)?.clone();
        Ok(Self { server, service: PhantomData })
    }

    /// A handle on a service that a handler has borrowed. Handlers use this, so that their signatures name all they use.
    pub fn keep(_borrowed: &S, request: &HttpRequest) -> Result<Self> {
        Self::of(request)
    }
}

impl<S> Clone for ServiceHandle<S> {
    fn clone(&self) -> Self {
        Self { server: self.server.clone(), service: PhantomData }
    }
}

impl<S: FromServer> Deref for ServiceHandle<S> {
    type Target = S;

    fn deref(&self) -> &S {
        S::from_server(&self.server)
    }
}
