//! What signed health needs from the host. It is opened while the process is still root, and used after it is not.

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
use crate::Error;

pub struct HealthOptions {
    pub socket: Option<PathBuf>,
    /// Frames a second from each user, on connections that have yet to deliver a statement that counts.
    pub rate: NonZeroU32,
    pub rudp: Option<SocketAddr>,
    pub projection: Option<SocketAddr>,
    pub state_directory: Option<PathBuf>,
}

pub struct Endpoints {
    pub(super) node: String,
    pub(super) rate: NonZeroU32,
    pub(super) socket: Result<Bound, Outcome>,
    pub(super) rudp: Option<UdpSocket>,
    pub(super) projection: Option<TcpListener>,
    /// Or else a notice.
    pub(super) store: Option<Result<Store, String>>,
}

/// Not listening yet.
pub(super) struct Bound {
    pub(super) socket: Socket,
    pub(super) path: PathBuf,
    pub(super) file: FileId,
}

impl Endpoints {
    /// The socket and the state are there by default, so a node on which they fail still verifies all that it can. An
    /// address was asked for, so its failure is an error.
    pub fn open(node: &str, options: &HealthOptions) -> Result<Self, Error> {
        // Publishers' connections must not use up the descriptors that verifying needs.
        let files = rustix::process::getrlimit(Resource::Nofile);
        let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

        let rudp = options.rudp.map(|address| {
            let socket = UdpSocket::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
            socket.map_err(|error| Error::Bind("--rudp-bind", address, error))
        });
        let projection = options.projection.map(|address| {
            let socket = TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
            socket.map_err(|error| Error::Bind("--projection-bind", address, error))
        });
        let (rudp, projection) = (rudp.transpose()?, projection.transpose()?);
        let unavailable = |message| Outcome::new(Reason::SocketUnavailable, message);
        let socket = match &options.socket {
            Some(path) => bind(path, node).map_err(|error| {
                let cure = "make its directory writable for the reporter, and restart that";
                unavailable(format!("cannot make the socket {}: {error}; {cure}", path.display()))
            }),
            None => Err(unavailable("nothing listens for statements; give --health-socket".into())),
        };
        let store = options.state_directory.as_ref().map(|directory| {
            Store::open(directory).map_err(|error| format!("cannot keep state in {}: {error}", directory.display()))
        });
        Ok(Self { node: node.into(), rate: options.rate, socket, rudp, projection, store })
    }
}

/// Anyone may connect: a statement stands on its signature. The directory is never removed, since mounts of it would
/// go dead.
fn bind(path: &Path, node: &str) -> io::Result<Bound> {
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
    Ok(Bound { socket, file: nodevouch_host::file_id(&fs::metadata(&path)?), path })
}
