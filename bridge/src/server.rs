//! The listening socket: HTTP requests in, relays and files out.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, FromRequestParts, Request, State, WebSocketUpgrade};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, info, info_span, warn};

use crate::backend::Backends;
use crate::{Settings, guard, relay};

/// How long open connections get to finish once the bridge is told to stop.
const GRACE: Duration = Duration::from_secs(3);

/// A bridge that has its port and is ready to serve.
pub struct Bridge {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
}

/// What all connections share.
struct Shared {
    settings: Settings,
    backends: Backends,
    stopping: CancellationToken,
    relays: TaskTracker,
}

impl Bridge {
    /// Takes the port. The backend is not dialled until a page connects.
    pub async fn bind(settings: Settings) -> io::Result<Self> {
        let listener = TcpListener::bind(settings.listen).await.map_err(|error| {
            let message = format!("cannot listen on {}: {error}", settings.listen);
            io::Error::new(error.kind(), message)
        })?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            settings,
        })
    }

    /// The address that it listens on, with the port that was picked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` completes, then gives open connections three seconds to finish.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let settings = self.settings;
        let backends: Vec<_> = settings
            .backends
            .iter()
            .map(|node| node.address.to_string())
            .collect();
        info!(?backends, allow = %settings.policy, "serving");
        let shared = Arc::new(Shared {
            backends: Backends::new(settings.backends.clone(), settings.rewrites.clone()),
            settings,
            stopping: CancellationToken::new(),
            relays: TaskTracker::new(),
        });
        let listener = self.listener.tap_io(|socket| {
            // Fails only on a socket that is already dead, which the first read reports.
            let _ = socket.set_nodelay(true);
        });
        let app = Router::new()
            .fallback(respond)
            .with_state(Arc::clone(&shared))
            .into_make_service_with_connect_info::<SocketAddr>();
        let follow = async {
            shared.backends.follow_cluster().await;
            std::future::pending().await
        };
        tokio::select! {
            () = follow => {}
            // This never completes: axum retries a failed accept.
            _ = axum::serve(listener, app) => {}
            () = stop => {}
        }

        shared.stopping.cancel();
        shared.relays.close();
        if timeout(GRACE, shared.relays.wait()).await.is_err() {
            warn!(connections = shared.relays.len(), "stopped without waiting");
        }
    }
}

/// Every request comes through here, so none can miss the guard.
async fn respond(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    if let Err(denial) = guard::check(&request) {
        warn!(%peer, "refused: {denial}");
        return (StatusCode::FORBIDDEN, format!("{denial}\n")).into_response();
    }
    let upgrade = request.headers().get(header::UPGRADE);
    let wants_socket = upgrade.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    match &shared.settings.files {
        _ if wants_socket && request.uri().path() == "/" => open_relay(shared, peer, request).await,
        Some(files) if !wants_socket => files.respond(request).await,
        _ => (StatusCode::NOT_FOUND, "the bridge's WebSocket is at /\n").into_response(),
    }
}

async fn open_relay(shared: Arc<Shared>, peer: SocketAddr, request: Request) -> Response {
    let (mut parts, _) = request.into_parts();
    let upgrade = match WebSocketUpgrade::from_request_parts(&mut parts, &()).await {
        Ok(upgrade) => upgrade,
        Err(rejection) => return rejection.into_response(),
    };
    let query = parts.uri.query().unwrap_or_default().as_bytes();
    let node = form_urlencoded::parse(query).find(|(name, _)| name == "node");
    let node = match node.map(|(_, address)| address.parse()).transpose() {
        Ok(node) => node,
        Err(error) => return (StatusCode::BAD_REQUEST, format!("node: {error}\n")).into_response(),
    };
    let tracked = shared.relays.token();
    relay::limit_buffers(upgrade).on_upgrade(move |page| async move {
        relay::run(
            page,
            node,
            &shared.backends,
            &shared.settings,
            &shared.stopping,
        )
        .instrument(info_span!("page", %peer))
        .await;
        drop(tracked);
    })
}
