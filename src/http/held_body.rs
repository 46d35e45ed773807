//! Keeping a value alive until an answer has been sent, or its client has gone.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use bytes::Bytes;

/// actix asks a body for its next chunk only once it has written the last, so `held` outlasts all but a few KiB of it.
pub fn holding(body: BoxBody, held: impl Unpin + 'static) -> BoxBody {
    HoldingBody { body, _held: held }.boxed()
}

struct HoldingBody<T> {
    body: BoxBody,
    _held: T,
}

impl<T: Unpin> MessageBody for HoldingBody<T> {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}
