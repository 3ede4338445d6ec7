//! An HTTP server that anyone on the node may reach, so it bounds the memory that clients can make it use.

use std::{collections::VecDeque, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time,
};

const MAX_CONNECTIONS: usize = 64;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(5);
/// The size of a connection's buffer, which bounds a request's head.
const MAX_REQUEST: usize = 8192;

/// Serves one request on each connection, for ever.
pub async fn serve_http(listener: TcpListener, router: Router) {
    serve_over(listener, router, async |stream| Some(stream)).await;
}

/// Like [`serve_http`], but over the stream that `open` makes of each connection, such as a TLS stream.
pub async fn serve_over<S, F>(listener: TcpListener, router: Router, open: impl Fn(TcpStream) -> F)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    F: Future<Output = Option<S>> + Send + 'static,
{
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        // The oldest makes way, so that idle connections cannot lock the kubelet's probes out.
        let excess = connections.len().saturating_sub(MAX_CONNECTIONS - 1);
        for oldest in connections.drain(..excess) {
            oldest.abort();
        }
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        let stream = open(stream);
        let connection = async move {
            let mut http = http1::Builder::new();
            let stream = TokioIo::new(stream.await?);
            http.keep_alive(false).max_buf_size(MAX_REQUEST).serve_connection(stream, service).await.ok()
        };
        connections.push_back(tokio::spawn(time::timeout(CONNECTION_LIFETIME, connection)));
        tokio::task::yield_now().await;
    }
}

/// Wraps metrics in OpenMetrics text format as the response to a scrape.
pub fn metrics_response(text: String) -> impl axum::response::IntoResponse {
    ([(axum::http::header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
