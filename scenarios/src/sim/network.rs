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
use wardroom_runtime::{Services, access::IdempotencyKey};
use wardroom_schema::chain::Digest;

use super::{InjectedFault, Sim, observer::LogMark};

/// The longest that a request is delayed before it reaches the server.
pub const MAX_REQUEST_DELAY_MS: u64 = 1500;

#[derive(Debug, PartialEq)]
pub enum CallError {
    /// A refusal, with its code.
    Refused(String),
    Fault(Fault),
    Unanswered,
}

impl From<Fault> for CallError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) => Self::Refused(refusal.code().into()),
            Fault::Revoked | Fault::Expired => Self::Refused("revoked".into()),
            fault => Self::Fault(fault),
        }
    }
}

struct SimRequest<F> {
    call: F,
    key: Option<String>,
    marks: Vec<LogMark>,
    /// An answer given under the key, which any later one must equal.
    first_answer: RefCell<Option<String>>,
}

impl Sim {
    /// Sleeps for up to this many milliseconds. A crash cuts it short.
    pub async fn sleep_up_to(&self, most: u64) {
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
    pub async fn call<T: Debug + 'static, E: Into<CallError> + 'static>(
        self: &Rc<Self>,
        call: impl AsyncFn(&Services) -> Result<T, E> + 'static,
    ) -> Result<T, CallError> {
        self.request(None, Vec::new(), async move |services: &Services, _| call(services).await).await
    }

    /// Sends a request that may have an idempotency key, and that leaves `marks` in the log if it takes effect.
    pub async fn call_with_marks<T: Debug + 'static, E: Into<CallError> + 'static>(
        self: &Rc<Self>,
        marks: impl IntoIterator<Item = LogMark>,
        call: impl AsyncFn(&Services, IdempotencyKey) -> Result<T, E> + 'static,
    ) -> Result<T, CallError> {
        let key = (self.in_storm.get() && self.dice.chance(60)).then(|| self.next_serial().to_string());
        self.request(key, marks.into_iter().collect(), call).await
    }

    async fn request<T: Debug + 'static, E: Into<CallError> + 'static>(
        self: &Rc<Self>,
        key: Option<String>,
        marks: Vec<LogMark>,
        call: impl AsyncFn(&Services, IdempotencyKey) -> Result<T, E> + 'static,
    ) -> Result<T, CallError> {
        let request = Rc::new(SimRequest { call, key, marks, first_answer: RefCell::default() });
        let mut sent = 0;
        let mut send = |late, alone| {
            // Under a key, any number of copies is one request.
            if sent == 0 || request.key.is_none() {
                for mark in &request.marks {
                    self.observer.borrow_mut().marks.allow(mark, 1);
                }
            }
            sent += 1;
            self.send(request.clone(), late, alone && sent == 1)
        };
        loop {
            let repeated = self.should_inject(InjectedFault::RepeatedRequest);
            let lost = self.should_inject(InjectedFault::LostAnswer);
            if repeated {
                drop(send(self.dice.chance(60), false));
            }
            match send(self.should_inject(InjectedFault::LateRequest), !repeated && !lost).await {
                Ok(answer @ (Ok(_) | Err(CallError::Refused(_)))) if !lost => return answer,
                Ok(Err(CallError::Fault(fault))) if !fault.is_retryable() => return Err(CallError::Fault(fault)),
                _ if self.in_storm.get() && self.dice.chance(10) => return Err(CallError::Unanswered),
                _ => self.sleep_up_to(100).await,
            }
        }
    }

    /// Sends one copy of a request. It is `alone` if no other is expected to be answered.
    fn send<T: Debug + 'static, E: Into<CallError> + 'static>(
        self: &Rc<Self>,
        request: Rc<SimRequest<impl AsyncFn(&Services, IdempotencyKey) -> Result<T, E> + 'static>>,
        late: bool,
        alone: bool,
    ) -> oneshot::Receiver<Result<T, CallError>> {
        let sim = self.clone();
        let services = self.server.services();
        let (answer, answered) = oneshot::channel();
        let patience = self.should_inject(InjectedFault::AbandonedRequest).then(|| self.dice.one_of(&[0, 10, 60, 400]));
        actix::spawn(async move {
            if late {
                sleep(Duration::from_millis(sim.dice.between(1, MAX_REQUEST_DELAY_MS))).await;
            }
            let served = async {
                let idempotency_key = match &request.key {
                    Some(key) => {
                        services.context.idempotency_keys().keyed("client", "route", key, Digest::of(key)).await?
                    }
                    None => services.context.idempotency_keys().unkeyed(),
                };
                (request.call)(&services, idempotency_key).await.map_err(Into::into)
            };
            let result = match patience {
                Some(millis) => {
                    timeout(Duration::from_millis(millis), served).await.unwrap_or(Err(CallError::Unanswered))
                }
                None => served.await,
            };
            if !sim.server.has_crashed() {
                sim.check_answer(&request, &result, alone);
                answer.send(result).ok();
            }
        });
        answered
    }

    fn check_answer<T: Debug, F>(&self, request: &SimRequest<F>, result: &Result<T, CallError>, alone: bool) {
        match result {
            Ok(answer) => {
                for mark in &request.marks {
                    self.assert_logged(mark);
                }
                if request.key.is_some() && !alone {
                    let answer = format!("{answer:?}");
                    if let Some(first) =
                        request.first_answer.replace(Some(answer.clone())).filter(|first| *first != answer)
                    {
                        self.record_violation(format!("one key was answered {first} and then {answer}"));
                    }
                }
            }
            Err(CallError::Refused(code)) => {
                self.count("refusal", code);
                // A call to several teammates may have reached another tree before it was refused.
                if let ([mark], true) = (&request.marks[..], alone) {
                    self.observer.borrow_mut().marks.allow(mark, -1);
                }
            }
            Err(CallError::Fault(fault)) if !fault.is_retryable() => {
                self.record_violation(format!("a request failed: {fault}"))
            }
            Err(CallError::Fault(_) | CallError::Unanswered) => {}
        }
    }

    /// Records a violation unless `mark` is in the log. Call it when the server has just acknowledged the change.
    pub fn assert_logged(&self, mark: &LogMark) {
        let logged = self.observer.borrow_mut().has_logged(mark);
        if logged != Ok(true) {
            self.record_violation(format!("{mark:?} was acknowledged, and is not in the log"));
        }
    }
}
