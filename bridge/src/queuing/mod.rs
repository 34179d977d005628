//! The operator's HTTP API for the queues.
//!
//! A request is read and checked in full, and only then handed to the one task that owns the client.
//! So a bad one changes nothing, and a caller that hangs up does not stop a bulk change halfway.

mod action;
mod answer;
mod refusal;
mod worker;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderName, StatusCode};
use axum::response::Response;
use axum::routing::any;
use resplet_core::queues;
use tokio::sync::{mpsc, oneshot};

use self::action::Order;
use self::refusal::Refusal;
use crate::server::Shared;

const MAX_BODY_BYTES: usize = 1 << 20;

/// How many requests are carried out at once.
const WIDTH: usize = 64;

type Outcome<T = Response> = Result<T, Refusal>;
type Errand = (Order, oneshot::Sender<Outcome>);

pub struct QueuingSettings {
    pub is_on: bool,
    /// With a slash in front and none behind.
    pub path: String,
    pub user_header: HeaderName,
    /// For requests that name none.
    pub namespace: String,
    pub queues: queues::Settings,
}

impl Default for QueuingSettings {
    fn default() -> Self {
        Self {
            is_on: false,
            path: "/queuing".into(),
            user_header: HeaderName::from_static("x-rp-usr"),
            namespace: "queues".into(),
            queues: queues::Settings::DEFAULT,
        }
    }
}

/// The caller must put the operator's token in front of them. The worker ends when they are dropped.
pub fn routes(shared: &Arc<Shared>) -> Router<Arc<Shared>> {
    let QueuingSettings { is_on, path, .. } = &shared.settings.queuing;
    if !is_on {
        return Router::new();
    }
    let (errands, inbox) = mpsc::channel(WIDTH);
    shared.tasks.spawn(worker::run(Arc::clone(shared), inbox));
    let shared = Arc::clone(shared);
    let handler = any(async move |request| respond(&shared, &errands, request).await);
    ["", "/", "/{*rest}"]
        .iter()
        .fold(Router::new(), |routes, rest| {
            routes.route(&format!("{path}{rest}"), handler.clone())
        })
}

async fn respond(shared: &Shared, errands: &mpsc::Sender<Errand>, request: Request) -> Outcome {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
    let body = body.map_err(|error| {
        let cause = format!("a body must be at most {MAX_BODY_BYTES} bytes, and whole: {error}");
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, cause)
    })?;
    let order = Order::read(&shared.settings.queuing, &head, &body)?;
    let (reply, outcome) = oneshot::channel();
    // If the worker has ended, this drops `reply`.
    drop(errands.send((order, reply)).await);
    let stopped = || {
        Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "the queue API has stopped".into(),
        )
    };
    outcome.await.map_err(|_| stopped())?
}
