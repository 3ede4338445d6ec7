//! An `httpGet` probe. Only the head of the response is read.

use std::sync::{Arc, LazyLock};

use http_body_util::Empty;
use hyper::{Request, body::Bytes, client::conn::http1, header};
use hyper_util::rt::TokioIo;
use nodevouch_api::{HttpGet, Scheme};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        self, ClientConfig, DigitallySignedStruct, SignatureScheme,
        client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, ServerName, UnixTime},
    },
};

/// The most bytes in the head of a response.
const MAX_HEAD: usize = 32 << 10;

/// An error says what happened, in our own words.
pub(super) async fn get(stream: TcpStream, request: &HttpGet) -> Result<(), String> {
    let address = stream.peer_addr().map_err(|_| "it has closed the connection")?;
    let head = Request::get(request.path())
        .header(header::HOST, address.to_string())
        .header(header::USER_AGENT, "nodevouch-probe")
        .header(header::ACCEPT, "*/*")
        .header(header::CONNECTION, "close");
    let head = head.body(Empty::new()).map_err(|_| "its path is not valid")?;
    match request.scheme.unwrap_or(Scheme::Http) {
        Scheme::Http => send(stream, head).await,
        Scheme::Https => {
            let connector = TLS.as_ref().ok_or("TLS is not available")?;
            send(
                connector.connect(address.ip().into(), stream).await.map_err(|_| "the TLS handshake has failed")?,
                head,
            )
            .await
        }
    }
}

async fn send(stream: impl AsyncRead + AsyncWrite + Unpin, request: Request<Empty<Bytes>>) -> Result<(), String> {
    let broken = |error: hyper::Error| match error {
        _ if error.is_parse_too_large() => "the head of its answer is too large",
        _ if error.is_parse() => "its answer is not HTTP",
        _ => "it has closed the connection",
    };
    let (mut sender, connection) =
        http1::Builder::new().max_buf_size(MAX_HEAD).handshake(TokioIo::new(stream)).await.map_err(broken)?;
    let mut response = std::pin::pin!(sender.send_request(request));
    let response = tokio::select! {
        response = &mut response => response,
        _ = connection => response.await,
    };
    match response.map_err(broken)?.status() {
        status if status.is_success() => Ok(()),
        status if status.is_redirection() => {
            Err(format!("it answers {}, and redirects are not followed", status.as_u16()))
        }
        status => Err(format!("it answers {}", status.as_u16())),
    }
}

static TLS: LazyLock<Option<TlsConnector>> = LazyLock::new(|| {
    let builder =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions().ok()?;
    Some(
        Arc::new(builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer)).with_no_client_auth())
            .into(),
    )
});

/// Accepts any certificate, as the kubelet's probes do. Who answers is known from who holds the socket.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
