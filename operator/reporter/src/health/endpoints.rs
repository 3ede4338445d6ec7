//! The sockets and the state directory that signed health needs. They are opened while the process is still root, and
//! used after it has given that up.

use std::{
    fs::{self, DirBuilder, Permissions},
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    num::NonZeroU32,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nodevouch_api::{Outcome, Reason};
use nodevouch_evidence::NODE_NAME_FILE;
use nodevouch_model::facts::FileId;
use rustix::process::{Resource, Rlimit};
use socket2::{Domain, SockAddr, Socket, Type};

use super::store::Store;
use crate::error::Error;

/// The configuration of signed health. An endpoint that is `None` is not opened.
pub struct HealthOptions {
    /// The path of the Unix socket for statements.
    pub socket: Option<PathBuf>,
    /// How many frames a second each user may send on connections that have yet to deliver an admitted statement.
    pub rate: NonZeroU32,
    /// Where to receive statements over RUDP.
    pub rudp: Option<SocketAddr>,
    /// Where to serve projections over HTTP.
    pub projection: Option<SocketAddr>,
    /// Where to serve projections over Idunn's snapshot query.
    pub query: Option<SocketAddr>,
    /// Where to keep the health records and the projection's key.
    pub state_directory: Option<PathBuf>,
}

/// The endpoints, opened but not served yet.
pub struct Endpoints {
    pub(super) node: String,
    pub(super) rate: NonZeroU32,
    /// An error is the outcome for the bindings that cannot be heard without the socket.
    pub(super) socket: Result<BoundSocket, Outcome>,
    pub(super) rudp: Option<UdpSocket>,
    pub(super) projection: Option<TcpListener>,
    pub(super) query: Option<UdpSocket>,
    /// An error is a notice for the NodeReport.
    pub(super) store: Option<Result<Store, String>>,
}

/// The Unix socket, bound but not listening yet.
pub(super) struct BoundSocket {
    pub(super) socket: Socket,
    pub(super) path: PathBuf,
    /// The socket's inode, by which a replacement of it is noticed.
    pub(super) file: FileId,
}

impl Endpoints {
    /// Opens the endpoints. The Unix socket and the state directory are on by default, so a node on which they fail
    /// still verifies all that it can. A network address was asked for, so a failure to bind one is an error.
    pub fn open(node: &str, options: &HealthOptions) -> Result<Self, Error> {
        // Publishers' connections must not use up the descriptors that verifying needs.
        let files = rustix::process::getrlimit(Resource::Nofile);
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let bind_udp = |flag, address| {
            let socket = UdpSocket::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
            socket.map_err(|error| Error::Bind { flag, address, error })
        };
        let rudp = options.rudp.map(|address| bind_udp("--rudp-bind", address)).transpose()?;
        let query = options.query.map(|address| bind_udp("--query-bind", address)).transpose()?;
        let projection = options.projection.map(|address| {
            let socket = TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
            socket.map_err(|error| Error::Bind { flag: "--projection-bind", address, error })
        });
        let projection = projection.transpose()?;
        let unavailable = |message| Outcome::new(Reason::SocketUnavailable, message);
        let socket = match &options.socket {
            Some(path) => bind(path, node).map_err(|error| {
                let advice = "make its directory writable for the reporter, and restart that";
                unavailable(format!("cannot make the socket {}: {error}; {advice}", path.display()))
            }),
            None => Err(unavailable("nothing listens for statements; give --health-socket".into())),
        };
        let store = options.state_directory.as_ref().map(|directory| {
            Store::open(directory).map_err(|error| format!("cannot keep state in {}: {error}", directory.display()))
        });
        Ok(Self { node: node.into(), rate: options.rate, socket, rudp, projection, query, store })
    }
}

/// Creates the Unix socket, and beside it the file that tells publishers the node's name.
///
/// Anyone may connect, because a statement counts by its signature. The directory is never removed, because that would
/// break the mounts of it.
fn bind(path: &Path, node: &str) -> io::Result<BoundSocket> {
    let path = std::path::absolute(path)?;
    DirBuilder::new().recursive(true).mode(0o755).create(path.parent().unwrap_or(&path))?;
    let name = path.with_file_name(NODE_NAME_FILE);
    for old in [&path, &name] {
        let _ = fs::remove_file(old);
    }
    io::Write::write_all(&mut fs::File::create_new(&name)?, format!("{node}\n").as_bytes())?;
    fs::set_permissions(&name, Permissions::from_mode(0o644))?;
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(&path)?)?;
    socket.set_nonblocking(true)?;
    fs::set_permissions(&path, Permissions::from_mode(0o666))?;
    Ok(BoundSocket { socket, file: nodevouch_host::file_id(&fs::metadata(&path)?), path })
}
