//! Requests as clients make them: late, repeated or abandoned, and tried again when no answer comes.
//!
//! Clients outlive servers, so they keep no handle to one. Each request and each sleep is a task that is dropped with
//! its server.

use std::{cell::RefCell, fmt::Debug, rc::Rc, time::Duration};

use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use wardroom_core::Fault;
use wardroom_runtime::{access::Once, runtime::Runtime};
use wardroom_schema::chain::Digest;

use super::{Mishap, Sim, observer::Mark};

/// The longest that a request is delayed before it reaches the server.
pub const LATEST: u64 = 1500;

#[derive(Debug, PartialEq)]
pub enum No {
    /// A refusal, with its code.
    Refused(String),
    Fault(Fault),
    Unanswered,
}

impl From<Fault> for No {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) => Self::Refused(refusal.code().into()),
            Fault::Revoked | Fault::Expired => Self::Refused("revoked".into()),
            fault => Self::Fault(fault),
        }
    }
}

struct Request<F> {
    call: F,
    key: Option<String>,
    marks: Vec<Mark>,
    /// An answer given under the key, which any later one must equal.
    first_answer: RefCell<Option<String>>,
}

impl Sim {
    /// Sleeps for up to this many milliseconds. A crash cuts it short.
    pub async fn pause(&self, most: u64) {
        self.sleep(self.dice.between(0, most)).await;
    }

    /// Sleeps this many milliseconds. Returns false if a crash cut the sleep short.
    pub async fn sleep(&self, millis: u64) -> bool {
        let (ring, rung) = oneshot::channel();
        actix::spawn(async move {
            sleep(Duration::from_millis(millis)).await;
            ring.send(())
        });
        rung.await.is_ok()
    }

    /// Sends a request that takes no idempotency key.
    pub async fn call<T: Debug + 'static, E: Into<No> + 'static>(
        self: &Rc<Self>,
        call: impl AsyncFn(&Runtime) -> Result<T, E> + 'static,
    ) -> Result<T, No> {
        self.request(None, Vec::new(), async move |runtime: &Runtime, _| call(runtime).await).await
    }

    /// Sends a request that may have an idempotency key, and that leaves `marks` in the log if it takes effect.
    pub async fn change<T: Debug + 'static, E: Into<No> + 'static>(
        self: &Rc<Self>,
        marks: impl IntoIterator<Item = Mark>,
        call: impl AsyncFn(&Runtime, Once) -> Result<T, E> + 'static,
    ) -> Result<T, No> {
        let key = (self.stormy.get() && self.dice.chance(60)).then(|| self.serial().to_string());
        self.request(key, marks.into_iter().collect(), call).await
    }

    async fn request<T: Debug + 'static, E: Into<No> + 'static>(
        self: &Rc<Self>,
        key: Option<String>,
        marks: Vec<Mark>,
        call: impl AsyncFn(&Runtime, Once) -> Result<T, E> + 'static,
    ) -> Result<T, No> {
        let request = Rc::new(Request { call, key, marks, first_answer: RefCell::default() });
        let mut sent = 0;
        let mut send = |late, alone| {
            // Under a key, any number of copies is one request.
            if sent == 0 || request.key.is_none() {
                for mark in &request.marks {
                    self.observer.borrow_mut().books.allow(mark, 1);
                }
            }
            sent += 1;
            self.send(request.clone(), late, alone && sent == 1)
        };
        loop {
            let repeated = self.suffers(Mishap::RepeatedRequest);
            let lost = self.suffers(Mishap::LostAnswer);
            if repeated {
                drop(send(self.dice.chance(60), false));
            }
            match send(self.suffers(Mishap::LateRequest), !repeated && !lost).await {
                Ok(answer @ (Ok(_) | Err(No::Refused(_)))) if !lost => return answer,
                Ok(Err(No::Fault(fault))) if !fault.is_passing() => return Err(No::Fault(fault)),
                _ if self.stormy.get() && self.dice.chance(10) => return Err(No::Unanswered),
                _ => self.pause(100).await,
            }
        }
    }

    /// Sends one copy of a request. It is `alone` if no other is expected to be answered.
    fn send<T: Debug + 'static, E: Into<No> + 'static>(
        self: &Rc<Self>,
        request: Rc<Request<impl AsyncFn(&Runtime, Once) -> Result<T, E> + 'static>>,
        late: bool,
        alone: bool,
    ) -> oneshot::Receiver<Result<T, No>> {
        let sim = self.clone();
        let runtime = self.server.runtime();
        let (answer, answered) = oneshot::channel();
        let patience = self.suffers(Mishap::AbandonedRequest).then(|| self.dice.one_of(&[0, 10, 60, 400]));
        actix::spawn(async move {
            if late {
                sleep(Duration::from_millis(sim.dice.between(1, LATEST))).await;
            }
            let served = async {
                let once = match &request.key {
                    Some(key) => runtime.keys().keyed("client", "route", key, Digest::of(key)).await?,
                    None => runtime.keys().unkeyed(),
                };
                (request.call)(&runtime, once).await.map_err(Into::into)
            };
            let result = match patience {
                Some(millis) => timeout(Duration::from_millis(millis), served).await.unwrap_or(Err(No::Unanswered)),
                None => served.await,
            };
            if !sim.server.has_crashed() {
                sim.judge(&request, &result, alone);
                answer.send(result).ok();
            }
        });
        answered
    }

    fn judge<T: Debug, F>(&self, request: &Request<F>, result: &Result<T, No>, alone: bool) {
        match result {
            Ok(answer) => {
                for mark in &request.marks {
                    self.confirm(mark);
                }
                if request.key.is_some() && !alone {
                    let answer = format!("{answer:?}");
                    if let Some(first) =
                        request.first_answer.replace(Some(answer.clone())).filter(|first| *first != answer)
                    {
                        self.violation(format!("one key was answered {first} and then {answer}"));
                    }
                }
            }
            Err(No::Refused(code)) => {
                self.count("refusal", code);
                // A call to several teammates may have reached another tree before it was refused.
                if let ([mark], true) = (&request.marks[..], alone) {
                    self.observer.borrow_mut().books.allow(mark, -1);
                }
            }
            Err(No::Fault(fault)) if !fault.is_passing() => self.violation(format!("a request failed: {fault}")),
            Err(No::Fault(_) | No::Unanswered) => {}
        }
    }

    /// Records a violation unless `mark` is in the log. Call it when the server has just acknowledged the change.
    pub fn confirm(&self, mark: &Mark) {
        let logged = self.observer.borrow_mut().has_logged(mark);
        if logged != Ok(true) {
            self.violation(format!("{mark:?} was acknowledged, and is not in the log"));
        }
    }
}
