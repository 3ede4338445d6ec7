//! systemd's private socket, over which it speaks D-Bus to root on a host that has no system bus.

use std::{io, path::Path};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::UnixStream,
};
use zbus::{Connection, connection::Builder};

use crate::root::Root;

const SOCKET: &str = "/run/systemd/private";
/// What systemd gives as the sender of its messages on that socket, with the NUL that ends it.
const SENDER: &[u8] = b"org.freedesktop.systemd1\0";
/// The length of a message's fixed header, up to and including the length of its header fields.
const FIXED_HEADER: usize = 16;
/// The D-Bus specification's limit on the length of a message.
const MAX_MESSAGE: usize = 1 << 27;

/// Connects to the socket. Whoever holds this connection can have systemd run any job.
pub(super) async fn connect(root: &Root) -> zbus::Result<Connection> {
    let systemd = UnixStream::connect(root.find(Path::new(SOCKET))?.alias()).await?;
    let (near, far) = UnixStream::pair()?;
    tokio::spawn(async move {
        let (from_systemd, mut to_systemd) = systemd.into_split();
        let (mut from_us, to_us) = far.into_split();
        tokio::select! {
            _ = tokio::io::copy(&mut from_us, &mut to_systemd) => {}
            _ = copy_with_unique_sender(from_systemd, to_us) => {}
        }
    });
    Builder::unix_stream(near).p2p().max_queued(1024).build().await
}

/// Copies what systemd sends, and makes the sender of each message a unique name by starting it with a colon. zbus
/// cannot read a message whose sender is a well-known name.
async fn copy_with_unique_sender(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut from = BufReader::new(from);
    while let Some(first) = from.fill_buf().await?.first().copied() {
        let mut bytes = Vec::new();
        // A message starts with its byte order. Anything else is a line of the authentication.
        let number = match first {
            b'l' => u32::from_le_bytes,
            b'B' => u32::from_be_bytes,
            _ => {
                from.read_until(b'\n', &mut bytes).await?;
                to.write_all(&bytes).await?;
                continue;
            }
        };
        let mut fixed = [[0; 4]; FIXED_HEADER / 4];
        from.read_exact(fixed.as_flattened_mut()).await?;
        let [_, body_length, _, fields_length] = fixed.map(|word| number(word) as usize);
        let header_end = FIXED_HEADER + fields_length.next_multiple_of(8);
        if header_end + body_length > MAX_MESSAGE {
            return Err(io::Error::other("systemd has sent a message that is too long"));
        }
        bytes.extend(fixed.as_flattened());
        bytes.resize(header_end + body_length, 0);
        from.read_exact(&mut bytes[FIXED_HEADER..]).await?;
        if let Some(sender) = bytes[..header_end].windows(SENDER.len()).position(|window| window == SENDER) {
            bytes[sender] = b':';
        }
        to.write_all(&bytes).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use zbus::{Message, zvariant::Endian};

    use super::*;

    const UNIQUE: &str = ":rg.freedesktop.systemd1";

    fn copied(input: &[u8]) -> (Vec<u8>, io::Result<()>) {
        let mut output = Vec::new();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let result = runtime.block_on(copy_with_unique_sender(input, &mut output));
        (output, result)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_the_sender_of_each_message_changes(messages in vec((any::<bool>(), "[A-Z][a-z]{0,20}", "[a-z\n]{0,40}"), 0..5)) {
            let mut expected = b"OK 0123\r\nAGREE_UNIX_FD\r\n".to_vec();
            let mut input = expected.clone();
            for (is_big, member, text) in messages {
                let signal = Message::signal("/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", member);
                let signal = signal.unwrap().endian(if is_big { Endian::Big } else { Endian::Little });
                let message = signal.sender(UNIQUE).unwrap().build(&("org.freedesktop.systemd1", text)).unwrap();
                let mut bytes = message.data().to_vec();
                expected.extend(&bytes);
                let sender = bytes.windows(UNIQUE.len()).position(|window| window == UNIQUE.as_bytes()).unwrap();
                bytes[sender] = b'o';
                input.extend(bytes);
            }
            let (output, result) = copied(&input);
            prop_assert!(result.is_ok());
            prop_assert_eq!(output, expected);
        }

        #[test]
        fn a_message_that_is_cut_short_or_too_long_is_not_passed_on(length in 1_u32.., sent in 0_usize..16) {
            let header = [*b"l\x04\x00\x01", length.to_le_bytes(), [1, 0, 0, 0], [0; 4]];
            let (output, result) = copied(&header.as_flattened()[..=sent]);
            prop_assert!(result.is_err() && output.is_empty());
        }
    }
}
