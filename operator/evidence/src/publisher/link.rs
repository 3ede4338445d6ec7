//! One connection to the reporter. Every wait on it has a limit.

use std::{
    fs,
    io::{self, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    time::Duration,
};

use socket2::{Domain, SockAddr, Socket, Type};

use crate::{ADMITTED, MAX_FRAME, NODE, NODE_NAME_FILE, Refusal};

const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Link {
    stream: UnixStream,
    /// The source runtime, with `{node}` replaced by the Node's name.
    pub(super) runtime: String,
}

impl Link {
    pub(super) fn open(path: &Path, runtime: &str) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        // The write timeout also bounds the connect, which would otherwise hang on a frozen reporter's full queue.
        socket.set_write_timeout(Some(TIMEOUT))?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.connect(&SockAddr::unix(path)?)?;
        let runtime = if runtime.contains(NODE) {
            runtime.replace(NODE, fs::read_to_string(path.with_file_name(NODE_NAME_FILE))?.trim())
        } else {
            runtime.to_owned()
        };
        Ok(Self { stream: OwnedFd::from(socket).into(), runtime })
    }

    /// Sends a statement. The outer error is the connection's, and the inner result is the reporter's answer.
    pub(super) fn send(&mut self, statement: &[u8]) -> io::Result<Result<(), Refusal>> {
        // A reporter that turns a connection away says why before it hangs up, so read even if the write fails.
        let written = self.stream.write_all(&[&(statement.len() as u32).to_be_bytes(), statement].concat());
        let answer = self.read_answer().map_err(|read_error| {
            let error = written.err().unwrap_or(read_error);
            if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error }
        })?;
        Ok(if answer == ADMITTED { Ok(()) } else { Err(answer.parse().unwrap_or(Refusal::Unrecognized)) })
    }

    fn read_answer(&mut self) -> io::Result<String> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut answer = vec![0; (u32::from_be_bytes(length) as usize).min(MAX_FRAME)];
        self.stream.read_exact(&mut answer)?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    }

    /// Whether the connection is still open. The reporter sends nothing between statements, so a read must block.
    pub(super) fn is_open(&mut self) -> bool {
        let read = self.stream.set_nonblocking(true).and_then(|()| self.stream.read(&mut [0]));
        read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) && self.stream.set_nonblocking(false).is_ok()
    }
}
